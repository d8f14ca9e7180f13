//! Metrics, request ids and logs.

use serde_json::{Value, json};

use crate::support::*;

/// The value of one series, named with its labels but without the `curfew_` prefix.
async fn metric(app: &Client, series: &str) -> f64 {
    let text = app.get("/metrics").await.assert_ok().text();
    let value = text.lines().find_map(|line| line.strip_prefix(&format!("curfew_{series} ")));
    value.unwrap_or_else(|| panic!("no {series} in\n{text}")).parse().unwrap()
}

#[tokio::test]
async fn requests_are_counted_and_timed_by_route_across_threads() {
    let app = TestApp::builder().flags(&["--threads", "2"]).start().await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    for key in ["k", "k", "k", "absent"] {
        Client::new(app.address).get(&format!("/v1/cache/{key}")).await;
    }
    let route = r#"method="GET",route="/v1/cache/{key}""#;
    assert_eq!(metric(&app, &format!(r#"http_requests_total{{{route},status="200"}}"#)).await, 3.0);
    assert_eq!(metric(&app, &format!(r#"http_requests_total{{{route},status="404"}}"#)).await, 1.0);
    assert_eq!(metric(&app, &format!("http_request_duration_seconds_count{{{route}}}")).await, 4.0);
    assert!(metric(&app, &format!("http_request_duration_seconds_sum{{{route}}}")).await > 0.0);
    for series in ["pool_connections", "lane_round_trips_total", "lane_jobs_total"] {
        assert!(metric(&app, series).await > 0.0, "{series}");
    }
}

#[tokio::test]
async fn hits_and_misses_include_batch_reads_and_ended_entries() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?ttl=60", "v").await.assert_ok();
    app.get("/v1/cache/k").await.assert_ok();
    app.batch(["k", "k", "absent"].map(|key| json!({"op": "get", "key": key}))).await;
    app.clock.advance_ms(60_000);
    app.get("/v1/cache/k").await.assert_miss();
    assert_eq!(metric(&app, "cache_hits_total").await, 3.0);
    assert_eq!(metric(&app, "cache_misses_total").await, 2.0);
}

#[tokio::test]
async fn sweeps_and_their_changes_are_counted() {
    let app = TestApp::start().await;
    app.fill("k", 7, json!({})).await;
    let sweep = json!({"select": "all", "pattern": "k*", "action": "delete"});
    app.post_json("/v1/admin/sweeps?wait=30s", sweep).await.assert_ok();
    let done = r#"curfew_sweeps_total{state="done"} 1"#;
    eventually("the sweep is counted", async || app.get("/metrics").await.text().contains(done)).await;
    assert_eq!(metric(&app, "sweep_keys_changed_total").await, 7.0);
}

#[tokio::test]
async fn an_outage_shows_and_leaves_the_event_lag_unknown() {
    let app = TestApp::start().await;
    eventually("the lag is known", async || metric(&app, "event_lag_seconds").await == 0.0).await;
    eventually("Redis is up", async || metric(&app, "redis_up").await == 1.0).await;
    app.redis.stop();
    assert_eq!(metric(&app, "redis_up").await, 0.0);
    assert!(metric(&app, "event_lag_seconds").await.is_nan());
    assert!(!app.get("/metrics").await.text().contains("curfew_redis_memory_used_bytes{"));
    app.redis.start_again();
    eventually("Redis is back", async || metric(&app, "redis_up").await == 1.0).await;
}

#[tokio::test]
async fn memory_evictions_findings_and_the_build_show() {
    let app = TestApp::builder().redis_args(&["--maxmemory", "64mb"]).start().await;
    let shows = async |line: &str| app.get("/metrics").await.text().contains(line);
    let finding = r#"curfew_finding{code="writes_fail_when_full"} 1"#;
    for line in [
        r#"curfew_redis_memory_limit_bytes{primary="0"} 67108864"#,
        r#"curfew_redis_evicted_keys_total{primary="0"} 0"#,
        concat!("curfew_build_info{version=\"", env!("CARGO_PKG_VERSION"), "\",tzdb=\"20"),
        finding,
    ] {
        eventually(line, async || shows(line).await).await;
    }

    app.configure_redis("maxmemory-policy", "volatile-random");
    assert!(!shows(finding).await);
    app.fill("k", 300, json!({})).await;
    app.configure_redis("maxmemory", "1");
    eventually("evictions show", async || {
        let evicted: u64 = app.redis.primaries()[0].info("evicted_keys");
        evicted > 0 && shows(&format!("curfew_redis_evicted_keys_total{{primary=\"0\"}} {evicted}\n")).await
    })
    .await;
}

#[tokio::test]
async fn clock_skew_is_positive_when_the_replica_is_ahead() {
    let app = TestApp::start().await;
    app.clock.set(jiff::Timestamp::now());
    app.clock.advance_ms(HOUR);
    eventually("the skew shows", async || (3500.0..=3600.0).contains(&metric(&app, "clock_skew_seconds").await)).await;
}

#[tokio::test]
async fn replica_with_a_wrong_clock_shows_on_both_sides() {
    let redis = std::sync::Arc::new(Backend::start(&[""; 0]));
    let right = TestApp::builder().launch(redis.clone(), curfew::Clock::adjustable());
    right.ready().await;
    let clock = curfew::Clock::adjustable();
    clock.advance_ms(DAY);
    let wrong = TestApp::builder().launch(redis, clock);

    let is_warning = |finding: &Value| finding["code"] == "clock_skew" && finding["severity"] == "warning";
    eventually("the other reports it", async || {
        right.get("/v1/admin/eviction").await.array("findings").iter().any(is_warning)
    })
    .await;
    assert_eq!([metric(&right, "standing_down").await, metric(&wrong, "standing_down").await], [0.0, 1.0]);
}

#[tokio::test]
async fn metrics_hold_nothing_that_a_caller_chose() {
    let app = TestApp::start().await;
    app.put("/v1/cache/CHOSEN?groups=CHOSEN", "v").await.assert_ok();
    app.get("/v1/groups/CHOSEN/members").await.assert_ok();
    app.get("/CHOSEN").await.assert_status(404);
    app.request("CHOSEN", "/v1/cache/k").await.assert_status(405);
    let metrics = app.get("/metrics").await.assert_ok().text();
    assert!(!metrics.contains("CHOSEN"), "{metrics}");
}

#[tokio::test]
async fn every_answer_has_a_request_id_of_its_own() {
    let app = TestApp::builder().admin_token("a-long-admin-token").start().await;
    let mut ids = std::collections::HashSet::new();
    for path in ["/v1/cache", "/v1/cache/k", "/v1/cache/", "/healthz", "/nowhere"] {
        for caller in [app.client(), app.anonymous()] {
            assert!(ids.insert(caller.get(path).await.header("x-request-id").to_owned()));
        }
    }
}

#[tokio::test]
async fn callers_request_id_is_kept_if_it_is_plain() {
    let app = TestApp::start().await;
    for (id, kept) in [("checkout-7f3a", true), ("two words", false), (&"x".repeat(129), false)] {
        let answer = app.get("/healthz").header("x-request-id", id).await;
        assert_eq!(answer.header("x-request-id") == id, kept, "{id}");
    }
}

#[tokio::test]
async fn json_log_ties_a_request_to_its_id_and_names_no_key() {
    let redis = RedisServer::plain();
    let mut command = curfew(&["--redis-url", &redis.url(), "--log-format", "json"]);
    let service = Process::start(command.env("RUST_LOG", "debug")).await;
    service.get("/v1/cache/CHOSEN").header("x-request-id", "a\"quote").await.assert_miss();

    let log = service.terminate().await.stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["request_id"] == "a\"quote").expect(&log);
    assert_fields(line, json!({"route": "GET /v1/cache/{key}", "status": 404}));
    assert!(!log.contains("CHOSEN"), "{log}");
}
