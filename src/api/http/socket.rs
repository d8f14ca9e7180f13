//! A connection's socket. It belongs to the connection's task, so a handler can ask about it while hyper holds it.

use std::{
    cell::RefCell,
    future::poll_fn,
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

/// Copying a small answer's head and body together costs less than `writev` does over `send`.
const JOIN_UP_TO_BYTES: usize = 4 << 10;

thread_local! {
    static JOINED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

tokio::task_local! {
    static STREAM: RefCell<TcpStream>;
}

/// The socket of the connection that this task serves. `on_read` is called whenever bytes have come in.
pub struct Socket<F> {
    pub on_read: F,
}

/// Runs `work`, within which `Socket` and `client_hangs_up` mean this stream.
pub fn with_socket<T>(stream: TcpStream, work: impl Future<Output = T>) -> impl Future<Output = T> {
    STREAM.scope(RefCell::new(stream), work)
}

fn stream<T>(use_it: impl FnOnce(Pin<&mut TcpStream>) -> T) -> T {
    STREAM.with(|stream| use_it(Pin::new(&mut *stream.borrow_mut())))
}

/// Ends once the client has shut its side. TCP does not say whether it has gone, or only has nothing more to send.
pub(super) async fn client_hangs_up() {
    let peek = |context: &mut Context| stream(|stream| stream.poll_peek(context, &mut ReadBuf::new(&mut [0])));
    if poll_fn(peek).await.is_ok_and(|waiting_bytes| waiting_bytes > 0) {
        std::future::pending().await
    }
}

impl<F: Fn()> AsyncRead for Socket<F> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        ready!(stream(|stream| stream.poll_read(context, buffer)))?;
        (self.on_read)();
        Poll::Ready(Ok(()))
    }
}

impl<F> AsyncWrite for Socket<F> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        stream(|stream| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        if parts.iter().map(|part| part.len()).sum::<usize>() > JOIN_UP_TO_BYTES {
            return stream(|stream| stream.poll_write_vectored(context, parts));
        }
        JOINED.with_borrow_mut(|joined| {
            joined.clear();
            parts.iter().for_each(|part| joined.extend_from_slice(part));
            stream(|stream| stream.poll_write(context, joined))
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// A TCP stream keeps nothing back.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        stream(|stream| stream.poll_shutdown(context))
    }
}
