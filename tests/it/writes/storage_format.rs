//! The storage format is frozen: what version 1 wrote must open, and a newer format is refused.
//!
//! The fixture is one Redis command a line, with percent-encoded words, so that any Redis loads it.
//! Never rewrite it. A new format gets a fixture of its own:
//! `FIXTURE=path cargo test write_a_fixture -- --ignored`.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde_json::json;

use crate::support::*;

const FORMAT_1: &str = include_str!("../../fixtures/format-1.txt");
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

async fn start_on(redis: Backend, receiver: &Receiver, instant: &str) -> TestApp {
    TestApp::builder().at(instant).config(&receiver.config("billing")).start_on(redis.into()).await
}

/// The fixture holds a single primary's one partition, whatever deployment the suite runs on.
fn load(fixture: &str) -> Backend {
    let redis = Backend::single(&[]);
    let mut commands = redis::pipe();
    for line in fixture.lines() {
        let words = line.split(' ').map(|word| percent_decode_str(word).collect());
        commands.add_command(redis::Cmd::new()).arg(words.collect::<Vec<Vec<u8>>>());
    }
    commands.exec(&mut redis.primaries()[0].connection().unwrap()).unwrap();
    redis
}

/// The commands that rebuild everything in a Redis.
fn dump(redis: &Backend) -> String {
    type Words = Vec<Vec<u8>>;
    let mut text = String::new();
    for key in &redis.keys("*") {
        let mut line = |command: &str, words: &[Vec<u8>]| {
            text += &format!("{command} {}", percent_encode(key.as_bytes(), ESCAPED));
            text.extend(words.iter().map(|word| format!(" {}", percent_encode(word, ESCAPED))));
            text.push('\n');
        };
        match redis.command::<String>(&["TYPE", key]).as_str() {
            "string" => line("SET", &[redis.command(&["GET", key])]),
            "hash" => {
                let fields: Words = redis.command(&["HGETALL", key]);
                fields.chunks(2).for_each(|pair| line("HSET", pair));
            }
            "set" => line("SADD", &redis.command::<Words>(&["SMEMBERS", key])),
            "list" => line("RPUSH", &redis.command::<Words>(&["LRANGE", key, "0", "-1"])),
            "zset" => {
                let rows: Words = redis.command(&["ZRANGE", key, "0", "-1", "WITHSCORES"]);
                rows.chunks(2).for_each(|row| line("ZADD", &[row[1].clone(), row[0].clone()]));
            }
            "stream" => {
                for record in redis.command::<Vec<redis::Value>>(&["XRANGE", key, "-", "+"]) {
                    let (id, fields): (Vec<u8>, Words) = redis::from_redis_value(record).unwrap();
                    line("XADD", &[vec![id], fields].concat());
                }
            }
            other => panic!("{key} is a {other}"),
        }
        if let ms @ 1.. = redis.command::<i64>(&["PTTL", key]) {
            line("PEXPIRE", &[ms.to_string().into()]);
        }
    }
    text
}

