//! Bad requests get a problem document and change nothing.

use serde_json::json;

use crate::support::*;

const KEYED_CALLS: [(&str, &str, &str); 8] = [
    ("GET", "cache", ""),
    ("PUT", "cache", ""),
    ("DELETE", "cache", ""),
    ("GET", "ttl", ""),
    ("PUT", "ttl", "?ttl=60"),
    ("POST", "counters", "?ttl=60"),
    ("POST", "leases", ""),
    ("DELETE", "leases", "?lease=1"),
];

#[tokio::test]
async fn unusable_key_is_refused_by_every_call() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    let too_long = "k".repeat(1025);
    for (method, resource, query) in KEYED_CALLS {
        for key in ["", ".", "..", "%2E%2e", "%20%09", "%FF", &too_long] {
            let request = format!(
                "{method} /v1/{resource}/{key}{query} HTTP/1.1\r\n\
                 Host: localhost\r\nConnection: close\r\n\r\n"
            );
            app.raw(request).await.assert_invalid("key");
        }
    }
    assert_eq!(app.keys("/v1/cache").await, ["k"]);
}

#[tokio::test]
async fn mistyped_parameter_never_turns_into_the_default_rule() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?ttl=1h", "old").await.assert_ok();
    let seventeen: Vec<String> = (0..17).map(|number| format!("g{number}")).collect();
    for (query, parameter) in [
        ("expire=never", "expire"),
        ("TTL=60", "TTL"),
        ("ttl=", "ttl"),
        ("ttl", "ttl"),
        ("ttl=60&ttl=90", "ttl"),
        ("ttl=soon", "ttl"),
        ("ttl=%FF", "ttl"),
        ("at=tomorrow", "at"),
        ("cron=daily", "cron"),
        ("expires=nevr", "expires"),
        ("tz=Asia/Shangai", "tz"),
        ("jitter=some", "jitter"),
        ("from=earlier", "from"),
        ("notify=maybe", "notify"),
        ("groups=", "groups"),
        ("groups=a%20b", "groups"),
        (&format!("groups={}", seventeen.join(",")), "groups"),
        ("lease=", "lease"),
        ("max=5", "max"),
    ] {
        app.put(&format!("/v1/cache/k?{query}"), "new").await.assert_invalid(parameter);
    }
    app.get("/v1/cache/k").await.assert_body("old").assert_header("curfew-ttl-ms", "3600000");
}

#[tokio::test]
async fn keep_is_refused_beside_settings_that_it_would_ignore() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "old").await.assert_ok();
    for setting in ["groups=g", "notify=true", "jitter=1m", "from=2027-01-03", "ttl=60"] {
        let refused = app.put(&format!("/v1/cache/k?expires=keep&{setting}"), "new").await;
        refused.assert_problem(400, "invalid_request");
    }
    app.get("/v1/cache/k").await.assert_body("old");
}

#[tokio::test]
async fn wrong_url_is_not_a_miss() {
    let app = TestApp::start().await;
    for path in ["/cache/k", "/v1/caches/k", "/v2/cache/k", "/v1", "//v1/cache/k"] {
        app.get(path).await.assert_problem(404, "no_such_route");
    }
}

#[tokio::test]
async fn wrong_method_is_told_the_right_ones() {
    let app = TestApp::start().await;
    for (method, path, allowed) in [
        ("POST", "/v1/cache/k", "PUT"),
        ("GET", "/v1/counters/k", "POST"),
        ("GET", "/v1/batch", "POST"),
        ("DELETE", "/healthz", "GET"),
    ] {
        let refused = app.request(method, path).await;
        refused.assert_problem(405, "method_not_allowed");
        assert!(refused.header("allow").contains(allowed), "{refused:?}");
    }
}

async fn app_with_small_values() -> TestApp {
    TestApp::builder().flags(&["--max-value-size", "1KiB"]).start().await
}

#[tokio::test]
async fn value_may_reach_the_size_limit_but_not_pass_it() {
    let app = app_with_small_values().await;
    app.put("/v1/cache/k", [1; 1024]).await.assert_ok();
    app.put("/v1/cache/k", [2; 1025]).await.assert_problem(413, "too_large");
    let put = json!({"op": "put", "key": "k", "text": "x".repeat(1025)});
    assert_fields(&app.batch([put]).await[0], json!({"status": 413, "code": "too_large"}));
    app.get("/v1/cache/k").await.assert_body([1; 1024]);
}

#[tokio::test]
async fn oversized_body_is_refused_before_it_has_all_arrived() {
    let app = app_with_small_values().await;
    let head = "PUT /v1/cache/k HTTP/1.1\r\nHost: localhost\r\nConnection: close";
    let announced = format!("{head}\r\nContent-Length: 1000000000\r\n\r\n");
    let endless = format!("{head}\r\nTransfer-Encoding: chunked\r\n\r\n401\r\n{}\r\n", "x".repeat(1025));
    for request in [announced, endless] {
        app.raw(request).await.assert_problem(413, "too_large");
    }
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn broken_upload_stores_nothing() {
    let app = TestApp::start().await;
    let request = "PUT /v1/cache/k HTTP/1.1\r\nHost: localhost\r\n\
                   Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\nnot a size\r\n";
    app.raw(request).await.assert_problem(400, "invalid_request");
    app.get("/v1/cache/k").await.assert_miss();
}
