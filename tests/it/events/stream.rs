//! Server-sent events: where a stream starts, what it looks like, and how it resumes.

use serde_json::{Value, json};

use crate::support::*;

pub struct Stream {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Stream {
    pub async fn open(app: &Client, query: &str, last_event_id: Option<&str>) -> Self {
        let mut request = app.get(&format!("/v1/events/stream?{query}"));
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id);
        }
        let response = request.open().await;
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        assert_eq!(response.headers()["x-accel-buffering"], "no");
        let unread = Vec::new();
        Self { response, unread }
    }

    /// The next event as a browser's `onmessage` would get it, or `None` at the stream's end.
    pub async fn next(&mut self) -> Option<Value> {
        let (mut id, mut data) = (None, Vec::new());
        loop {
            let line = self.line().await?;
            match line.split_once(':') {
                Some(("id", value)) => id = Some(value.trim().to_owned()),
                Some(("data", value)) => data.push(value.to_owned()),
                Some(("" | "retry", _)) => {}
                None if line.is_empty() && data.is_empty() => {}
                None if line.is_empty() => break,
                _ => panic!("unexpected line {line:?}"),
            }
        }
        let event: Value = serde_json::from_str(&data.join("\n")).unwrap();
        assert_eq!(event["id"].as_str(), id.as_deref());
        Some(event)
    }

    async fn line(&mut self) -> Option<String> {
        loop {
            // A lone carriage return ends a line too.
            if let Some(end) = self.unread.iter().position(|byte| b"\r\n".contains(byte)) {
                let mut line: Vec<u8> = self.unread.drain(..=end).collect();
                line.pop();
                return Some(String::from_utf8(line).unwrap());
            }
            let chunk = tokio::time::timeout(PATIENCE, self.response.chunk()).await;
            self.unread.extend(chunk.unwrap().unwrap()?);
        }
    }

    async fn assert_next(&mut self, keys: &[&str]) {
        for key in keys {
            assert_eq!(self.next().await.unwrap()["key"], *key);
        }
    }
}

#[tokio::test]
async fn a_stream_starts_now_and_shows_the_logs_events() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    app.emit(&["before"]).await;
    let mut stream = Stream::open(&other, "", None).await;
    app.emit(&["first", "second"]).await;

    for event in &app.await_events(3).await[1..] {
        assert_eq!(stream.next().await.as_ref(), Some(event));
    }
}

#[tokio::test]
async fn last_event_id_wins_over_after() {
    let app = TestApp::start().await;
    app.emit(&["a", "b", "c"]).await;
    let ids = column(&app.await_events(3).await, "id");
    let after = format!("after={}", ids[0]);
    let mut first = Stream::open(&app, &after, None).await;
    let mut resumed = Stream::open(&app, &after, Some(&ids[1])).await;
    app.emit(&["d"]).await;

    first.assert_next(&["b", "c", "d"]).await;
    resumed.assert_next(&["c", "d"]).await;
}

#[tokio::test]
async fn a_bad_last_event_id_is_refused() {
    let app = TestApp::start().await;
    let request = app.get("/v1/events/stream").header("last-event-id", "x");
    request.await.assert_problem(400, "invalid_request");
}

#[tokio::test]
async fn a_stream_filters_by_prefix() {
    let app = TestApp::start().await;
    let mut stream = Stream::open(&app, "prefix=order:", None).await;
    app.emit(&["order:1", "cart:1", "order:2"]).await;
    stream.assert_next(&["order:1", "order:2"]).await;
}

#[tokio::test]
async fn line_breaks_in_a_key_or_a_json_value_do_not_break_the_framing() {
    let app = TestApp::start().await;
    let mut stream = Stream::open(&app, "", None).await;
    let key = "a\n\nevent: b\r";
    let path = format!("/v1/cache/{}?ttl=1h&notify=true", encode(key));
    let request = app.put(&path, "{\r\n\r\n\"a\":\r1,\n\n\"b\": 2}\n");
    let request = request.header("content-type", "application/json");
    request.await.assert_ok();
    app.clock.advance_ms(HOUR);

    let event = stream.next().await.unwrap();
    assert_fields(&event, json!({"key": key, "json": {"a": 1, "b": 2}}));
}

#[tokio::test]
async fn a_stream_ends_after_its_wait() {
    let app = TestApp::start().await;
    let mut stream = Stream::open(&app, "wait=100ms", None).await;
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn a_reader_moves_to_another_replica_when_its_own_stops_and_misses_none() {
    let mut app = TestApp::start().await;
    let other = app.replica().await;
    let mut stream = Stream::open(&app, "", None).await;
    let poll = tokio::spawn(app.get("/v1/events?prefix=none&wait=60s").send());
    app.emit(&["first"]).await;
    let last = stream.next().await.unwrap();

    app.stop().await;
    assert_eq!(stream.next().await, None);
    poll.await.unwrap().assert_fields(json!({"events": []}));

    other.emit(&["meanwhile"]).await;
    let mut stream = Stream::open(&other, "", last["id"].as_str()).await;
    stream.assert_next(&["meanwhile"]).await;
}

#[tokio::test]
async fn a_stalled_reader_is_fed_from_the_log_and_not_from_a_queue() {
    let app = TestApp::start().await;
    let mut stalled = Stream::open(&app, "", None).await;
    // 36 MB, which is far more than the sockets' buffers hold.
    for number in 0..600 {
        app.put(&format!("/v1/cache/{number}?ttl=1m&notify=true"), [b'x'; 60_000]).await.assert_ok();
    }
    app.clock.advance_ms(MINUTE);
    wait_until("all are recorded", || app.index_rows("due") == 0);
    app.emit(&["last"]).await;
    app.clock.advance_ms(2 * DAY);
    let is_empty = async || app.get("/v1/events?limit=1").await.json()["events"] == json!([]);
    eventually("the log is empty", is_empty).await;

    // Whatever arrives now was buffered. The stream then ends rather than skip in silence.
    let mut buffered = Vec::new();
    while let Some(event) = stalled.next().await {
        buffered.push(event["id"].as_str().unwrap().to_owned());
    }
    assert!(buffered.len() < 400, "{} were buffered", buffered.len());
    let resume = app.get("/v1/events/stream");
    let resume = resume.header("last-event-id", buffered.last().unwrap());
    resume.await.assert_problem(410, "cursor_expired");
}

#[tokio::test]
async fn a_stream_goes_on_after_an_outage() {
    let app = TestApp::start().await;
    let mut stream = Stream::open(&app, "", None).await;
    app.store("during?ttl=1m&notify=true").await;
    app.redis.stop();
    app.clock.advance_ms(MINUTE);
    app.get("/v1/events").await.assert_problem(503, "unavailable");
    app.redis.start_again();

    stream.assert_next(&["during"]).await;
}