#[tokio::test]
#[ignore = "writes the file that $FIXTURE names"]
async fn write_a_fixture() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let mut app = start_on(Backend::single(&[]), &receiver, "2027-01-01T12:00:00Z").await;
    app.emit(&["trimmed", "trimmed too"]).await;
    let trimmed = app.await_events(2).await[0]["id"].take();
    app.set_clock("2027-01-03T11:00:00Z");
    let is_empty = async || app.events_after(None).await.is_empty();
    eventually("the log is trimmed", is_empty).await;

    app.emit(&["delivered"]).await;
    let webhook = async || app.get("/v1/admin/webhooks").await.json()["webhooks"][0].take();
    eventually("it is delivered", async || webhook().await["backlog"] == 0).await;
    receiver.reply(Reply::Status(503));
    let total = app.post("/v1/counters/total?by=7&at=11:30Z&notify=true");
    total.await.assert_ok();
    let omitted = app.put("/v1/cache/omitted?at=11:45Z&notify=true", [b'x'; 70_000]);
    omitted.await.assert_ok();
    app.set_clock(NOON);
    app.await_events(3).await;
    eventually("it fails", async || !webhook().await["last_error"].is_null()).await;

    for (group, rule) in [
        ("daily", json!({"expires": "midnight", "tz": "Asia/Shanghai", "grace": "1h"})),
        ("cron", json!({"cron": "30 6 * * *", "tz": "+05:30"})),
        ("once", json!({"at": "2027-02-01T00:00:00Z"})),
    ] {
        app.put_json(&format!("/v1/groups/{group}"), rule).await.assert_ok();
    }
    let bytes = app.put("/v1/cache/bytes?expires=midnight", Vec::from_iter(0..=255));
    let bytes = bytes.header("content-type", "image/png");
    let bytes = bytes.header("content-encoding", "gzip").await;
    app.store("永久?expires=never").await;
    app.store("member?groups=daily,tag&ttl=2h&notify=true&tz=Asia/Shanghai").await;
    let count = app.post("/v1/counters/count?by=41&expires=month");
    count.header("idempotency-key", "first").await.assert_ok();
    let lease = app.post("/v1/leases/leased?hold=5m").await.string("lease");
    let tokens = json!({"etag": bytes.header("etag"), "lease": lease, "trimmed": trimmed});
    app.put_json("/v1/cache/tokens?expires=never", tokens).await.assert_ok();

    let expire = json!({"select": "no_expiry", "pattern": "永*", "action": "expire", "ttl": "3d"});
    let schedule = json!({"cron": "0 0 * * *", "tz": "Asia/Shanghai", "sweep": expire});
    app.put_json("/v1/admin/schedules/nightly", schedule).await.assert_ok();
    let dry_run = json!({"select": "all", "pattern": "count", "action": "delete", "dry_run": true});
    app.sweep(dry_run).await;
    app.fill("doomed:", 10, json!({})).await;
    let running = json!({"select": "all", "pattern": "doomed:*", "action": "delete", "max_keys_per_second": 20});
    app.post_json("/v1/admin/sweeps", running).await.assert_status(202);
    app.kill();

    std::fs::write(std::env::var("FIXTURE").unwrap(), dump(&app.redis)).unwrap();
}

pub async fn open_format_1() -> (TestApp, Receiver) {
    let receiver = Receiver::start(Reply::Status(200)).await;
    (start_on(load(FORMAT_1), &receiver, NOON).await, receiver)
}

#[tokio::test]
async fn format_1_opens_with_its_entries_counters_and_leases() {
    let (app, _receiver) = open_format_1().await;
    let tokens = app.get("/v1/cache/tokens").await;
    let bytes = app.get("/v1/cache/bytes").await;
    bytes.assert_body(Vec::from_iter(0..=255));
    bytes.assert_header("content-type", "image/png");
    bytes.assert_header("content-encoding", "gzip");
    bytes.assert_header("etag", &tokens.string("etag"));
    assert_eq!(app.ttl_ms("bytes").await, Some(12 * HOUR));
    assert_eq!(app.ttl_ms("永久").await, None);

    for (token, value) in [("second", 42), ("first", 41)] {
        let count = app.post("/v1/counters/count?expires=month");
        let count = count.header("idempotency-key", token).await;
        count.assert_fields(json!({"value": value, "ttl_ms": 28 * DAY + 12 * HOUR}));
    }

    app.get("/v1/cache/leased").await.assert_miss();
    let held = app.post("/v1/leases/leased?wait=0").await;
    held.assert_problem(409, "lease_held");
    app.store(&format!("leased?lease={}", tokens.string("lease"))).await;
}

#[tokio::test]
async fn format_1_opens_with_its_groups() {
    let (app, _receiver) = open_format_1().await;
    let groups = app.get("/v1/groups").await.array("groups");
    assert_eq!(column(&groups, "name"), ["cron", "daily", "once"]);
    let cut_offs = ["2027-01-04T06:30:00+05:30", "2027-01-04T00:00:00+08:00", "2027-02-01T00:00:00+00:00"];
    assert_eq!(column(&groups, "next_cutoff"), cut_offs);
    app.store("new?groups=daily").await;
    assert_eq!(app.ttl_ms("new").await, Some(5 * HOUR));

    assert_eq!(app.keys("/v1/groups/tag/members").await, ["member"]);
    let extended = app.put("/v1/ttl/member?expires=never", "").await;
    extended.assert_fields(json!({"ttl_ms": 5 * HOUR, "groups": ["daily", "tag"], "notify": true}));
}

