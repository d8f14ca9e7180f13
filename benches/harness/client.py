"""HTTP requests, as wrk replays them and as the harness sends them to set up and check a run."""

import json
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from typing import Any

from .failure import PATIENCE_SECONDS, require
from .process import HOST


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def encode(self, port: int) -> bytes:
        headers = {"Host": f"{HOST}:{port}", **self.headers}
        if self.body is not None:
            headers["Content-Length"] = str(len(self.body))
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.method} {self.path} HTTP/1.1\r\n{lines}\r\n".encode() + (self.body or b"")


def json_request(method: str, path: str, body: object) -> Request:
    encoded = json.dumps(body, separators=(",", ":")).encode()
    return Request(method, path, encoded, {"Content-Type": "application/json"})


@dataclass(frozen=True)
class Client:
    port: int

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(HOST, self.port, timeout=PATIENCE_SECONDS))

    def exchange(self, request: Request) -> tuple[int, bytes]:
        with self.connect() as connection:
            connection.request(request.method, request.path, request.body, request.headers)
            response = connection.getresponse()
            return response.status, response.read()

    def send(self, request: Request) -> bytes:
        status, body = self.exchange(request)
        require(status // 100 == 2, f"{request.method} {request.path}: {status} {body[:300]!r}")
        return body

    def json(self, method: str, path: str, body: object = None) -> Any:
        request = Request(method, path) if body is None else json_request(method, path, body)
        return json.loads(self.send(request))
