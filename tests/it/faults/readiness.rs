//! `/readyz` says whether this replica can do useful work.

use std::sync::Arc;

use serde_json::json;

use crate::support::*;

async fn until_not_ready(app: &TestApp) {
    eventually("the probe fails", async || app.get("/readyz").await.status == 503).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn ready_again_with_no_write_after_a_failover_behind_one_name() {
    let first = Node::start(&[]);
    let second = first.start_replica();
    let name = Proxy::to(&first).await;
    let redis = Arc::new(Backend::Pair([first, second]));
    let Backend::Pair([first, second]) = &*redis else { unreachable!() };
    let app = TestApp::builder().flags(&["--redis-url", &name.url()]).start_on(redis.clone()).await;

    first.command::<()>(&["FAILOVER"]);
    wait_until("the roles are swapped", || second.is_primary());
    until_not_ready(&app).await;
    name.point_at(second);

    app.ready().await;
}

#[tokio::test]
async fn one_dead_shard_leaves_the_replica_ready_and_the_other_keys_served() {
    let redis = Arc::new(Backend::Cluster(Cluster::start(&["--cluster-require-full-coverage", "no"])));
    let app = TestApp::builder().start_on(redis.clone()).await;
    app.fill("k", 60, json!({})).await;
    let keys = app.keys("/v1/cache?prefix=k").await;
    let primaries = &redis.cluster().primaries;
    let held_by = |node: &Node| node.command::<Vec<String>>(&["KEYS", "*}e:k*"]).len();
    let mut reachable = 60;

    // The first primary, which also holds the namespace's own records, dies second.
    for dying in [2, 0] {
        reachable -= held_by(&primaries[dying]);
        primaries[dying].kill();
        app.get("/readyz").await.assert_ok();
        for operation in [json!({"op": "get"}), json!({"op": "put", "text": "v"})] {
            let each = keys.iter().map(|key| {
                let mut operation = operation.clone();
                operation["key"] = json!(key);
                operation
            });
            let results = app.batch(each).await;
            assert_eq!(results.iter().filter(|result| result["status"] == 200).count(), reachable);
            assert!(results.iter().all(|result| result["status"] != 404));
        }
        if dying == 2 {
            app.replica().await;
        }
    }
    primaries[1].kill();
    until_not_ready(&app).await;
}

#[tokio::test]
async fn cluster_that_serves_no_key_is_not_ready() {
    let app = TestApp::builder().start_on(Arc::new(Backend::Cluster(Cluster::start(&[])))).await;
    app.redis.command_everywhere(&["CLUSTER", "DELSLOTS", "16383"]);
    until_not_ready(&app).await;
}

#[tokio::test]
async fn redis_that_refuses_all_writes_is_still_read() {
    let app = TestApp::builder().start_on(Arc::new(Backend::single(&[]))).await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    app.configure_redis("min-replicas-to-write", "1");

    let started_since = app.replica().await;

    started_since.get("/v1/cache/k").await.assert_body("v");
    started_since.put("/v1/cache/k", "w").await.assert_problem(503, "unavailable");
}

#[tokio::test]
async fn server_that_cannot_run_the_scripts_is_refused_with_the_reason() {
    for (arguments, reason) in [
        (&["--rename-command", "EVAL", ""][..], "unknown command"),
        (&["--rename-command", "EVALSHA", ""], "unknown command"),
        (&["--user", "default", "on", "nopass", "~*", "+@all", "-@scripting"], "permission"),
    ] {
        let redis = RedisServer::start(arguments);
        let error = Process::refusal(&mut curfew(&["--redis-url", &redis.url()])).await;
        assert!(error.contains("cannot run Curfew's scripts") && error.contains(reason), "{error}");
    }
}
