//! Groups as tags: joining, leaving, listing members and cutting off on demand.

use serde_json::json;

use crate::support::*;

pub async fn cut_off(app: &TestApp, group_and_query: &str) -> u64 {
    let answer = app.post(&format!("/v1/groups/{group_and_query}")).await;
    answer.assert_ok().json()["members"].as_u64().unwrap()
}

#[tokio::test]
async fn groups_are_named_by_commas_repeats_or_a_json_array() {
    let app = TestApp::start().await;
    app.store("commas?groups=a,b").await;
    app.store("repeats?groups=a&groups=b").await;
    app.store("twice?groups=a,b,a").await;
    app.fill("array", 1, json!({"groups": ["a", "b"]})).await;

    let keys = ["array0", "commas", "repeats", "twice"];
    for key in keys {
        let answer = app.get(&format!("/v1/ttl/{key}")).await;
        answer.assert_fields(json!({"groups": ["a", "b"]}));
    }
    assert_eq!(app.keys("/v1/groups/a/members").await, keys);
    assert_eq!(app.keys("/v1/groups/b/members").await, keys);
}

#[tokio::test]
async fn a_write_joins_up_to_16_groups_with_names_of_up_to_128_bytes() {
    let app = TestApp::start().await;
    let longest: Vec<String> = (0..17).map(|n| format!("Az_-.:{n:0122}")).collect();
    let allowed = longest[..16].join(",");
    app.store(&format!("k?groups={allowed}")).await;
    let answer = app.get("/v1/ttl/k").await;
    answer.assert_fields(json!({"groups": longest[..16]}));

    let (too_many, too_long) = (longest.join(","), "g".repeat(129));
    for groups in [&too_many, &too_long, "", "a,,b", "a+b", "a%00b", "a%0Ab", "a%EF%BC%8Cb", "%FF", ".."] {
        let answer = app.put(&format!("/v1/cache/k?groups={groups}"), "new");
        answer.await.assert_invalid("groups");
    }
    app.get("/v1/cache/k").await.assert_body("v");
}

