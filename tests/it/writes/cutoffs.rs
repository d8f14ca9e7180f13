//! Refills whose data was read before a manual cut-off.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

async fn lease(app: &Client, key: &str) -> String {
    app.post(&format!("/v1/leases/{key}?hold=30s&wait=0")).await.assert_status(201).string("lease")
}

async fn cut_off(app: &Client, group: &str) {
    app.post(&format!("/v1/groups/{group}/cutoff")).await.assert_ok();
}

async fn refill(app: &Client, key: &str, lease: &str) -> Response {
    app.put(&format!("/v1/cache/{key}?lease={lease}&groups=pages,product:7"), "v").await
}

async fn put_read_at(app: &Client, from: &str) -> Response {
    app.put(&format!("/v1/cache/k?groups=product:7&from={from}"), "v").await
}

#[tokio::test]
async fn lease_from_before_a_cut_off_is_refused_and_the_next_works_in_the_same_millisecond() {
    let app = TestApp::start().await;
    for path in ["/v1/groups/product:7/cutoff", "/v1/groups/product:7/cutoff?grace=1m"] {
        let before = lease(&app, "page").await;
        app.post(path).await.assert_ok();
        refill(&app, "page", &before).await.assert_problem(412, "precondition_failed");
        app.get("/v1/cache/page").await.assert_miss();
        let after = lease(&app, "page").await;
        refill(&app, "page", &before).await.assert_status(412);
        refill(&app, "page", &after).await.assert_ok();
        app.delete("/v1/cache/page").await.assert_status(204);
    }
}

#[tokio::test]
async fn cut_off_reaches_every_partition_whatever_the_clock_of_the_leasing_replica() {
    let app = TestApp::start().await;
    let ahead = TestApp::builder().at("2027-01-03T12:00:01Z").start_on(app.redis.clone()).await;
    let keys: Vec<_> = (0..100).map(|number| format!("page{number}")).collect();
    let leases = join_all(keys.iter().map(|key| lease(&ahead, key))).await;
    cut_off(&app, "product:7").await;
    let refills = join_all(keys.iter().zip(&leases).map(|(key, lease)| refill(&ahead, key, lease))).await;
    assert!(refills.iter().all(|answer| answer.status == 412));
}

#[tokio::test]
async fn groups_that_share_a_field_are_told_apart_and_none_is_forgotten() {
    let app = TestApp::start().await;
    // The SHA-1 of each starts with the same three digits as that of product:7.
    let neighbours = ["product:4212", "product:5382"];
    let unaffected = lease(&app, "a").await;
    cut_off(&app, neighbours[0]).await;
    refill(&app, "a", &unaffected).await.assert_ok();

    let overtaken = lease(&app, "b").await;
    for group in ["product:7", neighbours[0], neighbours[1], neighbours[1]] {
        cut_off(&app, group).await;
    }
    refill(&app, "b", &overtaken).await.assert_status(412);
    let fields: Vec<String> = app.redis.command(&["HKEYS", &app.redis.keys("*}state")[0]]);
    assert_eq!(fields.iter().filter(|field| field.starts_with("cutoff:")).count(), 1);
}

#[tokio::test]
async fn from_before_a_cut_off_is_refused_for_ten_minutes() {
    let app = TestApp::start().await;
    cut_off(&app, "product:7").await;
    app.clock.advance_ms(599_999);
    put_read_at(&app, "2027-01-03T11:59:59Z").await.assert_problem(412, "precondition_failed");
    put_read_at(&app, NOON).await.assert_status(412);
    put_read_at(&app, "2027-01-03T12:00:00.001Z").await.assert_ok();
    app.clock.advance_ms(1);
    put_read_at(&app, NOON).await.assert_ok();
}

#[tokio::test]
async fn cut_off_by_a_clock_that_ran_ahead_refuses_nothing_afterwards() {
    let app = TestApp::at("2027-03-01T12:00:00Z").await;
    cut_off(&app, "product:7").await;
    app.set_clock(NOON);
    put_read_at(&app, NOON).await.assert_ok();
    refill(&app, "page", &lease(&app, "page").await).await.assert_ok();
}

#[tokio::test]
async fn lease_of_an_older_version_is_judged_by_its_time() {
    let app = TestApp::start().await;
    // Those hold random bits where the count of cut-offs is now.
    let as_older = |lease: String| format!("{}9e3779b9{}", &lease[..16], &lease[24..]);
    let before = as_older(lease(&app, "a").await);
    cut_off(&app, "product:7").await;
    app.clock.advance_ms(1);
    refill(&app, "a", &before).await.assert_status(412);
    refill(&app, "b", &as_older(lease(&app, "b").await)).await.assert_ok();
}

#[tokio::test]
async fn cut_off_on_a_full_redis_is_remembered() {
    let app = TestApp::start().await;
    let before = lease(&app, "page").await;
    super::leave_no_room(&app);
    app.post("/v1/groups/product:7/cutoff").await.assert_fields(json!({"members": 0}));
    app.redis.command_everywhere(&["CONFIG", "SET", "maxmemory", "0"]);
    refill(&app, "page", &before).await.assert_status(412);
}
