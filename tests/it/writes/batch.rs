//! Many operations in one request, and values inside JSON.

use serde_json::{Value, json};

use crate::support::*;

fn get(key: &str) -> Value {
    json!({"op": "get", "key": key})
}

fn statuses(results: &[Value]) -> Vec<u64> {
    results.iter().map(|one| one["status"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn each_operation_answers_as_its_single_call_does() {
    let app = TestApp::start().await;
    let steps = [
        (
            json!({"op": "put", "key": "k", "json": 5, "ttl": 90, "groups": ["g"], "notify": true}),
            json!({"status": 200, "key": "k", "ttl_seconds": 90}),
        ),
        (get("k"), json!({"status": 200, "json": 5, "content_type": "application/json", "ttl_ms": 90_000})),
        (
            json!({"op": "increment", "key": "k", "by": 2, "max": 10, "expires": "keep"}),
            json!({"status": 200, "value": 7, "remaining": 3}),
        ),
        (
            json!({"op": "increment", "key": "k", "by": 4, "max": 10, "expires": "keep"}),
            json!({"status": 429, "code": "limit_reached", "value": 7}),
        ),
        (
            json!({"op": "set_ttl", "key": "k", "expires": "midnight", "tz": "Asia/Shanghai"}),
            json!({"status": 200, "expires_at": "2027-01-04T00:00:00+08:00"}),
        ),
        (
            json!({"op": "get_ttl", "key": "k"}),
            json!({"status": 200, "ttl_seconds": 14_400, "size": 1, "groups": ["g"], "notify": true}),
        ),
        (json!({"op": "delete", "key": "k"}), json!({"status": 204})),
        (get("k"), json!({"status": 404, "code": "not_found"})),
    ];
    let (operations, expected): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    for (result, fields) in app.batch(operations).await.iter().zip(expected) {
        assert_fields(result, fields);
    }
}

#[tokio::test]
async fn conditions_use_the_same_etags_as_headers() {
    let app = TestApp::start().await;
    let written = app.put("/v1/cache/k", "old").await;
    let tag = written.header("etag");
    let results = app
        .batch([
            json!({"op": "get", "key": "k", "if_none_match": tag}),
            json!({"op": "put", "key": "k", "text": "lost", "if_none_match": "*"}),
            json!({"op": "put", "key": "k", "text": "new", "if_match": tag}),
            json!({"op": "delete", "key": "k", "if_match": tag}),
        ])
        .await;
    assert_eq!(statuses(&results), [304, 412, 200, 412]);
    let read = app.get("/v1/cache/k").await;
    read.assert_body("new").assert_header("etag", results[2]["etag"].as_str().unwrap());
}

#[tokio::test]
async fn operations_on_one_key_keep_their_order_whatever_the_sizes() {
    let app = TestApp::start().await;
    let sizes = [300_000, 1, 2_000_000, 5_000, 140_000, 0, 70_000, 2];
    let operations = sizes.iter().flat_map(|&size| {
        let put = json!({"op": "put", "key": "k", "text": "x".repeat(size)});
        [put, get("k"), json!({"op": "get_ttl", "key": "k"})]
    });
    let results = app.batch(operations).await;
    for (size, results) in sizes.iter().zip(results.chunks(3)) {
        assert_eq!(results[1]["text"].as_str().map(str::len), Some(*size));
        assert_eq!(results[1]["etag"], results[0]["etag"]);
        assert_eq!(results[2]["size"], *size);
    }
    app.get("/v1/cache/k").await.assert_body("xx");
}

#[tokio::test]
async fn largest_batch_applies_in_order() {
    let app = TestApp::start().await;
    let increment = json!({"op": "increment", "key": "k", "ttl": "1h"});
    for (index, result) in app.batch(vec![increment; 10_000]).await.iter().enumerate() {
        assert_eq!(result["value"], index + 1, "{result}");
    }
}

#[tokio::test]
async fn json_numbers_keep_their_digits() {
    let app = TestApp::start().await;
    let value = r#"{"id":123456789012345678901,"price":1.10,"tiny":1E-400}"#;
    let body = format!(r#"{{"operations":[{{"op":"put","key":"k","json":{value}}},{{"op":"get","key":"k"}}]}}"#);
    let answer = app.post("/v1/batch").body(body).await;
    assert!(answer.assert_ok().text().contains(value), "{answer:?}");
    app.get("/v1/cache/k").await.assert_body(value);
}

#[tokio::test]
async fn each_form_of_value_has_its_default_type() {
    let app = TestApp::start().await;
    for (form, value, bytes, content_type) in [
        ("json", json!(null), &b"null"[..], "application/json"),
        ("json", json!("é"), "\"é\"".as_bytes(), "application/json"),
        ("text", json!("é\n"), "é\n".as_bytes(), "text/plain; charset=utf-8"),
        ("text", json!(""), b"", "text/plain; charset=utf-8"),
        ("base64", json!("AP/+"), b"\x00\xff\xfe", "application/octet-stream"),
    ] {
        let results = app.batch([json!({"op": "put", "key": "k", form: value}), get("k")]).await;
        assert_fields(&results[1], json!({form: value, "content_type": content_type}));
        app.get("/v1/cache/k").await.assert_body(bytes).assert_header("content-type", content_type);
    }
}

#[tokio::test]
async fn answer_uses_the_plainest_form_that_fits() {
    let app = TestApp::start().await;
    for (content_type, body, fields) in [
        ("Application/JSON; charset=utf-8", &b" [1]\n"[..], json!({"json": [1]})),
        ("application/ld+json", b"{}", json!({"json": {}})),
        ("application/json", b"1},{\"status\":200", json!({"text": "1},{\"status\":200"})),
        ("application/json", b"", json!({"text": ""})),
        ("text/plain", b"[1]", json!({"text": "[1]"})),
        ("application/json", b"\"\xff\"", json!({"base64": "Iv8i"})),
    ] {
        app.put("/v1/cache/k", body).header("content-type", content_type).await.assert_ok();
        assert_fields(&app.batch([get("k")]).await[0], fields);
    }
}

#[tokio::test]
async fn type_and_encoding_travel_with_a_value() {
    let app = TestApp::start().await;
    let value = json!({"base64": "H4s=", "content_type": "text/csv", "content_encoding": "gzip"});
    app.fill("k", 1, value.clone()).await;
    assert_fields(&app.batch([get("k0")]).await[0], value);
    app.get("/v1/cache/k0").await.assert_header("content-encoding", "gzip");
}

#[tokio::test]
async fn bad_operation_fails_alone() {
    let app = TestApp::start().await;
    let count = json!({"op": "increment", "key": "count", "ttl": "1h"});
    for bad in [
        json!(7),
        json!(null),
        json!(["get", "k"]),
        json!({"key": "k"}),
        json!({"op": "get"}),
        json!({"op": "fetch", "key": "k"}),
        json!({"op": "get", "key": ""}),
        json!({"op": "get", "key": "k", "ttl": 60}),
        json!({"op": "delete", "key": "k", "text": "v"}),
        json!({"op": "put", "key": "k"}),
        json!({"op": "put", "key": "k", "text": "v", "json": 1}),
        json!({"op": "put", "key": "k", "text": {"a": 1}}),
        json!({"op": "put", "key": "k", "base64": "not base64!"}),
        json!({"op": "put", "key": "k", "text": "v", "expire": "never"}),
        json!({"op": "put", "key": "k", "text": "v", "ttl": [60]}),
        json!({"op": "put", "key": "k", "text": "v", "content_type": "text/plain\r\nX-Extra: 1"}),
        json!({"op": "increment", "key": "k", "ttl": 60, "by": 0.5}),
        json!({"op": "set_ttl", "key": "k"}),
    ] {
        let results = app.batch([count.clone(), bad.clone(), count.clone()]).await;
        assert_eq!(statuses(&results), [200, 400, 200], "{bad}");
        assert_eq!(results[1]["code"], "invalid_request");
        assert!(results[1]["detail"].is_string());
    }
    assert_eq!(app.keys("/v1/cache").await, ["count"]);
}

#[tokio::test]
async fn malformed_batch_is_refused_whole() {
    let app = TestApp::start().await;
    let put = r#"{"op":"put","key":"k","text":"v"}"#;
    for body in [
        String::new(),
        "{}".into(),
        format!("[{put}]"),
        format!(r#"{{"operations":{put}}}"#),
        format!(r#"{{"operations":[{put}],"atomic":true}}"#),
        format!(r#"{{"operations":[{put},"#),
    ] {
        app.post("/v1/batch").body(body).await.assert_problem(400, "invalid_request");
    }
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn body_is_json_whatever_its_content_type_says() {
    let app = TestApp::start().await;
    let request = app.post("/v1/batch").body(r#"{"operations":[]}"#);
    let answer = request.header("content-type", "application/x-www-form-urlencoded").await;
    answer.assert_ok().assert_fields(json!({"results": []}));
}

#[tokio::test]
async fn body_may_be_saved_on_windows_and_written_by_a_loose_serializer() {
    let app = TestApp::start().await;
    let put = r#"{"op": " PUT", "key": "k", "base64": "aGVs\r\nbG8", "ttl": "60", "at": null, "notify": "True"}"#;
    let increment = r#"{"op": "increment", "key": "n", "by": 5.0, "max": "10", "ttl": 6e1, "groups": null}"#;
    let body = format!("\u{feff}{{\"operations\": [\r\n{put},\r\n{increment}]}}\r\n");
    let results = app.post("/v1/batch").body(body).await.array("results");
    assert_fields(&results[1], json!({"value": 5, "remaining": 5, "ttl_seconds": 60}));
    app.get("/v1/cache/k").await.assert_body("hello");
    app.get("/v1/ttl/k").await.assert_fields(json!({"ttl_seconds": 60, "notify": true}));
}

#[tokio::test]
async fn one_class_may_serve_all_operations_with_its_unset_fields_null() {
    let app = TestApp::start().await;
    let unset = json!({"json": null, "text": null, "ttl": null, "by": null, "if_match": null, "groups": []});
    let operation = |op: &str, field: &str, value: &str| {
        let mut operation = unset.clone();
        (operation["op"], operation["key"], operation[field]) = (op.into(), "k".into(), value.into());
        operation
    };
    let steps = [operation("put", "text", "5"), operation("increment", "ttl", "60"), operation("get", "tz", "UTC")];
    assert_fields(&app.batch(steps).await[2], json!({"text": "6"}));
    let typo = json!({"op": "get", "key": "k", "tll": null});
    assert_eq!(statuses(&app.batch([typo]).await), [400]);
}

#[tokio::test]
async fn batch_over_a_limit_is_refused_before_any_of_it_applies() {
    let app = TestApp::start().await;
    let puts = vec![json!({"op": "put", "key": "k", "text": "v"}); 10_001];
    let too_many = app.post_json("/v1/batch", json!({ "operations": puts })).await;
    too_many.assert_problem(413, "too_large");
    let too_long = "POST /v1/batch HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
                    Content-Length: 33554433\r\n\r\n";
    app.raw(too_long).await.assert_problem(413, "too_large");
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn values_past_64_mib_in_one_answer_are_left_out() {
    let app = TestApp::start().await;
    app.put("/v1/cache/large", vec![b'x'; 10 << 20]).await.assert_ok();
    let results = app.batch(vec![get("large"); 8]).await;
    let mut statuses = statuses(&results);
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 413, 413]);
}
