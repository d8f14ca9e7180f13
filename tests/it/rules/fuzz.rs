//! Mangled cursors and stored headers. For a long run, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};
use serde_json::{Value, json};

use crate::support::*;

fn samples<S: Strategy>(strategy: S) -> impl Iterator<Item = S::Value> {
    let config = contextualize_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), ..Config::default() });
    let mut runner = TestRunner::new(config);
    (0..runner.config().cases).map(move |_| strategy.new_tree(&mut runner).unwrap().current())
}

/// The JSON pointers of all that `value` holds.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten();
    fields.flat_map(|(name, field)| pointers(field, &format!("{at}/{name}"))).chain([at.to_owned()]).collect()
}

#[tokio::test]
async fn mangled_listing_cursor_gets_a_page_or_400() {
    let app = TestApp::start().await;
    app.fill("k", 40, json!({"groups": ["g"]})).await;
    let paths = ["/v1/cache?limit=1", "/v1/groups/g/members?limit=1"];
    let mut cursors = Vec::new();
    for path in paths {
        let mut page = app.get(path).await;
        while let Some(cursor) = page.json()["cursor"].as_str() {
            cursors.push(serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap()).unwrap());
            page = app.get(&format!("{path}&cursor={cursor}")).await;
        }
    }

    let edges = select(&[0, 1, 63, 64, u32::MAX as u64, i64::MAX as u64, u64::MAX][..]);
    let replacement = prop_oneof![
        edges.prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
        Just(Value::Null),
    ];
    for (mut cursor, place, replacement) in samples((select(cursors), any::<Index>(), replacement)) {
        let pointer = place.get(&pointers(&cursor, "")).clone();
        *cursor.pointer_mut(&pointer).unwrap() = replacement;
        for path in paths {
            let path = format!("{path}&cursor={}", BASE64_URL_SAFE_NO_PAD.encode(cursor.to_string()));
            let answer = app.get(&path).try_send().await;
            assert!(matches!(answer, Ok(Response { status: 200 | 400, .. })), "{path} {cursor}: {answer:?}");
        }
    }
}

#[tokio::test]
async fn mangled_event_cursor_gets_events_400_or_410() {
    let app = TestApp::start().await;
    let number = "(|0|1|[0-9]{1,20}|1844674407370955161[56]|922337203685477580[78])";
    let pattern = format!("[-+ (]?{number}[-.]?{number}|.{{1,6}}");
    for after in samples(pattern.as_str()) {
        let answer = app.get(&format!("/v1/events?after={}", encode(&after))).try_send().await;
        assert!(matches!(answer, Ok(Response { status: 200 | 400 | 410, .. })), "{after:?}: {answer:?}");
    }
}

#[tokio::test]
async fn damaged_entry_is_answered_for_and_harms_no_other() {
    let app = TestApp::start().await;
    let put = app.put("/v1/cache/k?expires=never&groups=a,b&notify=true", "12345");
    put.header("content-type", "text/plain").header("content-encoding", "identity").await.assert_ok();
    let name = app.redis.keys("*}e:k").remove(0);
    let stored: Vec<u8> = app.redis.command(&["GET", &name]);
    let holds_it = |primary: &&RedisServer| primary.try_command(&["EXISTS", &name]).unwrap_or(false);
    let redis = app.redis.primaries().into_iter().find(holds_it).unwrap();

    let byte = prop_oneof![any::<u8>(), select(&[0, 1, 2, 8, 16, 255][..])];
    let edits = prop::collection::vec((0..stored.len(), byte), 0..3);
    let length = prop_oneof![3 => Just(stored.len()), 1 => 0..stored.len()];
    let calls = [
        ("GET", "/v1/cache/k"),
        ("HEAD", "/v1/cache/k"),
        ("GET", "/v1/ttl/k"),
        ("GET", "/v1/cache"),
        ("GET", "/v1/groups/a/members"),
        ("PUT", "/v1/cache/k?expires=keep"),
        ("PUT", "/v1/ttl/k?ttl=60"),
        ("POST", "/v1/counters/k?ttl=60"),
        ("POST", "/v1/leases/k?wait=0"),
        ("DELETE", "/v1/cache/k"),
    ];
    let found_earlier = [
        // A body longer than the header says went out with the wrong Content-Length.
        (vec![(4, 1)], stored.len()),
        // With the lease flag among others, Rust saw no entry and Lua saw one, so a lease call never ended.
        (vec![(1, 238)], stored.len()),
    ];
    for (edits, length) in found_earlier.into_iter().chain(samples((edits, length))) {
        let mut damaged = stored.clone();
        edits.iter().for_each(|&(place, byte)| damaged[place] = byte);
        damaged.truncate(length);
        let damage = || redis::cmd("SET").arg(&name).arg(&damaged).exec(&mut redis.connection().unwrap()).unwrap();
        let context = format!("{edits:?}, cut to {length}");
        for (method, path) in calls {
            damage();
            let answer = tokio::time::timeout(PATIENCE, app.request(method, path).try_send()).await;
            assert!(matches!(answer, Ok(Ok(_))), "{method} {path} after {context}: {answer:?}");
        }
        damage();
        let results = app.batch(["k", "other"].map(|key| json!({"op": "increment", "key": key, "ttl": 600}))).await;
        assert_eq!(results[1]["status"], 200, "{context}: {results:?}");
    }
}
