"""Runs the curfew binary on a Redis of its own, and names the places that `run` prepares."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
OPENAPI = ROOT / "openapi/openapi.json"
TIMEOUT_S = 30


@dataclass
class Service:
    address: str
    redis_socket: Path
    redis: subprocess.Popen[bytes]
    http: httpx.Client
    curfew: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def call(self, method: str, path: str, body: object = None) -> httpx.Response:
        response = self.http.request(method, self.url + path, json=body)
        assert response.is_success, response.text
        return response

    def put_all(self, keys: list[str], **fields: object) -> None:
        operations = [{"op": "put", "key": key, "text": "v", **fields} for key in keys]
        results = self.call("POST", "/v1/batch", {"operations": operations}).json()["results"]
        assert {result["status"] for result in results} == {200}, results[0]


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)


@contextmanager
def child(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program with none of the caller's settings, and prints its log for pytest to show on a failure."""
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env={"PATH": os.environ["PATH"]}) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
            print(log.read_text()[-4000:])


@contextmanager
def running_service(
    *flags: str, config: str = "", zone: str = "UTC", redis_flags: tuple[str, ...] = ()
) -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        socket, log, config_file = folder / "redis.sock", folder / "curfew.log", folder / "curfew.toml"
        redis_command = ["redis-server", "--port", "0", "--unixsocket", str(socket), "--dir", name, "--save", ""]
        curfew_command = [os.environ["CURFEW_BIN"], "--listen", "127.0.0.1:0", "--redis-url", f"unix://{socket}"]
        curfew_command += ["--timezone", zone, *flags]
        if config:
            config_file.write_text(config)
            curfew_command += ["--config", str(config_file)]

        with child([*redis_command, *redis_flags], folder / "redis.log") as redis:
            wait_for("Redis to listen", socket.exists)
            with child(curfew_command, log) as curfew, httpx.Client(timeout=2 * TIMEOUT_S, trust_env=False) as http:
                listening = re.compile(r"listening.*address=(127\.0\.0\.1:\d+)\s")
                wait_for("curfew to listen", lambda: curfew.poll() is not None or listening.search(log.read_text()))
                assert curfew.returncode is None, f"curfew exited: {log.read_text()}"
                service = Service(listening.findall(log.read_text())[0], socket, redis, http, curfew)
                wait_for("curfew to be ready", lambda: http.get(f"{service.url}/readyz").is_success)
                yield service
