"""Whether heavy or idle callers cost the others their speed, or the service its memory."""

import socket
import struct
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from ..client import Request
from ..curfew import FAILED_OPERATION, MAX_BATCH_OPERATIONS, Curfew, batches_of, start_curfew
from ..data import MIB, SMALL, Keys, value_of
from ..failure import require, require_count
from ..measure import Latency, alternate
from ..options import Options
from ..process import HOST
from ..redis import start_redis
from ..report import NO_FIGURE, Report
from ..workloads import gets, readers, stocked_redis
from ..wrk import CONNECTIONS, Load, run_load, under_load

LARGE_BYTES = 10 * MIB
LARGE_CLIENTS = 100
LARGE_KEYS = Keys("large:", 20)
IDLE_CONNECTIONS = 10_000
TCP_ESTABLISHED = 1


def heavy_loads(curfew: Curfew) -> list[Load]:
    """One caller of large values and one of large batches. Each writes and reads in turn."""
    keys, text = Keys("batch:", MAX_BATCH_OPERATIONS).names(), value_of(SMALL).decode()
    writes = [{"op": "put", "key": key, "text": text} for key in keys]
    reads = [{"op": "get", "key": key} for key in keys]
    loads = [
        Load([curfew.put("large", value_of(LARGE_BYTES)), curfew.get("large")], connections=1),
        Load(batches_of(len(keys), writes + reads), connections=1, failure=FAILED_OPERATION),
    ]
    # wrk uses up the first request on a check of its own, so it starts with a read.
    for load in loads:
        curfew.send(load.requests[0])
    return loads


def mixed(options: Options, report: Report) -> None:
    """Small requests beside large ones."""
    with stocked_redis(options) as redis, start_curfew(options, redis) as curfew:
        heavy = heavy_loads(curfew)

        def trial(small: Load, beside: list[Load]) -> Latency:
            with ExitStack() as stack:
                for load in beside:
                    stack.enter_context(under_load(curfew.port, load))
                return Latency(run_load(curfew.port, small, options.seconds).p99_ms)

        def row(name: str, small: Load) -> list[str | float]:
            trials = {"alone": partial(trial, small, []), "beside": partial(trial, small, heavy)}
            (alone,), (beside,) = alternate(options.rounds, trials).values()
            verdict = report.at_most(f"p99 beside large requests, {name}", beside / alone, 5)
            return [name, alone, beside, verdict]

        report.table(
            "GETs of 256 B, while one caller writes and reads a 10 MiB value and another sends "
            f"batches of {MAX_BATCH_OPERATIONS:,} puts and gets, both without a pause.",
            ["Small requests", "Alone, p99 ms", "Beside the large", "Ratio"],
            map(
                row,
                (f"{CONNECTIONS} connections", "4 connections that pause 1 ms"),
                (gets().prepare(curfew), readers(curfew)),
            ),
        )


def write_and_read(curfew: Curfew, value: bytes, until: float, client: int) -> Counter[str]:
    key = LARGE_KEYS.template % (client % LARGE_KEYS.count)
    calls = (curfew.put(key, value), curfew.get(key))
    outcomes: Counter[str] = Counter()
    while time.monotonic() < until:
        request = calls[(client + outcomes.total()) % 2]
        try:
            status, body = curfew.exchange(request)
        except (BrokenPipeError, ConnectionResetError):
            # A refusal can close the connection while its body is still being sent.
            require(request.method == "PUT", "a GET of a large value lost its connection")
            status, body = 503, b""
        require(status in (200, 503), f"{request.method} of a large value: {status} {body[:300]!r}")
        if status == 503:
            outcomes["refused"] += 1
            time.sleep(0.1)
        else:
            require(request.method == "PUT" or body == value, "a large value came back changed")
            outcomes[request.method] += 1
    return outcomes


def large_values(options: Options, report: Report) -> None:
    """100 clients on 10 MiB values."""
    value, seconds = value_of(LARGE_BYTES), 5 * options.seconds
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        for key in LARGE_KEYS.names():
            curfew.send(curfew.put(key, value))
        client = partial(write_and_read, curfew, value, time.monotonic() + seconds)
        with ThreadPoolExecutor(LARGE_CLIENTS) as clients:
            outcomes = sum(clients.map(client, range(LARGE_CLIENTS)), Counter[str]())
        peak = report.at_most("Peak MiB on large values", curfew.process.peak_mib(), 512, "")
    require(outcomes["PUT"] > 0 and outcomes["GET"] > 0, f"large values were starved: {outcomes}")
    report.table(
        f"One run of {seconds:g} s, in which each client writes and reads in turn. Here alone a "
        "503 is a right answer, since it is how a full service bounds its memory.",
        ["Clients", "Writes", "Reads", "Refused", "Curfew's peak MiB"],
        [[LARGE_CLIENTS, outcomes["PUT"], outcomes["GET"], outcomes["refused"], peak]],
    )


@contextmanager
def idlers(curfew: Curfew, count: int) -> Iterator[None]:
    """Connections that each make one request, then nothing, and are still open at the end."""
    hello = Request("HEAD", "/healthz").encode(curfew.port)
    with ExitStack() as stack:
        sockets = []
        for _ in range(count):
            idler = stack.enter_context(socket.create_connection((HOST, curfew.port), timeout=10))
            # Closing with a reset leaves no port in TIME_WAIT for later runs to wait for.
            idler.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            idler.sendall(hello)
            require(idler.recv(4096).startswith(b"HTTP/1.1 200"), "a new connection was refused")
            sockets.append(idler)
        yield
        still_open = sum(
            idler.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == TCP_ESTABLISHED
            for idler in sockets
        )
        require_count("idle connections still open", still_open, count)


class Figures(NamedTuple):
    per_second: float
    p99_ms: float
    peak_mib: float


def idle_connections(options: Options, report: Report) -> None:
    """10,000 idle connections."""
    with stocked_redis(options) as redis:

        def trial(count: int) -> Figures:
            with start_curfew(options, redis) as curfew, idlers(curfew, count):
                result = run_load(curfew.port, gets().prepare(curfew), options.seconds)
                return Figures(result.per_second, result.p99_ms, curfew.process.peak_mib())

        trials = {count: partial(trial, count) for count in (0, IDLE_CONNECTIONS)}
        alone, crowded = alternate(options.rounds, trials).values()
    ratio = crowded.per_second / alone.per_second
    report.table(
        "GETs of 256 B. Each idle connection has made one request and stays open.",
        ["Idle connections", "Per s", "p99 ms", "Curfew's peak MiB", "Per s, to the first row"],
        [
            [0, *alone, NO_FIGURE],
            [
                IDLE_CONNECTIONS,
                *crowded,
                report.at_least("GETs beside idle connections", ratio, 0.9),
            ],
        ],
    )
