"""A proxy between a client and Curfew, which counts requests and spoils them on cue.

Each fault applies to one request:

    pass        Nothing happens.
    busy        503, and Curfew never sees the request.
    cut         Curfew applies it, and the connection closes with no answer.
    502, 504    Curfew applies it, and the answer is a gateway's error page.
    silent      Curfew applies it, and no answer ever comes.
    half        Curfew applies it, and the answer stops in the middle of its body.
    last ...    A batch's last result becomes 503 (`busy`), 504, or the 413 of an answer that is `full`.
"""

import http.client
import json
import threading
from collections import deque
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LAST_RESULTS = {
    "last busy": {"status": 503, "code": "unavailable", "detail": "on cue"},
    "last 504": {"status": 504, "code": "outcome_unknown", "detail": "on cue"},
    "last full": {"status": 413, "code": "too_large", "detail": "on cue"},
}


class Proxy(ThreadingHTTPServer):
    """It holds its port from the start, but refuses connections until `start`."""

    request_queue_size = 1024

    def __init__(self, curfew_address):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.curfew_address = curfew_address
        self.faults = deque()
        self.bodies = []
        self.started = False

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        self.started = True

    def server_close(self):
        if self.started:
            self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.popleft() if self.server.faults else "pass"
        self.server.bodies.append(body)
        if fault == "busy":
            return self.answer(503, {"Retry-After": "0"}, b"")
        with closing(http.client.HTTPConnection(self.server.curfew_address)) as curfew:
            curfew.request(self.command, self.path, body, dict(self.headers))
            answer = curfew.getresponse()
            status, headers, body = answer.status, dict(answer.headers), answer.read()

        if fault in ("502", "504"):
            status, headers, body = int(fault), {"Content-Type": "text/html"}, b"<h1>Gateway error</h1>"
        elif fault in LAST_RESULTS:
            body = json.dumps({"results": [*json.loads(body)["results"][:-1], LAST_RESULTS[fault]]}).encode()
        if fault not in ("cut", "silent"):
            self.answer(status, headers, body, sent=len(body) // 2 if fault == "half" else None)
        if fault in ("silent", "half"):
            self.rfile.read()
        self.close_connection = fault in ("cut", "silent", "half")

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, body, sent=None):
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        if status != 204:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:sent])
