//! Serves one HTTP connection, and closes it when it idles, stalls, or the replica stops.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::body::Body;
use futures_util::FutureExt;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpStream, sync::oneshot};
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use crate::api::Router;

/// A connection that completes no request's head in one such span is closed. Most proxies let go after 60 s.
const IDLE_SPAN: Duration = Duration::from_secs(65);
/// For a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn serve(
    stream: std::net::TcpStream,
    router: Arc<Router>,
    closing: CancellationToken,
    _counted: TaskTrackerToken,
) {
    let Ok(stream) = TcpStream::from_std(stream) else { return };
    let _ = stream.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(WRITE_TIMEOUT));

    let used = Arc::new(AtomicBool::new(false));
    let (close, should_close) = oneshot::channel();
    tokio::spawn(watch(used.clone(), closing, close));
    let service = service_fn(move |request: hyper::Request<_>| {
        used.store(true, Relaxed);
        router.answer(request.map(Body::new)).map(Ok::<_, Infallible>)
    });
    let mut connection = std::pin::pin!(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = should_close => {}
    }
    // A request under way, or a stream of events, still runs to its end.
    connection.as_mut().graceful_shutdown();
    let _ = connection.await;
}

/// Closes the connection once it has been idle, or when the replica stops, by dropping `close`.
/// It is a task of its own so that a request needs no timer.
async fn watch(used: Arc<AtomicBool>, closing: CancellationToken, mut close: oneshot::Sender<()>) {
    let idle = async {
        loop {
            tokio::time::sleep(IDLE_SPAN).await;
            if !used.swap(false, Relaxed) {
                break;
            }
        }
    };
    tokio::select! {
        () = idle => {}
        () = closing.cancelled() => {}
        () = close.closed() => {}
    }
}
