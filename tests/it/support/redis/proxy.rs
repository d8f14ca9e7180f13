//! A TCP proxy in front of Redis that breaks or stalls a connection on cue.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::Notify;

use super::RedisServer;
use crate::support::eventually;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// Redis gets none of the request.
    BeforeRequest,
    /// Redis gets the request up to the marker.
    DuringRequest,
    /// Redis runs the request, and none of its reply comes back.
    BeforeReply,
    DuringReply,
    AfterReply,
    /// Redis runs the request, and the connection stays open and silent for good.
    Silence,
    /// Redis gets the request only after [`Proxy::resume`].
    Stall,
}

/// The cut to make in the next request that contains the marker.
type Cue = Arc<Mutex<Option<(Cut, &'static str)>>>;

pub struct Proxy {
    address: SocketAddr,
    target: Arc<Mutex<PathBuf>>,
    cue: Cue,
    resumed: Arc<Notify>,
}

impl Proxy {
    /// The proxy runs until the test's runtime ends.
    pub async fn to(server: &RedisServer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            target: Arc::new(server.socket().into()),
            cue: Cue::default(),
            resumed: Arc::default(),
        };
        let (target, cue, resumed) = (proxy.target.clone(), proxy.cue.clone(), proxy.resumed.clone());
        tokio::spawn(async move {
            loop {
                let (service, _) = listener.accept().await.unwrap();
                tokio::spawn(relay(service, target.lock().clone(), cue.clone(), resumed.clone()));
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Sends new connections to another server, as a changed DNS record does. Open ones stay.
    pub fn point_at(&self, server: &RedisServer) {
        *self.target.lock() = server.socket();
    }

    /// Cuts the next request that contains `marker`, which tells it from background work.
    pub fn cut_next(&self, cut: Cut, marker: &'static str) {
        *self.cue.lock() = Some((cut, marker));
    }

    pub async fn wait_for_the_cut(&self) {
        eventually("the proxy has cut", async || self.cue.lock().is_none()).await;
    }

    pub fn resume(&self) {
        self.resumed.notify_one();
    }
}

async fn relay(mut service: TcpStream, socket: PathBuf, cue: Cue, resumed: Arc<Notify>) -> io::Result<()> {
    service.set_nodelay(true)?;
    let mut redis = UnixStream::connect(socket).await?;
    let (mut request, mut reply) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
    let (cut, marker_at) = loop {
        tokio::select! {
            read = service.read_buf(&mut request) => {
                if read? == 0 {
                    return Ok(());
                }
                match take_cue(&cue, &request) {
                    Some((Cut::Stall, _)) => resumed.notified().await,
                    Some(found) => break found,
                    None => {}
                }
                redis.write_all(&request).await?;
                request.clear();
            }
            read = redis.read_buf(&mut reply) => {
                if read? == 0 {
                    return Ok(());
                }
                service.write_all(&reply).await?;
                reply.clear();
            }
        }
    };

    match cut {
        Cut::BeforeRequest => return Ok(()),
        Cut::DuringRequest => return redis.write_all(&request[..marker_at]).await,
        _ => redis.write_all(&request).await?,
    }
    redis.read_buf(&mut reply).await?;
    match cut {
        Cut::DuringReply => service.write_all(&reply[..reply.len() / 2]).await,
        Cut::AfterReply => service.write_all(&reply).await,
        Cut::Silence => service.read_to_end(&mut request).await.map(drop),
        _ => Ok(()),
    }
}

/// The cut that is due in this request, and where its marker starts.
fn take_cue(cue: &Cue, request: &[u8]) -> Option<(Cut, usize)> {
    let mut cue = cue.lock();
    let (cut, marker) = (*cue)?;
    let marker_at = request.windows(marker.len()).position(|window| window == marker.as_bytes())?;
    *cue = None;
    Some((cut, marker_at))
}
