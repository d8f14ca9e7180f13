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

use super::activity::{Activity, Close, LOOK_EVERY};
use crate::api::{Router, Socket, with_socket};

/// For a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// What the accepting thread tells the connections.
#[derive(Clone, Default)]
pub struct Notices {
    pub closing: CancellationToken,
    /// There is no room for another connection.
    pub full: Arc<AtomicBool>,
}

pub async fn serve(stream: std::net::TcpStream, router: Arc<Router>, notices: Notices, _counted: TaskTrackerToken) {
    let Ok(stream) = TcpStream::from_std(stream) else { return };
    let _ = stream.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(WRITE_TIMEOUT));
    with_socket(stream, answer_requests(router, notices)).await;
}

async fn answer_requests(router: Arc<Router>, notices: Notices) {
    let activity = Arc::new(Activity::default());
    let (close, should_close) = oneshot::channel();
    tokio::spawn(watch(activity.clone(), notices, close));
    let activity = &*activity;
    let service = service_fn(move |request: hyper::Request<_>| {
        activity.head_came();
        router.answer(request.map(Body::new)).map(move |response| {
            activity.answered();
            Ok::<_, Infallible>(response)
        })
    });
    let socket = TokioIo::new(Socket { on_read: || activity.bytes_came() });
    // A client that shuts its side after its request still gets the answer. One that has gone looks the same until a
    // write fails, which is when its poll's `wait` ends, or at its stream's second heartbeat.
    let mut connection = std::pin::pin!(http1::Builder::new().half_close(true).serve_connection(socket, service));
    let close = tokio::select! {
        biased;
        _ = &mut connection => return,
        close = should_close => close,
    };
    if close == Ok(Close::AfterAnswer) {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// Says when to close the connection: once it has idled or stalled, or when the replica stops.
/// It is a task of its own so that a request polls no timer.
async fn watch(activity: Arc<Activity>, notices: Notices, mut close: oneshot::Sender<Close>) {
    let overdue = async {
        let mut idle_looks = 0;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if let Some(how) = activity.look(&mut idle_looks, notices.full.load(Relaxed)) {
                break how;
            }
        }
    };
    let how = tokio::select! {
        how = overdue => how,
        () = notices.closing.cancelled() => Close::AfterAnswer,
        () = close.closed() => return,
    };
    let _ = close.send(how);
}
