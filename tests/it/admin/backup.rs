//! An export, imported elsewhere, carries on as the original would have.

use serde_json::{Value, json};

use crate::{support::*, writes::storage_format::open_format_1};

fn lines(file: &str) -> Vec<Value> {
    file.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What an export says, whatever its id, its order and its layout.
fn contents(file: &str) -> Vec<String> {
    let mut lines = lines(file);
    lines.retain(|line| !["export", "end", "idempotency_record"].contains(&line["type"].as_str().unwrap()));
    lines.iter_mut().for_each(|line| line["line"] = Value::Null);
    let mut texts: Vec<_> = lines.iter().map(Value::to_string).collect();
    texts.sort();
    texts
}

/// Another Redis and replica, at the same time of day.
pub async fn beside(source: &TestApp) -> TestApp {
    let target = TestApp::start().await;
    target.clock.advance_ms(source.clock.now() - target.clock.now());
    target
}

async fn store_one_of_each(app: &TestApp) -> String {
    app.emit(&["first", "second"]).await;
    app.put_json("/v1/groups/daily", json!({"expires": "midnight", "tz": "Asia/Shanghai"})).await.assert_ok();
    app.store("member?groups=daily,%E6%A6%9C/1&ttl=1d").await;
    app.store("forever?expires=never").await;
    app.store("watched?ttl=1h&notify=true&tz=Asia/Shanghai").await;
    app.put("/v1/cache/json", "{ \"a\":\n1.0 }").header("content-type", "application/json").await.assert_ok();
    app.post("/v1/counters/count?by=41&ttl=1h").header("idempotency-key", "once").await.assert_ok();
    app.post("/v1/quotas/quota?day=2&month=9").header("idempotency-key", "once").await.assert_ok();
    app.post("/v1/leases/leased?hold=5m").await.assert_status(201);
    let sweep = json!({"select": "expired", "action": "delete"});
    app.put_json("/v1/admin/schedules/nightly", json!({"cron": "0 3 * * *", "sweep": sweep})).await.assert_ok();
    let bytes = app.put("/v1/cache/bytes?ttl=1h", Vec::from_iter(0..=255)).header("content-type", "image/png");
    bytes.header("content-encoding", "gzip").await.header("etag").to_owned()
}

async fn assert_has_one_of_each(app: &TestApp, etag: &str) {
    let bytes = app.get("/v1/cache/bytes").await;
    bytes.assert_body(Vec::from_iter(0..=255)).assert_header("etag", etag);
    bytes.assert_header("content-type", "image/png").assert_header("content-encoding", "gzip");
    app.get("/v1/cache/json").await.assert_body("{ \"a\":\n1.0 }");
    assert_eq!((app.ttl_ms("bytes").await, app.ttl_ms("forever").await), (Some(HOUR), None));
    assert_eq!(app.keys("/v1/groups/%E6%A6%9C%2F1/members").await, ["member"]);
    app.put("/v1/ttl/member?expires=never", "").await.assert_deadline("2027-01-03T16:00:00Z");
    for number in 0..20 {
        app.put(&format!("/v1/cache/new{number}?groups=daily&ttl=1d"), "")
            .await
            .assert_deadline("2027-01-03T16:00:00Z");
    }
    app.post("/v1/leases/leased?wait=0").await.assert_status(201);
    app.get("/v1/admin/schedules/nightly").await.assert_fields(json!({"cron": "0 3 * * *"}));

    for (token, value) in [("once", 41), ("twice", 82)] {
        let count = app.post("/v1/counters/count?by=41&ttl=1h").header("idempotency-key", token);
        count.await.assert_fields(json!({ "value": value }));
    }
    for (token, status) in [("once", 200), ("twice", 200), ("thrice", 429)] {
        app.post("/v1/quotas/quota?day=2&month=9").header("idempotency-key", token).await.assert_status(status);
    }
    for (key, evictable) in [("count", false), ("quota", false), ("watched", false), ("bytes", true), ("member", true)]
    {
        let redis_key = &app.redis.keys(&format!("curfew:*}}e:{key}"))[0];
        assert_eq!(app.redis.command::<i64>(&["PTTL", redis_key]) > 0, evictable, "{key}");
    }
    app.clock.advance_ms(HOUR);
    let events = app.settled_events(3).await;
    assert_eq!(column(&events, "key"), ["first", "second", "watched"]);
    assert_fields(&events[2], json!({"text": "v", "expires_at": "2027-01-03T21:00:00.002+08:00"}));
}

#[tokio::test]
async fn everything_carries_on_after_an_import() {
    let source = TestApp::start().await;
    let etag = store_one_of_each(&source).await;
    let (file, target) = (export(&source).await, beside(&source).await);
    let counts =
        json!({"entries": 7, "events": 2, "groups": 1, "schedules": 1, "idempotency_records": 2, "skipped": 0});
    import(&target, &file).await.assert_ok().assert_fields(counts);

    assert_fields(lines(&file).last().unwrap(), json!({"type": "end", "lines": file.lines().count() - 1}));
    assert_eq!(contents(&export(&target).await), contents(&file));
    assert_has_one_of_each(&target, &etag).await;
}

#[tokio::test]
async fn namespace_moves_from_one_server_to_a_cluster_and_back() {
    let start_on =
        async |redis: Backend| TestApp::builder().at("2027-01-03T12:00:00.002Z").start_on(redis.into()).await;
    let source = TestApp::builder().start_on(Backend::single(&[]).into()).await;
    let etag = store_one_of_each(&source).await;
    source.fill("many:", 1500, json!({"ttl": "1d"})).await;
    let (cluster, single) =
        (start_on(Backend::Cluster(Cluster::start(&[]))).await, start_on(Backend::single(&[])).await);

    import(&cluster, export(&source).await).await.assert_fields(json!({"entries": 1507}));
    import(&single, export(&cluster).await).await.assert_fields(json!({"entries": 1507}));
    assert_eq!(contents(&export(&single).await), contents(&export(&source).await));
    assert_has_one_of_each(&cluster, &etag).await;
    assert_has_one_of_each(&single, &etag).await;
}

#[tokio::test]
async fn values_of_every_size_keep_their_bytes() {
    let source = TestApp::start().await;
    let sizes = [0, 2000, 2100, 70_000, 262_100, 262_144, 262_145, 2_500_000];
    let values =
        |size: usize| [vec![1; size], "榜".repeat(size / 3).into(), (0..size).map(|at| (at % 251) as u8).collect()];
    let cases: Vec<_> = sizes.into_iter().flat_map(values).enumerate().collect();
    for (key, value) in &cases {
        source.put(&format!("/v1/cache/{key}?ttl=1h&groups=g"), value).await.assert_ok();
    }
    let target = TestApp::builder().flags(&["--max-value-size", "1KiB"]).start().await;
    import(&target, export(&source).await).await.assert_fields(json!({"entries": cases.len()}));
    for (key, value) in &cases {
        target.get(&format!("/v1/cache/{key}")).await.assert_body(value);
    }
    assert_eq!(target.index_rows("members"), cases.len());
    assert_eq!(target.redis.keys("curfew:*}import:*"), [""; 0]);
}

#[tokio::test]
async fn entries_that_ended_meanwhile_yield_their_events_or_stand_in() {
    let source = TestApp::start().await;
    source.store("plain?ttl=1m").await;
    source.store("stands?ttl=1m&stale=2h").await;
    source.store("stood?ttl=1m&stale=1m").await;
    source.post("/v1/counters/total?by=7&ttl=2m&notify=true").await.assert_ok();
    source.put("/v1/cache/large?ttl=3m&notify=true", vec![7; 300_000]).await.assert_ok();
    let target = TestApp::at("2027-01-03T13:00:00Z").await;
    import(&target, export(&source).await).await.assert_fields(json!({"entries": 3, "expired": 2}));

    let mut events = target.settled_events(2).await;
    events.sort_by_key(|event| event["key"].to_string());
    assert_fields(&events[0], json!({"key": "large", "value_omitted": true}));
    assert_fields(&events[1], json!({"key": "total", "json": 7, "expires_at": "2027-01-03T12:02:00+00:00"}));
    target.get("/v1/cache/stands").await.assert_miss();
    target.post("/v1/leases/stands").await.assert_status(201);
    target.post("/v1/leases/stands?wait=0").await.assert_body("v");
}

#[tokio::test]
async fn cursors_and_webhooks_go_on_where_they_were() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let source = TestApp::builder().config(&receiver.config("billing")).start().await;
    source.emit(&["dropped", "dropped too", "delivered"]).await;
    let backlog = async || source.get("/v1/admin/webhooks").await.json()["webhooks"][0]["backlog"] == 0;
    eventually("they are delivered", backlog).await;
    receiver.reply(Reply::Status(503));
    source.emit(&["waiting"]).await;
    let log = source.events_after(None).await;
    let ids = column(&log, "id");
    source.delete(&format!("/v1/admin/events?through={}", ids[1])).await.assert_ok();

    let receiver = Receiver::start(Reply::Status(200)).await;
    let target = TestApp::builder().config(&receiver.config("billing")).start().await;
    eventually("its webhook is waiting", async || !target.redis.keys("curfew:*}webhooks").is_empty()).await;
    import(&target, export(&source).await).await.assert_fields(json!({"events": 2, "webhooks": 1}));
    target.get(&format!("/v1/events?after={}", ids[0])).await.assert_problem(410, "cursor_expired");
    assert_eq!(target.events_after(Some(&ids[1])).await, log[2..]);
    assert_eq!(receiver.await_accepted(1).await, log[3..]);
}

