//! Bodies whose length is not known until they end.

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

struct Chunked(TcpStream);

impl Chunked {
    async fn begin(client: &Client, key: usize) -> Self {
        let mut connection = TcpStream::connect(client.address).await.unwrap();
        let head = "HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nTransfer-Encoding: chunked";
        connection.write_all(format!("PUT /v1/cache/{key} {head}\r\n\r\n").as_bytes()).await.unwrap();
        Self(connection)
    }

    async fn send(&mut self, bytes: &[u8]) {
        let chunk = [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
        self.0.write_all(&chunk).await.unwrap();
    }

    async fn finish(mut self) -> Response {
        self.send(b"").await;
        let mut answer = Vec::new();
        self.0.read_to_end(&mut answer).await.unwrap();
        Response::parse(&answer)
    }
}

#[tokio::test]
async fn a_hundred_slow_uploads_of_20_kb_all_pass() {
    let app = TestApp::start().await;
    let mut uploads = join_all((0..100).map(|key| Chunked::begin(&app, key))).await;
    join_all(uploads.iter_mut().map(|upload| upload.send(&[7; 20_000]))).await;
    // Longer than a request waits for memory.
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;

    for upload in uploads {
        upload.finish().await.assert_ok();
    }
    app.get("/v1/cache/99").await.assert_body([7; 20_000]);
}

#[tokio::test]
async fn upload_grows_through_every_size_up_to_the_limit() {
    let app = TestApp::builder().flags(&["--max-value-size", "3000000"]).start().await;
    let value: Vec<u8> = (0..3_000_000).map(|place| (place % 251) as u8).collect();
    for (extra, status) in [(0, 200), (1, 413)] {
        let mut upload = Chunked::begin(&app, 0).await;
        for chunk in value.chunks(9_000).chain([&b"x"[..]].repeat(extra)) {
            upload.send(chunk).await;
        }
        upload.finish().await.assert_status(status);
    }
    app.get("/v1/cache/0").await.assert_body(&value);
}
