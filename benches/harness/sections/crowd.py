"""Crowds that want the same thing at once, on a Redis with little memory to spare."""

import json
import select
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse
from itertools import islice

from ..client import Request
from ..data import Keys, value_of
from ..failure import require, wait_until
from ..instant import unix_ms_in
from ..measure import Entrant, race
from ..options import Options
from ..process import HOST
from ..report import Report, number
from ..servers.curfew import Curfew, fill_entries, start_curfew
from ..servers.proxy import start_proxy
from ..servers.redis import Redis, start_redis
from ..servers.service import Service
from ..workloads import puts

BYSTANDERS = Keys("entry:", 100_000)
THREADS = 8
REFILL = value_of(180_000)
DUE = Keys("due:", 80)
# No answer shows that a request has begun to wait, so a crowd is given this long to settle.
SETTLE_SECONDS = 1
ROUND_TRIP_MS = 20


@contextmanager
def asking(curfew: Curfew, requests: Sequence[Request]) -> Iterator[list[HTTPConnection]]:
    """Opens a connection for each request, and then sends them all."""
    with ExitStack() as stack:
        callers = [stack.enter_context(curfew.connect()) for _ in requests]
        for caller in callers:
            caller.connect()
        for caller, request in zip(callers, requests, strict=True):
            caller.request(request.method, request.path)
        yield callers


def answered(callers: list[HTTPConnection], is_right: Callable[[HTTPResponse], bool]) -> int:
    """Reads the answers side by side, and counts those that are right."""

    def check(caller: HTTPConnection) -> bool:
        try:
            with caller.getresponse() as response:
                return response.status == 200 and is_right(response)
        except (OSError, HTTPException):
            return False

    with ThreadPoolExecutor(len(callers)) as readers:
        return sum(readers.map(check, callers))


def lease_waiters(curfew: Curfew, count: int) -> int:
    lease = curfew.json("POST", "/v1/leases/ranking?hold=60s")["lease"]
    with asking(curfew, [Request("POST", "/v1/leases/ranking?wait=30s")] * count) as callers:
        time.sleep(SETTLE_SECONDS)
        curfew.send(Request("PUT", f"/v1/cache/ranking?lease={lease}", REFILL))
        return answered(callers, lambda response: response.read() == REFILL)


def large_gets(curfew: Curfew, count: int) -> int:
    keys, value = Keys("large:", 100), value_of(240_000)
    for key in keys.names():
        curfew.send(curfew.put(key, value))
    for key in Keys("missing:", 1000).names():
        require(curfew.exchange(curfew.get(key))[0] == 404, "a missing key was not a miss")
    requests = [curfew.get(keys.template % (index % keys.count)) for index in range(count)]
    with asking(curfew, requests) as callers:
        return answered(callers, lambda response: response.read() == value)


def let_entries_fall_due(curfew: Curfew) -> None:
    time.sleep(SETTLE_SECONDS)
    curfew.fill(DUE, value_of(50_000), at=str(unix_ms_in(1)), notify=True)
    last = f"/v1/events?prefix={DUE.template % (DUE.count - 1)}&limit=1&wait=1s"
    cursor = ""

    def is_logged() -> bool:
        nonlocal cursor
        status, body = curfew.exchange(Request("GET", last + cursor))
        if status != 200:
            return False
        page = json.loads(body)
        cursor = f"&after={page['cursor']}"
        return bool(page["events"])

    wait_until(is_logged, "the events")


def has_every_event(stream: HTTPResponse) -> bool:
    events = (line for line in stream if line.startswith(b"data:"))
    return sum(1 for _ in islice(events, DUE.count)) == DUE.count


def streams(curfew: Curfew, count: int, stalled: int = 0) -> int:
    request = Request("GET", "/v1/events/stream?wait=60s")
    with asking(curfew, [request] * (count + stalled)) as callers, ThreadPoolExecutor(1) as reader:
        reading = reader.submit(answered, callers[:count], has_every_event)
        let_entries_fall_due(curfew)
        # The stalled streams get the time to take all the memory that they will.
        time.sleep(SETTLE_SECONDS if stalled else 0)
        return reading.result()


def long_polls(curfew: Curfew, count: int) -> int:
    with asking(curfew, [Request("GET", "/v1/events?prefix=none:&wait=4s")] * count) as callers:
        let_entries_fall_due(curfew)
        return answered(callers, lambda response: json.load(response)["events"] == [])


