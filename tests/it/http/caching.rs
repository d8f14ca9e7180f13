//! What a shared HTTP cache between a caller and the service is told.

use crate::support::*;

#[tokio::test]
async fn shared_cache_may_keep_nothing_but_an_entry_that_it_checks_each_time() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    let entry = app.get("/v1/cache/k").await;
    entry.assert_header("cache-control", "no-cache");
    let unchanged = app.get("/v1/cache/k").header("if-none-match", entry.header("etag")).await;
    unchanged.assert_status(304).assert_header("cache-control", "no-cache");

    for path in ["/v1/cache/absent", "/v1/ttl/k", "/v1/cache", "/v1/events", "/v1/expiry", "/readyz", "/", "/nowhere"] {
        app.get(path).await.assert_header("cache-control", "no-store");
    }
    app.head("/v1/cache/absent").await.assert_status(404).assert_header("cache-control", "no-store");
    app.post("/v1/cache/k").await.assert_status(405).assert_header("cache-control", "no-store");
}
