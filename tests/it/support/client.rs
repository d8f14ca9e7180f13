//! An HTTP client for one replica.

use std::future::IntoFuture;
use std::net::SocketAddr;

use futures_util::future::BoxFuture;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{PATIENCE, Response, eventually};

/// Percent-encodes a key or a parameter's value.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    token: Option<String>,
    pub address: SocketAddr,
}

/// A request that is sent when it is awaited.
#[must_use]
pub struct Request(reqwest::RequestBuilder);

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .read_timeout(3 * PATIENCE)
            .build()
            .unwrap();
        Self { http, token: None, address }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    pub fn anonymous(&self) -> Self {
        Self { token: None, ..self.clone() }
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        let url = format!("http://{}{path}", self.address);
        let request = self.http.request(method.parse().unwrap(), url);
        Request(match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    pub fn get(&self, path: &str) -> Request {
        self.request("GET", path)
    }

    pub fn head(&self, path: &str) -> Request {
        self.request("HEAD", path)
    }

    pub fn delete(&self, path: &str) -> Request {
        self.request("DELETE", path)
    }

    pub fn post(&self, path: &str) -> Request {
        self.request("POST", path)
    }

    pub fn put(&self, path: &str, body: impl AsRef<[u8]>) -> Request {
        self.request("PUT", path).body(body)
    }

    pub fn put_json(&self, path: &str, body: Value) -> Request {
        self.request("PUT", path).json(body)
    }

    pub fn post_json(&self, path: &str, body: Value) -> Request {
        self.post(path).json(body)
    }

    /// Sends a batch and returns its results, whatever their statuses.
    pub async fn batch(&self, operations: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let operations: Vec<Value> = operations.into_iter().collect();
        let answer = self.post_json("/v1/batch", json!({ "operations": operations }));
        let results = answer.await.assert_ok().array("results");
        assert_eq!(results.len(), operations.len());
        results
    }

    /// Stores `{prefix}0` to `{prefix}{count - 1}`, each put with `fields`, such as `{"ttl": "1h"}`.
    pub async fn fill(&self, prefix: &str, count: usize, fields: Value) {
        let has_value = ["json", "text", "base64"].map(|name| fields.get(name).is_some());
        for first in (0..count).step_by(1000) {
            let puts = (first..count.min(first + 1000)).map(|number| {
                let mut put = fields.clone();
                put["op"] = "put".into();
                put["key"] = format!("{prefix}{number}").into();
                if !has_value.contains(&true) {
                    put["text"] = "v".into();
                }
                put
            });
            for result in self.batch(puts).await {
                assert_eq!(result["status"], 200, "{result}");
            }
        }
    }

    /// Follows a listing's cursor to its end and returns the `entries` of every page.
    pub async fn entries(&self, path: &str) -> Vec<Value> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut entries = Vec::new();
        let mut page = self.get(path).await;
        loop {
            entries.extend(page.assert_ok().array("entries"));
            let Value::String(cursor) = &page.json()["cursor"] else {
                return entries;
            };
            page = self.get(&format!("{path}{separator}cursor={cursor}")).await;
        }
    }

    /// The keys of a whole listing, sorted, each once.
    pub async fn keys(&self, path: &str) -> Vec<String> {
        let entries = self.entries(path).await;
        let key = |entry: &Value| entry["key"].as_str().unwrap().to_owned();
        let mut keys: Vec<String> = entries.iter().map(key).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// Waits until `/readyz` answers 200.
    pub async fn ready(&self) {
        eventually("the service is ready", async || {
            let answer = self.get("/readyz").try_send().await;
            answer.is_ok_and(|answer| answer.status == 200)
        })
        .await;
    }

    /// Sends bytes that a client library would rewrite or refuse, and reads until the service closes.
    pub async fn raw(&self, request: impl AsRef<[u8]>) -> Response {
        let mut connection = TcpStream::connect(self.address).await.unwrap();
        connection.write_all(request.as_ref()).await.unwrap();
        let mut answer = Vec::new();
        tokio::time::timeout(PATIENCE, connection.read_to_end(&mut answer))
            .await
            .expect("the service kept the connection open")
            .unwrap();
        Response::parse(&answer)
    }
}

impl Request {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        Self(self.0.body(body.as_ref().to_vec()))
    }

    pub fn json(self, body: Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    /// The answer, as a future that can be spawned or joined.
    pub async fn send(self) -> Response {
        self.try_send().await.unwrap()
    }

    /// The answer, or the error if the connection failed.
    pub async fn try_send(self) -> reqwest::Result<Response> {
        let response = self.0.send().await?;
        Ok(Response {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await?,
        })
    }

    /// The answer with its body unread, for streams: read it with `chunk()`.
    pub async fn open(self) -> reqwest::Response {
        self.0.send().await.unwrap()
    }
}

impl IntoFuture for Request {
    type Output = Response;
    type IntoFuture = BoxFuture<'static, Response>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}
