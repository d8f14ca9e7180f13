//! Storing, reading and deleting one entry.

use std::cell::Cell;

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn entry_is_gone_at_local_midnight() {
    let app = TestApp::at("2027-01-03T15:59:59.986Z").await;
    let written = app.put("/v1/cache/k?expires=midnight&tz=Asia/Shanghai", "v").await;
    written.assert_ok().assert_fields(json!({
        "key": "k", "expires_at": "2027-01-04T00:00:00+08:00", "ttl_ms": 14, "ttl_seconds": 1,
    }));
    app.clock.advance_ms(14);
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn entry_is_served_a_millisecond_before_its_deadline_and_by_no_call_at_it() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?expires=midnight&groups=g", "5").await.assert_ok();
    let shown_by = async || {
        let reads = [json!({"op": "get", "key": "k"}), json!({"op": "get_ttl", "key": "k"})];
        let batch = app.batch(reads).await;
        [
            app.get("/v1/cache/k").await.status == 200,
            app.head("/v1/cache/k").await.status == 200,
            app.get("/v1/cache/k").header("if-none-match", "*").await.status == 304,
            app.get("/v1/ttl/k").await.status == 200,
            app.keys("/v1/cache").await == ["k"],
            app.keys("/v1/groups/g/members").await == ["k"],
            batch[0]["status"] == 200,
            batch[1]["status"] == 200,
            app.put("/v1/ttl/k?expires=midnight", "").await.status == 200,
            app.post("/v1/counters/k?by=0&expires=keep").await.status == 200,
            app.put("/v1/cache/k?expires=keep", "5").await.status == 200,
            app.post("/v1/leases/k").await.status == 200,
        ]
    };
    app.set_clock("2027-01-03T23:59:59Z");
    app.clock.advance_ms(999);
    assert_eq!(shown_by().await, [true; 12]);
    app.clock.advance_ms(1);
    assert_eq!(shown_by().await, [false; 12]);
}

#[tokio::test]
async fn read_carries_the_type_the_deadline_and_safe_headers() {
    let app = TestApp::start().await;
    let put = app.put("/v1/cache/page?ttl=90&tz=Asia/Tokyo", "<b>hi</b>");
    let put = put.header("content-type", "text/html").header("content-encoding", "identity");
    let written = put.await;
    let (get, head) = (app.get("/v1/cache/page").await, app.head("/v1/cache/page").await);
    get.assert_body("<b>hi</b>");
    head.assert_body("");
    for read in [get, head] {
        read.assert_header("content-type", "text/html")
            .assert_header("content-encoding", "identity")
            .assert_header("content-length", "9")
            .assert_header("etag", written.header("etag"))
            .assert_header("curfew-expires-at", "2027-01-03T12:01:30Z")
            .assert_header("curfew-ttl-ms", "90000")
            .assert_header("cache-control", "no-cache")
            .assert_header("x-content-type-options", "nosniff");
        assert!(read.header("content-security-policy").contains("sandbox"));
    }
}

#[tokio::test]
async fn permanent_entry_has_no_deadline_anywhere() {
    let app = TestApp::start().await;
    let written = app.put("/v1/cache/k?expires=never", "v").await;
    written.assert_fields(json!({"expires_at": null, "ttl_ms": null, "ttl_seconds": null}));
    app.set_clock("2127-01-01T00:00:00Z");
    let read = app.get("/v1/cache/k").await;
    read.assert_body("v").assert_no_header("curfew-expires-at").assert_no_header("curfew-ttl-ms");
}

#[tokio::test]
async fn any_bytes_of_any_length_come_back_unchanged() {
    let app = TestApp::start().await;
    let mut lengths = vec![0, 1, 256, 10 << 20];
    // Small and large values travel differently, so try both sides of each likely threshold.
    for power in [10, 11, 12, 13, 14, 16, 17] {
        lengths.extend([-64, -1, 0, 1].map(|step| (1 << power) + step));
    }
    // With its header of 32 bytes, an entry ends on or beside the end of a first read or of a piece.
    for end in [256 << 10, (256 + 1024) << 10] {
        lengths.extend([-33, -32, -31].map(|step| end + step));
    }
    for length in lengths {
        let body: Vec<u8> = (0..length).map(|index: i32| (index % 251) as u8).collect();
        app.put("/v1/cache/k", &body).await.assert_ok();
        let read = app.get("/v1/cache/k").await;
        read.assert_body(&body).assert_header("content-type", "application/octet-stream");
        let head = app.head("/v1/cache/k").await;
        head.assert_header("content-length", &length.to_string());
        app.get("/v1/ttl/k").await.assert_fields(json!({ "size": length }));
    }
}

