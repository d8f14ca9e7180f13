"""What readers feel when a million keys end in the same millisecond."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..curfew import start_curfew
from ..data import Keys, value_of
from ..failure import require, wait_until
from ..instant import Fill, fill_with_one_deadline, sleep_until
from ..measure import alternate
from ..options import Options
from ..report import Report
from ..service import Service
from ..webdis import start_webdis
from ..workloads import gets, stocked_redis
from ..wrk import run_load

VALUE = value_of(32)
CONNECTIONS = 16
QUIET_SECONDS = 1
WRK_START_SECONDS = 1
# Long enough for Curfew's entries to start leaving Redis, a second after their deadline.
BUSY_SECONDS = 3


class Figures(NamedTuple):
    quiet_p99_ms: float
    busy_p99_ms: float


def observe(service: Service, fill: Fill, count: int) -> Figures:
    keys = Keys("ending:", count)
    load = replace(gets().prepare(service), connections=CONNECTIONS)
    deadline = fill_with_one_deadline(fill, keys, QUIET_SECONDS + WRK_START_SECONDS)
    last = service.get(keys.template % (count - 1))
    quiet = run_load(service.port, load, QUIET_SECONDS)
    require(service.send(last) == VALUE, f"{service} lost a key before its deadline")
    sleep_until(deadline - 100)
    busy = run_load(service.port, load, BUSY_SECONDS)
    wait_until(lambda: service.exchange(last)[0] == 404, f"{service} to end a key")
    return Figures(quiet.p99_ms, busy.p99_ms)


def on_curfew(options: Options) -> Figures:
    with stocked_redis(options) as redis, start_curfew(options, redis) as curfew:
        return observe(curfew, lambda keys, at: curfew.fill(keys, VALUE, at=str(at)), options.keys)


def on_webdis(options: Options) -> Figures:
    with stocked_redis(options) as redis, start_webdis(redis, threads=1) as webdis:
        return observe(webdis, lambda keys, at: redis.fill(keys, VALUE, "PXAT", at), options.keys)


def run(options: Options, report: Report) -> None:
    """Many entries on one deadline."""
    trials: dict[str, Callable[[], Figures]] = {
        "Curfew": partial(on_curfew, options),
        "Webdis, with Redis's own expiry": partial(on_webdis, options),
    }

    def row(name: str, figures: Figures) -> list[str | float]:
        ratio = figures.busy_p99_ms / figures.quiet_p99_ms
        target = 2 if name == "Curfew" else None
        return [name, *figures, report.at_most("Readers' p99 at a shared deadline", ratio, target)]

    results = alternate(options.rounds, trials)
    report.table(
        f"{options.keys:,} keys end in one millisecond while {CONNECTIONS} connections read "
        f"others: for {QUIET_SECONDS} s before, and for {BUSY_SECONDS} s from the deadline. "
        "Webdis has one thread, and its keys are set with `PXAT`.",
        ["Server", "Quiet p99 ms", "At the deadline", "Ratio"],
        (row(name, figures) for name, figures in results.items()),
    )
