//! Groups with a rule: recurring and single cut-offs, grace, and the ceiling they set on members.

use serde_json::{Value, json};

use crate::support::*;

async fn set_rule(app: &Client, group: &str, rule: Value) -> Response {
    let answer = app.put_json(&format!("/v1/groups/{group}"), rule).await;
    answer.assert_ok();
    answer
}

/// Four hours after [`NOON`].
fn shanghai_midnight() -> Value {
    json!({"expires": "midnight", "tz": "Asia/Shanghai"})
}

#[tokio::test]
async fn a_rule_is_stored_shown_listed_and_deleted_on_any_replica() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    let fields = json!({"name": "daily", "next_cutoff": "2027-01-04T00:00:00+08:00"});
    let stored = set_rule(&app, "daily", shanghai_midnight()).await;
    stored.assert_fields(fields);
    set_rule(&app, "weekly", json!({"expires": "week"})).await;

    assert_eq!(other.get("/v1/groups/daily").await.json(), stored.json());
    let groups = other.get("/v1/groups").await.array("groups");
    assert_eq!(column(&groups, "name"), ["daily", "weekly"]);

    app.clock.advance_ms(4 * HOUR);
    let answer = other.get("/v1/groups/daily").await;
    answer.assert_fields(json!({"next_cutoff": "2027-01-05T00:00:00+08:00"}));

    other.delete("/v1/groups/daily").await.assert_status(204);
    app.get("/v1/groups/daily").await.assert_miss();
    assert_eq!(app.get("/v1/groups").await.array("groups").len(), 1);
}

#[tokio::test]
async fn a_member_without_a_rule_takes_the_groups_and_not_the_servers() {
    let app = TestApp::builder().flags(&["--default-expires", "1m"]);
    let app = app.start().await;
    for (rule, lifetime) in [
        (json!({"expires": "hour"}), HOUR),
        (json!({"expires": "week"}), 12 * HOUR),
        (json!({"expires": "month"}), 28 * DAY + 12 * HOUR),
        (json!({"cron": "30 6 * * *", "tz": "+08:00"}), 630 * MINUTE),
        (json!({"at": "2027-01-05", "grace": "1h"}), 37 * HOUR),
    ] {
        set_rule(&app, "g", rule.clone()).await;
        app.store("k?groups=g,tag").await;
        assert_eq!(app.ttl_ms("k").await, Some(lifetime), "{rule}");
    }
}

#[tokio::test]
async fn a_rule_that_is_no_cut_off_is_refused() {
    let app = TestApp::start().await;
    for rule in [
        json!({}),
        json!({"grace": "1h"}),
        json!({"ttl": "1h"}),
        json!({"expires": "never"}),
        json!({"expires": "keep"}),
        json!({"expires": "midnight", "jitter": "5m"}),
        json!({"expires": "midnight", "from": NOON}),
        json!({"expires": "midnight", "grase": "1h"}),
        json!({"expires": "midnight", "grace": "-1h"}),
        json!({"cron": "0 0 30 2 *"}),
    ] {
        let answer = app.put_json("/v1/groups/g", rule).await;
        answer.assert_problem(400, "invalid_request");
    }
    let answer = app.put_json("/v1/groups/g", json!({"at": NOON})).await;
    answer.assert_problem(422, "deadline_passed");
    app.get("/v1/groups/g").await.assert_miss();
}

#[tokio::test]
async fn a_member_ends_at_the_first_of_its_own_deadline_and_its_groups_cut_offs() {
    let app = TestApp::start().await;
    set_rule(&app, "daily", shanghai_midnight()).await;
    set_rule(&app, "hourly", json!({"expires": "hour"})).await;
    for (query, lifetime) in [
        ("groups=daily&ttl=2h", 2 * HOUR),
        ("groups=daily&ttl=7d", 4 * HOUR),
        ("groups=daily&expires=never", 4 * HOUR),
        ("groups=daily&ttl=4h&jitter=1h", 4 * HOUR),
        ("groups=daily,hourly", HOUR),
    ] {
        let answer = app.put(&format!("/v1/cache/k?{query}"), "v").await;
        answer.assert_fields(json!({"ttl_ms": lifetime}));
    }
}

