//! Rules that are refused: the answer names the cause, and one that is already stored keeps its meaning.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn refusal_names_its_cause() {
    let app = TestApp::start().await;
    for (query, parameter, cause) in [
        ("ttl=1M", "ttl", "send 1m for minutes"),
        ("ttl=1h&jitter=5+M", "jitter", "send 5m for minutes"),
        ("cron=0+0+8+1-7+*+SAT", "cron", "SAT#1"),
        ("cron=0+0+L-3+*+*", "cron", "`L-`"),
        ("cron=0+0+12+*+*+?+*", "cron", "seven fields"),
        ("cron=0+0+12+?+*+MON+2027", "cron", "seven fields"),
        ("cron=CRON_TZ=Asia/Tokyo+0+6+*+*+*", "cron", "send it as `tz`"),
        ("cron=0+0+6+*+*+*+Europe/Paris", "cron", "send it as `tz`"),
        ("cron=0+6+*+*+*+UTC", "cron", "send it as `tz`"),
        ("cron=0+6+*+*+FRI-MON", "cron", "wraps"),
        ("cron=@every+5m", "cron", "@daily"),
        ("cron=0+0+30+2+*", "cron", "never matches"),
        ("at=Mon+Jul+05+18:30:15+CST+2027&tz=Europe/Paris", "at", "Europe/Paris does not use"),
        ("expires=hour&anchor=2026-11-30", "anchor", "expires=day"),
        ("anchor=2026-11-30", "anchor", "expires=day"),
        ("expires=keep&anchor=2026-11-30", "anchor", "expires=day"),
        ("expires=month&anchor=06:00", "anchor", "send the date"),
        ("ttl=5m&until=5m", "until", "midnight"),
        ("ttl=5m&until=never", "until", "midnight"),
        ("ttl=5m&until=2040-01-01", "until", "10 years"),
        ("expires=keep&until=midnight", "until", "expires=keep"),
    ] {
        let answer = app.put(&format!("/v1/cache/k?{query}"), "v").await;
        assert!(answer.assert_invalid(parameter).string("detail").contains(cause), "{query}: {}", answer.text());
    }
}

#[tokio::test]
async fn stored_group_rule_with_both_day_fields_still_means_either() {
    let app = TestApp::at("2027-01-08T12:00:00Z").await;
    app.put_json("/v1/groups/g", json!({"cron": "0 0 8 1-7 * SAT"})).await.assert_invalid("cron");
    app.put_json("/v1/groups/g", json!({"cron": "0 0 8 ? * SAT#1"})).await.assert_ok();
    replace_stored(&app, "rules", "? * SAT#1", "1-7 * SAT");

    app.get("/v1/groups/g").await.assert_fields(json!({"next_cutoff": "2027-01-09T08:00:00+00:00"}));
    app.put("/v1/cache/k?groups=g", "v").await.assert_deadline("2027-01-09T08:00:00Z");
}

#[tokio::test]
async fn stored_schedule_keeps_its_capital_m_and_both_day_fields() {
    let app = TestApp::at("2027-01-02T07:00:00Z").await;
    let schedule =
        |cron, ttl| json!({"cron": cron, "sweep": {"select": "all", "pattern": "*", "action": "expire", "ttl": ttl}});
    let put = |cron, ttl| app.put_json("/v1/admin/schedules/s", schedule(cron, ttl));
    put("0 0 8 1-7 * SAT", "1m").await.assert_invalid("cron");
    put("0 0 8 ? * SAT#1", "1M").await.assert_problem(400, "invalid_request");
    put("0 0 8 ? * SAT#1", "1m").await.assert_ok();
    replace_stored(&app, "schedules", "? * SAT#1", "1-7 * SAT");
    replace_stored(&app, "schedules", r#""1m""#, r#""1M""#);
    app.store("k?expires=never").await;

    app.clock.advance_ms(HOUR);
    app.await_sweeps(1).await;
    assert_eq!(app.ttl_ms("k").await, Some(MINUTE));
    app.get("/v1/admin/schedules/s").await.assert_fields(json!({"next_run": "2027-01-03T08:00:00+00:00"}));
}

/// Edits the records in one kind of hash, to give text that only an earlier release would have stored.
fn replace_stored(app: &TestApp, kind: &str, old: &str, new: &str) {
    for hash in app.redis.keys(&format!("*}}{kind}")) {
        for (field, record) in app.redis.command::<Vec<(String, String)>>(&["HGETALL", &hash]) {
            assert!(record.contains(old), "{record}");
            app.redis.command::<()>(&["HSET", &hash, &field, &record.replace(old, new)]);
        }
    }
}
