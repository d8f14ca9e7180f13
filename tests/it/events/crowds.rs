//! Many readers of the log cost Redis what one does.

use futures_util::future::join_all;
use serde_json::json;

use super::stream::Stream;
use crate::support::*;

const VALUE_BYTES: usize = 50_000;

fn sent_by_redis(app: &TestApp) -> usize {
    app.redis.info_total("total_net_output_bytes") as usize
}

async fn fill_large(app: &TestApp, count: usize) {
    app.fill("large", count, json!({"ttl": "1m", "notify": true, "text": "x".repeat(VALUE_BYTES)})).await;
}

/// A log of large events that the replica has not read.
async fn app_with_large_events(count: usize) -> TestApp {
    let app = TestApp::start().await;
    fill_large(&app, count).await;
    app.clock.advance_ms(MINUTE);
    app.replica().await.await_events(count).await;
    app
}

#[tokio::test]
async fn streams_and_long_polls_share_one_read_and_evict_nothing_from_a_nearly_full_redis() {
    let app = TestApp::builder().flags(&["--threads", "4"]).start().await;
    app.fill("evictable", 1000, json!({"ttl": "1h"})).await;
    fill_large(&app, 20).await;
    let streams = join_all((0..20).map(|_| Stream::open(&app, "", None))).await;
    let _stalled = join_all((0..40).map(|_| Stream::open(&app, "", None))).await;
    let polls: Vec<_> = (0..60).map(|_| tokio::spawn(app.get("/v1/events?prefix=last&wait=60s").send())).collect();
    // Room for a few copies of the events, and not for one a reader.
    let used = app.redis.primaries().iter().map(|primary| primary.info::<usize>("used_memory")).max().unwrap();
    app.configure_redis("maxmemory-policy", "volatile-lru");
    app.configure_redis("maxmemory", &(used + (12 << 20)).to_string());

    let before = sent_by_redis(&app);
    app.clock.advance_ms(MINUTE);
    let read_all = async |mut stream: Stream| {
        for _ in 0..20 {
            assert_eq!(stream.next().await.unwrap()["text"].as_str().unwrap().len(), VALUE_BYTES);
        }
    };
    join_all(streams.into_iter().map(read_all)).await;
    app.emit(&["last"]).await;
    for poll in polls {
        assert_eq!(column(&poll.await.unwrap().assert_ok().array("events"), "key"), ["last"]);
    }

    // On Cluster, moving the events to the log takes up to two more copies.
    let copies = (sent_by_redis(&app) - before) / (20 * VALUE_BYTES);
    assert!(copies < 8, "Redis sent {copies} copies for 120 readers");
    assert_eq!(app.redis.info_total("evicted_keys"), 0);
}

#[tokio::test]
async fn a_page_of_one_event_reads_one_event() {
    let app = app_with_large_events(20).await;
    let before = sent_by_redis(&app);
    assert_eq!(app.get("/v1/events?limit=1").await.array("events").len(), 1);
    let sent = sent_by_redis(&app) - before;
    assert!((VALUE_BYTES..5 * VALUE_BYTES).contains(&sent), "Redis sent {sent} bytes");
}

#[tokio::test]
async fn readers_at_many_places_in_the_log_each_get_the_rest_and_share_their_reads() {
    let app = app_with_large_events(40).await;
    let ids = column(&app.replica().await.await_events(40).await, "id");

    let before = sent_by_redis(&app);
    let rests = join_all(ids.iter().map(|id| app.events_after(Some(id)))).await;
    for (place, rest) in rests.iter().enumerate() {
        assert_eq!(column(rest, "id"), ids[place + 1..]);
    }
    // Each reading for itself, they would take 20 copies of the log.
    let copies = (sent_by_redis(&app) - before) / (40 * VALUE_BYTES);
    assert!(copies < 12, "Redis sent {copies} copies");
}

#[tokio::test]
async fn events_of_the_largest_size_come_whole_in_pages_of_about_a_mebibyte() {
    let app = TestApp::start().await;
    // JSON takes six bytes for each of these.
    let text = "\u{1}".repeat(64 << 10);
    let groups: Vec<_> = (0..16).map(|number| format!("{number:g>128}")).collect();
    app.fill(&"k".repeat(1022), 16, json!({"ttl": "1m", "notify": true, "text": text, "groups": groups})).await;
    app.clock.advance_ms(MINUTE);

    assert!(app.await_events(16).await.iter().all(|event| event["text"] == text));
    assert!(app.get("/v1/events").await.body.len() < 2 << 20);
}

#[tokio::test]
async fn events_that_redis_has_lost_are_not_served_from_the_replicas_memory() {
    let app = TestApp::start().await;
    app.emit(&["a", "b"]).await;
    app.redis.command_everywhere(&["FLUSHALL"]);
    app.replica().await.emit(&["c", "d"]).await;

    assert_eq!(column(&app.events_after(None).await, "key"), ["c", "d"]);
}
