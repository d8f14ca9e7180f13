//! Exports that break off, and imports that are refused, damaged, repeated or short of room.

use futures_util::future::join_all;
use serde_json::json;

use super::backup::beside;
use crate::support::*;

/// An export of two events, and of `k0` and so on, which yield events of their own after a minute.
async fn exported(entries: usize) -> (TestApp, String) {
    let source = TestApp::start().await;
    source.emit(&["first", "second"]).await;
    source.fill("k", entries, json!({"ttl": "1m", "notify": true})).await;
    let file = export(&source).await;
    (beside(&source).await, file)
}

#[track_caller]
fn assert_damaged(answer: &Response, start: &str) {
    let detail = answer.assert_problem(400, "invalid_request").string("detail");
    assert!(detail.starts_with(start), "{detail}");
}

#[tokio::test]
async fn namespace_that_is_in_use_takes_no_export() {
    let (target, file) = exported(3).await;
    let schedule = json!({"cron": "0 3 * * *", "sweep": {"select": "expired", "action": "delete"}});
    for (path, body) in [
        ("/v1/cache/own", json!(1)),
        ("/v1/groups/own", json!({"expires": "midnight"})),
        ("/v1/admin/schedules/own", schedule),
    ] {
        target.put_json(path, body).await.assert_ok();
        import(&target, &file).await.assert_problem(409, "namespace_not_empty");
        target.delete(path).await.assert_status(204);
    }
    target.store("ended?ttl=1ms").await;
    target.clock.advance_ms(1);
    import(&target, &file).await.assert_fields(json!({"entries": 3}));

    let another = export(&target).await;
    import(&target, &another).await.assert_problem(409, "namespace_not_empty");
    target.delete("/v1/cache?prefix=k").await.assert_ok();
    import(&target, &another).await.assert_problem(409, "namespace_not_empty");
}

#[tokio::test]
async fn example_in_the_documentation_changes_nothing() {
    let app = TestApp::start().await;
    app.store("own").await;
    let document = app.get("/openapi.json").await.json();
    let content = &document["paths"]["/v1/admin/import"]["post"]["requestBody"]["content"];
    let example = content["application/x-ndjson"]["example"].as_str().unwrap();
    import(&app, example).await.assert_ok().assert_fields(json!({"entries": 0}));
    assert_eq!(app.keys("/v1/cache").await, ["own"]);
}

#[tokio::test]
async fn repeat_undoes_no_newer_write_and_brings_no_event_twice() {
    let (target, file) = exported(3).await;
    import(&target, &file).await.assert_fields(json!({"entries": 3, "events": 2}));
    target.put("/v1/cache/k0?ttl=1h", "newer").await.assert_ok();
    target.delete("/v1/cache/k1").await.assert_status(204);
    target.clock.advance_ms(MINUTE);
    target.await_events(3).await;

    import(&target, &file).await.assert_fields(json!({"entries": 0, "events": 0, "skipped": 5}));
    target.get("/v1/cache/k0").await.assert_body("newer");
    assert_eq!(column(&target.settled_events(3).await, "key"), ["first", "second", "k2"]);
}

#[tokio::test]
async fn damaged_file_names_its_line_and_a_whole_one_goes_on_from_there() {
    let (target, file) = exported(10).await;
    let lines: Vec<_> = file.split_inclusive('\n').collect();
    let with = |number: usize, text: &str| [&lines[..number - 1], &[text], &lines[number..]].concat().concat();
    // The entries start on line 5.
    for (damaged, start, entries) in [
        (String::new(), "line 1: the body is empty", 0),
        (lines[1..].concat(), "line 1: it is not the first line", 0),
        (file.replace("\"version\":1", "\"version\":2"), "line 1: the export is of version 2", 0),
        (with(4, "{oops}\n"), "line 4: it is damaged at column 2", 0),
        (with(6, ""), "line 6: it is numbered 7", 1),
        (with(7, &lines[6].replace("etag", "etga")), "line 7: it is damaged", 2),
        (with(7, &lines[6].replace("\"text\"", "\"groups\":[\"a,b\"],\"text\"")), "line 7: `a,b` is not a name", 2),
        (with(7, &"x".repeat(3 << 20)), "line 7: it is over 2 MiB", 2),
        (lines[..7].concat() + &lines[7][..30], "line 8: it breaks off", 3),
        (lines[..9].concat(), "line 10: the file stops before its `end` line", 5),
    ] {
        assert_damaged(&import(&target, damaged).await, start);
        assert_eq!(target.stored_entries(), entries, "{start}");
    }
    let last_key = serde_json::from_str::<serde_json::Value>(lines[13]).unwrap()["key"].take();
    let last_key = format!("/v1/cache/{}", last_key.as_str().unwrap());
    target.put(&last_key, "newer").await.assert_ok();
    import(&target, &file).await.assert_fields(json!({"entries": 4, "events": 0, "skipped": 8}));
    target.get(&last_key).await.assert_body("newer");
    assert_damaged(&import(&target, file.repeat(2)).await, "line 16: it comes after");
    target.clock.advance_ms(MINUTE);
    target.settled_events(11).await;
}

