//! `If-Match` and `If-None-Match`, as RFC 9110 defines them.

use std::collections::HashSet;

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

const PATH: &str = "/v1/cache/k";

/// A header, its value with `TAG` for the entry's ETag, the status of a read, and whether a write applies.
const ON_A_LIVE_ENTRY: [(&str, &str, u16, bool); 11] = [
    ("if-match", "TAG", 200, true),
    ("if-match", "*", 200, true),
    ("if-match", "\"other\", TAG", 200, true),
    ("if-match", "\"other\"", 412, false),
    ("if-match", "W/TAG", 412, false),
    ("if-none-match", "TAG", 304, false),
    ("if-none-match", "*", 304, false),
    ("if-none-match", "W/TAG", 304, false),
    ("if-none-match", "\"other\",TAG", 304, false),
    ("if-none-match", "\"other\"", 200, true),
    ("if-none-match", "\"a,b\", W/\"c\"", 200, true),
];

#[tokio::test]
async fn conditions_on_a_live_entry_decide_reads_and_writes() {
    let app = TestApp::start().await;
    for (name, template, read_status, write_applies) in ON_A_LIVE_ENTRY {
        let store = async || template.replace("TAG", app.put(PATH, "old").await.header("etag"));
        let value = store().await;
        app.get(PATH).header(name, &value).await.assert_status(read_status);
        app.head(PATH).header(name, &value).await.assert_status(read_status);

        let put = app.put(PATH, "new").header(name, &value).await;
        app.get(PATH).await.assert_body(if write_applies { "new" } else { "old" });
        let delete = app.delete(PATH).header(name, &store().await).await;
        if write_applies {
            put.assert_ok();
            delete.assert_status(204);
            app.get(PATH).await.assert_miss();
        } else {
            put.assert_problem(412, "precondition_failed");
            delete.assert_problem(412, "precondition_failed");
            app.get(PATH).await.assert_body("old");
        }
    }
}

#[tokio::test]
async fn ended_entry_counts_as_absent() {
    let app = TestApp::start().await;
    let old = app.put("/v1/cache/k?ttl=1h", "old").await;
    app.clock.advance_ms(3_600_000);
    for tag in ["*", old.header("etag")] {
        app.get(PATH).header("if-match", tag).await.assert_miss();
        app.put(PATH, "new").header("if-match", tag).await.assert_status(412);
        app.delete(PATH).header("if-match", tag).await.assert_status(412);
    }
    app.put(PATH, "new").header("if-none-match", "*").await.assert_ok();
}

#[tokio::test]
async fn not_modified_repeats_the_etag_and_the_deadline() {
    let app = TestApp::start().await;
    let written = app.put("/v1/cache/k?ttl=90", "v").await;
    let read = app.get(PATH).header("if-none-match", written.header("etag")).await;
    read.assert_status(304)
        .assert_header("etag", written.header("etag"))
        .assert_header("cache-control", "no-cache")
        .assert_header("curfew-ttl-ms", "90000");
}

#[tokio::test]
async fn condition_may_span_header_lines() {
    let app = TestApp::start().await;
    let written = app.put(PATH, "old").await;
    let put = app.put(PATH, "new").header("if-match", "\"other\"");
    put.header("if-match", written.header("etag")).await.assert_ok();
}

#[tokio::test]
async fn malformed_condition_never_becomes_an_unconditional_write() {
    let app = TestApp::start().await;
    app.put(PATH, "old").await.assert_ok();
    for value in ["", "unquoted", "\"open", ","] {
        let status = app.put(PATH, "new").header("if-match", value).await.status;
        assert!([400, 412].contains(&status), "{value:?} gave {status}");
    }
    app.get(PATH).await.assert_body("old");
}

#[tokio::test]
async fn every_write_gets_a_new_etag_on_any_replica() {
    let first = TestApp::start().await;
    let second = first.replica().await;
    let mut tags = HashSet::new();
    for app in [&first, &second].repeat(5) {
        let written = app.put(PATH, "1").await;
        assert!(tags.insert(written.header("etag").to_owned()));
        app.post("/v1/counters/k?expires=keep").await.assert_ok();
        assert!(tags.insert(app.get(PATH).await.header("etag").to_owned()));
    }
}

#[tokio::test]
async fn one_of_many_racing_conditional_writes_wins() {
    let first = TestApp::start().await;
    let replicas = [&first, &first.replica().await];
    for size in [1, 100_000] {
        let base = first.put(PATH, "base").await;
        let body = |number: usize| format!("{number:02}").repeat(size);
        let writes = (0..40).map(|number| {
            let put = replicas[number % 2].put(PATH, body(number));
            put.header("if-match", base.header("etag")).send()
        });
        let statuses: Vec<u16> = join_all(writes).await.iter().map(|one| one.status).collect();
        assert_eq!(statuses.iter().filter(|&&status| status == 412).count(), 39);
        let winner = statuses.iter().position(|&status| status == 200).unwrap();
        first.get(PATH).await.assert_body(body(winner));
    }
}

#[tokio::test]
async fn write_that_cannot_honour_a_header_refuses_it() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?groups=g", "old").await.assert_ok();
    for name in ["If-Match", "If-None-Match"] {
        for write in [
            app.delete("/v1/cache?prefix=k"),
            app.post("/v1/groups/g/cutoff"),
            app.put_json("/v1/groups/g", json!({"expires": "minute"})),
            app.post("/v1/quotas/q?day=1"),
            app.post_json("/v1/batch", json!({"operations": [{"op": "delete", "key": "k"}]})),
        ] {
            write.header(name, "*").await.assert_invalid(name);
        }
    }
    for (name, value) in [("Content-Range", "bytes 0-2/9"), ("If-Unmodified-Since", "Fri, 01 Jan 2027 00:00:00 GMT")] {
        app.put("/v1/cache/k", "new").header(name, value).await.assert_invalid(name);
    }
    app.get("/v1/cache/k").await.assert_body("old");
}

#[tokio::test]
async fn two_encodings_are_both_kept_and_two_types_are_refused() {
    let app = TestApp::start().await;
    let put = |name, values: [&str; 2]| app.put("/v1/cache/k", "v").header(name, values[0]).header(name, values[1]);
    put("content-encoding", ["deflate", "br"]).await.assert_ok();
    app.get("/v1/cache/k").await.assert_header("content-encoding", "deflate,br");
    put("content-type", ["text/css", "text/html"]).await.assert_invalid("content-type");
    put("content-type", ["text/css", "text/css"]).await.assert_ok();
}
