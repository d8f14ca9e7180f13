//! Requests, hits and misses by token name.

use serde_json::json;

use crate::support::*;

const ADMIN: &str = "a-long-admin-token";
const TOKENS: &str = r#"tokens = [
  { name = "shop", token = "shop-secret", role = "write" },
  { name = 'an "old" \ one', token = "old-secret", role = "read" },
]"#;

#[tokio::test]
async fn admin_sees_each_tokens_requests_hits_and_misses_over_all_threads() {
    let app = TestApp::builder().admin_token(ADMIN).config(TOKENS).flags(&["--threads", "2"]).start().await;
    let shop = || Client::new(app.address).with_token("shop-secret");
    let (first, second) = (shop(), shop());
    let stored = first.put("/v1/cache/k", "v").await;
    second.get("/v1/cache/k").await.assert_ok();
    first.get("/v1/cache/k").header("if-none-match", stored.header("etag")).await.assert_status(304);
    second.head("/v1/cache/absent").await.assert_status(404);
    first.get("/v1/ttl/k").await.assert_ok();
    second.batch(["k", "k", "absent"].map(|key| json!({"op": "get", "key": key}))).await;
    first.post("/v1/leases/k").await.assert_ok();
    second.post("/v1/leases/absent").await.assert_status(201);
    first.get("/v1/admin/sweeps").await.assert_status(403);

    let metrics = app.get("/metrics").await.assert_ok().text();
    for line in [
        r#"curfew_token_requests_total{token="shop"} 9"#,
        r#"curfew_token_hits_total{token="shop"} 5"#,
        r#"curfew_token_misses_total{token="shop"} 3"#,
        r#"curfew_token_requests_total{token="an \"old\" \\ one"} 0"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in\n{metrics}");
    }
    assert_eq!(metrics.find("# EOF"), Some(metrics.len() - "# EOF\n".len()));
}

#[tokio::test]
async fn other_scrapers_get_the_metrics_without_any_tokens_name() {
    let app = TestApp::builder().admin_token(ADMIN).config(TOKENS).start().await;
    for scraper in [app.anonymous(), app.with_token("shop-secret"), app.with_token("unknown")] {
        let metrics = scraper.get("/metrics").await.assert_ok().text();
        assert!(metrics.contains("curfew_cache_hits") && !metrics.contains("shop"), "{metrics}");
    }
}
