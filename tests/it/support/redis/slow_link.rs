//! A network between a primary and its replica that takes time, and loses what is on its way when it is cut.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Node;

pub struct SlowLink {
    pub port: String,
    cut: CancellationToken,
}

impl SlowLink {
    /// What the primary sends arrives `delay` later.
    pub async fn to(primary: &Node, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let link = Self { port: listener.local_addr().unwrap().port().to_string(), cut: CancellationToken::new() };
        let target = format!("127.0.0.1:{}", primary.port());
        let cut = link.cut.clone();
        tokio::spawn(async move {
            // Redis 8 opens a second connection for the first copy.
            while let Some(Ok((replica, _))) = cut.run_until_cancelled(listener.accept()).await {
                tokio::spawn(cut.clone().run_until_cancelled_owned(relay(replica, target.clone(), delay)));
            }
        });
        link
    }

    pub fn cut(&self) {
        self.cut.cancel();
    }
}

async fn relay(mut replica: TcpStream, target: String, delay: Duration) -> io::Result<()> {
    let mut primary = TcpStream::connect(target).await?;
    primary.set_nodelay(true).and(replica.set_nodelay(true))?;
    let ((mut from_primary, mut to_primary), (mut from_replica, mut to_replica)) = (primary.split(), replica.split());
    let (send, mut on_the_way) = mpsc::unbounded_channel();
    let take = async {
        let mut bytes = vec![0; 1 << 16];
        while let count @ 1.. = from_primary.read(&mut bytes).await? {
            send.send((Instant::now() + delay, bytes[..count].to_vec())).unwrap();
        }
        Ok(())
    };
    let deliver = async {
        while let Some((due, bytes)) = on_the_way.recv().await {
            tokio::time::sleep_until(due).await;
            to_replica.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = take => ended,
        ended = deliver => ended,
        ended = tokio::io::copy(&mut from_replica, &mut to_primary) => ended.map(drop),
    }
}
