//! What Redis may not evict is acknowledged only once the primary's replicas have it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

const INCREMENT: &str = "/v1/counters/calls?ttl=1h";
const SWEEP: &str = "/v1/admin/sweeps?wait=30s";

/// A service on a primary with one replica, once it has found out whether it may use `WAIT`.
async fn replicated(arguments: &[&str]) -> TestApp {
    let primary = Node::start(arguments);
    let replica = primary.start_replica();
    let url = primary.tcp_url();
    let redis = Arc::new(Backend::Pair([primary, replica]));
    let app = TestApp::builder().flags(&["--redis-url", &url]).start_on(redis).await;
    eventually("WAIT has been tried", async || pair(&app)[0].info_text().contains("cmdstat_wait:")).await;
    app
}

/// A service on a primary whose replica is 20 ms behind.
async fn far_behind() -> (TestApp, SlowLink) {
    let primary = Node::start(&[]);
    let link = SlowLink::to(&primary, Duration::from_millis(20)).await;
    let replica = Node::start(&["--replicaof", "127.0.0.1", &link.port]);
    replica.wait_for_replication();
    let redis = Arc::new(Backend::Pair([primary, replica]));
    let app = TestApp::builder().start_on(redis).await;
    (app, link)
}

fn pair(app: &TestApp) -> &[Node; 2] {
    let Backend::Pair(pair) = &*app.redis else { unreachable!() };
    pair
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn no_increment_is_lost_when_the_primary_dies_with_its_replica_20_ms_behind() {
    let (app, link) = far_behind().await;
    let [primary, replica] = pair(&app);
    let load = Load::start(&app).await;
    primary.wait_until_copied_by(replica);
    load.is_served().await;

    link.cut();
    primary.kill();
    replica.command::<()>(&["REPLICAOF", "NO", "ONE"]);

    load.finish().await.assert_nothing_lost();
}

#[tokio::test]
async fn only_writes_of_what_redis_may_not_evict_wait() {
    let app = replicated(&[]).await;
    let primary = &pair(&app)[0];
    let large = vec![7; 1 << 20];
    let steps = [
        ("a put", false, app.put("/v1/cache/plain?ttl=1h&groups=g", "v")),
        ("its keep", false, app.put("/v1/cache/plain?expires=keep", "v")),
        ("its new deadline", false, app.put("/v1/ttl/plain?ttl=2h", "")),
        ("its replacement", false, app.put("/v1/cache/plain?ttl=1h", &large)),
        ("its delete", false, app.delete("/v1/cache/plain")),
        ("a lease", false, app.post("/v1/leases/plain")),
        ("an increment", true, app.post(INCREMENT).header("idempotency-key", "1")),
        ("its repeat", true, app.post(INCREMENT).header("idempotency-key", "1")),
        ("a counter's new deadline", true, app.put("/v1/ttl/calls?ttl=2h", "")),
        ("a counter's keep", true, app.put("/v1/cache/calls?expires=keep", "5")),
        ("a charge", true, app.post("/v1/quotas/acme?day=5")),
        ("a look at the quota", false, app.get("/v1/quotas/acme?day=5")),
        ("a permanent put", true, app.put("/v1/cache/kept?expires=never", &large)),
        ("its keep", true, app.put("/v1/cache/kept?expires=keep", "v")),
        ("a put", false, app.put("/v1/cache/later?ttl=1h", "v")),
        ("making it permanent", true, app.put("/v1/ttl/later?expires=never", "")),
        ("a put with notify", true, app.put("/v1/cache/order?ttl=1h&notify=true", "v")),
        ("its keep", true, app.put("/v1/cache/order?expires=keep", "w")),
        ("its new deadline", true, app.put("/v1/ttl/order?ttl=2h", "")),
        ("the delete that cancels its event", true, app.delete("/v1/cache/order")),
        ("that delete's repeat", true, app.delete("/v1/cache/order")),
        ("a group's rule", true, app.put_json("/v1/groups/g", json!({"expires": "midnight"}))),
        ("joining it", true, app.post_json("/v1/groups/g/members", json!({"keys": ["kept"]}))),
        ("its cut-off", true, app.post("/v1/groups/g/cutoff")),
        ("a prefix delete", true, app.delete("/v1/cache?prefix=l")),
        ("a dry run", false, app.post_json(SWEEP, json!({"dry_run": true}))),
        ("a sweep", true, app.post_json(SWEEP, json!({}))),
    ];
    for (what, waits, request) in steps {
        let before = primary.calls("wait");
        let answer = request.await;
        assert!(answer.status < 300, "{what}: {}", answer.text());
        assert_eq!(primary.calls("wait") - before, u64::from(waits), "{what}");
    }
}

#[tokio::test]
async fn primary_with_no_replica_is_never_asked_to_wait() {
    let app = TestApp::builder().start_on(Arc::new(Backend::single(&[]))).await;
    app.post(INCREMENT).await.assert_ok();
    app.put("/v1/cache/k?expires=never", "v").await.assert_ok();
    assert_eq!(app.redis.primaries()[0].calls("wait"), 0);
}

#[tokio::test]
async fn silent_replica_costs_one_504_and_is_awaited_again_once_it_has_caught_up() {
    let app = replicated(&[]).await;
    let replica = &pair(&app)[1];
    let is_lagging = async || app.findings().await.contains(&"replica_lagging".into());
    for count in [2, 4] {
        replica.freeze();
        app.post(INCREMENT).await.assert_problem(504, "outcome_unknown");
        app.post(INCREMENT).await.assert_fields(json!({ "value": count }));
        assert!(is_lagging().await);
        replica.thaw();
        eventually("the replica has caught up", async || !is_lagging().await).await;
    }
}

#[tokio::test]
async fn writes_still_wait_for_the_replica_that_keeps_up() {
    let primary = Node::start(&[]);
    let (silent, healthy) = (primary.start_replica(), primary.start_replica());
    let app = TestApp::builder().start_on(Arc::new(Backend::Pair([primary, healthy]))).await;
    silent.freeze();
    app.post(INCREMENT).await.assert_problem(504, "outcome_unknown");
    app.post(INCREMENT).await.assert_ok();

    pair(&app)[1].freeze();
    app.post(INCREMENT).await.assert_problem(504, "outcome_unknown");
}

/// The repeat writes nothing, and from Redis 7.2 on a `WAIT` after it would return at once.
#[tokio::test]
async fn repeat_is_not_acknowledged_before_the_first_has_been_copied() {
    let app = replicated(&[]).await;
    let other = app.replica().await;
    pair(&app)[1].freeze();

    for service in [&app, &other] {
        service.post(INCREMENT).header("idempotency-key", "1").await.assert_problem(504, "outcome_unknown");
    }
    app.get("/v1/cache/calls").await.assert_body("1");
}

#[tokio::test]
async fn batch_keeps_its_order_and_only_its_unconfirmed_writes_get_504() {
    let app = replicated(&[]).await;
    pair(&app)[1].freeze();

    let results = app.batch([
        json!({"op": "put", "key": "n", "text": "40", "ttl": "1h"}),
        json!({"op": "increment", "key": "n", "by": 2, "ttl": "1h"}),
        json!({"op": "get", "key": "n"}),
        json!({"op": "put", "key": "plain", "text": "v", "ttl": "1h"}),
        json!({"op": "delete", "key": "n"}),
    ]);
    let statuses: Vec<_> = results.await.iter().map(|result| result["status"].as_u64().unwrap()).collect();

    assert_eq!(statuses, [200, 504, 200, 200, 504]);
    app.get("/v1/cache/n").await.assert_miss();
}

#[tokio::test]
async fn prefix_delete_is_not_acknowledged_while_a_failover_would_bring_its_events_back() {
    let app = replicated(&[]).await;
    app.put("/v1/cache/order:1?ttl=1h&notify=true", "v").await.assert_ok();
    pair(&app)[1].freeze();
    app.delete("/v1/cache?prefix=order:").await.assert_problem(504, "outcome_unknown");
    app.get("/v1/cache/order:1").await.assert_miss();
}

#[tokio::test]
async fn import_waits_once_however_long_it_is() {
    let source = TestApp::start().await;
    source.fill("kept:", 10_000, json!({"expires": "never"})).await;
    let file = export(&source).await;
    let app = replicated(&[]).await;
    let [primary, replica] = pair(&app);
    let before = primary.calls("wait");

    import(&app, file).await.assert_fields(json!({"entries": 10_000}));

    assert_eq!(primary.calls("wait") - before, 1);
    assert_eq!(replica.command::<Vec<String>>(&["KEYS", "*}e:kept:*"]).len(), 10_000);
}

#[tokio::test]
async fn sweep_that_a_silent_replica_holds_up_still_ends_with_true_counts() {
    let app = replicated(&[]).await;
    app.put("/v1/cache/order:1?ttl=1h&notify=true", "v").await.assert_ok();
    pair(&app)[1].freeze();

    let sweep = app.sweep(json!({"select": "all", "pattern": "order:*", "action": "delete"})).await;

    assert_eq!(sweep["changed"], 1);
    assert!(app.findings().await.contains(&"replica_lagging".into()));
}

#[tokio::test]
async fn acl_without_wait_gives_a_finding_and_no_504() {
    let app = replicated(&["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-wait"]).await;
    pair(&app)[1].freeze();

    app.post(INCREMENT).await.assert_ok();
    assert!(app.findings().await.contains(&"wait_refused".into()));
}

#[tokio::test]
async fn wait_that_is_taken_away_later_fails_no_write() {
    let app = replicated(&[]).await;
    pair(&app)[0].command::<()>(&["ACL", "SETUSER", "default", "-wait"]);
    app.post(INCREMENT).await.assert_ok();
}

#[tokio::test]
async fn full_redis_still_confirms_the_delete_that_cancels_an_event() {
    let app = replicated(&[]).await;
    app.put("/v1/cache/order?ttl=1h&notify=true", "v").await.assert_ok();
    app.make_redis_full();

    app.delete("/v1/cache/order").await.assert_status(204);

    assert_eq!(pair(&app)[1].command::<Vec<String>>(&["KEYS", "*order"]), [""; 0]);
}

/// Increments for two seconds, and prints the rate and the median time.
async fn measure(app: &TestApp, set_up: &str, callers: usize) {
    let (key, started) = (format!("by-{callers}"), Instant::now());
    let call = async |_| {
        let mut times = Vec::new();
        while started.elapsed() < Duration::from_secs(2) {
            let sent = Instant::now();
            app.post(&format!("/v1/counters/{key}?ttl=1h")).await.assert_ok();
            times.push(sent.elapsed());
        }
        times
    };
    let mut times = join_all((0..callers).map(call)).await.concat();
    times.sort();
    println!("{set_up}, {callers} callers: {} a second, median {:.2?}", times.len() / 2, times[times.len() / 2]);
    app.get(&format!("/v1/cache/{key}")).await.assert_body(times.len().to_string());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "measures the figures in docs/redis.md"]
async fn cost_of_waiting() {
    let alone = TestApp::builder().start_on(Arc::new(Backend::Pair([Node::start(&[]), Node::start(&[])]))).await;
    for (set_up, app) in [("no replica", alone), ("loopback", replicated(&[]).await), ("20 ms", far_behind().await.0)] {
        for callers in [1, 64] {
            measure(&app, set_up, callers).await;
        }
    }
}