# Each takes the number of callers, and returns how many got the right answer.
CROWDS: list[tuple[str, Callable[[Curfew, int], int], int]] = [
    ("1,500 wait on one lease, and 180 KB lands", lease_waiters, 1500),
    ("After many misses, 1,500 GETs over 100 values of 240 KB", large_gets, 1500),
    ("150 event streams, and 80 entries of 50 KB fall due", streams, 150),
    (
        "The same events, to one stream beside 300 that do not read",
        partial(streams, stalled=300),
        1,
    ),
    ("The same events, and 300 long polls whose prefix matches none", long_polls, 300),
]


def crowded_redis(options: Options, report: Report) -> None:
    sent: dict[object, int] = {}

    def row(name: str, crowd: Callable[[Curfew, int], int], count: int) -> list[str]:
        with start_redis("--maxmemory", "200mb", "--maxmemory-policy", "volatile-lru") as redis:
            fill_entries(options, redis, BYSTANDERS, value_of(1000))
            with start_curfew(options, redis, THREADS) as curfew:
                redis.reset_statistics()
                right = crowd(curfew, count)
                sent[crowd] = redis.statistic("total_net_output_bytes")
                return [
                    name,
                    report.exactly(f"{name}: answered", right, count),
                    report.exactly(f"{name}: evicted", redis.statistic("evicted_keys"), 0),
                    report.at_most(f"{name}: peak MiB", curfew.process.peak_mib(), 400, ""),
                ]

    report.table(
        f"Redis has `volatile-lru`, 200 MB and {BYSTANDERS.count:,} entries of 1 KB. Curfew has "
        f"{THREADS} threads. One run each.",
        ["Crowd", "Answered", "Evicted", "Curfew's peak MiB"],
        (row(*crowd) for crowd in CROWDS),
    )
    what = "What Redis sends for the first crowd, in copies of the value"
    copies = report.at_most(what, sent[lease_waiters] / len(REFILL), 20, "")
    report.figure(what, f"{number(sent[lease_waiters] / 1000)} KB", copies)


def waiters_on_many_keys(options: Options, report: Report) -> None:
    keys = Keys("awaited:", 5000).names()
    with start_redis() as redis, start_curfew(options, redis, THREADS) as curfew:
        with asking(
            curfew, [Request("POST", f"/v1/leases/{key}?hold=60s") for key in keys]
        ) as holders:
            statuses = {holder.getresponse().status for holder in holders}
        require(statuses == {201}, f"asking for free leases got {statuses}")
        waits = [Request("POST", f"/v1/leases/{key}?wait=30s") for key in keys]
        with asking(curfew, waits) as callers:
            time.sleep(SETTLE_SECONDS)
            redis.reset_statistics()
            started = time.monotonic()
            time.sleep(3)
            rate = redis.statistic("total_commands_processed") / (time.monotonic() - started)
            answers = select.poll()
            for caller in callers:
                answers.register(caller.sock, select.POLLIN)
            require(not answers.poll(0), "some callers had stopped waiting")
    what = f"Redis's commands a second, while {len(keys):,} callers wait on as many leases"
    report.figure(what, "Over 3 s", number(rate))


def distant_redis(options: Options, report: Report) -> None:
    @contextmanager
    def start(redis: Redis, threads: int) -> Iterator[Service]:
        with (
            start_proxy(redis.port, ROUND_TRIP_MS) as port,
            start_curfew(options, ["--redis-url", f"redis://{HOST}:{port}"], threads) as curfew,
        ):
            yield curfew

    # Curfew treats values over 256 KiB as large, which should bring no cliff.
    over, under = race(
        replace(options, threads=[THREADS], seconds=2 * options.seconds),
        Entrant(start, puts(270_000)),
        Entrant(start, puts(250_000)),
    )
    what = f"PUTs a second with a round trip of {ROUND_TRIP_MS} ms to Redis, 270 KB to 250 KB"
    measured = f"{number(over.per_second)} to {number(under.per_second)}"
    report.figure(what, measured, report.at_least(what, over.per_second / under.per_second, None))


def run(options: Options, report: Report) -> None:
    """Crowds of waiters, readers and streams, and a distant Redis."""
    crowded_redis(options, report)
    waiters_on_many_keys(options, report)
    distant_redis(options, report)
