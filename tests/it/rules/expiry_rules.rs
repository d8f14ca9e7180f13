//! The rule grammar: which deadline each rule gives, in a preview and on a write.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::support::*;

/// The rows of the table: the instant counted from, the query, and the deadline or the status.
pub fn cases() -> Vec<[&'static str; 3]> {
    include_str!("expiry_rules.tsv")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split('\t').collect::<Vec<_>>().try_into().unwrap())
        .collect()
}

/// An answer as the table states it.
fn outcome(status: u64, body: &Value) -> String {
    match body["expires_at"].as_str() {
        Some(deadline) => format!("{:.3}", deadline.parse::<Timestamp>().unwrap()),
        None => status.to_string(),
    }
}

async fn assert_table(mut answer: impl AsyncFnMut(&TestApp, &str, &str) -> (u64, Value)) {
    let app = TestApp::start().await;
    let mut wrong = Vec::new();
    for [from, query, expected] in cases() {
        let expected = match expected.parse::<Timestamp>() {
            Ok(deadline) => format!("{deadline:.3}"),
            Err(_) => expected.to_owned(),
        };
        let (status, body) = answer(&app, from, query).await;
        if outcome(status, &body) != expected {
            wrong.push(format!("{query} from {from}: wanted {expected}, got {body}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn preview_gives_the_deadlines_in_the_table() {
    assert_table(async |app, from, query| {
        let answer = app.get(&format!("/v1/expiry?{query}&from={from}")).await;
        (answer.status.into(), answer.json())
    })
    .await;
}

#[tokio::test]
async fn put_gives_the_deadlines_in_the_table() {
    assert_table(async |app, from, query| {
        app.set_clock(from);
        let answer = app.put(&format!("/v1/cache/k?{query}"), "v").await;
        (answer.status.into(), answer.json())
    })
    .await;
}

#[tokio::test]
async fn batch_fields_give_the_deadlines_in_the_table() {
    assert_table(async |app, from, query| {
        app.set_clock(from);
        // Written as text, because a repeated parameter must stay a repeated field.
        let fields: String = url::form_urlencoded::parse(query.as_bytes())
            .map(|pair| Map::from_iter([(pair.0.into(), pair.1.into())]))
            .map(|field| Value::Object(field).to_string().replace('{', ",").replace('}', ""))
            .collect();
        let body = format!(r#"{{"operations":[{{"op":"put","key":"k","text":"v"{fields}}}]}}"#);
        let result = app.post("/v1/batch").body(body).await.array("results").remove(0);
        (result["status"].as_u64().unwrap(), result)
    })
    .await;
}

#[tokio::test]
async fn preview_lists_the_next_four_deadlines_of_a_repeating_rule() {
    let app = TestApp::at("2027-03-12T12:00:00.250Z").await;
    let preview = app.get("/v1/expiry?expires=midnight&tz=america/new_york").await;
    preview.assert_ok().assert_fields(json!({
        "tz": "America/New_York",
        "expires_at": "2027-03-13T00:00:00-05:00",
        "ttl_ms": 61_199_750,
        "ttl_seconds": 61_200,
        "following": [
            "2027-03-14T00:00:00-05:00",
            "2027-03-15T00:00:00-04:00",
            "2027-03-16T00:00:00-04:00",
            "2027-03-17T00:00:00-04:00",
        ],
    }));
    assert_eq!(app.redis.keys("*}e:*"), [""; 0]);
}

#[tokio::test]
async fn preview_of_a_single_deadline_has_none_following() {
    let app = TestApp::start().await;
    let past = app.get("/v1/expiry?at=2027-01-01").await;
    past.assert_deadline("2027-01-01T00:00:00Z").assert_fields(json!({"ttl_ms": 0, "ttl_seconds": 0, "following": []}));
    app.get("/v1/expiry?expires=never")
        .await
        .assert_fields(json!({"expires_at": null, "ttl_ms": null, "ttl_seconds": null, "following": []}));
}

#[tokio::test]
async fn ambiguous_zone_is_answered_with_what_to_send() {
    let app = TestApp::start().await;
    for zone in ["CST", "GMT%2B8"] {
        let answer = app.get(&format!("/v1/expiry?expires=midnight&tz={zone}")).await;
        let detail = answer.assert_invalid("tz").string("detail");
        assert!(detail.contains('/') && detail.contains(":00"), "{detail}");
    }
}

#[tokio::test]
async fn pattern_that_matches_only_skipped_times_never_matches() {
    let app = TestApp::start().await;
    // From 02:00 to 02:59 on the second Sunday of March, an hour that New York had until 2006.
    let answer = app.get("/v1/expiry?cron=*+2+*+3+0%232&tz=America/New_York").await;
    assert!(answer.assert_invalid("cron").string("detail").contains("never matches"), "{answer:?}");
}

#[tokio::test]
async fn request_without_a_zone_uses_the_servers() {
    let app = TestApp::builder().flags(&["--timezone", "Asia/Shanghai"]).start().await;
    app.put("/v1/cache/k", "v")
        .await
        .assert_fields(json!({"expires_at": "2027-01-04T00:00:00+08:00", "ttl_seconds": 4 * 3600}));
}

#[tokio::test]
async fn write_without_a_rule_uses_the_servers_default() {
    for (rule, seconds) in
        [("15m", json!(900)), ("hour", json!(3600)), ("quarter", json!(7_560_000)), ("never", json!(null))]
    {
        let app = TestApp::builder().flags(&["--default-expires", rule]).start().await;
        let written = app.put("/v1/cache/k", "v").await;
        written.assert_fields(json!({ "ttl_seconds": seconds }));
    }
}

#[tokio::test]
async fn zone_alone_places_the_default_rule() {
    let app = TestApp::start().await;
    let written = app.put("/v1/cache/k?tz=Asia/Tokyo", "v").await;
    written.assert_deadline("2027-01-03T15:00:00Z");
}

#[tokio::test]
async fn jitter_spreads_deadlines_after_the_rule_and_never_before() {
    let app = TestApp::start().await;
    let rule = json!({"expires": "midnight", "jitter": "5m"});
    app.fill("k", 200, rule).await;
    let entries = app.entries("/v1/cache").await;
    let delays: BTreeSet<i64> =
        entries.iter().map(|entry| entry["ttl_ms"].as_i64().unwrap() - 12 * 3_600_000).collect();
    assert!(delays.len() > 100, "{delays:?}");
    assert!((0..100_000).contains(delays.first().unwrap()), "{delays:?}");
    assert!((200_000..=300_000).contains(delays.last().unwrap()), "{delays:?}");
}

#[tokio::test]
async fn data_read_before_midnight_is_not_cached_after_it() {
    let app = TestApp::at("2027-01-04T00:00:01Z").await;
    let late = app.put("/v1/cache/k?expires=midnight&from=2027-01-03T23:59:59Z", "v").await;
    late.assert_problem(422, "deadline_passed");
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn write_counts_from_a_past_instant_but_not_from_a_future_one() {
    let app = TestApp::start().await;
    let past = app.put("/v1/cache/k?ttl=1h&from=2027-01-03T19:30:00+08:00", "v").await;
    past.assert_deadline("2027-01-03T12:30:00Z");
    let future = app.put("/v1/cache/k?ttl=1h&from=2027-01-09T00:00:00Z", "v").await;
    future.assert_deadline("2027-01-03T13:00:00Z");
}
