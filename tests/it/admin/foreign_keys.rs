//! Sweeps and the forecast over keys that other programs wrote.

use serde_json::{Value, json};

use crate::support::*;

async fn app() -> TestApp {
    let builder = TestApp::builder().flags(&["--allow-foreign-keys"]);
    builder.start().await
}

/// Writes `cache:<type>` for five of Redis's types, none with a TTL.
fn write_every_type(app: &TestApp) {
    for command in [
        &["SET", "cache:string", "v"][..],
        &["HSET", "cache:hash", "field", "v"],
        &["RPUSH", "cache:list", "v"],
        &["ZADD", "cache:zset", "1", "v"],
        &["XADD", "cache:stream", "*", "field", "v"],
    ] {
        app.redis.command::<()>(command);
    }
}

/// A key's TTL in Redis, in whole minutes rounded up, or Redis's -1 for none and -2 for no key.
fn minutes_left(app: &TestApp, key: &str) -> i64 {
    match app.redis.command(&["PTTL", key]) {
        code @ ..0 => code,
        ms => (ms + MINUTE - 1) / MINUTE,
    }
}

fn delete_all() -> Value {
    json!({"scope": "redis", "select": "all", "pattern": "*", "action": "delete"})
}

#[tokio::test]
async fn foreign_keys_are_out_of_reach_without_the_flag() {
    let app = TestApp::start().await;
    write_every_type(&app);
    let schedule = json!({"cron": "0 0 * * *", "sweep": delete_all()});
    for request in [
        app.post_json("/v1/admin/sweeps", delete_all()),
        app.put_json("/v1/admin/schedules/s", schedule),
        app.get("/v1/admin/forecast?scope=redis"),
    ] {
        let answer = request.await;
        answer.assert_problem(403, "forbidden");
        assert!(answer.string("detail").contains("--allow-foreign-keys"));
    }
    assert_eq!(app.redis.keys("cache:*").len(), 5);
}

#[tokio::test]
async fn a_replica_without_the_flag_leaves_a_foreign_schedule_to_one_that_has_it() {
    let mut allowed = app().await;
    write_every_type(&allowed);
    let schedule = json!({"cron": "0 * * * *", "sweep": delete_all()});
    let answer = allowed.put_json("/v1/admin/schedules/s", schedule).await;
    answer.assert_ok();
    allowed.kill();

    let app = TestApp::builder().launch(allowed.redis.clone(), allowed.clock.clone());
    app.ready().await;
    app.put_json("/v1/admin/schedules/own", json!({"cron": "0 * * * *", "sweep": {}})).await.assert_ok();
    for runs in 1..=2 {
        app.clock.advance_ms(HOUR);
        assert_eq!(app.await_sweeps(runs).await.len(), runs);
    }
    assert_eq!(app.redis.keys("cache:*").len(), 5);

    allowed.restart().await;
    assert_eq!(app.await_sweeps(3).await[0]["changed"], 5);
}

#[tokio::test]
async fn keys_of_any_type_without_a_ttl_are_given_one() {
    let app = app().await;
    write_every_type(&app);
    app.redis.command::<()>(&["SETEX", "cache:timed", "600", "v"]);
    app.redis.command::<()>(&["SET", "other", "v"]);

    let sweep = app.sweep(json!({
        "scope": "redis", "select": "no_expiry", "pattern": "cache:*",
        "action": "expire", "expires": "midnight", "tz": "Asia/Shanghai",
    }));
    assert_fields(&sweep.await, json!({"matched": 5, "changed": 5}));
    for kind in ["string", "hash", "list", "zset", "stream"] {
        assert_eq!(minutes_left(&app, &format!("cache:{kind}")), 240);
    }
    assert_eq!(minutes_left(&app, "cache:timed"), 10);
    assert_eq!(minutes_left(&app, "other"), -1);
}

#[tokio::test]
async fn deleting_every_foreign_key_touches_no_namespace_of_curfew() {
    let app = app().await;
    let neighbour = TestApp::builder().flags(&["--namespace", "neighbour"]);
    let neighbour = neighbour.start_on(app.redis.clone()).await;
    for owner in [&app, &neighbour] {
        owner.store("k?groups=g").await;
    }
    write_every_type(&app);

    let mut dry_run = delete_all();
    dry_run["dry_run"] = true.into();
    let counted = app.sweep(dry_run).await;
    assert_fields(&counted, json!({"matched": 5, "changed": 0}));
    assert!(counted["bytes"].as_u64().unwrap() > 0);

    app.make_redis_full();
    assert_eq!(app.sweep(delete_all()).await["changed"], 5);
    assert!(app.redis.keys("cache:*").is_empty());
    for owner in [&app, &neighbour] {
        assert_eq!(owner.keys("/v1/groups/g/members").await, ["k"]);
    }
}

