//! What SIGTERM does to readiness, to requests under way and to the exit status.

use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

async fn start() -> (RedisServer, Process) {
    let redis = RedisServer::plain();
    let service = Process::start(&mut curfew(&["--redis-url", &redis.url()])).await;
    (redis, service)
}

/// Sends a request's head and waits until the service has begun to handle it.
async fn begin_upload(service: &Client) -> TcpStream {
    let mut upload = TcpStream::connect(service.address).await.unwrap();
    let head = "PUT /v1/cache/k HTTP/1.1\r\nHost: localhost\r\n\
                Expect: 100-continue\r\nContent-Length: 1\r\n\r\n";
    upload.write_all(head.as_bytes()).await.unwrap();
    let mut interim = *b"HTTP/1.1 100 Continue\r\n\r\n";
    upload.read_exact(&mut interim).await.unwrap();
    assert_eq!(Response::parse(&interim).status, 100);
    upload
}

#[tokio::test]
async fn sigterm_fails_readiness_and_finishes_a_request_under_way() {
    let (redis, service) = start().await;
    let mut upload = begin_upload(&service).await;
    service.signal(Signal::TERM);
    eventually("the service is no longer ready", async || {
        !service.get("/readyz").try_send().await.is_ok_and(|answer| answer.status == 200)
    })
    .await;
    eventually("the service has closed its port", async || service.get("/healthz").try_send().await.is_err()).await;

    upload.write_all(b"v").await.unwrap();
    let mut answer = Vec::new();
    upload.read_to_end(&mut answer).await.unwrap();
    Response::parse(&answer).assert_ok();
    assert_eq!(service.finish().await.status.code(), Some(0));
    assert_eq!(redis.command::<Vec<String>>(&["KEYS", "*}e:k"]).len(), 1);
}

#[tokio::test]
async fn sigterm_ends_long_polls_and_streams() {
    let (_redis, service) = start().await;
    service.post("/v1/leases/k?hold=10m").await.assert_status(201);
    let lease = tokio::spawn(service.post("/v1/leases/k?wait=60s").send());
    let poll = tokio::spawn(service.get("/v1/events?wait=60s").send());
    service.post("/v1/leases/k?wait=200ms").await.assert_status(409);
    let stream = service.get("/v1/events/stream").open().await;
    let _idle = TcpStream::connect(service.address).await.unwrap();

    assert_eq!(service.terminate().await.status.code(), Some(0));
    stream.bytes().await.expect("the stream was cut, not ended");
    assert_eq!(poll.await.unwrap().assert_ok().array("events").len(), 0);
    assert!([409, 503].contains(&lease.await.unwrap().status));
}

#[tokio::test]
async fn ctrl_c_also_exits_cleanly() {
    let (_redis, service) = start().await;
    service.signal(Signal::INT);
    assert_eq!(service.finish().await.status.code(), Some(0));
}
