//! Quotas: several limits on one key, charged all or not at all.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

/// The values of the windows in an answer, by name.
fn values(answer: &Value) -> Value {
    let windows = answer["windows"].as_object().unwrap_or_else(|| panic!("no windows in {answer}"));
    windows.iter().map(|(name, window)| (name.clone(), window["value"].clone())).collect()
}

async fn charge(app: &Client, query: &str) -> Value {
    values(&app.post(&format!("/v1/quotas/k?{query}")).await.assert_ok().json())
}

async fn look(app: &Client, query: &str) -> Value {
    values(&app.get(&format!("/v1/quotas/k?{query}")).await.assert_ok().json())
}

#[tokio::test]
async fn charge_answers_with_each_window_and_the_headers_of_the_tightest() {
    let app = TestApp::at("2027-01-04T01:23:45Z").await;
    let answer = app.post("/v1/quotas/acme?minute=10&day=100&month=2000&tz=Asia/Tokyo&anchor=2026-11-30").await;
    let windows = json!({
        "minute": {"max": 10, "value": 1, "remaining": 9, "resets_at": "2027-01-04T10:24:00+09:00"},
        "day": {"max": 100, "value": 1, "remaining": 99, "resets_at": "2027-01-05T00:00:00+09:00"},
        "month": {"max": 2000, "value": 1, "remaining": 1999, "resets_at": "2027-01-30T00:00:00+09:00"},
    });
    assert_eq!(answer.assert_ok().json(), json!({"key": "acme", "windows": windows}));
    answer.assert_header("ratelimit-limit", "10").assert_header("ratelimit-remaining", "9");
    answer.assert_header("ratelimit-reset", "15").assert_no_header("idempotent-replayed");
}

#[tokio::test]
async fn quota_is_an_entry_that_redis_may_not_evict_and_that_ends_with_its_last_window() {
    let app = TestApp::at("2027-02-03T12:30:30Z").await;
    let all = "minute=9&hour=9&day=9&week=9&month=9&quarter=9&year=9";
    charge(&app, all).await;
    charge(&app, all).await;
    let entry = app.get("/v1/cache/k").await;
    entry.assert_header("content-type", "application/json").assert_no_header("content-encoding");
    for (window, end) in [
        ("minute", "2027-02-03T12:31Z"),
        ("hour", "2027-02-03T13:00Z"),
        ("day", "2027-02-04T00:00Z"),
        ("week", "2027-02-08T00:00Z"),
        ("month", "2027-03-01T00:00Z"),
        ("quarter", "2027-04-01T00:00Z"),
        ("year", "2028-01-01T00:00Z"),
    ] {
        let end = end.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        assert_eq!(entry.json()[window], json!({"value": 2, "resets_at_ms": end}));
    }
    app.get("/v1/ttl/k").await.assert_deadline("2028-01-01T00:00:00Z");
    assert_eq!(app.redis.command::<i64>(&["PTTL", &app.redis.keys("*}e:k")[0]]), -1);

    app.set_clock("2028-01-01T00:00:00Z");
    eventually("it is gone", async || app.redis.keys("*}e:k").is_empty()).await;
}

#[tokio::test]
async fn refusal_charges_nothing_and_waits_for_every_window_that_refused() {
    let app = TestApp::start().await;
    let limits = "minute=5&hour=6&day=100";
    charge(&app, &format!("{limits}&by=4")).await;
    for (by, wait) in [(2, "60"), (3, "3600")] {
        let refused = app.post(&format!("/v1/quotas/k?{limits}&by={by}")).await;
        refused.assert_problem(429, "limit_reached").assert_header("retry-after", wait);
        refused.assert_header("ratelimit-limit", "5").assert_header("ratelimit-remaining", "1");
        assert_eq!(values(&refused.json()), json!({"minute": 4, "hour": 4, "day": 4}));
    }
    app.clock.advance_ms(60_000);
    assert_eq!(charge(&app, &format!("{limits}&by=2")).await, json!({"minute": 2, "hour": 6, "day": 6}));
}

