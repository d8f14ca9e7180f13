//! A Redis that takes only TLS, from a user with the least ACL.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use crate::support::*;

fn secured(certified_host: &str) -> SecuredNode {
    SecuredNode::start(Certificates::issue_for(certified_host), &["Always"], &[])
}

/// The service stays unavailable, and its log gives `cause` but no password.
pub(super) async fn assert_cannot_connect(flags: &[&str], cause: &str) {
    let service = Process::launch(&mut curfew(flags)).await;
    let answer = service.put("/v1/cache/k", "v").await;
    answer.assert_problem(503, "unavailable");
    eventually("the log names the cause", async || service.log().to_lowercase().contains(cause)).await;
    assert!(!(service.log() + &answer.text()).contains(REDIS_PASSWORD));
}

#[tokio::test]
async fn certificate_from_an_unknown_authority_is_refused() {
    let redis = secured("127.0.0.1");
    assert_cannot_connect(&["--redis-url", &redis.tls_url()], "certificate").await;
}

#[tokio::test]
async fn certificate_for_another_host_is_refused() {
    let redis = secured("redis.example");
    let words = redis.flags();
    assert_cannot_connect(&words.each_ref().map(String::as_str), "certificate").await;
}

#[tokio::test]
async fn wrong_password_ends_the_start_and_is_not_repeated() {
    let redis = secured("127.0.0.1");
    redis.command::<()>(&["ACL", "SETUSER", "curfew", "resetpass", ">another"]);

    let ended = Process::run(&mut curfew(&redis.flags())).await;

    assert!(!ended.status.success());
    assert!(ended.stderr.contains("WRONGPASS") && !ended.stderr.contains(REDIS_PASSWORD), "{ended:?}");
}

#[tokio::test]
async fn every_feature_works_over_tls_with_the_documented_acl() {
    let redis = Arc::new(Backend::Tls(secured("127.0.0.1")));
    use_every_feature(&TestApp::builder().start_on(redis).await).await;
}

/// Connects as `curfew`, after giving each node the user that the manual describes for it.
async fn as_documented_user(redis: &Arc<Backend>, nodes: &[(&Node, &[&str])]) -> TestApp {
    for (node, acl) in nodes {
        let user = documented_user(acl);
        let command: Vec<&str> = ["ACL", "SETUSER"].into_iter().chain(user[1..].iter().map(String::as_str)).collect();
        node.command::<()>(&command);
    }
    let with_user = format!("redis://curfew:{REDIS_PASSWORD}@");
    let flags: Vec<String> = redis.flags().iter().map(|flag| flag.replace("redis://", &with_user)).collect();
    let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
    TestApp::builder().flags(&flags).start_on(redis.clone()).await
}

#[tokio::test]
async fn every_feature_works_on_cluster_with_the_documented_acl() {
    let redis = Arc::new(Backend::Cluster(Cluster::start(&[])));
    let acl = &["Always", "On Cluster"][..];
    let nodes: Vec<_> = redis.cluster().primaries.iter().map(|node| (node, acl)).collect();
    use_every_feature(&as_documented_user(&redis, &nodes).await).await;
}

#[tokio::test]
async fn every_feature_works_through_sentinel_with_the_documented_acl() {
    let redis = Arc::new(Backend::watched(Node::start(&[])));
    let (sentinel, primary) = redis.sentinel();
    let app = as_documented_user(&redis, &[(sentinel, &["On each Sentinel"]), (primary, &["Always"])]).await;
    use_every_feature(&app).await;
    assert_nothing_needed_was_denied(sentinel);
}

async fn use_every_feature(app: &TestApp) {
    let large = vec![7; 1 << 20];
    app.put("/v1/cache/large", &large).await.assert_ok();
    app.get("/v1/cache/large").await.assert_body(&large);
    app.put("/v1/ttl/large?expires=never", "").await.assert_ok();
    app.put("/v1/ttl/large?ttl=1h", "").await.assert_ok();
    app.delete("/v1/cache/large").await.assert_status(204);
    let increment = app.post("/v1/counters/calls?ttl=1m&notify=true");
    increment.header("idempotency-key", "1").await.assert_ok();
    let lease = app.post("/v1/leases/leased").await.string("lease");
    let refill = app.put(&format!("/v1/cache/leased?lease={lease}"), "v");
    refill.await.assert_ok();

    app.fill("member", 5, json!({"groups": ["g"]})).await;
    let rule = json!({"expires": "hour"});
    app.put_json("/v1/groups/g", rule).await.assert_ok();
    assert_eq!(app.keys("/v1/groups/g/members").await.len(), 5);
    app.post("/v1/groups/g/cutoff").await.assert_ok();
    app.delete("/v1/groups/g").await.assert_status(204);

    for report in ["eviction", "forecast", "webhooks", "sweeps", "schedules"] {
        app.get(&format!("/v1/admin/{report}")).await.assert_ok();
    }
    let sweep = json!({"select": "all", "pattern": "leased", "action": "delete"});
    let schedule = json!({"cron": "* * * * *", "sweep": sweep});
    let scheduled = app.put_json("/v1/admin/schedules/s", schedule);
    scheduled.await.assert_ok();
    app.clock.advance_ms(60_000);
    eventually("the scheduled sweep has run", async || app.get("/v1/cache/leased").await.status == 404).await;
    super::assert_one_event_each(app, 1).await;

    app.redis.primaries().into_iter().for_each(assert_nothing_needed_was_denied);
}

/// Background work reports a denial to no caller, so this asks Redis.
fn assert_nothing_needed_was_denied(server: &RedisServer) {
    let denials: Vec<HashMap<String, redis::Value>> = server.command(&["ACL", "LOG", "128"]);
    for mut denial in denials {
        let object: String = redis::from_redis_value(denial.remove("object").unwrap()).unwrap();
        assert!(["config|get", "client|no-touch", "client|setinfo"].contains(&&*object), "{object} was denied");
    }
}
