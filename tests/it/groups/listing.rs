//! The list of rules, when there are many.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn ten_callers_at_once_each_get_every_rule_by_name_even_from_a_full_redis() {
    let app = TestApp::start().await;
    app.get("/v1/groups").await.assert_body(r#"{"groups":[]}"#);
    app.put_json("/v1/groups/g0", json!({"expires": "month", "anchor": "2026-12-31"})).await.assert_ok();
    for hash in app.redis.keys("*}rules") {
        let copy = "local rule = redis.call('HGET', KEYS[1], 'g0')
                    for n = 1, 1023 do redis.call('HSET', KEYS[1], 'g' .. n, rule) end";
        app.redis.eval_beside(&hash, copy);
    }
    app.make_redis_full();

    let mut names: Vec<_> = (0..1024).map(|n| format!("g{n}")).collect();
    names.sort();
    for answer in join_all((0..10).map(|_| app.get("/v1/groups").send())).await {
        let groups = answer.assert_ok().array("groups");
        assert_eq!(column(&groups, "name"), names);
        assert!(groups.iter().all(|group| group["next_cutoff"] == "2027-01-31T00:00:00+00:00"));
    }
}

#[tokio::test]
async fn a_list_that_fails_halfway_is_not_taken_for_the_whole() {
    let app = TestApp::start().await;
    app.put_json("/v1/groups/g0", json!({"expires": "day"})).await.assert_ok();
    for hash in app.redis.keys("*}rules") {
        let copy = "local rule = redis.call('HGET', KEYS[1], 'g0')
                    for n = 1, 300 do redis.call('HSET', KEYS[1], 'g' .. n, rule) end
                    redis.call('HSET', KEYS[1], 'z', 'damaged')";
        app.redis.eval_beside(&hash, copy);
    }
    assert!(app.get("/v1/groups").try_send().await.is_err());
}
