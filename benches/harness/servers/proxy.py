"""A TCP proxy that makes a server on loopback seem far away."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

from ..data import MIB
from ..process import HOST


def relay(source: socket.socket, sink: socket.socket, delay_seconds: float) -> None:
    """Passes each piece on after the delay, and reads on meanwhile, as a long wire does."""
    on_the_way: SimpleQueue[tuple[float, bytes] | None] = SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            for due, piece in iter(on_the_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_WR)

    Thread(target=deliver, daemon=True).start()
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while piece := source.recv(MIB):
            on_the_way.put((time.monotonic() + delay_seconds, piece))
    on_the_way.put(None)


@contextmanager
def start_proxy(port: int, round_trip_ms: int) -> Iterator[int]:
    """Yields the proxy's own port."""
    each_way = round_trip_ms / 2000

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((HOST, port)) as server:
                Thread(target=relay, args=(server, self.request, each_way), daemon=True).start()
                relay(self.request, server, each_way)

    class Proxy(ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    with Proxy((HOST, 0), Handler) as proxy:
        Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()
