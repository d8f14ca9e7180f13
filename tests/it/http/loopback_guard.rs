//! With no tokens on loopback, local programs may call and web pages may not.

use crate::support::*;

#[tokio::test]
async fn local_host_names_are_served() {
    let app = TestApp::start().await;
    for host in ["localhost", "LOCALHOST:8080", "127.0.0.1:8080", "[::1]:8080"] {
        app.put("/v1/cache/k", "v").header("host", host).await.assert_ok();
    }
}

#[tokio::test]
async fn foreign_host_is_refused() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    for host in ["shop.example", "localhost.shop.example", "127.0.0.1.shop.example:8080"] {
        app.get("/v1/cache/k").header("host", host).await.assert_problem(403, "forbidden");
    }
}

#[tokio::test]
async fn foreign_origin_is_refused_and_changes_nothing() {
    let app = TestApp::start().await;
    for origin in ["https://shop.example", "http://localhost.shop.example", "null"] {
        let refused = app.post("/v1/counters/k?ttl=60").header("origin", origin).await;
        refused.assert_problem(403, "forbidden").assert_no_header("access-control-allow-origin");
    }
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn foreign_pages_image_or_script_tag_is_refused() {
    let app = TestApp::start().await;
    for (site, status) in [("cross-site", 403), ("same-site", 403), ("same-origin", 200), ("none", 200)] {
        app.get("/v1/cache").header("sec-fetch-site", site).await.assert_status(status);
    }
}

#[tokio::test]
async fn the_services_own_pages_may_call_it() {
    let app = TestApp::start().await;
    let origin = format!("http://{}", app.address);
    app.put("/v1/cache/k", "v").header("origin", &origin).await.assert_ok();
}

#[tokio::test]
async fn token_or_no_auth_lifts_the_guard() {
    let with_token = TestApp::builder().admin_token("a-long-admin-token");
    for builder in [with_token, TestApp::builder().flags(&["--no-auth"])] {
        let app = builder.start().await;
        let put = app.put("/v1/cache/k", "v").header("host", "cache.example");
        put.header("origin", "https://shop.example").await.assert_ok();
    }
}
