//! Clients that shut their side or go away, and more clients than there are open files.

use std::process::Command;

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

/// Sends a request and then shuts the sending side, as `nc -N` does.
async fn send_and_shut(client: &Client, request_line: &str, body: &str) -> TcpStream {
    let mut connection = TcpStream::connect(client.address).await.unwrap();
    let request = format!("{request_line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    connection.write_all(request.as_bytes()).await.unwrap();
    connection.shutdown().await.unwrap();
    connection
}

async fn answer(mut connection: TcpStream) -> Response {
    let mut answer = Vec::new();
    tokio::time::timeout(PATIENCE, connection.read_to_end(&mut answer)).await.unwrap().unwrap();
    Response::parse(&answer)
}

#[tokio::test]
async fn client_that_shuts_its_side_gets_its_answer() {
    let app = TestApp::start().await;
    let value = "v".repeat(2 << 20);
    answer(send_and_shut(&app, "POST /v1/counters/n?ttl=1h", "").await).await.assert_fields(json!({"value": 1}));
    answer(send_and_shut(&app, "PUT /v1/cache/k", &value).await).await.assert_ok();
    answer(send_and_shut(&app, "GET /v1/cache/k", "").await).await.assert_body(&value);
    answer(send_and_shut(&app, "POST /v1/leases/absent", "").await).await.assert_status(201);
}

#[tokio::test]
async fn long_poll_of_a_client_that_shut_its_side_still_waits_for_an_event() {
    let app = TestApp::start().await;
    let poll = send_and_shut(&app, "GET /v1/events?wait=30s", "").await;
    app.emit(&["k"]).await;
    assert_eq!(column(&answer(poll).await.array("events"), "key"), ["k"]);
}

#[tokio::test]
async fn lease_is_not_handed_to_a_waiter_that_may_have_gone() {
    let app = TestApp::start().await;
    let lease = app.post("/v1/leases/k").await.string("lease");
    let waiter = send_and_shut(&app, "POST /v1/leases/k?wait=60s", "").await;
    answer(waiter).await.assert_problem(409, "lease_held");
    app.delete(&format!("/v1/leases/k?lease={lease}")).await.assert_status(204);
    app.post("/v1/leases/k?wait=0").await.assert_status(201);
}

#[tokio::test]
async fn stream_of_a_client_that_has_gone_frees_its_connection() {
    let redis = RedisServer::plain();
    let service = Process::start(&mut curfew(&["--redis-url", &redis.url(), "--threads=1"])).await;
    let files = || std::fs::read_dir(format!("/proc/{}/fd", service.id())).unwrap().count();
    let streams = join_all((0..100).map(|_| service.get("/v1/events/stream").open())).await;
    assert!(files() > 100);

    drop(streams);
    // Events stand in for the heartbeats, which come only every 15 s.
    eventually("the connections are closed", async || {
        service.put("/v1/cache/k?ttl=5ms&notify=true", "v").await;
        files() < 100
    })
    .await;
}

#[tokio::test]
async fn callers_leave_open_files_for_redis_and_the_log_says_that_they_are_few() {
    let redis = RedisServer::plain();
    let plain = curfew(&["--redis-url", &redis.url(), "--threads=4", "--listen=127.0.0.1:0"]);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -n 128 && exec "$@""#, "sh"]).arg(plain.get_program()).args(plain.get_args());
    let service = Process::start(limited.env_remove("RUST_LOG")).await;
    assert!(service.log().contains("ulimit -n"), "{}", service.log());

    let connections = join_all((0..300).map(|_| TcpStream::connect(service.address))).await;
    let puts = connections.into_iter().map(async |connection| {
        let mut connection = connection.unwrap();
        let put = "PUT /v1/cache/k HTTP/1.0\r\nHost: localhost\r\nContent-Length: 1\r\n\r\nv";
        connection.write_all(put.as_bytes()).await.unwrap();
        answer(connection).await.assert_ok();
    });
    join_all(puts).await;
}
