//! Callers that are too many, too large or too slow must not exhaust the service or stall the rest.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt, sink};
use tokio::net::TcpStream;

use crate::support::*;

const MIB: usize = 1 << 20;
const LARGEST_VALUE: usize = 10 * MIB;

/// The binary in a process of its own, so that its memory can be measured.
async fn measurable_service() -> (Process, Backend) {
    let redis = Backend::start(&[] as &[&str]);
    let flags = [redis.flags(), vec!["--default-expires=1h".into(), "--threads=16".into()]].concat();
    (Process::start(&mut curfew(&flags)).await, redis)
}

#[track_caller]
fn assert_peak_memory_under(limit_mib: usize, service: &Process) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", service.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak_kib: usize = peak.unwrap().replace("kB", "").trim().parse().unwrap();
    let peak_mib = peak_kib / 1024;
    println!("peak memory: {peak_mib} MiB");
    assert!(peak_mib < limit_mib, "the peak was {peak_mib} MiB");
}

/// Opens a connection and sends the head of a request whose body has `length` bytes.
async fn begin(client: &Client, request_line: &str, length: usize) -> TcpStream {
    let mut connection = TcpStream::connect(client.address).await.unwrap();
    let head =
        format!("{request_line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    connection.write_all(head.as_bytes()).await.unwrap();
    connection
}

/// Repeats a request until it is served, keeping no copy of either body. Returns the answer's size.
async fn persist(client: &Client, request_line: &str, body: &[u8]) -> usize {
    for _ in 0..200 {
        let mut connection = begin(client, request_line, body.len()).await;
        let (mut reader, mut writer) = connection.split();
        let mut status_line = [0; 12];
        // A refusal may come before the body is all sent, and end the connection.
        let (_, read) = tokio::join!(writer.write_all(body), reader.read_exact(&mut status_line));
        read.unwrap();
        match &status_line[9..] {
            b"200" => return tokio::io::copy(&mut reader, &mut sink()).await.unwrap() as usize,
            b"503" | b"504" => tokio::time::sleep(Duration::from_millis(200)).await,
            other => panic!("status {}", other.escape_ascii()),
        }
    }
    panic!("{request_line} was never served");
}

async fn assert_small_calls_are_served(client: &Client) {
    client.put("/v1/cache/small", "v").await.assert_ok();
    client.get("/v1/cache/small").await.assert_body("v");
}

#[tokio::test]
async fn a_hundred_clients_with_the_largest_values_fit_in_512_mib() {
    let (service, _redis) = measurable_service().await;
    let value = vec![7; LARGEST_VALUE];

    join_all((0..100).map(async |number| {
        let path = format!("/v1/cache/large{}", number % 4);
        persist(&service, &format!("PUT {path}"), &value).await;
        let answer_size = persist(&service, &format!("GET {path}"), &[]).await;
        assert!(answer_size > LARGEST_VALUE);
    }))
    .await;

    assert_peak_memory_under(512, &service);
}

#[tokio::test]
async fn small_batches_that_ask_for_huge_answers_fit_in_512_mib() {
    let (service, _redis) = measurable_service().await;
    let client = Client::new(service.address);
    client.put("/v1/cache/k", "v".repeat(12_000)).await.assert_ok();
    let batch = serde_json::json!({"operations": vec![serde_json::json!({"op": "get", "key": "k"}); 2000]}).to_string();

    // 24 MB each and nearly 1 GB in all, in values too small to be charged one by one.
    join_all((0..40).map(|_| persist(&client, "POST /v1/batch", batch.as_bytes()))).await;

    assert_peak_memory_under(512, &service);
    assert!(persist(&client, "POST /v1/batch", batch.as_bytes()).await > 2000 * 12_000);
}

fn allow_many_connections() {
    let files = getrlimit(Resource::Nofile);
    assert!(files.maximum.is_none_or(|most| most >= 16_000), "this test needs `ulimit -Hn` of 16000 or more");
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
}

#[tokio::test]
async fn reads_that_wait_for_memory_hold_none() {
    let (service, _redis) = measurable_service().await;
    allow_many_connections();
    service.put("/v1/cache/k", vec![7; MIB / 5]).await.assert_ok();
    // Until a thread has learned how large values are, its first rounds add a peak of their own.
    for _ in 0..10 {
        join_all((0..64).map(|_| persist(&service, "GET /v1/cache/k", &[]))).await;
    }
    // The manual gives values of this size 64 MiB.
    let _stalled = join_all((0..64).map(|_| begin(&service, "PUT /v1/cache/stalled", MIB))).await;
    eventually("the memory is taken", async || service.get("/v1/cache/k").await.status == 503).await;

    let mut readers = Vec::new();
    for _ in 0..2000 {
        readers.push(begin(&service, "GET /v1/cache/k", 0).await);
    }

    for reader in &mut readers {
        read_answer(reader).await;
    }
    assert_peak_memory_under(200, &service);
}

#[tokio::test]
async fn ten_thousand_idle_connections_leave_room_for_the_rest() {
    let (service, _redis) = measurable_service().await;
    allow_many_connections();

    let mut idle = Vec::new();
    for _ in 0..10_000 {
        let connection = TcpStream::connect(service.address).await.unwrap();
        // Ends with a reset, so that it does not keep its port from other tests for a minute.
        connection.set_zero_linger().unwrap();
        idle.push(connection);
    }

    assert_small_calls_are_served(&Client::new(service.address)).await;
    idle[0].write_all(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n").await.unwrap();
    read_answer(&mut idle[0]).await.assert_ok();
    assert_peak_memory_under(256, &service);
}

async fn read_answer(connection: &mut TcpStream) -> Response {
    let mut answer = Vec::new();
    tokio::time::timeout(PATIENCE, connection.read_to_end(&mut answer)).await.unwrap().unwrap();
    Response::parse(&answer)
}

#[tokio::test]
async fn stalled_uploads_cost_others_a_quick_503_and_then_time_out() {
    let app = TestApp::start().await;
    // The manual gives large values 160 MiB.
    let mut stalled = join_all((0..16).map(|_| begin(&app, "PUT /v1/cache/stalled", LARGEST_VALUE))).await;
    assert_small_calls_are_served(&app).await;
    let large = vec![7; 2 * MIB];
    eventually("the memory is taken", async || app.put("/v1/cache/large", &large).await.status == 503).await;

    let asked = Instant::now();
    app.put("/v1/cache/large", &large).await.assert_problem(503, "unavailable");
    super::assert_within(2, "the refusal", asked.elapsed());
    app.put("/v1/cache/medium", vec![7; MIB / 2]).await.assert_ok();

    for connection in &mut stalled {
        read_answer(connection).await.assert_problem(400, "invalid_request");
    }
    app.get("/v1/cache/stalled").await.assert_miss();
    app.put("/v1/cache/large", &large).await.assert_ok();
}

#[tokio::test]
async fn clients_that_stop_reading_cost_bounded_memory() {
    let (service, _redis) = measurable_service().await;
    let value = vec![7; LARGEST_VALUE];
    persist(&service, "PUT /v1/cache/large", &value).await;

    let stalled = join_all((0..100).map(|_| begin(&service, "GET /v1/cache/large", 0))).await;
    for connection in &stalled {
        connection.peek(&mut [0]).await.unwrap();
    }
    assert_small_calls_are_served(&service).await;
    assert_peak_memory_under(512, &service);

    drop(stalled);
    assert!(persist(&service, "GET /v1/cache/large", &[]).await > LARGEST_VALUE);
}
