//! Which deadlines yield an event, what it carries, and that there is exactly one.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

fn notifying() -> Value {
    json!({"ttl": "1h", "notify": true})
}

fn distinct(events: &[Value], field: &str) -> usize {
    BTreeSet::from_iter(column(events, field)).len()
}

#[tokio::test]
async fn an_event_comes_at_the_deadline_with_the_value_and_the_writes_offset() {
    let app = TestApp::start().await;
    let path = "/v1/cache/order:1?expires=midnight&tz=Asia/Shanghai&notify=true";
    app.put_json(path, json!({"total": 5})).await.assert_ok();
    app.store("silent?ttl=1h").await;
    app.set_clock("2027-01-03T15:59:59.997Z");
    app.settled_events(0).await;

    app.clock.advance_ms(1);
    let recorded_at = app.clock.now();
    app.await_events(3).await;
    let event = &app.settled_events(1).await[0];
    let fields = json!({
        "key": "order:1",
        "expires_at": "2027-01-04T00:00:00+08:00",
        "content_type": "application/json",
        "json": {"total": 5},
    });
    assert_fields(event, fields);
    assert_eq!(unix_ms(&event["recorded_at"]), recorded_at);
    assert_eq!(app.stored_entries(), 1, "only `silent` may hold memory");
}

#[tokio::test]
async fn a_value_comes_as_json_text_or_base64_up_to_64_kib() {
    let app = TestApp::start().await;
    let largest = "x".repeat(64 * 1024);
    let values = [
        json!({"json": null}),
        json!({"text": ""}),
        json!({"text": "{broken", "content_type": "application/json"}),
        json!({"base64": "/wD+", "content_type": "image/png", "content_encoding": "gzip"}),
        json!({"text": largest}),
        json!({"text": largest + "x", "content_type": "text/csv"}),
    ];
    for (index, value) in values.iter().enumerate() {
        let mut put = value.clone();
        (put["ttl"], put["notify"]) = ("1h".into(), true.into());
        app.fill(&index.to_string(), 1, put).await;
    }
    app.clock.advance_ms(HOUR);

    let mut events = app.await_events(6).await;
    events.sort_by_key(|event| event["key"].to_string());
    let omitted = events.pop().unwrap();
    let fields = json!({"value_omitted": true, "content_type": "text/csv"});
    assert_fields(&omitted, fields);
    assert_eq!(omitted.get("text"), None);
    for (event, value) in events.iter().zip(values) {
        assert_fields(event, value);
        assert_ne!(event["value_omitted"], true);
    }
}

#[tokio::test]
async fn an_entry_removed_or_replaced_in_time_yields_none() {
    let app = TestApp::start().await;
    app.fill("k", 6, notifying()).await;
    app.clock.advance_ms(HOUR - 1);

    app.delete("/v1/cache/k0").await.assert_status(204);
    app.store("k1?ttl=1ms").await;
    app.delete("/v1/cache?prefix=k2").await.assert_ok();
    let sweep = json!({"select": "all", "pattern": "k3", "action": "delete"});
    app.sweep(sweep).await;
    app.put("/v1/ttl/k4?expires=never", "").await.assert_ok();

    app.clock.advance_ms(1);
    assert_eq!(app.settled_events(1).await[0]["key"], "k5");
    assert_eq!(app.index_rows("due"), 0);
}

#[tokio::test]
async fn nothing_done_to_an_entry_after_its_deadline_loses_the_event() {
    let app = TestApp::start().await;
    app.fill("k", 8, notifying()).await;
    app.clock.advance_ms(HOUR + 1);

    // At once, so that these calls get there before the recorder does.
    let (results, ..) = tokio::join!(
        app.batch([
            json!({"op": "put", "key": "k0", "text": "new"}),
            json!({"op": "delete", "key": "k1"}),
            json!({"op": "delete", "key": "k2", "if_match": "*"}),
            json!({"op": "increment", "key": "k3", "ttl": "1h"}),
            json!({"op": "set_ttl", "key": "k4", "ttl": "1h"}),
        ]),
        app.post("/v1/leases/k5").send(),
        app.delete("/v1/cache?prefix=k6").send(),
        app.sweep(json!({"pattern": "k7"})),
    );
    let statuses: Vec<&Value> = results.iter().map(|result| &result["status"]).collect();
    assert_eq!(statuses, [200, 204, 412, 200, 404]);

    let events = app.settled_events(8).await;
    assert_eq!(distinct(&events, "key"), 8);
    assert_eq!(column(&events, "text"), ["v"; 8]);
    app.get("/v1/cache/k0").await.assert_body("new");
}

