//! Two replicas behind a load balancer are replaced one after the other.

use serde_json::json;

use crate::support::*;

const EVENTS_PER_RESTART: usize = 400;

/// Takes `leaving` out of service as a balancer would, with events falling due as it ends.
async fn replace(leaving: &mut TestApp, staying: &TestApp, load: &Load, prefix: &str) {
    let notifying = json!({"ttl": "1m", "notify": true});
    leaving.fill(prefix, EVENTS_PER_RESTART, notifying).await;

    let probe = leaving.client();
    let balancer = async {
        eventually("the replica says that it is leaving", async || probe.get("/readyz").await.status == 503).await;
        load.route_to(staying);
        staying.clock.advance_ms(60_000);
    };
    tokio::join!(leaving.stop(), balancer);

    leaving.restart().await;
    load.is_served().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn rolling_restart_loses_no_request_and_no_event() {
    let mut first = TestApp::start().await;
    let mut second = first.replica().await;
    let load = Load::start(&first).await;

    replace(&mut first, &second, &load, "a").await;
    replace(&mut second, &first, &load, "b").await;

    load.finish().await.assert_nothing_lost().assert_no_errors();
    super::assert_one_event_each(&first, 2 * EVENTS_PER_RESTART).await;
}