#[tokio::test]
async fn format_1_opens_with_its_events_and_webhooks() {
    let (app, receiver) = open_format_1().await;
    let trimmed = app.get("/v1/cache/tokens").await.string("trimmed");
    let resumed = app.get(&format!("/v1/events?after={trimmed}")).await;
    resumed.assert_problem(410, "cursor_expired");

    app.clock.advance_ms(2 * HOUR);
    let log = app.await_events(4).await;
    assert_eq!(column(&log, "key"), ["delivered", "total", "omitted", "member"]);
    assert_fields(&log[1], json!({"json": 7, "expires_at": "2027-01-03T11:30:00+00:00"}));
    assert_fields(&log[2], json!({"value_omitted": true}));
    assert_fields(&log[3], json!({"text": "v", "expires_at": "2027-01-03T22:00:00+08:00"}));
    assert_eq!(receiver.await_accepted(3).await, log[1..]);
}

#[tokio::test]
async fn format_1_opens_with_its_sweeps_and_schedules() {
    let (app, _receiver) = open_format_1().await;
    assert!(!app.keys("/v1/cache?prefix=doomed:").await.is_empty());
    app.clock.advance_ms(4 * HOUR);

    let sweeps = app.await_sweeps(3).await;
    assert_eq!(column(&sweeps, "state"), ["done"; 3]);
    assert_fields(&sweeps[2], json!({"id": "1", "sample": ["count"], "changed": 0}));
    assert_eq!(app.keys("/v1/cache").await, ["bytes", "count", "tokens", "永久"]);
    assert_eq!(app.ttl_ms("永久").await, Some(3 * DAY));
}

#[tokio::test]
async fn format_1_fixes_each_keys_partition_on_cluster() {
    let app = TestApp::builder().start_on(Backend::Cluster(Cluster::start(&[])).into()).await;
    for key in ["a", "order:1", "{tag}b", "永久"] {
        app.store(&encode(key)).await;
    }
    // Worked out with Python's binascii.crc_hqx.
    let names = [
        "curfew:default:{001}e:order:1",
        "curfew:default:{062}e:永久",
        "curfew:default:{113}e:{tag}b",
        "curfew:default:{122}e:a",
    ];
    assert_eq!(app.redis.keys("*}e:*"), names);
}

#[tokio::test]
async fn data_in_a_newer_format_is_refused_and_left_alone() {
    let redis = load(FORMAT_1);
    let marker = redis.keys("*}format").remove(0);
    redis.command::<()>(&["SET", &marker, "2"]);
    let contents =
        || Vec::from_iter(dump(&redis).lines().filter(|line| !line.starts_with("PEXPIRE")).map(String::from));
    let before = contents();

    let finished = Process::run(&mut curfew(&redis.flags())).await;
    assert!(!finished.status.success());
    assert!(finished.stderr.contains("newer format (2)"), "{finished:?}");
    assert_eq!(contents(), before);
}

#[tokio::test]
async fn an_entry_with_a_newer_header_is_an_error_and_never_a_miss_or_a_wrong_value() {
    let app = TestApp::start().await;
    app.store("k").await;
    let stored = app.redis.keys("curfew:*}e:k").remove(0);
    app.redis.command::<()>(&["SETRANGE", &stored, "0", "\u{2}"]);
    let before: Vec<u8> = app.redis.command(&["GET", &stored]);

    for request in [
        app.get("/v1/cache/k"),
        app.get("/v1/ttl/k"),
        app.put("/v1/cache/k?expires=keep", "new"),
        app.delete("/v1/cache/k"),
        app.get("/v1/cache"),
        app.put("/v1/ttl/k?ttl=1h", ""),
        app.post("/v1/counters/k?ttl=1h"),
    ] {
        let answer = request.await;
        answer.assert_problem(503, "unavailable");
        assert!(answer.string("detail").contains("newer"), "{answer:?}");
    }
    assert_eq!(app.redis.command::<Vec<u8>>(&["GET", &stored]), before);
    app.store("other").await;
}
