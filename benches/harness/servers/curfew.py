"""Curfew, started from its binary and driven through its public API."""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from ..client import Client, Request, json_request
from ..data import Keys
from ..failure import require
from ..options import Options
from ..process import HOST, free_port, is_listening, serving
from .redis import Redis
from .service import Service

MAX_BATCH_OPERATIONS = 10_000
LOAD_BATCH_BYTES = 4_000_000

# Only a failed operation has this field.
FAILED_OPERATION = '"code":'

# Midnight must not pass during a run. Shanghai's is at 16:00 UTC.
TIMEZONE = "America/New_York" if 12 <= datetime.now(UTC).hour < 17 else "Asia/Shanghai"


def batches_of(size: int, operations: Sequence[object]) -> list[Request]:
    return [
        json_request("POST", "/v1/batch", {"operations": operations[start : start + size]})
        for start in range(0, len(operations), size)
    ]


class Curfew(Service):
    def get(self, key: str) -> Request:
        return Request("GET", f"/v1/cache/{key}")

    def put(self, key: str, value: bytes) -> Request:
        return Request("PUT", f"/v1/cache/{key}?expires=midnight", value)

    def increment(self, key: str) -> Request:
        return Request("POST", f"/v1/counters/{key}?expires=midnight")

    def count_in(self, answer: bytes) -> int:
        return int(json.loads(answer)["value"])

    def expires(self, key: str) -> bool:
        answer = self.send(Request("GET", f"/v1/ttl/{key}"))
        return json.loads(answer)["ttl_ms"] is not None

    def send_batch(self, request: Request) -> None:
        answer = self.send(request)
        failure = answer.find(FAILED_OPERATION.encode())
        require(failure < 0, f"an operation failed: {answer[failure : failure + 300]!r}")

    def fill(self, keys: Keys, value: bytes, **fields: object) -> None:
        """Stores the value under each key. `fields` are those of a batch's `put`."""
        shared = {"op": "put", "text": value.decode(), "content_type": "application/octet-stream"}
        # Joined as text: encoding a million dictionaries would take longer than storing them.
        opening = json.dumps(shared | fields).removesuffix("}") + ',"key":"'
        names = keys.names()
        step = max(1, min(MAX_BATCH_OPERATIONS, LOAD_BATCH_BYTES // len(opening)))

        def store(start: int) -> None:
            operations = ",".join([f'{opening}{name}"}}' for name in names[start : start + step]])
            self.send_batch(
                Request("POST", "/v1/batch", f'{{"operations":[{operations}]}}'.encode())
            )

        with ThreadPoolExecutor(2) as senders:
            list(senders.map(store, range(0, keys.count, step)))

    def sweep(self, **body: object) -> Any:
        """Runs a sweep to its end."""
        sweep = self.json("POST", "/v1/admin/sweeps?wait=30s", body)
        while sweep["state"] == "running":
            time.sleep(0.05)
            sweep = self.json("GET", f"/v1/admin/sweeps/{sweep['id']}")
        require(sweep["state"] == "done", f"a sweep did not finish: {sweep}")
        return sweep


@contextmanager
def start_curfew(
    options: Options,
    store: Redis | Sequence[str],
    threads: int | None = None,
    flags: Sequence[str] = (),
) -> Iterator[Curfew]:
    """`store` is a Redis, or the flags that choose one. Without `threads` it uses its default."""
    port = free_port()
    command = [str(options.binary), "--listen", f"{HOST}:{port}", "--timezone", TIMEZONE]
    command += ["--redis-url", store.url] if isinstance(store, Redis) else store
    command += ["--threads", str(threads)] if threads else []

    def is_ready() -> bool:
        return is_listening(port) and Client(port).exchange(Request("GET", "/readyz"))[0] == 200

    with serving([*command, *flags, *options.curfew_flags], is_ready) as process:
        yield Curfew(port, process)


def fill_entries(
    options: Options, redis: Redis, keys: Keys, value: bytes, **fields: object
) -> None:
    """Loads through a Curfew of its own, so that the measured one's peak memory leaves it out."""
    with start_curfew(options, redis) as loader:
        loader.fill(keys, value, **fields)
