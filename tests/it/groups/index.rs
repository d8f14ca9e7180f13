//! The clean-up of the group index, and what it costs.

use serde_json::json;

use super::tags::cut_off;
use crate::support::*;

async fn assert_index_shrinks_within_a_minute(app: &TestApp, rows: usize) {
    app.clock.advance_ms(MINUTE);
    let shrunk = async || app.index_rows("members") == rows;
    eventually("the index drops its dead rows", shrunk).await;
}

#[tokio::test]
async fn the_index_of_expired_members_empties_itself() {
    let app = TestApp::start().await;
    let member = json!({"groups": ["a", "b"], "ttl": "1h"});
    app.fill("m:", 1500, member).await;
    app.store("stays?groups=a").await;
    assert_eq!(app.index_rows("members"), 3001);

    app.clock.advance_ms(HOUR);
    assert_index_shrinks_within_a_minute(&app, 1).await;
    assert_eq!(app.keys("/v1/groups/a/members").await, ["stays"]);
}

#[tokio::test]
async fn the_index_of_evicted_members_empties_itself_while_redis_is_full() {
    let app = TestApp::start().await;
    app.fill("m:", 1500, json!({"groups": ["g"]})).await;
    app.store("stays?groups=g&expires=never").await;
    app.configure_redis("maxmemory-policy", "volatile-lru");
    app.configure_redis("maxmemory", "1");
    wait_until("Redis evicts the members", || app.stored_entries() == 1);

    assert_index_shrinks_within_a_minute(&app, 1).await;
    assert_eq!(app.keys("/v1/groups/g/members").await, ["stays"]);
}

#[tokio::test]
async fn the_row_of_a_member_that_was_evicted_and_refilled_is_dropped() {
    let app = TestApp::start().await;
    for ttl in ["7d", "9d", "8d"] {
        for stored in app.redis.keys("curfew:*}e:*") {
            app.redis.command::<()>(&["UNLINK", &stored]);
        }
        app.fill("m:", 300, json!({"groups": ["g"], "ttl": ttl})).await;
    }
    assert_index_shrinks_within_a_minute(&app, 300).await;
    assert_eq!(cut_off(&app, "g/cutoff").await, 300);
}

/// How often Redis has run `EXISTS`, which is once for each chunk of live rows that is checked.
fn chunks_checked(app: &TestApp) -> u64 {
    let calls = |server: &&RedisServer| {
        let stats: String = server.command(&["INFO", "commandstats"]);
        let line = stats.lines().find_map(|line| line.strip_prefix("cmdstat_exists:calls="));
        line.map_or(0, |line| line.split(',').next().unwrap().parse().unwrap())
    };
    app.redis.primaries().iter().map(calls).sum()
}

/// A Redis of one partition whose index has 100 chunks of live rows, which cannot be evicted.
async fn with_a_large_group() -> TestApp {
    let app = TestApp::builder().start_on(Backend::single(&[]).into()).await;
    let first_turn = || last_turn(&app, app.redis.keys("*}chores").first()?);
    eventually("the first turn is over", async || first_turn() == Some(app.clock.now())).await;
    app.fill("m:", 25_600, json!({"groups": ["large"], "expires": "never"})).await;
    app
}

fn last_turn(app: &TestApp, chores: &str) -> Option<i64> {
    let record: Option<String> = app.redis.command(&["HGET", chores, "prune"]);
    serde_json::from_str::<serde_json::Value>(&record?).unwrap()["data"]["last_pass"].as_i64()
}

async fn take_a_turn(app: &TestApp) {
    let chores = &app.redis.keys("*}chores")[0];
    app.clock.advance_ms(20_000);
    eventually("the turn is over", async || last_turn(app, chores) == Some(app.clock.now())).await;
}

#[tokio::test]
async fn a_large_index_at_rest_is_checked_a_few_chunks_at_a_time() {
    let app = with_a_large_group().await;
    let before = chunks_checked(&app);
    take_a_turn(&app).await;
    assert_eq!(chunks_checked(&app) - before, 4);
}

#[tokio::test]
async fn a_few_evictions_cost_a_few_chunks() {
    let app = with_a_large_group().await;
    app.fill("evicted:", 40, json!({"ttl": "1d"})).await;
    let before = chunks_checked(&app);
    app.configure_redis("maxmemory-policy", "volatile-lru");
    app.configure_redis("maxmemory", "1");
    wait_until("the evictions are followed up", || chunks_checked(&app) - before >= 9);
    take_a_turn(&app).await;
    assert!(chunks_checked(&app) - before <= 14, "{}", chunks_checked(&app) - before);
}

#[tokio::test]
async fn rows_behind_a_large_live_group_go_when_redis_evicts_or_expires_their_entries() {
    let app = with_a_large_group().await;
    app.fill("evicted:", 1000, json!({"groups": ["z"], "ttl": "1d"})).await;
    // Looked up once: polling with KEYS would leave Redis little time for the clean-up.
    let index = &app.redis.keys("curfew:*}members")[0];
    app.configure_redis("maxmemory-policy", "volatile-lru");
    app.configure_redis("maxmemory", "1");
    wait_until("the evicted members' rows are gone", || app.redis.command::<usize>(&["ZCARD", index]) == 25_600);

    app.configure_redis("maxmemory", "0");
    let expiring = json!({"op": "put", "text": "v", "groups": ["z"], "ttl": "50ms"});
    eventually("writes work again", async || app.put("/v1/cache/k?ttl=1d", "v").await.status == 200).await;
    app.batch((0..1000).map(|n| {
        let mut put = expiring.clone();
        put["key"] = format!("expired:{n}").into();
        put
    }))
    .await;
    wait_until("Redis expires them", || app.stored_entries() == 25_601);
    // A report makes the replica read Redis's counts now.
    app.findings().await;
    take_a_turn(&app).await;
    assert_eq!(app.index_rows("members"), 25_600);
}
