"""Readers of one value, across its deadline and a slow refill, with a stand-in."""

import time
from functools import partial
from typing import NamedTuple

from ..client import Request
from ..data import value_of
from ..failure import require, require_count
from ..instant import sleep_until, unix_ms_in
from ..measure import alternate
from ..options import Options
from ..report import Report, number
from ..servers.curfew import FAILED_OPERATION, start_curfew
from ..servers.redis import start_redis
from ..wrk import Load, run_load, under_load

READERS = 1000
PAUSE_MS = 100
REFILL_SECONDS = 2
# The readers go on for this long on either side of the refill.
MARGIN_SECONDS = 0.4
OLD, NEW = value_of(1100, seed=1), value_of(1100, seed=2)


class Figures(NamedTuple):
    quiet_p99_ms: float
    busy_p99_ms: float


def trial(options: Options) -> Figures:
    read = Request("POST", "/v1/leases/ranking")
    load = Load([read], READERS, PAUSE_MS, FAILED_OPERATION)
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        curfew.send(curfew.put("ranking", OLD))
        quiet = run_load(curfew.port, load, REFILL_SECONDS + 2 * MARGIN_SECONDS)
        with under_load(curfew.port, load) as busy:
            deadline = unix_ms_in(MARGIN_SECONDS)
            curfew.send(Request("PUT", f"/v1/cache/ranking?at={deadline}&stale=10m", OLD))
            sleep_until(deadline + REFILL_SECONDS * 1000)
            require(curfew.exchange(curfew.get("ranking"))[0] == 404, "the entry did not end")
            require(curfew.send(read) == OLD, "no stand-in was served")
            # One of wrk's connections holds the lease, and this write takes the place of its own.
            curfew.send(curfew.put("ranking", NEW))
            time.sleep(MARGIN_SECONDS)
        require(curfew.send(read) == NEW, "the stand-in outlasted the refill")
    require_count("leases given across the deadline", busy.created, 1)
    return Figures(quiet.p99_ms, busy.p99_ms)


def run(options: Options, report: Report) -> None:
    """1,000 readers across a deadline, with stale."""
    ((quiet, busy),) = alternate(options.rounds, partial(trial, options))
    what = (
        f"p99 of {READERS:,} readers with `stale`, across the deadline and a refill of "
        f"{REFILL_SECONDS} s, to the quiet one"
    )
    # A second load or an error has already failed the run.
    measured = f"{number(busy)} ms to {number(quiet)}; one load, no error"
    report.figure(what, measured, report.at_most(what, busy / quiet, 2))
