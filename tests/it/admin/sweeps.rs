//! What sweeps select and change among Curfew's own entries.

use serde_json::{Value, json};

use crate::support::*;

fn delete_all(pattern: &str) -> Value {
    json!({"select": "all", "pattern": pattern, "action": "delete"})
}

#[tokio::test]
async fn an_empty_body_reclaims_ended_entries_and_nothing_else() {
    let app = TestApp::start().await;
    let ending = json!({"ttl": "1h", "text": "x".repeat(1000)});
    app.fill("ended:", 500, ending).await;
    app.fill("live:", 30, json!({"ttl": "3600001ms"})).await;
    app.store("permanent?expires=never").await;
    app.clock.advance_ms(HOUR);
    assert_eq!(app.stored_entries(), 531);

    let sweep = app.sweep(json!({})).await;
    assert_fields(&sweep, json!({"matched": 500, "changed": 500}));
    assert_eq!(sweep["progress"], 1.0);
    assert!(sweep["scanned"].as_u64().unwrap() >= 531);
    assert!((500_000..700_000).contains(&sweep["bytes"].as_u64().unwrap()));
    let sample: Vec<String> = serde_json::from_value(sweep["sample"].clone()).unwrap();
    assert_eq!(sample.len(), 20);
    assert!(sample.iter().all(|key| key.starts_with("ended:")));
    assert_eq!(unix_ms(&sweep["started_at"]), app.clock.now());
    assert_eq!(unix_ms(&sweep["finished_at"]), app.clock.now());
    assert_eq!(app.stored_entries(), 31);
}

#[tokio::test]
async fn entries_without_a_deadline_are_given_one() {
    let app = TestApp::start().await;
    let stored = app.put("/v1/cache/cache:a?expires=never", "v").await;
    app.store("cache:timed?ttl=1h").await;
    app.store("other?expires=never").await;

    let sweep = app.sweep(json!({
        "select": "no_expiry", "pattern": "cache:*",
        "action": "expire", "expires": "midnight", "tz": "Asia/Shanghai",
    }));
    let fields = json!({"matched": 1, "changed": 1, "sample": ["cache:a"]});
    assert_fields(&sweep.await, fields);
    assert_eq!(app.ttl_ms("cache:a").await, Some(4 * HOUR));
    assert_eq!(app.ttl_ms("cache:timed").await, Some(HOUR));
    assert_eq!(app.ttl_ms("other").await, None);
    let answer = app.get("/v1/cache/cache:a").await;
    answer.assert_header("etag", stored.header("etag"));
}

#[tokio::test]
async fn an_expiring_sweep_revives_nothing() {
    let app = TestApp::start().await;
    app.store("ended?ttl=1h").await;
    app.store("live?ttl=2h").await;
    app.clock.advance_ms(HOUR);

    let body = json!({"select": "all", "pattern": "*", "action": "expire", "ttl": "1d"});
    assert_eq!(app.sweep(body).await["changed"], 1);
    app.get("/v1/cache/ended").await.assert_miss();
    assert_eq!(app.ttl_ms("live").await, Some(DAY));
}

#[tokio::test]
async fn jitter_gives_each_entry_a_deadline_of_its_own() {
    let app = TestApp::start().await;
    app.fill("k", 100, json!({"expires": "never"})).await;
    app.sweep(json!({
        "select": "all", "pattern": "*", "action": "expire", "ttl": "1h", "jitter": "1h",
    }))
    .await;

    let entries = app.entries("/v1/cache").await;
    let lifetime = |entry: &Value| entry["ttl_ms"].as_i64().unwrap();
    let lifetimes: std::collections::BTreeSet<i64> = entries.iter().map(lifetime).collect();
    assert!(lifetimes.len() > 90);
    assert!(lifetimes.iter().all(|ms| (HOUR..=2 * HOUR).contains(ms)));
}

#[tokio::test]
async fn a_pattern_is_a_redis_glob_over_whole_key_names() {
    let app = TestApp::start().await;
    for key in ["a1", "a2", "a3", "a*", "a10", "ba1", "x}e:a1"] {
        app.store(&encode(key)).await;
    }
    for (pattern, matched) in [("a[12]", 2), (r"a\*", 1), ("a?", 1), ("a", 0)] {
        let sweep = app.sweep(delete_all(pattern)).await;
        assert_eq!(sweep["changed"], matched, "{pattern}");
    }
    assert_eq!(app.keys("/v1/cache").await, ["a10", "ba1", "x}e:a1"]);
}

#[tokio::test]
async fn deleting_everything_spares_rules_events_neighbours_and_foreign_keys() {
    let app = TestApp::start().await;
    let neighbour = TestApp::builder().flags(&["--namespace", "default2"]);
    let neighbour = neighbour.start_on(app.redis.clone()).await;
    neighbour.store("k").await;
    app.redis.command::<()>(&["SET", "foreign", "v"]);
    let rule = app.put_json("/v1/groups/g", json!({"expires": "hour"}));
    rule.await.assert_ok();
    app.emit(&["recorded"]).await;
    app.fill("k", 10, json!({"groups": ["g"], "notify": true})).await;

    assert_eq!(app.sweep(delete_all("*")).await["changed"], 10);
    assert_eq!(app.index_rows("members") + app.index_rows("due"), 0);
    neighbour.get("/v1/cache/k").await.assert_ok();
    assert_eq!(app.redis.command::<String>(&["GET", "foreign"]), "v");
    app.get("/v1/groups/g").await.assert_ok();
    assert_eq!(app.events_after(None).await.len(), 1);
}

