//! A write that is held up on its way to Redis finds times there that lie in its future, as a wrong clock also leaves.
//! It must not take them for wrong.

use std::sync::Arc;

use serde_json::json;
use tokio::task::JoinHandle;

use crate::support::*;

/// Two replicas on one clock. One of them reaches Redis over a link that can stall.
struct Fleet {
    prompt: TestApp,
    slow: TestApp,
    link: Proxy,
}

impl Fleet {
    async fn start() -> Self {
        let redis = Arc::new(Backend::single(&[]));
        let link = Proxy::to(redis.primaries()[0]).await;
        let prompt = TestApp::builder().start_on(redis.clone()).await;
        let slow = TestApp::builder().flags(&["--redis-url", &link.url()]).launch(redis, prompt.clock.clone());
        slow.ready().await;
        Self { prompt, slow, link }
    }

    /// Holds up the write that `request` leads to, while a minute passes.
    async fn stall(&self, request: Request) -> JoinHandle<Response> {
        // Only in the write script's call does a time of 13 digits follow the key.
        self.link.cut_next(Cut::Stall, "}e:late\r\n$13\r\n");
        let answer = tokio::spawn(request.send());
        self.link.wait_for_the_cut().await;
        self.prompt.clock.advance_ms(MINUTE);
        answer
    }

    async fn resume(&self, answer: JoinHandle<Response>) -> Response {
        self.link.resume();
        answer.await.unwrap()
    }
}

#[tokio::test]
async fn late_charge_counts_in_the_window_that_is_running() {
    let fleet = Fleet::start().await;
    let charge = "/v1/quotas/late?minute=2";
    fleet.prompt.post(charge).await.assert_ok();
    let late = fleet.stall(fleet.slow.post(charge)).await;
    fleet.prompt.post(charge).await.assert_ok();

    let minute = json!({"max": 2, "value": 2, "remaining": 0, "resets_at": "2027-01-03T12:02:00+00:00"});
    assert_eq!(fleet.resume(late).await.assert_ok().json()["windows"]["minute"], minute);
    fleet.prompt.post(charge).await.assert_status(429);
}

#[tokio::test]
async fn late_increment_does_not_open_a_closed_period_again() {
    let fleet = Fleet::start().await;
    let increment = "/v1/counters/late?expires=minute&max=1";
    fleet.prompt.post(increment).await.assert_ok();
    let late = fleet.stall(fleet.slow.post(increment)).await;
    // A write that meets the ended counter closes it, sooner than the background work would.
    fleet.prompt.delete("/v1/cache/late").await.assert_status(204);

    fleet.resume(late).await.assert_deadline("2027-01-03T12:02:00Z");
    fleet.prompt.post(increment).await.assert_status(429);
}

#[tokio::test]
async fn late_put_is_refused_by_a_cut_off_that_overtook_it() {
    let fleet = Fleet::start().await;
    let put = format!("/v1/cache/late?groups=g&from={NOON}");
    fleet.prompt.put(&put, "old").await.assert_ok();
    let late = fleet.stall(fleet.slow.put(&put, "old")).await;
    fleet.prompt.post("/v1/groups/g/cutoff").await.assert_ok();

    fleet.resume(late).await.assert_problem(412, "precondition_failed");
    fleet.prompt.get("/v1/cache/late").await.assert_miss();
}

#[tokio::test]
async fn late_caller_does_not_take_over_the_longest_hold() {
    let fleet = Fleet::start().await;
    fleet.prompt.put("/v1/cache/other", "loads the script").await.assert_ok();
    let late = fleet.stall(fleet.slow.post("/v1/leases/late?wait=0")).await;
    fleet.prompt.post("/v1/leases/late?hold=10m").await.assert_status(201);

    fleet.resume(late).await.assert_problem(409, "lease_held");
}
