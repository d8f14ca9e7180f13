//! A namespace's keys are moved between a single Redis and a Cluster.

use std::sync::Arc;

use serde_json::json;

use crate::support::*;

const SPEND: &str = "/v1/counters/quota?ttl=1d&max=1";

async fn write(app: &TestApp) {
    app.fill("k", 200, json!({"ttl": "1d", "groups": ["g"]})).await;
    app.post(SPEND).await.assert_ok();
}

async fn assert_all_there(app: &TestApp) {
    let keys = app.keys("/v1/groups/g/members").await;
    let results = app.batch(keys.iter().map(|key| json!({"op": "get", "key": key}))).await;
    assert_eq!(results.iter().filter(|result| result["status"] == 200).count(), 200);
    app.post(SPEND).await.assert_problem(429, "limit_reached");
}

/// Leaves the namespace as the first release wrote it.
fn forget_the_layout(redis: &Backend) {
    redis.command::<()>(&["DEL", &redis.keys("*}layout")[0]]);
}

fn copy_keys(from: &Backend, to: &Backend) {
    for key in from.keys("*") {
        let dump: Vec<u8> = from.command(&["DUMP", &key]);
        let restore = redis::cmd("RESTORE").arg(&key).arg(0).arg(dump).arg("REPLACE").take();
        assert!(to.primaries().iter().any(|primary| restore.exec(&mut primary.connection().unwrap()).is_ok()));
    }
}

fn single() -> Arc<Backend> {
    Arc::new(Backend::single(&[]))
}

fn cluster() -> Arc<Backend> {
    Arc::new(Backend::Cluster(Cluster::start(&[])))
}

/// Writes on `from`, lets `meddle` change it, and copies it.
async fn moved(from: Arc<Backend>, meddle: fn(&Backend), to: &Backend) {
    write(&TestApp::builder().start_on(from.clone()).await).await;
    meddle(&from);
    copy_keys(&from, to);
}

#[tokio::test]
async fn keys_copied_to_the_other_kind_of_deployment_are_all_there() {
    let (single, cluster) = (single(), cluster());
    for (from, to) in [(&single, &cluster), (&cluster, &single)] {
        for meddle in [|_: &Backend| {}, forget_the_layout] {
            [from, to].iter().for_each(|redis| redis.command_everywhere(&["FLUSHALL"]));
            moved(from.clone(), meddle, to).await;
            assert_all_there(&TestApp::builder().start_on(to.clone()).await).await;
        }
    }
}

#[tokio::test]
async fn redis_restarted_in_cluster_mode_and_back_keeps_everything() {
    let node = Node::with_ports(&["--port", "--cluster-port"], &[]);
    let app = TestApp::builder().start_on(Arc::new(Backend::Cluster(Cluster { primaries: vec![node] }))).await;
    let node = &app.redis.cluster().primaries[0];
    write(&app).await;

    for cluster_enabled in ["yes", "no"] {
        node.stop();
        std::fs::write(node.folder().join("redis.conf"), format!("cluster-enabled {cluster_enabled}")).unwrap();
        node.start_again();
        if cluster_enabled == "yes" {
            // Redis has claimed only the slot in which it found keys.
            let _ = node.try_command::<()>(&["CLUSTER", "DELSLOTS", &slots_in_use(node)[0].to_string()]);
            node.command::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
            eventually("the running replica follows the Cluster", async || node.calls("cluster|slots") > 0).await;
        }
        app.ready().await;
        assert_all_there(&app).await;
        assert_all_there(&app.replica().await).await;
    }
}

#[tokio::test]
async fn full_redis_gets_its_record_too() {
    let cluster = cluster();
    moved(single(), forget_the_layout, &cluster).await;
    cluster.command_everywhere(&["CONFIG", "SET", "maxmemory", "1"]);

    let app = TestApp::builder().start_on(cluster.clone()).await;

    assert_eq!(cluster.command::<String>(&["GET", &cluster.keys("*}layout")[0]]), "1");
    cluster.command_everywhere(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_all_there(&app).await;
}

#[tokio::test]
async fn running_replica_takes_up_a_restored_layout_and_records_it_again_after_a_flush() {
    let app = TestApp::builder().start_on(cluster()).await;
    moved(single(), |_| {}, &app.redis).await;
    eventually("the counter is found", async || app.get("/v1/cache/quota").await.status == 200).await;

    app.redis.command_everywhere(&["FLUSHALL"]);
    eventually("the record is back", async || !app.redis.keys("*}layout").is_empty()).await;
    write(&app.replica().await).await;

    assert_all_there(&app).await;
}

#[tokio::test]
async fn group_rule_alone_shows_the_layout() {
    let (single, cluster) = (single(), cluster());
    let app = TestApp::builder().start_on(single.clone()).await;
    app.put_json("/v1/groups/g", json!({"expires": "hour"})).await.assert_ok();
    drop(app);
    forget_the_layout(&single);
    copy_keys(&single, &cluster);

    let app = TestApp::builder().start_on(cluster).await;

    app.put("/v1/cache/k?ttl=1d&groups=g", "v").await.assert_deadline("2027-01-03T13:00:00Z");
}
