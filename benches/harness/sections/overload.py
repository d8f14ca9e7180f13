"""Whether heavy callers cost the others their speed, or the service its memory."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from ..data import MIB, SMALL, Keys, value_of
from ..failure import require
from ..measure import Latency, alternate
from ..options import Options
from ..report import Report, number
from ..servers.curfew import (
    FAILED_OPERATION,
    MAX_BATCH_OPERATIONS,
    Curfew,
    batches_of,
    start_curfew,
)
from ..servers.redis import start_redis
from ..workloads import readers
from ..wrk import Load, run_load, under_load

LARGE_BYTES = 10 * MIB
LARGE_CLIENTS = 100
LARGE_KEYS = Keys("large:", 20)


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


def beside_large(options: Options, report: Report) -> None:
    """Small requests beside large ones."""
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        small, heavy = readers(curfew), heavy_loads(curfew)

        def trial(beside: list[Load]) -> Latency:
            with ExitStack() as stack:
                for load in beside:
                    stack.enter_context(under_load(curfew.port, load))
                return Latency(run_load(curfew.port, small, options.seconds).p99_ms)

        (alone,), (beside,) = alternate(options.rounds, partial(trial, []), partial(trial, heavy))
    what = f"Readers' p99 beside 10 MiB values and batches of {MAX_BATCH_OPERATIONS:,}, to alone"
    measured = f"{number(beside)} ms to {number(alone)}"
    report.figure(what, measured, report.at_most(what, beside / alone, 5))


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
    value, seconds = value_of(LARGE_BYTES), 10 * options.seconds
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        for key in LARGE_KEYS.names():
            curfew.send(curfew.put(key, value))
        client = partial(write_and_read, curfew, value, time.monotonic() + seconds)
        with ThreadPoolExecutor(LARGE_CLIENTS) as clients:
            outcomes = sum(clients.map(client, range(LARGE_CLIENTS)), Counter[str]())
        peak = report.at_most("Peak MiB on large values", curfew.process.peak_mib(), 512, " MiB")
    require(outcomes["PUT"] > 0 and outcomes["GET"] > 0, f"large values were starved: {outcomes}")
    report.figure(
        f"Peak memory, {LARGE_CLIENTS} clients on 10 MiB values for {seconds:g} s",
        f"{outcomes['PUT']:,} writes, {outcomes['GET']:,} reads, {outcomes['refused']:,} got 503",
        peak,
    )
