//! Reading the event log, and knowing when it is complete.

use serde_json::Value;

use super::{Client, TestApp, eventually};

const MARKER: &str = "~marker";

/// One string field of each item, in order.
#[track_caller]
pub fn column(items: &[Value], field: &str) -> Vec<String> {
    let text = |item: &Value| item[field].as_str().map(str::to_owned);
    let texts: Option<_> = items.iter().map(text).collect();
    texts.unwrap_or_else(|| panic!("no string `{field}` in some of {items:?}"))
}

impl Client {
    /// The events after a position, or else every event that is kept.
    pub async fn events_after(&self, position: Option<&str>) -> Vec<Value> {
        let mut after = position.map_or_else(String::new, |id| format!("&after={id}"));
        let mut events = Vec::new();
        loop {
            let page = self.get(&format!("/v1/events?limit=1000{after}")).await;
            let found = page.assert_ok().array("events");
            if found.is_empty() {
                return events;
            }
            events.extend(found);
            after = format!("&after={}", page.string("cursor"));
        }
    }

    /// The whole log, once it holds at least `count` events.
    pub async fn await_events(&self, count: usize) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        eventually(&format!("{count} events are recorded"), async || {
            let last = events.last().and_then(|event| event["id"].as_str());
            let newer = self.events_after(last).await;
            events.extend(newer);
            events.len() >= count
        })
        .await;
        events
    }
}

impl TestApp {
    /// The whole log, once it holds `count` events and the recorder has had the chance to add
    /// any wrong ones. Moves the clock by 2 ms.
    pub async fn settled_events(&self, count: usize) -> Vec<Value> {
        let is_marker = |event: &Value| event["key"] == MARKER;
        let mut events = self.await_events(count).await;
        // The first marker may be caught by a pass under way. The second proves a whole pass.
        for _ in 0..2 {
            let path = format!("/v1/cache/{MARKER}?ttl=1ms&notify=true");
            self.put(&path, "").await.assert_ok();
            self.clock.advance_ms(1);
            eventually("the marker is recorded", async || {
                let last = events.last().and_then(|event| event["id"].as_str());
                let newer = self.events_after(last).await;
                let marked = newer.iter().any(is_marker);
                events.extend(newer);
                marked
            })
            .await;
        }
        events.retain(|event| !is_marker(event));
        assert_eq!(events.len(), count, "{:?}", column(&events, "key"));
        events
    }

    /// Makes each key yield an event, in this order, and waits until it is recorded.
    pub async fn emit(&self, keys: &[&str]) {
        for key in keys {
            let start = self.get("/v1/events?after=now").await.string("cursor");
            let path = format!("/v1/cache/{}?ttl=1ms&notify=true", super::encode(key));
            self.put(&path, key).await.assert_ok();
            self.clock.advance_ms(1);
            eventually("the event is recorded", async || {
                let events = self.events_after(Some(&start)).await;
                events.iter().any(|event| event["key"] == *key)
            })
            .await;
        }
    }
}