#[tokio::test]
async fn the_event_follows_a_changed_deadline_and_carries_the_last_value() {
    let app = TestApp::start().await;
    let start = app.clock.now();
    app.store("moved?ttl=1h&notify=true").await;
    app.store("pinned?expires=never&notify=true").await;
    app.put("/v1/ttl/moved?ttl=2h", "").await.assert_ok();
    app.put("/v1/ttl/pinned?ttl=2h", "").await.assert_ok();
    app.clock.advance_ms(HOUR);
    app.settled_events(0).await;

    for key in ["moved", "pinned"] {
        let path = format!("/v1/cache/{key}?expires=keep");
        app.put(&path, "last").await.assert_ok();
    }
    app.clock.advance_ms(HOUR);
    app.await_events(4).await;
    for event in app.settled_events(2).await {
        assert_eq!(event["text"], "last");
        assert_eq!(unix_ms(&event["expires_at"]), start + 2 * HOUR);
    }
}

#[tokio::test]
async fn a_cut_off_is_a_deadline() {
    let app = TestApp::start().await;
    let start = app.clock.now();
    for group in ["now", "graced", "ruled"] {
        let query = format!("groups={group}&notify=true&expires=never&tz=%2B08:00");
        app.store(&format!("{group}?{query}")).await;
    }
    app.post("/v1/groups/now/cutoff").await.assert_ok();
    let graced = app.post("/v1/groups/graced/cutoff?grace=5m").await;
    graced.assert_ok();
    let rule = app.put_json("/v1/groups/ruled", json!({"expires": "hour"}));
    rule.await.assert_ok();

    for (count, elapsed) in [(1, 0), (2, 5 * MINUTE), (3, HOUR)] {
        app.clock.advance_ms(start + elapsed - app.clock.now());
        app.await_events(count).await;
    }
    let events = app.settled_events(3).await;
    assert_eq!(column(&events, "key"), ["now", "graced", "ruled"]);
    let times = ["20:00", "20:05", "21:00"].map(|time| format!("2027-01-03T{time}:00+08:00"));
    assert_eq!(column(&events, "expires_at"), times);
}

#[tokio::test]
async fn a_counters_event_is_its_closing_total_as_json() {
    let app = TestApp::start().await;
    let path = "/v1/cache/stored?ttl=1h&notify=true";
    app.put(path, "5").await.assert_ok();
    for target in ["stored?by=2", "created?by=10", "created?by=-3"] {
        let answer = app.post(&format!("/v1/counters/{target}&ttl=1h&notify=true"));
        answer.await.assert_ok();
    }
    app.clock.advance_ms(HOUR);
    for event in app.settled_events(2).await {
        assert_fields(&event, json!({"json": 7}));
    }
}

#[tokio::test]
async fn closing_totals_add_up_to_the_accepted_increments_with_one_event_a_period() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    let accepted = Cell::new(0);
    let caller = async |replica: &TestApp| {
        let mut periods = Vec::new();
        while accepted.get() < 3000 {
            let path = "/v1/counters/calls?expires=minute&notify=true";
            periods.push(replica.post(path).await.assert_ok().string("expires_at"));
            accepted.set(accepted.get() + 1);
            if accepted.get() % 50 == 0 {
                app.clock.advance_ms(MINUTE);
            }
        }
        periods
    };
    let callers = [&app, &other].into_iter().cycle().take(16).map(caller);
    let mut expected = BTreeMap::<String, u64>::new();
    for period in join_all(callers).await.concat() {
        *expected.entry(period).or_default() += 1;
    }
    assert!(expected.len() >= 50);

    app.clock.advance_ms(MINUTE);
    let events = app.settled_events(expected.len()).await;
    let totals = events.iter().map(|event| event["json"].as_u64().unwrap());
    let periods = column(&events, "expires_at").into_iter();
    assert_eq!(BTreeMap::from_iter(periods.zip(totals)), expected);
}

