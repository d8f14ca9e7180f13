//! `until`: a ceiling that comes with the rule.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn no_later_change_passes_the_ceiling_whichever_call_set_it() {
    let app = TestApp::start().await;
    app.store("put?ttl=5m&until=midnight").await;
    app.fill("batch", 1, json!({"ttl": "5m", "until": "midnight"})).await;
    app.post("/v1/counters/counter?ttl=5m&until=midnight").await.assert_ok();
    app.store("changed").await;
    app.put("/v1/ttl/changed?ttl=5m&until=midnight", "").await.assert_ok();
    app.store("swept").await;
    app.sweep(json!({"select": "all", "pattern": "swept", "action": "expire", "ttl": "5m", "until": "midnight"})).await;

    for key in ["put", "batch0", "counter", "changed", "swept"] {
        assert_eq!(app.ttl_ms(key).await, Some(5 * MINUTE), "{key}");
        app.put(&format!("/v1/ttl/{key}?expires=never&until=year"), "").await.assert_ok();
        assert_eq!(app.ttl_ms(key).await, Some(12 * HOUR), "{key}");
    }
    app.store("put?ttl=7d").await;
    assert_eq!(app.ttl_ms("put").await, Some(7 * DAY));
}

#[tokio::test]
async fn jitter_stops_at_the_ceiling() {
    let app = TestApp::start().await;
    app.fill("put", 50, json!({"expires": "midnight", "jitter": "1h", "until": "midnight"})).await;
    app.fill("swept", 50, json!({})).await;
    let sweep =
        json!({"select": "all", "pattern": "swept*", "action": "expire", "ttl": "12h", "jitter": "1h", "until": "day"});
    app.sweep(sweep).await;
    let entries = app.entries("/v1/cache").await;
    assert_eq!(entries.iter().filter(|entry| entry["ttl_ms"] == 12 * HOUR).count(), 100);
}

#[tokio::test]
async fn the_earlier_of_until_and_a_groups_cut_off_wins() {
    let app = TestApp::start().await;
    app.put_json("/v1/groups/g", json!({"expires": "midnight"})).await.assert_ok();
    app.store("sooner?groups=g&until=hour").await;
    app.store("later?groups=g&until=month").await;
    assert_eq!((app.ttl_ms("sooner").await, app.ttl_ms("later").await), (Some(HOUR), Some(12 * HOUR)));
}

#[tokio::test]
async fn write_whose_ceiling_has_passed_is_refused() {
    let app = TestApp::at("2027-01-04T00:00:01Z").await;
    for query in ["until=midnight&from=2027-01-03T23:59:59Z", "until=2027-01-04"] {
        app.put(&format!("/v1/cache/k?ttl=5m&{query}"), "v").await.assert_problem(422, "deadline_passed");
        app.post(&format!("/v1/counters/k?ttl=5m&{query}")).await.assert_problem(422, "deadline_passed");
    }
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn preview_follows_a_rule_up_to_its_ceiling() {
    let app = TestApp::start().await;
    let preview = app.get("/v1/expiry?expires=midnight&until=2027-01-05T09:00Z").await;
    preview.assert_fields(json!({"following": ["2027-01-05T00:00:00+00:00", "2027-01-05T09:00:00+00:00"]}));
}