#[tokio::test]
async fn a_later_change_of_deadline_is_clamped() {
    let app = TestApp::start().await;
    set_rule(&app, "g", shanghai_midnight()).await;
    app.store("k?groups=g&ttl=1h").await;
    for (rule, lifetime) in [("ttl=2h", 2), ("ttl=7d", 4), ("expires=never", 4)] {
        let answer = app.put(&format!("/v1/ttl/k?{rule}"), "").await;
        answer.assert_fields(json!({"ttl_ms": lifetime * HOUR, "groups": ["g"]}));
    }
}

#[tokio::test]
async fn an_entry_written_during_the_grace_belongs_to_the_next_cut_off() {
    let app = TestApp::start().await;
    set_rule(&app, "g", json!({"expires": "midnight", "grace": "1h"})).await;
    app.set_clock("2027-01-03T23:59:59.999Z");
    app.store("before?groups=g").await;
    app.clock.advance_ms(1);
    app.store("during?groups=g").await;

    assert_eq!(app.ttl_ms("before").await, Some(HOUR));
    assert_eq!(app.ttl_ms("during").await, Some(25 * HOUR));
    let answer = app.put("/v1/ttl/before?ttl=7d", "").await;
    answer.assert_fields(json!({"ttl_ms": HOUR}));
}

#[tokio::test]
async fn present_members_obey_a_new_rule_once_it_is_answered() {
    let app = TestApp::start().await;
    let permanent = json!({"groups": ["g"], "expires": "never"});
    app.fill("m:", 1200, permanent).await;
    app.store("short?groups=g&ttl=1h").await;
    app.store("outsider").await;
    set_rule(&app, "g", shanghai_midnight()).await;

    let members = app.entries("/v1/cache?prefix=m:").await;
    assert_eq!(members.len(), 1200);
    assert!(members.iter().all(|member| member["ttl_ms"] == 4 * HOUR));
    assert_eq!(app.ttl_ms("short").await, Some(HOUR));
    assert_eq!(app.ttl_ms("outsider").await, Some(12 * HOUR));
    let answer = app.put("/v1/ttl/short?ttl=7d", "").await;
    answer.assert_fields(json!({"ttl_ms": 4 * HOUR}));
}

#[tokio::test]
async fn an_entry_that_joins_takes_the_ceiling() {
    let app = TestApp::start().await;
    set_rule(&app, "g", shanghai_midnight()).await;
    app.store("k?expires=never").await;
    let answer = app.post_json("/v1/groups/g/members", json!({"keys": ["k"]}));
    answer.await.assert_fields(json!({"added": 1}));
    assert_eq!(app.ttl_ms("k").await, Some(4 * HOUR));
}

#[tokio::test]
async fn relaxing_or_deleting_a_rule_extends_no_member() {
    let app = TestApp::start().await;
    set_rule(&app, "g", json!({"expires": "hour"})).await;
    app.store("first?groups=g").await;
    set_rule(&app, "g", shanghai_midnight()).await;
    app.store("second?groups=g").await;
    app.delete("/v1/groups/g").await.assert_status(204);
    app.store("third?groups=g").await;

    for (key, hours) in [("first", 1), ("second", 4), ("third", 12)] {
        assert_eq!(app.ttl_ms(key).await, Some(hours * HOUR), "{key}");
    }
    let answer = app.put("/v1/ttl/first?ttl=7d", "").await;
    answer.assert_fields(json!({"ttl_ms": HOUR}));
    assert_eq!(app.keys("/v1/groups/g/members").await.len(), 3);
}

#[tokio::test]
async fn a_single_cut_off_does_not_come_again() {
    let app = TestApp::start().await;
    set_rule(&app, "g", json!({"at": "14:00"})).await;
    app.store("before?groups=g").await;
    app.clock.advance_ms(2 * HOUR);

    app.get("/v1/cache/before").await.assert_miss();
    let answer = app.get("/v1/groups/g").await;
    answer.assert_fields(json!({"next_cutoff": null}));
    app.store("after?groups=g&ttl=7d").await;
    assert_eq!(app.ttl_ms("after").await, Some(7 * DAY));
}

