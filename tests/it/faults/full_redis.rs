//! Redis has reached its memory limit and has nothing that it may evict.

use serde_json::json;

use crate::support::*;

/// Puts every primary far over its limit, so that nothing which a test frees makes room.
pub fn leave_no_room(app: &TestApp) {
    let limit = ["maxmemory", "100kb", "maxmemory-policy", "noeviction"];
    let command = [&["CONFIG", "SET"], &limit[..]].concat();
    app.redis.command_everywhere(&command);
}

#[tokio::test]
async fn writes_fail_when_redis_fills_up_and_work_again_after_a_delete() {
    let limit = ["--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru"];
    let app = TestApp::builder().redis_args(&limit).start().await;
    let value = vec![7; 100_000];
    let put = |number: usize| app.put(&format!("/v1/cache/k{number}?expires=never"), &value);

    let mut stored = 0;
    while stored < 1000 && put(stored).await.status == 200 {
        stored += 1;
    }
    assert!((20..1000).contains(&stored), "{stored} values fitted");
    app.get("/v1/cache/k0").await.assert_body(&value);

    let deleted = app.delete("/v1/cache?prefix=k").await;
    deleted.assert_fields(json!({ "deleted": stored }));
    eventually("there is room", async || put(stored).await.status == 200).await;
}

/// Among so few keys, the one evicted to make room would now and then be the value that is on its way in.
#[tokio::test]
async fn writes_do_not_fail_while_redis_can_evict() {
    let limit = ["--maxmemory", "10mb", "--maxmemory-policy", "volatile-random"];
    let app = TestApp::builder().redis_args(&limit).start().await;
    let value = vec![7; 100_000];

    for number in 0..1000 {
        app.put(&format!("/v1/cache/k{number}?ttl=1h"), &value).await.assert_ok();
    }
    assert!(app.stored_entries() < 500, "nothing was evicted");
}

#[tokio::test]
async fn refused_writes_get_507_and_keep_the_old_value() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "old").await.assert_ok();
    leave_no_room(&app);

    for write in [
        app.put("/v1/cache/k", "new"),
        app.put("/v1/cache/k", vec![7; 1 << 20]),
        app.put("/v1/cache/k?notify=true&groups=g", "new"),
        app.put("/v1/cache/other", "new"),
        app.post("/v1/counters/other?ttl=1h"),
    ] {
        write.await.assert_problem(507, "out_of_memory");
    }

    app.get("/v1/cache/k").await.assert_body("old");
    assert_eq!(app.keys("/v1/cache").await, ["k"]);
    app.get("/readyz").await.assert_ok();
}

#[tokio::test]
async fn only_the_growing_operations_of_a_batch_fail() {
    let app = TestApp::start().await;
    app.fill("k", 2, json!({})).await;
    leave_no_room(&app);

    let results = app.batch([
        json!({"op": "put", "key": "k0", "text": "new"}),
        json!({"op": "get", "key": "k0"}),
        json!({"op": "delete", "key": "k1"}),
        json!({"op": "get", "key": "k1"}),
    ]);
    let results = results.await;

    let statuses: Vec<_> = results.iter().map(|result| &result["status"]).collect();
    assert_eq!(statuses, [507, 200, 204, 404]);
    assert_eq!(results[1]["text"], "v");
}

#[tokio::test]
async fn every_way_to_delete_works_on_a_full_redis() {
    let app = TestApp::start().await;
    app.fill("single", 1, json!({})).await;
    app.fill("prefixed", 50, json!({})).await;
    app.fill("member", 50, json!({"groups": ["g"]})).await;
    app.fill("swept", 50, json!({})).await;
    leave_no_room(&app);

    app.delete("/v1/cache/single0").await.assert_status(204);
    let deleted = app.delete("/v1/cache?prefix=prefixed").await;
    deleted.assert_fields(json!({"deleted": 50}));
    let cut_off = app.post("/v1/groups/g/cutoff").await;
    cut_off.assert_fields(json!({"members": 50}));
    let sweep = json!({"select": "all", "pattern": "swept*", "action": "delete"});
    let swept = app.post_json("/v1/admin/sweeps?wait=30s", sweep).await;
    swept.assert_fields(json!({"state": "done", "changed": 50}));

    assert_eq!(app.keys("/v1/cache").await, [""; 0]);
}

#[tokio::test]
async fn events_are_recorded_and_ended_entries_removed_on_a_full_redis() {
    let app = TestApp::start().await;
    let notifying = json!({"ttl": "1m", "notify": true, "groups": ["g"]});
    app.fill("order", 50, notifying).await;
    app.post("/v1/counters/calls?ttl=1m").await.assert_ok();
    leave_no_room(&app);

    app.clock.advance_ms(60_000);

    super::assert_one_event_each(&app, 50).await;
    eventually("the entries and their index rows are gone", async || {
        let kinds = ["*}e:*", "*}due", "*}members"];
        kinds.iter().all(|kind| app.redis.keys(kind).is_empty())
    })
    .await;
}