#[tokio::test]
async fn look_refusal_and_refund_create_no_quota() {
    let app = TestApp::start().await;
    assert_eq!(look(&app, "day=5&by=9").await, json!({"day": 0}));
    assert_eq!(charge(&app, "day=5&by=0").await, json!({"day": 0}));
    assert_eq!(charge(&app, &format!("day=5&by=-1&from={NOON}")).await, json!({"day": 0}));
    app.post("/v1/quotas/k?day=0").await.assert_problem(429, "limit_reached");
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn new_plan_keeps_what_was_used_and_the_ends_of_running_windows() {
    let app = TestApp::start().await;
    charge(&app, "day=3&month=3&by=3").await;
    let upgraded = app.post("/v1/quotas/k?day=10&tz=Asia/Tokyo&anchor=2026-05-05T05:05").await.json();
    let day = json!({"max": 10, "value": 4, "remaining": 6, "resets_at": "2027-01-04T09:00:00+09:00"});
    assert_eq!(upgraded["windows"], json!({ "day": day }));
    assert_eq!(look(&app, "minute=1&day=1&month=1").await, json!({"minute": 0, "day": 4, "month": 3}));
}

#[tokio::test]
async fn refund_goes_only_to_windows_that_include_its_time_and_never_below_zero() {
    let app = TestApp::at("2027-01-03T23:59:59Z").await;
    let limits = "day=100&month=100";
    charge(&app, &format!("{limits}&by=5")).await;
    app.set_clock("2027-01-04T00:00:00.500Z");
    charge(&app, &format!("{limits}&by=3")).await;
    for (refund, day, month) in [("by=-2&from=2027-01-03T23:59:59Z", 3, 6), ("by=-4&from=2027-01-04T00:00:00Z", 0, 2)] {
        assert_eq!(charge(&app, &format!("{limits}&{refund}")).await, json!({"day": day, "month": month}));
    }
}

#[tokio::test]
async fn refund_from_the_window_before_a_change_of_zone_leaves_the_new_window_alone() {
    let app = TestApp::start().await;
    charge(&app, "day=9&month=9&tz=Asia/Tokyo").await;
    app.set_clock("2027-01-03T16:00:00Z");
    charge(&app, "day=9&month=9").await;
    assert_eq!(charge(&app, &format!("day=9&month=9&by=-1&from={NOON}")).await, json!({"day": 1, "month": 1}));
}

#[tokio::test]
async fn bad_parameters_are_named() {
    let app = TestApp::start().await;
    app.post("/v1/quotas/k").await.assert_problem(400, "invalid_request");
    for (query, name) in [
        ("day=-1", "day"),
        ("day=1&by=-1", "from"),
        ("day=1&from=2027-01-01", "from"),
        ("day=1&anchor=soon", "anchor"),
        ("day=1&ttl=1h", "ttl"),
    ] {
        app.post(&format!("/v1/quotas/k?{query}")).await.assert_invalid(name);
    }
}

#[tokio::test]
async fn quota_and_other_entries_are_not_mistaken_for_each_other() {
    let app = TestApp::start().await;
    app.post("/v1/counters/counter?ttl=1h").await.assert_ok();
    for key in ["k", "replaced"] {
        app.post(&format!("/v1/quotas/{key}?day=5")).await.assert_ok();
    }
    let body = app.get("/v1/cache/k").await.body;
    app.put("/v1/cache/copy", &body).await.assert_ok();
    app.put("/v1/cache/replaced?expires=keep", "v").await.assert_deadline("2027-01-04T00:00:00Z");
    for key in ["counter", "copy", "replaced"] {
        for method in ["POST", "GET"] {
            app.request(method, &format!("/v1/quotas/{key}?day=5")).await.assert_problem(409, "not_a_quota");
        }
    }
    app.post("/v1/counters/k?ttl=1h").await.assert_problem(409, "not_a_counter");
    app.get("/v1/cache/k").await.assert_body(&body);
}

#[tokio::test]
async fn nearer_deadline_ends_the_windows_and_a_later_one_does_not_extend_them() {
    let app = TestApp::start().await;
    charge(&app, "day=1").await;
    app.put("/v1/ttl/k?expires=never", "").await.assert_ok();
    app.post("/v1/quotas/k?day=1").await.assert_header("retry-after", "43200");
    app.put("/v1/ttl/k?ttl=90", "").await.assert_ok();
    app.post("/v1/quotas/k?day=1").await.assert_header("retry-after", "90");
    app.clock.advance_ms(90_000);
    assert_eq!(charge(&app, "day=1").await, json!({"day": 1}));
}

#[tokio::test]
async fn quota_stays_in_a_group_that_it_joined_as_its_deadline_moves() {
    let app = TestApp::start().await;
    charge(&app, "minute=5").await;
    app.post_json("/v1/groups/g/members", json!({"keys": ["k"]})).await.assert_fields(json!({"added": 1}));
    assert_eq!(charge(&app, "minute=5&day=5").await, json!({"minute": 2, "day": 1}));
    app.clock.advance_ms(HOUR);
    app.post("/v1/groups/g/cutoff").await.assert_fields(json!({"members": 1}));
    assert_eq!(look(&app, "day=5").await, json!({"day": 0}));
}

#[tokio::test]
async fn window_left_by_a_clock_that_ran_ahead_locks_nobody_out() {
    let app = TestApp::at("2027-03-01T12:00:00Z").await;
    charge(&app, "minute=1").await;
    app.set_clock(NOON);
    assert_eq!(charge(&app, "minute=1").await, json!({"minute": 1}));
    app.post("/v1/quotas/k?minute=1").await.assert_header("retry-after", "60");
}

#[tokio::test]
async fn racing_callers_on_two_replicas_pass_as_the_tightest_window_allows_across_period_ends() {
    let first = TestApp::start().await;
    let replicas = [&first, &first.replica().await];
    let callers = (0..20).map(async |caller: usize| {
        let mut admitted = Vec::new();
        for round in 1..=30 {
            let answer = replicas[caller % 2].post("/v1/quotas/k?minute=4&day=14&month=1000").await;
            if answer.status == 200 {
                admitted.push(answer.json()["windows"].take());
            } else {
                answer.assert_status(429);
            }
            if caller == 0 && round % 5 == 0 {
                first.clock.advance_ms(60_000);
            }
        }
        admitted
    });
    let mut admitted = join_all(callers).await.concat();
    admitted.sort_by_key(|windows| windows["day"]["value"].as_u64());
    let minutes: Vec<_> = admitted.iter().map(|windows| &windows["minute"]["value"]).collect();
    assert_eq!(minutes, [1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 1, 2]);
    assert_eq!(look(&first, "day=14&month=1000").await, json!({"day": 14, "month": 14}));
}

#[tokio::test]
async fn charge_from_a_replica_that_is_behind_does_not_open_the_last_period_again() {
    let behind = TestApp::at("2027-01-03T23:59:59.900Z").await;
    let ahead = TestApp::builder().at("2027-01-03T23:59:59.900Z").start_on(behind.redis.clone()).await;
    charge(&behind, "minute=1&day=1").await;
    ahead.clock.advance_ms(200);
    eventually("it is closed", async || behind.redis.keys("*}e:k").is_empty()).await;
    let late = behind.post("/v1/quotas/k?minute=1&day=1").await;
    assert_eq!(late.assert_ok().json()["windows"]["day"]["resets_at"], "2027-01-05T00:00:00+00:00");
    ahead.post("/v1/quotas/k?minute=1&day=1").await.assert_status(429);
}

#[tokio::test]
async fn repeat_gets_the_first_answer_and_another_call_with_its_key_is_refused() {
    let app = TestApp::start().await;
    let send = |path: &str| app.post(&format!("/v1/{path}")).header("idempotency-key", "a");
    let first = send("quotas/k?minute=2&day=9").await;
    charge(&app, "minute=2&day=9").await;
    let repeat = send("quotas/k?minute=2&day=9").await;
    repeat.assert_body(&first.body).assert_header("idempotent-replayed", "true");
    for other in ["quotas/k?minute=2&day=9&by=2", "quotas/k?day=9", "counters/k?ttl=1h"] {
        send(other).await.assert_problem(422, "idempotency_mismatch");
    }
    assert_eq!(look(&app, "day=9").await, json!({"day": 2}));
}

#[tokio::test]
async fn batch_charges_in_order() {
    let app = TestApp::start().await;
    let charge = json!({"op": "charge", "key": "k", "day": 3, "month": 9, "by": 2});
    let results = app.batch([charge.clone(), charge]).await;
    assert_fields(&results[0], json!({"status": 200, "key": "k"}));
    assert_fields(&results[1], json!({"status": 429, "code": "limit_reached", "windows": results[0]["windows"]}));
    assert_eq!(values(&results[1]), json!({"day": 2, "month": 2}));
}

#[tokio::test]
async fn reader_may_only_look_and_prefixes_hold() {
    let tokens = r#"
        [[tokens]]
        name = "reader"
        token = "reader-secret"
        role = "read"
        [[tokens]]
        name = "tenant"
        token = "tenant-secret"
        role = "write"
        prefixes = ["k"]
    "#;
    let app = TestApp::builder().config(tokens).start().await;
    let (reader, tenant) = (app.with_token("reader-secret"), app.with_token("tenant-secret"));
    charge(&tenant, "day=5").await;
    assert_eq!(look(&reader, "day=5").await, json!({"day": 1}));
    for refused in
        [reader.post("/v1/quotas/k?day=5"), tenant.post("/v1/quotas/x?day=5"), tenant.get("/v1/quotas/x?day=5")]
    {
        refused.await.assert_problem(403, "forbidden");
    }
    assert_eq!(reader.batch([json!({"op": "charge", "key": "k", "day": 5})]).await[0]["status"], 403);
}

#[tokio::test]
async fn full_redis_still_shows_refuses_and_replays() {
    let app = TestApp::start().await;
    let send = |id| app.post("/v1/quotas/k?day=5").header("idempotency-key", id);
    let first = send("a").await;
    super::leave_no_room(&app);
    send("a").await.assert_body(&first.body);
    send("b").await.assert_problem(507, "out_of_memory");
    app.post("/v1/quotas/k?day=1").await.assert_problem(429, "limit_reached");
    assert_eq!(look(&app, "day=5").await, json!({"day": 1}));
}
