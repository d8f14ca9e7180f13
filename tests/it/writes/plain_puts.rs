//! Plain puts take a shorter way than other writes. It must come to the same, whatever goes wrong on it.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn one_of_a_crowds_puts_on_one_key_stays_with_its_own_etag() {
    let app = TestApp::start().await;
    app.store("counted?ttl=1h&notify=true").await;
    let puts = join_all((0..200).map(|number| app.put("/v1/cache/k", number.to_string()).send())).await;
    assert!(puts.iter().all(|put| put.status == 200));
    let stored = app.get("/v1/cache/k").await;
    stored.assert_header("etag", puts[stored.text().parse::<usize>().unwrap()].header("etag"));
}

#[tokio::test]
async fn put_over_a_due_entry_records_its_event_though_redis_has_forgotten_the_scripts() {
    let app = TestApp::start().await;
    for round in 0..20 {
        app.put("/v1/cache/k?ttl=1s&notify=true&groups=g", round.to_string()).await.assert_ok();
        app.redis.command_everywhere(&["SCRIPT", "FLUSH"]);
        app.clock.advance_ms(1000);
        app.put("/v1/cache/k?ttl=1h", "plain").await.assert_ok();
        app.get("/v1/cache/k").await.assert_body("plain");
        assert_eq!((app.index_rows("members"), app.index_rows("due")), (0, 0));
    }
    let events = async || app.get("/v1/events").await.array("events");
    eventually("every event is in the log", async || events().await.len() == 20).await;
    assert_eq!(column(&events().await, "text"), (0..20).map(|round| json!(round.to_string())).collect::<Vec<_>>());
}