#[tokio::test]
async fn a_replica_whose_clock_is_behind_cannot_reopen_a_closed_period() {
    let ahead = TestApp::at("2027-01-03T23:59:59.500Z").await;
    let behind = TestApp::builder().at("2027-01-03T23:59:59.500Z");
    let behind = behind.start_on(ahead.redis.clone()).await;
    let path = "/v1/counters/calls?expires=midnight&notify=true";
    behind.post(path).await.assert_ok();
    ahead.clock.advance_ms(500);
    ahead.await_events(1).await;

    let answer = behind.post(path).await;
    assert_eq!(answer.assert_ok().json()["value"], 1);
    assert_eq!(unix_ms(&answer.json()["expires_at"]), ahead.clock.now() + DAY);
    behind.clock.advance_ms(1000);
    ahead.settled_events(1).await;
}

#[tokio::test]
async fn two_replicas_record_each_event_once_and_show_one_log() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    app.fill("k", 3000, notifying()).await;
    app.clock.advance_ms(HOUR);

    let events = app.settled_events(3000).await;
    assert_eq!(distinct(&events, "key"), 3000);
    assert_eq!(distinct(&events, "id"), 3000);
    assert_eq!(other.await_events(3002).await, app.await_events(3002).await);
}

#[tokio::test]
async fn killing_the_recorder_again_and_again_loses_and_repeats_nothing() {
    let mut app = TestApp::start().await;
    for round in 0..8 {
        app.fill(&format!("{round}:"), 1000, notifying()).await;
        app.clock.advance_ms(HOUR);
        // Each round's kill lands at another depth into its thousand.
        let depth = 1000 - 120 * round;
        wait_until("recording is under way", || app.index_rows("due") < depth);
        app.restart().await;
        app.clock.advance_ms(MINUTE);
    }
    assert_eq!(distinct(&app.settled_events(8000).await, "key"), 8000);
}

#[tokio::test]
async fn events_that_fell_due_during_a_day_without_the_service_are_recorded_at_start() {
    let mut app = TestApp::start().await;
    let deadline = app.clock.now() + HOUR;
    app.fill("k", 300, notifying()).await;
    app.kill();
    app.clock.advance_ms(HOUR + DAY);
    app.restart().await;

    for event in app.settled_events(300).await {
        assert_eq!(unix_ms(&event["expires_at"]), deadline);
        assert_eq!(unix_ms(&event["recorded_at"]), deadline + DAY);
    }
}

#[tokio::test]
async fn a_consumer_resumes_after_a_day_without_redis_and_misses_none() {
    let app = TestApp::builder().flags(&["--event-retention", "7d"]);
    let app = app.start().await;
    app.emit(&["seen"]).await;
    let cursor = app.get("/v1/events").await.string("cursor");
    app.fill("k", 300, notifying()).await;

    app.redis.stop();
    app.clock.advance_ms(DAY);
    let answer = app.get(&format!("/v1/events?after={cursor}")).await;
    answer.assert_problem(503, "unavailable");
    app.redis.start_again();
    app.ready().await;

    let log = app.settled_events(301).await;
    assert_eq!(app.events_after(Some(&cursor)).await[..300], log[1..]);
    assert_eq!(distinct(&log, "key"), 301);
}

#[tokio::test]
async fn a_thousand_short_entries_among_many_long_ones_all_arrive_in_their_millisecond() {
    let app = TestApp::start().await;
    let long_lived = "for i = 1, 100000 do redis.call('SET', '{x}' .. i, 1, 'EX', 9999) end";
    app.redis.eval_beside("{x}", long_lived);
    app.fill("k", 1000, notifying()).await;
    app.clock.advance_ms(HOUR);

    for event in app.await_events(1000).await {
        let lag = unix_ms(&event["recorded_at"]) - unix_ms(&event["expires_at"]);
        assert_eq!(lag, 0);
    }
}

#[tokio::test]
async fn events_survive_eviction_and_are_recorded_on_a_full_redis() {
    let app = TestApp::start().await;
    app.fill("k", 300, notifying()).await;
    app.fill("plain", 300, json!({})).await;
    app.configure_redis("maxmemory-policy", "volatile-lru");
    app.configure_redis("maxmemory", "1");
    wait_until("Redis evicts what it can", || app.stored_entries() == 300);

    app.clock.advance_ms(HOUR);
    assert_eq!(distinct(&app.await_events(300).await, "key"), 300);
}
