//! A TCP proxy that edits Redis's replies, to imitate a server that differs from the real one.

use std::path::PathBuf;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
};

use super::RedisServer;

/// Returns the proxy's URL. `edit` is given what follows each `marker` in a reply, and changes it in place.
pub async fn rewrite_replies(
    server: &RedisServer,
    marker: &'static str,
    edit: impl Fn(&mut [u8]) + Clone + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, socket) = (listener.local_addr().unwrap(), server.socket());
    // On a thread of its own, since starting a replica blocks the test's.
    let listener = listener.into_std().unwrap();
    let (keep, test_ended) = tokio::sync::oneshot::channel::<()>();
    tokio::spawn(async move {
        let _keep = keep;
        std::future::pending::<()>().await;
    });
    let serve = async move {
        let listener = TcpListener::from_std(listener).unwrap();
        tokio::spawn(async move {
            while let Ok((service, _)) = listener.accept().await {
                tokio::spawn(relay(service, socket.clone(), marker, edit.clone()));
            }
        });
        let _ = test_ended.await;
    };
    std::thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve));
    format!("redis://{address}")
}

async fn relay(service: TcpStream, socket: PathBuf, marker: &str, edit: impl Fn(&mut [u8])) -> std::io::Result<()> {
    service.set_nodelay(true)?;
    let (mut requests, mut to_service) = service.into_split();
    let (mut replies, mut to_redis) = UnixStream::connect(socket).await?.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut requests, &mut to_redis).await });
    let mut reply = Vec::with_capacity(1 << 20);
    while replies.read_buf(&mut reply).await? > 0 {
        for start in 0..reply.len() {
            if reply[start..].starts_with(marker.as_bytes()) {
                edit(&mut reply[start + marker.len()..]);
            }
        }
        to_service.write_all(&reply).await?;
        reply.clear();
    }
    Ok(())
}
