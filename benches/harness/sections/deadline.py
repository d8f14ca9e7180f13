"""What readers feel when a million keys end in the same millisecond."""

from dataclasses import replace
from typing import NamedTuple

from ..data import Keys, value_of
from ..failure import require, wait_until
from ..instant import Fill, fill_with_one_deadline, sleep_until
from ..options import Options
from ..report import Report, number
from ..servers.curfew import start_curfew
from ..servers.redis import start_redis
from ..servers.service import Service
from ..servers.webdis import start_webdis
from ..workloads import gets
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
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        return observe(curfew, lambda keys, at: curfew.fill(keys, VALUE, at=str(at)), options.keys)


def on_webdis(options: Options) -> Figures:
    with start_redis() as redis, start_webdis(redis, threads=1) as webdis:
        return observe(webdis, lambda keys, at: redis.fill(keys, VALUE, "PXAT", at), options.keys)


def run(options: Options, report: Report) -> None:
    """Readers of other keys, while a million end in one millisecond."""
    ours, its = on_curfew(options), on_webdis(options)
    what = f"Readers' p99 as {options.keys:,} other entries end at once, to the quiet one"
    report.figure(
        what,
        f"{number(ours.busy_p99_ms)} ms to {number(ours.quiet_p99_ms)}; Webdis on Redis's own "
        f"expiry has {number(its.busy_p99_ms)} to {number(its.quiet_p99_ms)}",
        report.at_most(what, ours.busy_p99_ms / ours.quiet_p99_ms, 2),
    )