#[tokio::test]
async fn large_value_rewritten_while_it_is_read_is_never_a_mix() {
    const SIZE: usize = 4 << 20;
    let app = TestApp::start().await;
    let write = async |filling: u8| {
        app.put("/v1/cache/k", vec![filling; SIZE - usize::from(filling % 3)]).await.assert_ok();
    };
    write(0).await;
    let finished = Cell::new(false);

    let writer = async {
        for filling in 1..20 {
            write(filling).await;
        }
        finished.set(true);
    };
    let reader = async || {
        while !finished.get() {
            let answer = app.get("/v1/cache/k").await;
            let filling = answer.assert_ok().body[0];
            assert!(answer.body == vec![filling; SIZE - usize::from(filling % 3)], "value {filling} came back changed");
        }
    };
    tokio::join!(writer, reader(), reader(), reader());
}

#[tokio::test]
async fn no_character_of_a_key_is_special() {
    let app = TestApp::start().await;
    let longest = "é".repeat(512);
    let mut keys = vec![
        "a", "A", "a.json", "a.b", "a/b", "a//b", "a/", "/a", "a+b", "a b", " a", "a%20b", "a*", "[a]", "{a}", "}{",
        "a?b#c", "a\0b", "a\r\nb", "a\"b\\", "...", "日榜", "🕛", &longest,
    ];
    for key in &keys {
        let written = app.put(&format!("/v1/cache/{}", encode(key)), key).await;
        written.assert_ok().assert_fields(json!({ "key": key }));
    }
    for key in &keys {
        app.get(&format!("/v1/cache/{}", encode(key))).await.assert_body(key);
    }
    app.get("/v1/cache/a/b").await.assert_body("a/b");
    app.get("/v1/cache/a+b").await.assert_body("a+b");
    keys.sort_unstable();
    assert_eq!(app.keys("/v1/cache").await, keys);
}

#[tokio::test]
async fn overwrite_without_a_rule_gets_the_default_and_drops_the_old_settings() {
    let app = TestApp::start().await;
    let first = app.put("/v1/cache/k?ttl=7d&groups=g&notify=true", "old");
    first.header("content-encoding", "gzip").await.assert_ok();
    app.put("/v1/cache/k", "new").await.assert_deadline("2027-01-04T00:00:00Z");
    app.get("/v1/cache/k").await.assert_body("new").assert_no_header("content-encoding");
    app.get("/v1/ttl/k").await.assert_fields(json!({"groups": [], "notify": false}));
}

#[tokio::test]
async fn write_with_a_deadline_that_has_come_leaves_the_old_entry() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?ttl=1h", "old").await.assert_ok();
    for at in ["2027-01-01", NOON] {
        let refused = app.put(&format!("/v1/cache/k?at={at}"), "new").await;
        refused.assert_problem(422, "deadline_passed");
    }
    app.get("/v1/cache/k").await.assert_body("old").assert_header("curfew-ttl-ms", "3600000");
}

#[tokio::test]
async fn keep_replaces_only_the_value() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?expires=keep", "new").await.assert_miss();
    app.put("/v1/cache/k?ttl=1h&groups=g&notify=true", "old").await.assert_ok();
    app.clock.advance_ms(60_000);
    for body in ["small".to_owned(), "large".repeat(50_000)] {
        let kept = app.put("/v1/cache/k?expires=keep", &body).await;
        kept.assert_deadline("2027-01-03T13:00:00Z");
        app.get("/v1/cache/k").await.assert_body(&body);
        app.get("/v1/ttl/k")
            .await
            .assert_fields(json!({"ttl_seconds": 3540, "groups": ["g"], "notify": true, "size": body.len()}));
    }
}

#[tokio::test]
async fn delete_succeeds_whether_or_not_the_entry_was_there() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    for _ in 0..2 {
        app.delete("/v1/cache/k").await.assert_status(204);
        app.get("/v1/cache/k").await.assert_miss();
    }
    assert_eq!(app.redis.keys("*}e:*"), [""; 0]);
}

#[tokio::test]
async fn namespaces_on_one_redis_do_not_see_each_other() {
    let shop = TestApp::builder().flags(&["--namespace", "shop"]).start().await;
    let staging = TestApp::builder().flags(&["--namespace", "shop-staging"]);
    let staging = staging.start_on(shop.redis.clone()).await;
    staging.put("/v1/cache/k", "staging").await.assert_ok();
    shop.get("/v1/cache/k").await.assert_miss();
    assert_eq!(shop.keys("/v1/cache").await, [""; 0]);
    shop.delete("/v1/cache?prefix=k").await.assert_fields(json!({"deleted": 0}));
    staging.get("/v1/cache/k").await.assert_body("staging");
}

#[tokio::test]
async fn concurrent_callers_each_get_their_own_answer() {
    let app = TestApp::start().await;
    let callers = (0..200).map(async |number: usize| {
        let (path, body) = (format!("/v1/cache/k{number}"), number.to_string().repeat(number * 50));
        app.put(&path, &body).await.assert_fields(json!({"key": format!("k{number}")}));
        app.get(&path).await.assert_body(&body);
    });
    futures_util::future::join_all(callers).await;
}