#[tokio::test]
async fn value_read_before_a_cut_off_is_still_refused() {
    let source = TestApp::start().await;
    source.clock.advance_ms(1000);
    source.post("/v1/groups/prices/cutoff").await.assert_ok();
    let target = beside(&source).await;
    import(&target, export(&source).await).await.assert_ok();
    for app in [&source, &target] {
        app.put(&format!("/v1/cache/late?groups=prices&ttl=1h&from={NOON}"), "").await.assert_status(412);
        app.put(&format!("/v1/cache/other?groups=names&ttl=1h&from={NOON}"), "").await.assert_ok();
    }
}

#[tokio::test]
async fn each_event_comes_once_when_a_crowd_falls_due_during_the_export() {
    const CROWD: usize = 2000;
    let source = TestApp::start().await;
    // More than the connection's buffers hold, so that the export has to stop among the entries.
    source.fill("due:", CROWD, json!({"ttl": "1m", "notify": true, "text": "v".repeat(8000)})).await;
    let mut download = source.get("/v1/admin/export").open().await;
    let mut file = Vec::new();
    while file.len() < 100_000 {
        file.extend(download.chunk().await.unwrap().unwrap());
    }
    source.clock.advance_ms(MINUTE);
    eventually("they have ended", async || source.stored_entries() == 0).await;
    file.extend(download.bytes().await.unwrap());

    let target = beside(&source).await;
    let imported = import(&target, file).await.assert_ok().json();
    assert!(imported["entries"] != 0 && imported["events"] != 0, "{imported}");
    let mut keys = column(&target.settled_events(CROWD).await, "key");
    keys.sort();
    keys.dedup();
    assert_eq!(keys.len(), CROWD);
}

#[tokio::test]
async fn what_the_first_release_stored_can_be_moved() {
    let ((source, _receiver), target) = (open_format_1().await, TestApp::start().await);
    import(&target, export(&source).await).await.assert_fields(json!({"groups": 3, "schedules": 1, "webhooks": 1}));
    let etag = target.get("/v1/cache/tokens").await.string("etag");
    target.get("/v1/cache/bytes").await.assert_body(Vec::from_iter(0..=255)).assert_header("etag", &etag);
    let repeat = target.post("/v1/counters/count?expires=month").header("idempotency-key", "first");
    repeat.await.assert_fields(json!({"value": 41}));
    assert_eq!(target.get("/v1/groups").await.json(), source.get("/v1/groups").await.json());
    assert_eq!(target.events_after(None).await, source.await_events(3).await);
}
