"""Webdis, set up to be as cheap as it can be."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..client import Request
from ..failure import require
from ..process import HOST, free_port, is_listening, scratch_folder, serving
from .redis import Redis
from .service import LIFETIME_SECONDS, Service

# The bare bytes, with no JSON or RESP around them. Unlike `.raw`, it answers a miss with 404.
FORM = ".txt"
# Connections a thread: its default. One measured the same, and eight worse.
POOL_SIZE = 2


@dataclass(frozen=True)
class Webdis(Service):
    redis: Redis
    increment_sha: str

    def get(self, key: str) -> Request:
        return Request("GET", f"/GET/{key}{FORM}")

    def put(self, key: str, value: bytes) -> Request:
        # The body becomes the last argument, so SETEX it is, not SET with EX.
        return Request("PUT", f"/SETEX/{key}/{LIFETIME_SECONDS}{FORM}", value)

    def increment(self, key: str) -> Request:
        return Request("GET", f"/EVALSHA/{self.increment_sha}/1/{key}/{LIFETIME_SECONDS}{FORM}")

    def expires(self, key: str) -> bool:
        return int(self.redis.call("TTL", key)) > 0

    @contextmanager
    def audited(self) -> Iterator[None]:
        # Webdis passes on an error from Redis with status 200.
        self.redis.reset_statistics()
        yield
        errors = self.redis.info("errorstats")
        require(not errors, f"Redis refused commands from Webdis: {errors}")


@contextmanager
def start_webdis(redis: Redis, threads: int) -> Iterator[Webdis]:
    port = free_port()
    settings = {
        "redis_host": HOST,
        "redis_port": redis.port,
        "http_host": HOST,
        "http_port": port,
        "threads": threads,
        "pool_size": POOL_SIZE,
        "daemonize": False,
        "verbosity": 0,
        "logfile": "/dev/null",
    }

    def is_ready() -> bool:
        # Each thread answers 503 until it has connected.
        clients = int(redis.info("clients")["connected_clients"])
        return clients > threads * POOL_SIZE and is_listening(port)

    with scratch_folder() as folder:
        config = folder / "webdis.json"
        config.write_text(json.dumps(settings))
        with serving(["webdis", str(config)], is_ready) as process:
            yield Webdis(port, process, redis, redis.load_increment())
