//! Counters.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

const LARGEST: i64 = (1 << 53) - 1;

#[tokio::test]
async fn counter_adds_any_step_and_reads_as_an_entry() {
    let app = TestApp::start().await;
    for (step, value) in [("", 1), ("&by=41", 42), ("&by=0", 42), ("&by=-50", -8)] {
        let answer = app.post(&format!("/v1/counters/k?ttl=1h{step}")).await;
        answer
            .assert_ok()
            .assert_fields(json!({"key": "k", "value": value, "remaining": null, "ttl_seconds": 3600}))
            .assert_no_header("ratelimit-limit");
        app.get("/v1/cache/k").await.assert_body(value.to_string());
    }
    app.delete("/v1/cache/k").await.assert_status(204);
    app.post("/v1/counters/k?ttl=1h").await.assert_fields(json!({"value": 1}));
}

#[tokio::test]
async fn increment_without_a_rule_is_refused() {
    let app = TestApp::start().await;
    for query in ["", "?tz=UTC", "?groups=plain-tag"] {
        let refused = app.post(&format!("/v1/counters/k{query}")).await;
        refused.assert_problem(400, "invalid_request");
    }
    app.post("/v1/counters/k?expires=keep").await.assert_miss();
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn rule_and_settings_apply_only_when_the_counter_is_created() {
    let app = TestApp::start().await;
    app.post("/v1/counters/k?ttl=1h&groups=first").await.assert_ok();
    app.clock.advance_ms(60_000);
    let second = app.post("/v1/counters/k?ttl=2h&groups=second&notify=true").await;
    second.assert_deadline("2027-01-03T13:00:00Z");
    app.get("/v1/ttl/k").await.assert_fields(json!({"groups": ["first"], "notify": false}));
}

#[tokio::test]
async fn count_for_shanghai_resets_at_16_utc() {
    let app = TestApp::at("2027-01-03T15:59:59.999Z").await;
    let path = "/v1/counters/k?expires=midnight&tz=Asia/Shanghai&by=7";
    app.post(path).await.assert_ok();
    app.post(path).await.assert_fields(json!({"value": 14, "ttl_ms": 1}));
    app.clock.advance_ms(1);
    let next_day = app.post(path).await;
    next_day.assert_fields(json!({"value": 7, "expires_at": "2027-01-05T00:00:00+08:00"}));
}

#[tokio::test]
async fn late_refund_never_lands_in_the_next_day() {
    let app = TestApp::at("2027-01-04T00:00:01Z").await;
    app.post("/v1/counters/k?expires=midnight").await.assert_ok();
    let refund = app.post("/v1/counters/k?expires=midnight&by=-1&from=2027-01-03T23:59:59Z").await;
    refund.assert_problem(422, "deadline_passed");
    app.get("/v1/cache/k").await.assert_body("1");
}

#[tokio::test]
async fn step_past_the_limit_is_refused_until_the_reset() {
    let app = TestApp::start().await;
    let add = |step: i64| app.post(&format!("/v1/counters/k?ttl=90&max=10&by={step}"));
    let admitted = add(8).await;
    admitted.assert_ok().assert_fields(json!({"value": 8, "remaining": 2}));
    app.clock.advance_ms(500);
    let refused = add(3).await;
    refused.assert_problem(429, "limit_reached").assert_fields(json!({"value": 8})).assert_header("retry-after", "90");
    for answer in [admitted, refused] {
        answer
            .assert_header("ratelimit-limit", "10")
            .assert_header("ratelimit-remaining", "2")
            .assert_header("ratelimit-reset", "90");
    }
    add(2).await.assert_ok().assert_fields(json!({"value": 10, "remaining": 0}));
}

#[tokio::test]
async fn refused_first_step_creates_no_counter() {
    let app = TestApp::start().await;
    let refused = app.post("/v1/counters/k?ttl=90&max=0").await;
    refused.assert_problem(429, "limit_reached").assert_fields(json!({"value": 0}));
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn counter_over_a_lowered_limit_can_still_be_read_and_refunded() {
    let app = TestApp::start().await;
    app.post("/v1/counters/k?ttl=90&by=20").await.assert_ok();
    for (step, value) in [(0, 20), (-1, 19)] {
        let answer = app.post(&format!("/v1/counters/k?ttl=90&max=10&by={step}")).await;
        answer.assert_ok().assert_fields(json!({"value": value, "remaining": 0}));
    }
}

#[tokio::test]
async fn only_a_stored_integer_can_be_incremented() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?ttl=1h", "5").await.assert_ok();
    let six = app.post("/v1/counters/k?expires=keep").await;
    six.assert_fields(json!({"value": 6, "ttl_seconds": 3600}));
    for body in ["", "five", "5.5", "0x10", "1e3", "-", "nan", "\"5\"", &"x".repeat(200_000)] {
        app.put("/v1/cache/k", body).await.assert_ok();
        app.post("/v1/counters/k?ttl=1h").await.assert_problem(409, "not_a_counter");
        app.get("/v1/cache/k").await.assert_body(body);
    }
}

#[tokio::test]
async fn counter_is_exact_up_to_the_largest_safe_integer() {
    let app = TestApp::start().await;
    for sign in [1, -1] {
        let add = |step: i64| app.post(&format!("/v1/counters/k{sign}?ttl=1h&by={}", sign * step));
        add(LARGEST - 1).await.assert_ok();
        add(1).await.assert_fields(json!({"value": sign * LARGEST}));
        add(1).await.assert_problem(409, "counter_overflow");
        app.get(&format!("/v1/cache/k{sign}")).await.assert_body((sign * LARGEST).to_string());
    }
}

#[tokio::test]
async fn step_and_limit_must_be_integers() {
    let app = TestApp::start().await;
    for (name, value) in [("by", "1.5"), ("by", "one"), ("by", "99999999999999999999"), ("max", "ten")] {
        app.post(&format!("/v1/counters/k?ttl=1h&{name}={value}")).await.assert_invalid(name);
    }
}

#[tokio::test]
async fn limit_admits_exactly_100_of_400_racing_callers_on_two_replicas() {
    let first = TestApp::start().await;
    let replicas = [&first, &first.replica().await];
    let call = |number: usize| replicas[number % 2].post("/v1/counters/k?expires=midnight&max=100").send();
    let answers = join_all((0..400).map(call)).await;
    let (admitted, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|one| one.status == 200);
    let mut values: Vec<u64> = admitted.iter().map(|one| one.json()["value"].as_u64().unwrap()).collect();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(1..=100));
    assert!(refused.iter().all(|one| one.status == 429));
}