#[tokio::test]
async fn a_lease_is_not_an_entry_to_a_sweep() {
    let app = TestApp::start().await;
    let lease = app.post("/v1/leases/k").await.string("lease");
    let body = json!({"select": "all", "pattern": "*", "action": "expire", "ttl": "1d"});
    assert_eq!(app.sweep(body).await["matched"], 0);
    assert_eq!(app.sweep(json!({})).await["matched"], 0);
    app.store(&format!("k?lease={lease}")).await;
}

#[tokio::test]
async fn a_dry_run_counts_and_changes_nothing() {
    let app = TestApp::start().await;
    app.fill("ended", 5, json!({"ttl": "1h"})).await;
    app.fill("live", 7, json!({"expires": "never"})).await;
    app.clock.advance_ms(HOUR);

    let expire = json!({"select": "no_expiry", "pattern": "*", "action": "expire", "ttl": "1h"});
    for (mut body, matched) in [(json!({}), 5), (delete_all("live*"), 7), (expire, 7)] {
        body["dry_run"] = true.into();
        let sweep = app.sweep(body).await;
        assert_fields(&sweep, json!({"matched": matched, "changed": 0}));
        assert_eq!(sweep["sample"].as_array().unwrap().len(), matched);
    }
    assert_eq!(app.stored_entries(), 12);
    assert_eq!(app.ttl_ms("live0").await, None);
}

#[tokio::test]
async fn a_body_that_is_mistyped_or_leaves_a_choice_open_starts_nothing() {
    let app = TestApp::builder().flags(&["--allow-foreign-keys"]);
    let app = app.start().await;
    let with = |fields: Value| {
        let mut body = delete_all("*");
        let fields = fields.as_object().unwrap().clone();
        body.as_object_mut().unwrap().extend(fields);
        body
    };
    for body in [
        json!([]),
        json!({"patern": "cache:*"}),
        json!({"select": "all", "action": "delete"}),
        json!({"select": "no_expiry", "pattern": "*"}),
        json!({"action": "expire", "ttl": "1h"}),
        with(json!({"dryrun": true})),
        with(json!({"dry_run": "perhaps"})),
        with(json!({"select": "every"})),
        with(json!({"pattern": ""})),
        with(json!({"scope": "everything"})),
        with(json!({"ttl": "1h"})),
        with(json!({"action": "expire"})),
        with(json!({"action": "expire", "expires": "keep"})),
        with(json!({"action": "expire", "ttl": "1h", "cron": "0 0 * * *"})),
        with(json!({"workers": 0})),
        with(json!({"max_keys_per_second": 0})),
        with(json!({"scope": "redis", "set": "keys"})),
        json!({"select": "all", "set": "keys", "action": "delete"}),
    ] {
        let answer = app.post_json("/v1/admin/sweeps", body.clone()).await;
        assert_eq!(answer.status, 400, "{body}");
    }
    let answer = app.post_json("/v1/admin/sweeps?dry_run=true", delete_all("*"));
    answer.await.assert_invalid("dry_run");
    let past = with(json!({"action": "expire", "at": "2027-01-01"}));
    let answer = app.post_json("/v1/admin/sweeps", past).await;
    answer.assert_problem(422, "deadline_passed");
    assert!(app.await_sweeps(0).await.is_empty());
}

#[tokio::test]
async fn a_key_rewritten_during_a_sweep_is_never_wrongly_changed() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    let expire = json!({"select": "no_expiry", "pattern": "*", "action": "expire", "ttl": "1h"});
    let delete = json!({"select": "no_expiry", "pattern": "*", "action": "delete"});
    for (selected, body) in [
        (json!({"ttl": "1m"}), json!({})),
        (json!({"expires": "never"}), expire),
        (json!({"expires": "never"}), delete),
    ] {
        app.fill("k", 3000, selected).await;
        app.clock.advance_ms(MINUTE);
        tokio::join!(app.sweep(body), other.fill("k", 3000, json!({"ttl": "1d"})));

        let entries = app.entries("/v1/cache?limit=1000").await;
        assert!(entries.iter().all(|entry| entry["ttl_ms"] == DAY));
        assert_eq!(app.stored_entries(), 3000);
    }
}

#[tokio::test]
async fn any_number_of_workers_changes_each_key_once() {
    let app = TestApp::start().await;
    for workers in [1, 3, 16] {
        app.fill("k", 3000, json!({})).await;
        let mut body = delete_all("*");
        body["workers"] = workers.into();
        let sweep = app.sweep(body).await;
        assert_fields(&sweep, json!({"matched": 3000, "changed": 3000}));
        assert_eq!(app.stored_entries(), 0);
    }
}

#[tokio::test]
async fn a_deleting_sweep_works_on_a_full_redis() {
    let app = TestApp::start().await;
    app.fill("k", 1000, json!({"groups": ["g"]})).await;
    app.make_redis_full();
    let refused = app.put("/v1/cache/new", "v").await;
    refused.assert_problem(507, "out_of_memory");

    assert_eq!(app.sweep(delete_all("*")).await["changed"], 1000);
    assert_eq!(app.stored_entries(), 0);
}