#[tokio::test]
async fn from_counts_the_groups_rule_too() {
    let app = TestApp::at("2027-01-04T00:00:01Z").await;
    set_rule(&app, "strict", json!({"expires": "midnight"})).await;
    let lenient = json!({"expires": "midnight", "grace": "1h"});
    set_rule(&app, "lenient", lenient).await;

    let path = "/v1/cache/k?ttl=1d&from=2027-01-03T23:59:59Z&groups";
    let answer = app.put(&format!("{path}=strict"), "v").await;
    answer.assert_problem(422, "deadline_passed");
    let answer = app.put(&format!("{path}=lenient"), "v").await;
    answer.assert_fields(json!({"ttl_ms": HOUR - 1000}));
}

#[tokio::test]
async fn a_refill_overtaken_by_its_groups_cut_off_is_refused() {
    let app = TestApp::at("2027-01-03T23:58:00Z").await;
    set_rule(&app, "g", json!({"expires": "midnight"})).await;
    let lease = app.post("/v1/leases/k").await.string("lease");
    app.clock.advance_ms(3 * MINUTE);

    let answer = app.put(&format!("/v1/cache/k?groups=g&ttl=1h&lease={lease}"), "v");
    answer.await.assert_problem(422, "deadline_passed");
}

#[tokio::test]
async fn a_groups_rule_serves_as_a_counters_but_a_plain_tag_does_not() {
    let app = TestApp::start().await;
    set_rule(&app, "g", shanghai_midnight()).await;
    let answer = app.post("/v1/counters/c?groups=g").await;
    answer.assert_fields(json!({"value": 1, "ttl_ms": 4 * HOUR}));
    let answer = app.post("/v1/counters/d?groups=tag").await;
    answer.assert_problem(400, "invalid_request");
}

#[tokio::test]
async fn the_cut_off_holds_while_no_service_runs() {
    let mut app = TestApp::start().await;
    set_rule(&app, "g", shanghai_midnight()).await;
    app.store("k?groups=g&expires=never").await;
    app.kill();
    app.clock.advance_ms(4 * HOUR);
    app.restart().await;

    app.get("/v1/cache/k").await.assert_miss();
    app.store("k?groups=g").await;
    assert_eq!(app.ttl_ms("k").await, Some(DAY));
}

#[tokio::test]
async fn writes_on_one_replica_cannot_outrun_a_rule_set_on_another() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    for round in 0..10 {
        let (group, prefix) = (format!("g{round}"), format!("{round}:"));
        let member = json!({"groups": [group], "expires": "never"});
        other.fill(&format!("{prefix}a"), 300, member.clone()).await;
        let writes = async {
            for slice in 0..10 {
                let prefix = format!("{prefix}b{slice}:");
                other.fill(&prefix, 10, member.clone()).await;
            }
        };
        tokio::join!(writes, set_rule(&app, &group, shanghai_midnight()));
    }
    let entries = app.entries("/v1/cache?limit=1000").await;
    assert!(entries.len() >= 4000);
    for entry in entries {
        assert_fields(&entry, json!({"ttl_ms": 4 * HOUR}));
    }
}

#[tokio::test]
async fn no_replica_keeps_a_rule_that_redis_has_lost() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    set_rule(&app, "g", json!({"expires": "hour"})).await;
    other.store("k?groups=g").await;

    app.redis.command_everywhere(&["FLUSHALL"]);
    set_rule(&app, "g", shanghai_midnight()).await;
    other.store("k?groups=g").await;
    assert_eq!(app.ttl_ms("k").await, Some(4 * HOUR));
}

#[tokio::test]
async fn setting_a_rule_across_its_cut_off_spares_members_of_the_new_period() {
    let app = TestApp::start().await;
    let daily = json!({"expires": "midnight"});
    app.fill("old:", 8000, json!({"groups": ["g"], "expires": "never"})).await;

    let meanwhile = async {
        eventually("the walk is under way", async || app.ttl_ms("old:0").await.is_some()).await;
        app.set_clock("2027-01-04T00:00:00Z");
        app.fill("today:", 100, json!({"groups": ["g"]})).await;
    };
    tokio::join!(set_rule(&app, "g", daily), meanwhile);
    assert_eq!(app.keys("/v1/cache?prefix=today:").await.len(), 100);
}