#[tokio::test]
async fn large_value_that_is_cut_off_stays_hidden_until_the_rest_comes() {
    let (source, target) = (TestApp::start().await, TestApp::start().await);
    let value: Vec<_> = (0..1_000_000).map(|at| (at % 251) as u8).collect();
    source.put("/v1/cache/large?expires=never", &value).await.assert_ok();
    let file = export(&source).await;
    assert_damaged(&import(&target, &file[..file.len() * 2 / 3]).await, "line 6: it breaks off");
    target.get("/v1/cache/large").await.assert_miss();

    for answer in join_all([(); 3].map(|()| import(&target, &file).send())).await {
        answer.assert_ok();
    }
    target.get("/v1/cache/large").await.assert_body(&value);
    assert_eq!(target.ttl_ms("large").await, None);
}

#[tokio::test]
async fn file_may_have_passed_through_an_editor() {
    let (target, file) = exported(3).await;
    let saved = format!("\u{feff}{}", file.trim_end().replace('\n', " \r\n\r\n"));
    import(&target, saved).await.assert_fields(json!({"entries": 3, "events": 2}));
}

#[tokio::test]
async fn import_that_fills_redis_goes_on_once_there_is_room() {
    let source = TestApp::start().await;
    source.fill("k", 1000, json!({"expires": "never", "text": "v".repeat(12_000)})).await;
    source.make_redis_full();
    let file = export(&source).await;
    let target = TestApp::builder().redis_args(&["--maxmemory-policy", "noeviction"]).start().await;
    let used = target.redis.primaries().iter().map(|primary| primary.info::<u64>("used_memory")).max().unwrap();
    target.configure_redis("maxmemory", &(used + (2 << 20)).to_string());

    let full = import(&target, &file).await;
    assert!(full.assert_problem(507, "out_of_memory").string("detail").contains("send the same file again"));
    let stored = target.stored_entries();
    assert!((1..1000).contains(&stored), "{stored}");
    target.configure_redis("maxmemory", "0");
    import(&target, &file).await.assert_fields(json!({"entries": 1000 - stored, "skipped": stored}));
}

#[tokio::test]
async fn imports_at_once_store_each_line_once() {
    const ENTRIES: usize = 1500;
    let (target, file) = exported(ENTRIES).await;
    let replica = target.replica().await;
    target.clock.advance_ms(MINUTE);
    let answers = join_all([&target, &replica, &target, &replica].map(|app| import(app, &file).send())).await;
    let stored: u64 = answers.iter().map(|answer| answer.assert_ok().json()["entries"].as_u64().unwrap()).sum();
    assert_eq!(stored, ENTRIES as u64);
    target.settled_events(ENTRIES + 2).await;
}

#[tokio::test]
async fn of_two_different_exports_at_once_only_one_gets_in() {
    let ((target, file), (_, other)) = (exported(5).await, exported(7).await);
    let answers = join_all([&file, &other].map(|file| import(&target, file).send())).await;
    let outcome = (answers[0].status, answers[1].status, target.stored_entries());
    assert!([(200, 409, 5), (409, 200, 7)].contains(&outcome), "{outcome:?}");
}

#[tokio::test]
async fn export_that_loses_redis_does_not_look_complete() {
    let source = TestApp::start().await;
    source.fill("k", 2000, json!({"text": "v".repeat(12_000)})).await;
    let mut download = source.get("/v1/admin/export").open().await;
    download.chunk().await.unwrap();
    source.redis.stop();
    assert!(download.bytes().await.is_err());
    source.get("/v1/admin/export").await.assert_problem(503, "unavailable");
}