#[tokio::test]
async fn a_key_whose_name_is_not_utf_8_is_swept_like_any_other() {
    let app = app().await;
    // Java's default serializer writes such names.
    let write = r"return redis.call('SET', '\172\237\0\5{x}', 'v')";
    app.redis.eval_beside("{x}", write);
    assert_eq!(app.sweep(delete_all()).await["changed"], 1);
    assert_eq!(app.sweep(delete_all()).await["matched"], 0);
}

#[tokio::test]
async fn the_keys_named_in_a_set_get_one_more_hour() {
    let app = app().await;
    write_every_type(&app);
    app.store("entry").await;
    let entry = app.redis.keys("curfew:*e:entry").remove(0);
    app.redis.command::<()>(&["EXPIRE", "cache:list", "600"]);
    let named = ["cache:hash", "cache:list", "absent", &entry];
    app.redis.command::<()>(&[&["SADD", "expire_keys"][..], &named].concat());

    let sweep = app.sweep(json!({
        "scope": "redis", "select": "all", "set": "expire_keys", "action": "expire", "ttl": "1h",
    }));
    assert_fields(&sweep.await, json!({"matched": 2, "changed": 2}));
    for (key, minutes) in
        [("cache:hash", 60), ("cache:list", 60), ("cache:string", -1), ("expire_keys", -1), ("absent", -2)]
    {
        assert_eq!(minutes_left(&app, key), minutes, "{key}");
    }
    assert!(minutes_left(&app, &entry) >= 720);
}

#[tokio::test]
async fn a_large_set_is_walked_whole() {
    let app = app().await;
    let write = "for i = 1, 3000 do
        redis.call('SET', '{x}' .. i, 1)
        redis.call('SADD', '{x}set', '{x}' .. i)
    end";
    app.redis.eval_beside("{x}", write);
    let body = json!({"scope": "redis", "select": "all", "set": "{x}set", "action": "delete"});
    assert_eq!(app.sweep(body).await["changed"], 3000);
    assert_eq!(app.redis.keys("{x}*"), ["{x}set"]);
}

#[tokio::test]
async fn a_set_that_is_no_set_fails_the_sweep_and_a_missing_one_is_empty() {
    let app = app().await;
    write_every_type(&app);
    let of = |set| json!({"scope": "redis", "select": "all", "set": set, "action": "delete"});
    assert_eq!(app.sweep(of("absent")).await["matched"], 0);

    let answer = app.post_json("/v1/admin/sweeps?wait=30s", of("cache:list"));
    answer.await.assert_fields(json!({"state": "failed"}));
}

#[tokio::test]
async fn selecting_expired_makes_redis_reclaim_its_own() {
    let builder = TestApp::builder().flags(&["--allow-foreign-keys"]);
    let builder = builder.redis_args(&["--enable-debug-command", "yes"]);
    let app = builder.start().await;
    app.redis.command_everywhere(&["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
    write_every_type(&app);
    let write = "for i = 1, 500 do redis.call('SET', '{x}' .. i, 1, 'PX', 1) end";
    app.redis.eval_beside("{x}", write);
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    assert_eq!(app.redis.info_total("expired_keys"), 0);

    let sweep = app.sweep(json!({"scope": "redis"})).await;
    assert_fields(&sweep, json!({"changed": null}));
    assert_eq!(app.redis.info_total("expired_keys"), 500);
    assert_eq!(app.redis.keys("cache:*").len(), 5);
}

#[tokio::test]
async fn the_forecast_shows_foreign_keys_in_place_of_entries() {
    let app = app().await;
    app.store("entry?ttl=90m").await;
    write_every_type(&app);
    app.redis.command::<()>(&["EXPIRE", "cache:list", "5400"]);
    app.redis.command::<()>(&["EXPIRE", "cache:hash", "999999"]);

    let forecast = app.get("/v1/admin/forecast?scope=redis").await.json();
    assert_eq!(forecast["buckets"][1]["keys"], 1);
    assert_eq!(forecast["later"]["keys"], 1);
    assert_eq!(forecast["never"]["keys"], 3);
    assert!(forecast["never"]["bytes"].as_u64().unwrap() > 0);
}
