//! The primary changes: by hand, through Sentinel, or inside a Cluster.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use super::assert_within;
use crate::support::*;

/// Call it when a failover has just been announced. Returns once a write has reached `primary`.
async fn assert_writes_reach(app: &TestApp, primary: &Node) {
    let announced = Instant::now();
    // Enough keys for some to belong to any one primary of a Cluster.
    let probe = |number| json!({"op": "put", "key": format!("probe:{number}"), "text": "v"});
    eventually("a write reaches the new primary", async || {
        // Not awaited: a probe that went to a frozen primary must not hold back the next.
        let operations: Vec<_> = (0..16).map(probe).collect();
        tokio::spawn(app.post_json("/v1/batch", json!({ "operations": operations })).try_send());
        let probes: Vec<String> = primary.command(&["KEYS", "*probe:*"]);
        !probes.is_empty()
    })
    .await;
    assert_within(1, "reaching the new primary", announced.elapsed());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_move_on_when_the_primary_is_demoted() {
    let first = Node::start(&[]);
    let second = first.start_replica();
    let redis = Arc::new(Backend::Pair([first, second]));
    let Backend::Pair([first, second]) = &*redis else { unreachable!() };
    let app = TestApp::builder().start_on(redis.clone()).await;
    let load = Load::start(&app).await;

    first.command::<()>(&["FAILOVER"]);
    wait_until("the roles are swapped", || second.is_primary());
    assert_writes_reach(&app, second).await;

    load.finish().await.assert_nothing_lost();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_follow_an_address_that_moves_to_the_new_primary() {
    let first = Node::start(&[]);
    let second = first.start_replica();
    let address = Proxy::to(&first).await;
    let redis = Arc::new(Backend::Pair([first, second]));
    let Backend::Pair([first, second]) = &*redis else { unreachable!() };
    let app = TestApp::builder().flags(&["--redis-url", &address.url()]).start_on(redis.clone()).await;
    let load = Load::start(&app).await;

    first.command::<()>(&["FAILOVER"]);
    wait_until("the roles are swapped", || second.is_primary());
    address.point_at(second);
    assert_writes_reach(&app, second).await;

    load.finish().await.assert_nothing_lost();
}

#[tokio::test]
async fn replica_listed_before_its_primary_is_passed_over() {
    let primary = Node::start(&[]);
    let redis = Arc::new(Backend::Pair([primary.start_replica(), primary]));
    let app = TestApp::builder().start_on(redis).await;

    app.put("/v1/cache/k", "v").await.assert_ok();
    app.get("/v1/cache/k").await.assert_body("v");
}

fn watched_with_a_replica() -> (Arc<Backend>, Node) {
    let primary = Node::start(&[]);
    let replica = primary.start_replica();
    let redis = Backend::watched(primary);
    wait_until("Sentinel knows the replica", || redis.sentinel().0.knows_a_replica());
    (Arc::new(redis), replica)
}

async fn sentinel_fails_over_when(trouble: fn(&Sentinel, &Node)) {
    let (redis, replica) = watched_with_a_replica();
    let (sentinel, primary) = redis.sentinel();
    let app = TestApp::builder().start_on(redis.clone()).await;
    let load = Load::start(&app).await;
    primary.wait_until_copied_by(&replica);

    trouble(sentinel, primary);
    wait_until("Sentinel announces", || sentinel.announces(&replica));
    assert_writes_reach(&app, &replica).await;

    load.finish().await.assert_nothing_lost();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_follow_sentinel_while_the_old_primary_still_takes_them() {
    sentinel_fails_over_when(|sentinel, _| wait_until("Sentinel agrees", || sentinel.fail_over())).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_follow_sentinel_after_the_primary_dies() {
    sentinel_fails_over_when(|sentinel, primary| {
        primary.kill();
        sentinel.be_impatient();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_follow_sentinel_after_the_primary_freezes() {
    sentinel_fails_over_when(|sentinel, primary| {
        primary.freeze();
        sentinel.be_impatient();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn frozen_sentinel_does_not_hide_what_another_announces() {
    let (redis, replica) = watched_with_a_replica();
    let (sentinel, primary) = redis.sentinel();
    let first_listed = Sentinel::watch(primary);
    let mut flags = sentinel.flags();
    flags[1] = format!("{},{}", first_listed.tcp_url(), sentinel.tcp_url());
    let app = TestApp::builder().flags(&flags.each_ref().map(String::as_str)).start_on(redis.clone()).await;

    first_listed.freeze();
    wait_until("Sentinel agrees", || sentinel.fail_over());
    wait_until("Sentinel announces", || sentinel.announces(&replica));

    assert_writes_reach(&app, &replica).await;
}

#[tokio::test]
async fn no_write_is_acknowledged_while_sentinel_promotes_a_replica() {
    let (redis, replica) = watched_with_a_replica();
    let (sentinel, _) = redis.sentinel();
    let app = TestApp::builder().start_on(redis.clone()).await;
    let write_gets = async |status| app.put("/v1/cache/k", "v").await.status == status;

    // Holds the failover at the step where the replica has been told to take over.
    replica.freeze();
    wait_until("Sentinel agrees", || sentinel.fail_over());
    eventually("writes are refused", async || write_gets(503).await).await;

    replica.thaw();
    eventually("writes are accepted", async || write_gets(200).await).await;
    assert!(sentinel.announces(&replica));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn service_goes_on_while_every_sentinel_is_down() {
    let redis = Arc::new(Backend::watched(Node::start(&[])));
    let (sentinel, _) = redis.sentinel();
    let app = TestApp::builder().start_on(redis.clone()).await;
    let load = Load::start(&app).await;

    sentinel.kill();
    // Long enough for several of the service's questions to Sentinel to fail.
    for _ in 0..50 {
        load.is_served().await;
    }

    load.finish().await.assert_nothing_lost().assert_no_errors();
}

async fn cluster_fails_over_when(trouble: fn(&Cluster, &Node)) -> Audit {
    let redis = Arc::new(Backend::Cluster(Cluster::start(&[])));
    let cluster = redis.cluster();
    let replica = cluster.add_replica(&cluster.primaries[0]);
    let app = TestApp::builder().start_on(redis.clone()).await;
    let load = Load::start(&app).await;
    cluster.primaries[0].wait_until_copied_by(&replica);

    trouble(cluster, &replica);
    wait_until("the Cluster announces", || lists(&cluster.primaries[1], &replica, "master"));
    assert_writes_reach(&app, &replica).await;

    load.finish().await
}

/// Makes the other nodes give up on the first primary after 2 s, rather than 15.
fn be_impatient(cluster: &Cluster, replica: &Node) {
    for node in cluster.primaries[1..].iter().chain([replica]) {
        node.command::<()>(&["CONFIG", "SET", "cluster-node-timeout", "2000"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn planned_cluster_failover_loses_nothing() {
    let audit = cluster_fails_over_when(|_, replica| replica.command(&["CLUSTER", "FAILOVER"]));
    audit.await.assert_nothing_lost();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_follow_the_cluster_after_a_primary_dies() {
    let audit = cluster_fails_over_when(|cluster, replica| {
        cluster.primaries[0].kill();
        be_impatient(cluster, replica);
    });
    audit.await.assert_nothing_lost();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn writes_follow_the_cluster_after_a_primary_freezes() {
    let audit = cluster_fails_over_when(|cluster, replica| {
        cluster.primaries[0].freeze();
        be_impatient(cluster, replica);
    });
    audit.await.assert_nothing_lost();
}