#[tokio::test]
async fn a_bad_group_name_is_refused_on_every_route() {
    let app = TestApp::start().await;
    for (method, path, body) in [
        ("GET", "", ""),
        ("PUT", "", r#"{"expires": "midnight"}"#),
        ("DELETE", "", ""),
        ("GET", "/members", ""),
        ("POST", "/members", r#"{"keys": ["k"]}"#),
        ("POST", "/cutoff", ""),
    ] {
        let request = app.request(method, &format!("/v1/groups/a,b{path}"));
        let answer = request.body(body).await;
        answer.assert_problem(400, "invalid_request");
    }
}

#[tokio::test]
async fn a_plain_tag_needs_no_set_up_and_changes_no_deadline() {
    let app = TestApp::start().await;
    app.store("default?groups=tag").await;
    app.store("permanent?groups=tag&expires=never").await;

    assert_eq!(app.ttl_ms("default").await, Some(12 * HOUR));
    assert_eq!(app.ttl_ms("permanent").await, None);
    app.get("/v1/groups/tag").await.assert_miss();
    assert!(app.keys("/v1/groups/unused/members").await.is_empty());
    assert_eq!(cut_off(&app, "unused/cutoff").await, 0);
}

#[tokio::test]
async fn membership_ends_with_the_entry() {
    let app = TestApp::start().await;
    for key in ["stays", "replaced", "deleted", "kept"] {
        app.store(&format!("{key}?groups=g")).await;
    }
    app.store("ended?groups=g&ttl=1m").await;
    app.store("replaced").await;
    app.store("kept?expires=keep").await;
    app.delete("/v1/cache/deleted").await.assert_status(204);
    app.clock.advance_ms(MINUTE);
    assert_eq!(app.keys("/v1/groups/g/members").await, ["kept", "stays"]);

    app.store("deleted").await;
    app.store("ended").await;
    assert_eq!(cut_off(&app, "g/cutoff").await, 2);
    let survivors = app.keys("/v1/cache").await;
    assert_eq!(survivors, ["deleted", "ended", "replaced"]);
}

#[tokio::test]
async fn live_entries_join_and_keep_their_value_and_etag() {
    let app = TestApp::start().await;
    let stored = app.put("/v1/cache/a?groups=old&ttl=1h", "value").await;
    app.store("b").await;
    app.store("ended?ttl=1m").await;
    app.clock.advance_ms(MINUTE);

    let keys = json!({"keys": ["a", "b", "ended", "absent"]});
    let answer = app.post_json("/v1/groups/g/members", keys).await;
    answer.assert_fields(json!({"added": 2, "missing": 2}));

    assert_eq!(app.keys("/v1/groups/g/members").await, ["a", "b"]);
    assert_eq!(app.keys("/v1/groups/old/members").await, ["a"]);
    assert_eq!(app.ttl_ms("a").await, Some(59 * MINUTE));
    let answer = app.get("/v1/cache/a").await;
    answer.assert_body("value");
    answer.assert_header("etag", stored.header("etag"));
}

#[tokio::test]
async fn a_refused_join_adds_nobody() {
    let app = TestApp::start().await;
    app.store("a").await;
    for body in [json!({"keys": ["a", ""]}), json!({"keys": ["a"], "ttl": "1h"}), json!({"key": "a"})] {
        let answer = app.post_json("/v1/groups/g/members", body).await;
        answer.assert_problem(400, "invalid_request");
    }
    assert!(app.keys("/v1/groups/g/members").await.is_empty());
}

#[tokio::test]
async fn members_are_paged_like_the_cache() {
    let app = TestApp::start().await;
    let member = json!({"groups": ["g"], "text": "abc"});
    app.fill("m:", 250, member).await;
    app.fill("other:", 20, json!({"groups": ["g2", "g:"]})).await;

    let first = app.get("/v1/groups/g/members?tz=Asia/Shanghai").await;
    let entries = first.array("entries");
    assert!((1..=100).contains(&entries.len()));
    let fields = json!({"expires_at": "2027-01-04T08:00:00+08:00", "ttl_seconds": 43200, "size": 3});
    assert_fields(&entries[0], fields);
    assert_eq!(app.keys("/v1/groups/g/members?limit=7").await.len(), 250);
    let answer = app.get("/v1/groups/g/members?limit=1001").await;
    answer.assert_invalid("limit");
}

#[tokio::test]
async fn a_cut_off_ends_every_kind_of_member_on_every_replica() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    app.store("plain?groups=g,h").await;
    app.store("permanent?groups=g&expires=never").await;
    app.store("notifying?groups=g&notify=true").await;
    let counter = app.post("/v1/counters/counter?groups=g&ttl=1h").await;
    counter.assert_ok();
    app.store("outsider?groups=h").await;

    assert_eq!(cut_off(&other, "g/cutoff").await, 4);
    assert_eq!(app.keys("/v1/cache").await, ["outsider"]);
    assert_eq!(app.keys("/v1/groups/h/members").await, ["outsider"]);
    assert_eq!(cut_off(&app, "g/cutoff").await, 0);

    app.store("later?groups=g").await;
    assert_eq!(app.ttl_ms("later").await, Some(12 * HOUR));
}

#[tokio::test]
async fn a_cut_off_with_grace_is_a_ceiling_that_nothing_lifts() {
    let app = TestApp::start().await;
    app.store("long?groups=g&expires=never").await;
    app.store("short?groups=g&ttl=5m").await;
    assert_eq!(cut_off(&app, "g/cutoff?grace=10m").await, 2);
    assert_eq!(app.ttl_ms("short").await, Some(5 * MINUTE));

    cut_off(&app, "g/cutoff?grace=1h").await;
    for key in ["long", "short"] {
        let path = format!("/v1/ttl/{key}?expires=never");
        let answer = app.put(&path, "").await;
        answer.assert_fields(json!({"ttl_ms": 10 * MINUTE}));
    }
    app.store("long?expires=keep").await;
    let extend = json!({"select": "all", "pattern": "*", "action": "expire", "ttl": "1d"});
    app.sweep(extend).await;

    app.clock.advance_ms(10 * MINUTE - 1);
    assert_eq!(app.keys("/v1/cache").await, ["long", "short"]);
    app.clock.advance_ms(1);
    assert!(app.keys("/v1/cache").await.is_empty());
}

#[tokio::test]
async fn a_cut_off_with_a_typo_ends_nothing() {
    let app = TestApp::start().await;
    app.store("k?groups=g").await;
    for query in ["grase=1h", "grace=soon", "grace=-1h", "grace="] {
        let answer = app.post(&format!("/v1/groups/g/cutoff?{query}")).await;
        answer.assert_problem(400, "invalid_request");
    }
    assert_eq!(app.ttl_ms("k").await, Some(12 * HOUR));
}

#[tokio::test]
async fn a_cut_off_of_100_000_members_leaves_none_and_spares_those_that_left() {
    let app = TestApp::start().await;
    app.fill("m:", 100_500, json!({"groups": ["g"]})).await;
    app.fill("m:", 500, json!({"groups": ["h"]})).await;

    assert_eq!(cut_off(&app, "g/cutoff").await, 100_000);
    assert!(app.keys("/v1/groups/g/members").await.is_empty());
    let survivors = app.keys("/v1/cache?limit=1000").await;
    assert_eq!(survivors.len(), 500);
    assert_eq!(survivors, app.keys("/v1/groups/h/members").await);
}

#[tokio::test]
async fn a_cut_off_works_on_a_full_redis() {
    let app = TestApp::start().await;
    app.fill("m:", 300, json!({"groups": ["g"]})).await;
    app.store("notifying?groups=g&notify=true").await;
    app.make_redis_full();

    assert_eq!(cut_off(&app, "g/cutoff?grace=1h").await, 301);
    assert_eq!(cut_off(&app, "g/cutoff").await, 301);
    assert!(app.keys("/v1/cache").await.is_empty());
    assert_eq!(app.await_events(1).await[0]["key"], "notifying");
}
