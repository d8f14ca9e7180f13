//! Listing and deleting entries by prefix.

use serde_json::json;

use crate::support::*;

const GLOB_LIKE_KEYS: [&str; 8] = ["a*1", "a?1", "a[b]1", "a\\1", "a{b}1", "ab1", "ax1", "é1"];

#[tokio::test]
async fn listing_describes_each_live_entry_under_the_prefix() {
    let app = TestApp::start().await;
    app.put("/v1/cache/user:1?ttl=2h", "abc").await.assert_ok();
    app.put("/v1/cache/user:ended?ttl=1h", "v").await.assert_ok();
    app.put("/v1/cache/users", "v").await.assert_ok();
    app.clock.advance_ms(3_600_000);
    app.post("/v1/leases/user:leased").await.assert_status(201);

    let entries = app.entries("/v1/cache?prefix=user:&tz=Asia/Tokyo").await;
    assert_eq!(entries.len(), 1, "{entries:?}");
    assert_fields(
        &entries[0],
        json!({"key": "user:1", "size": 3, "expires_at": "2027-01-03T23:00:00+09:00", "ttl_seconds": 3600}),
    );
    assert_eq!(app.keys("/v1/cache?prefix=").await, ["user:1", "users"]);
    app.get("/v1/cache?cursor=").await.assert_ok();
}

#[tokio::test]
async fn pages_keep_to_the_limit_and_miss_nothing_while_the_cache_changes() {
    let app = TestApp::start().await;
    app.fill("stays:", 500, json!({})).await;
    app.fill("goes:", 500, json!({})).await;

    let mut seen = std::collections::BTreeSet::new();
    let mut cursor = String::new();
    for round in 0.. {
        let page = app.get(&format!("/v1/cache?prefix=stays:&limit=7&cursor={cursor}")).await;
        let entries = page.assert_ok().array("entries");
        assert!(entries.len() <= 7, "{page:?}");
        seen.extend(entries.iter().map(|entry| entry["key"].to_string()));
        if page.json()["cursor"].is_null() {
            break;
        }
        cursor = page.string("cursor");
        // Each of these makes Redis resize its table under the cursor.
        match round {
            10 => app.fill("goes:more:", 5000, json!({})).await,
            30 => _ = app.delete("/v1/cache?prefix=goes:").await.assert_ok(),
            _ => {}
        }
    }
    assert_eq!(seen.len(), 500);
}

#[tokio::test]
async fn page_holds_100_entries_by_default_and_1000_at_most() {
    let app = TestApp::start().await;
    app.fill("k", 1500, json!({})).await;
    assert!((1..=100).contains(&app.get("/v1/cache").await.array("entries").len()));
    assert!((101..=1000).contains(&app.get("/v1/cache?limit=1000").await.array("entries").len()));
    for limit in ["0", "1001", "-1", "all"] {
        app.get(&format!("/v1/cache?limit={limit}")).await.assert_invalid("limit");
    }
}

#[tokio::test]
async fn cursor_works_on_another_replica() {
    let first = TestApp::start().await;
    first.fill("k", 300, json!({})).await;
    let cursor = first.get("/v1/cache").await.string("cursor");
    let path = format!("/v1/cache?cursor={cursor}");
    let second = first.replica().await;
    // While Redis rehashes, the same cursor may end its page elsewhere.
    eventually("the first replica gives the same page twice", async || {
        let (expected, page, again) = (first.get(&path).await, second.get(&path).await, first.get(&path).await);
        let settled = expected.assert_ok().body == again.body;
        if settled {
            page.assert_body(&expected.body);
        }
        settled
    })
    .await;
}

#[tokio::test]
async fn made_up_cursor_is_refused() {
    let app = TestApp::start().await;
    app.get("/v1/cache?cursor=page-two").await.assert_invalid("cursor");
}

#[tokio::test]
async fn prefix_is_text_and_never_a_glob() {
    let app = TestApp::start().await;
    app.batch(GLOB_LIKE_KEYS.map(|key| json!({"op": "put", "key": key, "text": "v"}))).await;
    for key in GLOB_LIKE_KEYS {
        let path = format!("/v1/cache?prefix={}", encode(key.trim_end_matches('1')));
        assert_eq!(app.keys(&path).await, [key]);
        app.delete(&path).await.assert_ok().assert_fields(json!({"deleted": 1}));
    }
}

#[tokio::test]
async fn prefix_delete_counts_live_entries_and_spares_the_rest() {
    let app = TestApp::start().await;
    app.fill("old:live:", 3000, json!({"ttl": "2h"})).await;
    app.fill("old:ended:", 10, json!({"ttl": "1h"})).await;
    app.post("/v1/counters/old:count?ttl=2h&groups=g").await.assert_ok();
    app.put("/v1/cache/older", "v").await.assert_ok();
    app.redis.command::<()>(&["SET", "old:foreign", "v"]);
    app.clock.advance_ms(3_600_000);

    let deleted = app.delete("/v1/cache?prefix=old:").await;
    deleted.assert_ok().assert_fields(json!({"deleted": 3001}));
    assert_eq!(app.keys("/v1/cache").await, ["older"]);
    assert_eq!(app.redis.keys("old:*"), ["old:foreign"]);
    assert_eq!(app.redis.keys("*}due"), [""; 0]);
}

#[tokio::test]
async fn prefix_delete_needs_a_prefix() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    for path in ["/v1/cache", "/v1/cache?prefix="] {
        app.delete(path).await.assert_invalid("prefix");
    }
    app.get("/v1/cache/k").await.assert_body("v");
}

#[tokio::test]
async fn prefix_calls_hold_redis_for_a_slice_at_a_time() {
    let app = TestApp::start().await;
    app.fill("k", 20_000, json!({})).await;
    app.redis.command_everywhere(&["CONFIG", "RESETSTAT"]);
    app.delete("/v1/cache?prefix=k").await.assert_fields(json!({"deleted": 20_000}));

    let mut scans = 0;
    for primary in app.redis.primaries() {
        assert!(!primary.command::<String>(&["INFO", "commandstats"]).contains("cmdstat_keys"));
        let statistics: String = primary.info("cmdstat_scan");
        scans += statistics.split(['=', ',']).nth(1).unwrap().parse::<u32>().unwrap();
    }
    assert!(scans >= 10, "20,000 keys were walked in {scans} slices");
}
