//! The eviction report, and the refusal of calls that an `allkeys-*` policy would undermine.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const REPORT: &str = "/v1/admin/eviction";

async fn app_under(policy: &str, limit: &str) -> TestApp {
    let arguments = ["--maxmemory-policy", policy, "--maxmemory", limit];
    TestApp::builder().redis_args(&arguments).start().await
}

async fn has_finding(app: &Client, code: &str) -> bool {
    app.findings().await.iter().any(|found| found == code)
}

fn total(nodes: &[Value], field: &str) -> u64 {
    nodes.iter().map(|node| node[field].as_u64().unwrap()).sum()
}

#[tokio::test]
async fn a_node_shows_what_redis_itself_says() {
    let app = app_under("volatile-lfu", "64mb").await;
    app.configure_redis("hz", "25");
    app.configure_redis("maxmemory-samples", "7");
    app.fill("timed", 200, json!({})).await;
    app.fill("permanent", 100, json!({"expires": "never"})).await;

    let nodes = app.get(REPORT).await.assert_ok().array("nodes");
    let primaries = app.redis.primaries();
    assert_eq!(nodes.len(), primaries.len());
    let fields = json!({
        "policy": "volatile-lfu", "max_memory": 64 << 20, "hz": 25, "maxmemory_samples": 7,
        "evicted_keys": 0,
    });
    assert_fields(&nodes[0], fields);
    assert!((500_000..64 << 20).contains(&nodes[0]["used_memory"].as_u64().unwrap()));
    assert!(nodes[0]["expired_keys"].is_u64() && nodes[0]["address"].is_string());
    let version_field = format!("{}_version", nodes[0]["server"].as_str().unwrap());
    let version: String = primaries[0].info(&version_field.to_lowercase());
    assert_eq!(nodes[0]["version"], version);
    let (keys, permanent) = (total(&nodes, "keys"), total(&nodes, "keys_without_expiry"));
    assert!(permanent >= 100 && keys - permanent >= 200, "{nodes:?}");
}

#[tokio::test]
async fn every_policy_that_this_server_has_is_explained_in_words_of_its_own() {
    let app = TestApp::start().await;
    // The refusal lists the policies.
    let refusal = app.redis.primaries()[0]
        .try_command::<()>(&["CONFIG", "SET", "maxmemory-policy", "?"])
        .unwrap_err()
        .to_string();
    let policies: Vec<&str> = refusal.rsplit(": ").next().unwrap().split(", ").collect();
    assert!(policies.len() >= 8, "{refusal}");

    let mut meanings = BTreeSet::new();
    for policy in &policies {
        app.configure_redis("maxmemory-policy", policy);
        let node = app.get(REPORT).await.array("nodes").remove(0);
        assert_eq!(node["policy"], *policy);
        meanings.insert(node["meaning"].as_str().unwrap().replace(policy, ""));
    }
    assert_eq!(meanings.len(), policies.len());
}

#[tokio::test]
async fn findings_follow_the_policy_and_the_limit() {
    let app = TestApp::start().await;
    app.fill("k", 500, json!({})).await;
    for (policy, limit, expected) in [
        ("volatile-lru", "1gb", None),
        ("volatile-lru", "0", Some("no_memory_limit")),
        ("allkeys-lru", "0", Some("no_memory_limit")),
        ("allkeys-lru", "1gb", Some("permanent_keys_evictable")),
        ("volatile-ttl", "1gb", Some("leases_evicted_first")),
        ("noeviction", "1gb", Some("writes_fail_when_full")),
    ] {
        app.configure_redis("maxmemory-policy", policy);
        app.configure_redis("maxmemory", limit);
        let mut findings = app.get(REPORT).await.array("findings");
        for field in ["severity", "detail", "fix"] {
            assert!(!column(&findings, field).contains(&String::new()));
        }
        // The test's clock stands still, unlike Redis's.
        findings.retain(|finding| finding["code"] != "clock_skew" && finding["severity"] != "info");
        let codes = BTreeSet::from_iter(column(&findings, "code"));
        let expected = BTreeSet::from_iter(expected.map(String::from));
        assert_eq!(codes, expected, "{policy} with {limit}");
    }
}

#[tokio::test]
async fn permanent_keys_are_a_finding_only_once_memory_is_short() {
    let app = app_under("volatile-lru", "1gb").await;
    let text = "x".repeat(3000);
    app.fill("k", 3000, json!({"expires": "never", "text": text})).await;
    assert!(!has_finding(&app, "nothing_to_evict").await);
    for primary in app.redis.primaries() {
        let limit = primary.info::<u64>("used_memory") * 11 / 10;
        primary.command::<()>(&["CONFIG", "SET", "maxmemory", &limit.to_string()]);
    }
    assert!(has_finding(&app, "nothing_to_evict").await);
}

#[tokio::test]
async fn memory_pressure_and_evictions_are_reported() {
    let app = app_under("volatile-lru", "1gb").await;
    app.fill("k", 1000, json!({"text": "x".repeat(10_000)})).await;
    assert!(!has_finding(&app, "memory_nearly_full").await);
    assert!(!has_finding(&app, "evicting_now").await);

    let used: u64 = app.redis.primaries()[0].info("used_memory");
    app.configure_redis("maxmemory", &(used * 3 / 4).to_string());
    wait_until("Redis evicts", || app.redis.info_total("evicted_keys") > 0);
    assert!(has_finding(&app, "evicting_now").await);
    assert!(has_finding(&app, "memory_nearly_full").await);
}

