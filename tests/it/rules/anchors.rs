//! `anchor`, wherever a rule works. `src/domain/time/every_zone.rs` checks the arithmetic.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn preview_counts_each_following_deadline_from_the_anchor() {
    let app = TestApp::start().await;
    let following = ["02-28", "03-31", "04-30", "05-31"].map(|day| format!("2027-{day}T00:00:00+00:00"));
    let preview = app.get("/v1/expiry?expires=month&anchor=2026-12-31").await;
    preview.assert_deadline("2027-01-31T00:00:00Z").assert_fields(json!({"following": following}));
}

#[tokio::test]
async fn anchor_works_on_counters_ttl_changes_groups_and_sweeps() {
    let app = TestApp::at("2027-02-01T00:00:00Z").await;
    let query = "expires=month&anchor=2026-11-30";
    let rule = json!({"expires": "month", "anchor": "2026-11-30"});
    app.put_json("/v1/groups/billed", rule.clone()).await.assert_fields(rule.clone());
    app.get("/v1/groups/billed").await.assert_fields(rule.clone());
    for target in ["member?groups=billed", "changed", "swept"] {
        app.store(target).await;
    }
    app.post(&format!("/v1/counters/counter?{query}")).await.assert_ok();
    app.put(&format!("/v1/ttl/changed?{query}"), "").await.assert_ok();
    let sweep =
        json!({"select": "all", "pattern": "swept", "action": "expire", "expires": "month", "anchor": "2026-11-30"});
    app.sweep(sweep).await;
    for key in ["member", "counter", "changed", "swept"] {
        assert_eq!(app.ttl_ms(key).await, Some(27 * DAY), "{key}");
    }

    app.clock.advance_ms(27 * DAY);
    let next = app.post(&format!("/v1/counters/counter?{query}")).await;
    next.assert_deadline("2027-03-30T00:00:00Z").assert_fields(json!({"value": 1}));
}

#[tokio::test]
async fn rule_without_an_anchor_is_stored_with_no_new_field() {
    let app = TestApp::start().await;
    app.put_json("/v1/groups/g", json!({"expires": "month"})).await.assert_ok();
    let stored: String = app.redis.command(&["HGET", &app.redis.keys("*}rules")[0], "g"]);
    assert_eq!(stored, r#"{"rule":{"expires":"month","ttl":null,"at":null,"cron":null},"tz":"UTC","grace_ms":0}"#);
}
