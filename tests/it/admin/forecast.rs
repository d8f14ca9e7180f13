//! The forecast of what will expire when.

use serde_json::{Value, json};

use crate::support::*;

async fn forecast(app: &Client, query: &str) -> Value {
    let answer = app.get(&format!("/v1/admin/forecast?{query}")).await;
    answer.assert_ok().json()
}

fn keys_by_bucket(forecast: &Value) -> Vec<u64> {
    let buckets = forecast["buckets"].as_array().unwrap().iter();
    buckets.map(|one| one["keys"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn an_empty_cache_has_48_empty_hours() {
    let app = TestApp::start().await;
    app.post("/v1/leases/no-entry").await.assert_status(201);
    let forecast = forecast(&app, "").await;
    let none = json!({"keys": 0, "bytes": 0});
    let totals = json!({"later": none, "never": none, "overdue": none, "exact": true});
    assert_fields(&forecast, totals);
    assert_eq!(keys_by_bucket(&forecast), [0; 48]);
}

#[tokio::test]
async fn every_entry_is_counted_in_exactly_one_place() {
    let app = TestApp::at("2027-01-03T11:00:00Z").await;
    for (prefix, count, rule) in [
        ("overdue", 1, json!({"ttl": "1h"})),
        ("first", 2, json!({"at": "12:59:59.999"})),
        ("second", 3, json!({"at": "13:00", "notify": true})),
        ("third", 4, json!({"at": "14:30", "text": "x".repeat(1000)})),
        ("later", 5, json!({"at": "15:00"})),
        ("never", 6, json!({"expires": "never"})),
    ] {
        app.fill(prefix, count, rule).await;
    }
    app.clock.advance_ms(HOUR);

    let forecast = forecast(&app, "horizon=3h&tz=Asia/Shanghai").await;
    assert_eq!(keys_by_bucket(&forecast), [2, 3, 4]);
    for (total, keys) in [("overdue", 1), ("later", 5), ("never", 6)] {
        assert_eq!(forecast[total]["keys"], keys, "{total}");
    }
    let third = &forecast["buckets"][2];
    assert_eq!(third["start"], "2027-01-03T22:00:00+08:00");
    assert!((4000..5000).contains(&third["bytes"].as_u64().unwrap()));
}

#[tokio::test]
async fn buckets_start_on_the_zones_clock_and_cover_the_whole_horizon() {
    let app = TestApp::at("2027-01-03T12:20:00Z").await;
    for ttl in ["5m", "59m", "60m"] {
        app.store(&format!("{ttl}?ttl={ttl}")).await;
    }
    let forecast = forecast(&app, "horizon=1h&tz=Asia/Kolkata").await;
    assert_eq!(forecast["buckets"][0]["start"], "2027-01-03T17:00:00+05:30");
    assert_eq!(keys_by_bucket(&forecast), [1, 1]);
    assert_eq!(forecast["later"]["keys"], 1);
}

#[tokio::test]
async fn a_pattern_and_a_step_narrow_the_forecast() {
    let app = TestApp::start().await;
    app.fill("cache:", 3, json!({"ttl": "20m"})).await;
    app.fill("session:", 5, json!({"ttl": "20m"})).await;
    let forecast = forecast(&app, "pattern=cache:*&horizon=1h&step=15m").await;
    assert_eq!(keys_by_bucket(&forecast), [0, 3, 0, 0]);
}

#[tokio::test]
async fn bad_parameters_are_refused() {
    let app = TestApp::start().await;
    for query in ["step=0", "step=1ms", "horizon=-1h", "horizon=soon", "scope=all", "tz=CST", "pattern=", "prefix=a"] {
        let answer = app.get(&format!("/v1/admin/forecast?{query}")).await;
        answer.assert_problem(400, "invalid_request");
    }
}

#[tokio::test]
async fn past_100_000_keys_a_sample_is_scaled_up() {
    let app = TestApp::builder().flags(&["--allow-foreign-keys"]);
    let app = app.start().await;
    let write = "for i = 1, 50000 do
        redis.call('SET', '{x}timed' .. i, 1, 'EX', 5400)
        redis.call('SET', '{x}a' .. i, 1)
        redis.call('SET', '{x}b' .. i, 1)
    end";
    app.redis.eval_beside("{x}", write);

    let forecast = forecast(&app, "scope=redis").await;
    assert_eq!(forecast["exact"], false);
    assert!((45_000..55_000).contains(&keys_by_bucket(&forecast)[1]));
    assert!((90_000..110_000).contains(&forecast["never"]["keys"].as_u64().unwrap()));
}

#[tokio::test]
async fn a_step_of_whole_days_follows_the_calendar() {
    let app = TestApp::at("2027-03-12T17:00:00Z").await;
    app.fill("spring", 2, json!({"at": "2027-03-15", "tz": "America/New_York"})).await;
    app.fill("autumn", 3, json!({"at": "2027-11-07T23:30", "tz": "America/New_York"})).await;

    let days = forecast(&app, "step=1d&horizon=300d&tz=America/New_York").await;
    assert_fields(&days["buckets"][3], json!({"start": "2027-03-15T00:00:00-04:00", "keys": 2}));
    assert_fields(&days["buckets"][240], json!({"start": "2027-11-07T00:00:00-04:00", "keys": 3}));
    let weeks = forecast(&app, "step=7d&horizon=14d&tz=America/New_York").await;
    assert_eq!(keys_by_bucket(&weeks), [2, 0, 0]);
    assert_eq!(weeks["buckets"][1]["start"], "2027-03-19T00:00:00-04:00");
}
