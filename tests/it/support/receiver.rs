//! A webhook endpoint on loopback that records what it is sent and answers as the test says.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::eventually;

/// The Base64 of `a secret for the tests only`, after the prefix.
pub const WEBHOOK_SECRET: &str = "whsec_YSBzZWNyZXQgZm9yIHRoZSB0ZXN0cyBvbmx5";

#[derive(Clone, Copy, PartialEq)]
pub enum Reply {
    Status(u16),
    /// 200, or 413 for a larger body.
    UpToBytes(usize),
    /// 200, or that status for a delivery that has an event with that key.
    Refusing(&'static str, u16),
    /// No answer until the reply is changed.
    Silence,
}

#[derive(Clone)]
pub struct Delivery {
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub accepted: bool,
}

#[derive(Clone)]
pub struct Receiver {
    url: String,
    reply: watch::Sender<Reply>,
    deliveries: Arc<Mutex<Vec<Delivery>>>,
}

impl Delivery {
    pub fn events(&self) -> Vec<Value> {
        let body: Value = serde_json::from_slice(&self.body).unwrap();
        body["events"].as_array().unwrap().clone()
    }
}

impl Receiver {
    pub async fn start(reply: Reply) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self {
            url: format!("http://{}/hook", listener.local_addr().unwrap()),
            reply: watch::Sender::new(reply),
            deliveries: Arc::default(),
        };
        tokio::spawn(receiver.clone().serve(listener));
        receiver
    }

    /// This endpoint's table in the config file.
    pub fn config(&self, name: &str) -> String {
        let url = &self.url;
        format!("[[webhooks]]\nname = '{name}'\nurl = '{url}'\nsecret = '{WEBHOOK_SECRET}'\n")
    }

    pub fn reply(&self, reply: Reply) {
        self.reply.send_replace(reply);
    }

    /// Every request so far, once there are at least `count`.
    pub async fn await_requests(&self, count: usize) -> Vec<Delivery> {
        let arrived = async || self.deliveries.lock().len() >= count;
        eventually(&format!("{count} deliveries are tried"), arrived).await;
        self.deliveries.lock().clone()
    }

    /// The events of the requests that got a 2xx, once there are at least `count`.
    pub async fn await_accepted(&self, count: usize) -> Vec<Value> {
        let mut events = Vec::new();
        eventually(&format!("{count} events are delivered"), async || {
            let deliveries = self.deliveries.lock();
            let accepted = deliveries.iter().filter(|delivery| delivery.accepted);
            events = accepted.flat_map(Delivery::events).collect();
            events.len() >= count
        })
        .await;
        events
    }

    async fn serve(self, listener: TcpListener) {
        loop {
            let (connection, _) = listener.accept().await.unwrap();
            let receiver = self.clone();
            let service = service_fn(move |request| receiver.clone().answer(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
        }
    }

    async fn answer(self, request: Request<Incoming>) -> hyper::Result<Response<Empty<Bytes>>> {
        let (head, body) = request.into_parts();
        let delivery = Delivery {
            method: head.method.to_string(),
            path: head.uri.path().into(),
            headers: head.headers,
            body: body.collect().await?.to_bytes(),
            accepted: false,
        };
        let (size, events) = (delivery.body.len(), delivery.events());
        let index = {
            let mut deliveries = self.deliveries.lock();
            deliveries.push(delivery);
            deliveries.len() - 1
        };
        let mut replies = self.reply.subscribe();
        let status = loop {
            let reply = *replies.borrow_and_update();
            match reply {
                Reply::Status(status) => break status,
                Reply::UpToBytes(limit) => break if size > limit { 413 } else { 200 },
                Reply::Refusing(key, status) if events.iter().any(|event| event["key"] == key) => break status,
                Reply::Refusing(..) => break 200,
                Reply::Silence => replies.changed().await.unwrap(),
            }
        };
        self.deliveries.lock()[index].accepted = (200..300).contains(&status);
        let response = Response::builder().status(status);
        let response = response.header("location", "/elsewhere");
        Ok(response.body(Empty::new()).unwrap())
    }
}