#[tokio::test]
async fn a_clock_that_differs_from_that_of_redis_is_reported() {
    let app = TestApp::start().await;
    for offset in [-HOUR, HOUR] {
        app.clock.set(jiff::Timestamp::now());
        app.clock.advance_ms(offset);
        assert!(has_finding(&app, "clock_skew").await);
    }
    eventually("agreeing clocks are not reported", async || {
        app.clock.set(jiff::Timestamp::now());
        !has_finding(&app, "clock_skew").await
    })
    .await;
}

#[tokio::test]
async fn the_largest_prefixes_come_first() {
    let app = TestApp::start().await;
    let empty = app.get(REPORT).await;
    empty.assert_fields(json!({"top_prefixes": [], "event_log_bytes": 0}));
    app.fill("session:", 200, json!({})).await;
    app.fill("page:", 20, json!({"text": "x".repeat(10_000)})).await;

    let prefixes = app.get(REPORT).await.array("top_prefixes");
    assert_eq!(prefixes.len(), 2);
    assert_fields(&prefixes[0], json!({"prefix": "page:", "keys": 20}));
    assert_fields(&prefixes[1], json!({"prefix": "session:", "keys": 200}));
    assert!((200_000..260_000).contains(&prefixes[0]["bytes"].as_u64().unwrap()));
}

#[tokio::test]
async fn everything_works_with_config_disabled_and_the_report_has_nulls() {
    let arguments = ["--maxmemory", "64mb", "--rename-command", "CONFIG", ""];
    let app = TestApp::builder().redis_args(&arguments).start().await;
    app.store("k?groups=g&notify=true").await;
    app.post("/v1/groups/g/cutoff").await.assert_ok();
    assert_eq!(app.await_events(1).await[0]["key"], "k");
    app.sweep(json!({})).await;
    app.get("/v1/admin/forecast").await.assert_ok();

    let node = app.get(REPORT).await.array("nodes").remove(0);
    let fields = json!({"policy": "noeviction", "max_memory": 64 << 20, "maxmemory_samples": null});
    assert_fields(&node, fields);
}

#[tokio::test]
async fn report_and_forecast_work_without_memory_usage() {
    let builder = TestApp::builder().flags(&["--allow-foreign-keys"]);
    let app = builder.redis_args(&["--rename-command", "MEMORY", ""]).start().await;
    app.emit(&["ended"]).await;
    app.redis.command::<()>(&["SET", "theirs", "v"]);
    assert!(app.get(REPORT).await.assert_ok().json()["event_log_bytes"].as_u64() > Some(0));
    assert_eq!(app.get("/v1/admin/forecast?scope=redis").await.assert_ok().json()["never"]["keys"], 1);
}

#[tokio::test]
async fn calls_that_need_lasting_records_are_refused_under_an_allkeys_policy() {
    let app = app_under("allkeys-lfu", "64mb").await;
    app.store("plain").await;
    let schedule = json!({"cron": "0 0 * * *", "sweep": {}});
    for request in [
        app.put("/v1/cache/k?groups=g", "v"),
        app.put("/v1/cache/k?notify=true", "v"),
        app.post("/v1/counters/k?ttl=1h&notify=true"),
        app.post("/v1/counters/k?ttl=1h&groups=g"),
        app.put_json("/v1/groups/g", json!({"expires": "midnight"})),
        app.post_json("/v1/groups/g/members", json!({"keys": ["plain"]})),
        app.post("/v1/groups/g/cutoff"),
        app.put_json("/v1/admin/schedules/s", schedule),
    ] {
        let answer = request.await;
        answer.assert_problem(409, "eviction_unsafe");
        assert!(answer.string("detail").contains("volatile-lfu"));
    }
    assert_eq!(app.keys("/v1/cache").await, ["plain"]);

    let results = app.batch([
        json!({"op": "put", "key": "a", "text": "v", "notify": true}),
        json!({"op": "put", "key": "b", "text": "v", "notify": false}),
        json!({"op": "increment", "key": "c", "ttl": "1h"}),
    ]);
    let results = results.await;
    assert_eq!(results[0]["code"], "eviction_unsafe");
    assert_eq!([&results[1]["status"], &results[2]["status"]], [200, 200]);
    app.post("/v1/leases/d").await.assert_status(201);
    app.sweep(json!({})).await;
}

#[tokio::test]
async fn the_refusal_follows_the_policy_and_the_limit_without_a_restart() {
    let app = app_under("allkeys-lru", "0").await;
    app.store("k?groups=g").await;
    for (setting, value, status) in [("maxmemory", "64mb", 409), ("maxmemory-policy", "volatile-lru", 200)] {
        app.configure_redis(setting, value);
        let follows = async || app.put("/v1/cache/k?groups=g", "v").await.status == status;
        eventually("the new setting is noticed", follows).await;
    }
}

#[tokio::test]
async fn an_outage_is_never_an_empty_list() {
    let app = TestApp::start().await;
    app.redis.stop();
    for path in [
        "groups",
        "groups/g",
        "groups/g/members",
        "events",
        "events/stream",
        "admin/sweeps",
        "admin/sweeps/1",
        "admin/schedules",
        "admin/schedules/s",
        "admin/eviction",
        "admin/forecast",
    ] {
        let answer = app.get(&format!("/v1/{path}")).await;
        answer.assert_problem(503, "unavailable");
    }
}