#[tokio::test]
async fn increments_across_period_ends_each_land_in_one_period() {
    let first = TestApp::start().await;
    let replicas = [&first, &first.replica().await];
    let callers = (0..20).map(async |caller: usize| {
        let mut answers = Vec::new();
        for round in 1..=50 {
            answers.push(replicas[caller % 2].post("/v1/counters/k?expires=hour").await);
            if caller == 0 && round % 10 == 5 {
                first.clock.advance_ms(3_600_000);
            }
        }
        answers
    });
    let mut periods = BTreeMap::<_, Vec<u64>>::new();
    for answer in join_all(callers).await.concat() {
        let values = periods.entry(answer.assert_ok().deadline()).or_default();
        values.push(answer.json()["value"].as_u64().unwrap());
    }
    assert_eq!(periods.len(), 6);
    for (deadline, mut values) in periods {
        values.sort_unstable();
        assert_eq!(values, Vec::from_iter(1..=values.len() as u64), "until {deadline}");
    }
}

#[tokio::test]
async fn counters_and_protected_entries_outlast_eviction_around_them() {
    let limit = ["--maxmemory", "6mb", "--maxmemory-policy", "volatile-lru"];
    let app = TestApp::builder().redis_args(&limit).start().await;
    app.post("/v1/counters/created?ttl=1h&by=7").await.assert_ok();
    app.put("/v1/cache/converted?ttl=1h", "6").await.assert_ok();
    app.post("/v1/counters/converted?expires=keep").await.assert_ok();
    app.post("/v1/counters/extended?ttl=1h&by=7").await.assert_ok();
    app.put("/v1/ttl/extended?ttl=2h", "").await.assert_ok();
    app.put("/v1/cache/watched?ttl=1h&notify=true", "7").await.assert_ok();
    app.put("/v1/cache/permanent?expires=never", "7").await.assert_ok();

    for number in 0..600 {
        app.put(&format!("/v1/cache/filler{number}"), [0; 50_000]).await.assert_ok();
    }
    assert!(app.redis.info_total("evicted_keys") > 100);
    for key in ["created", "converted", "extended", "watched", "permanent"] {
        app.get(&format!("/v1/cache/{key}")).await.assert_body("7");
        let name = app.redis.keys(&format!("*}}e:{key}")).remove(0);
        assert_eq!(app.redis.command::<i64>(&["PTTL", &name]), -1, "{key} is evictable");
    }
}

#[tokio::test]
async fn ended_counters_give_their_memory_back() {
    let app = TestApp::start().await;
    let increment = |number| json!({"op": "increment", "key": format!("k{number}"), "ttl": "1h"});
    app.batch((0..2000).map(increment)).await;
    assert_eq!(app.redis.keys("*}e:*").len(), 2000);
    app.clock.advance_ms(3_605_000);
    eventually("the counters and their index are gone", async || {
        app.redis.keys("*}e:*").is_empty() && app.redis.keys("*}due").is_empty()
    })
    .await;
}

#[tokio::test]
async fn step_below_min_is_refused() {
    let app = TestApp::start().await;
    let add = |step: i64| app.post(&format!("/v1/counters/stock?ttl=1h&min=2&by={step}"));
    add(1).await.assert_fields(json!({"value": 1}));
    add(4).await.assert_ok();
    add(-4).await.assert_problem(429, "limit_reached").assert_fields(json!({"value": 5}));
    add(-3).await.assert_ok().assert_fields(json!({"value": 2}));
    app.post("/v1/counters/stock?ttl=1h&min=2&max=1").await.assert_invalid("min");
}
