"""What lies on top of a bare request: Redis, a lone client's wait, a token, unused features."""

import secrets
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..client import Request
from ..curfew import start_curfew
from ..data import SMALL, Keys, value_of
from ..measure import Speed, alternate, race, speed, versus_webdis
from ..options import Options
from ..report import Report
from ..workloads import Workload, gets, puts, stocked_redis
from ..wrk import Load


def limit(options: Options, report: Report) -> None:
    """The limit: the same HTTP stack with no Redis."""
    health = Workload("`GET /healthz`", None, lambda _: Load([Request("GET", "/healthz")]))
    workloads = (health, gets())
    with stocked_redis(options) as redis:
        start = partial(start_curfew, options, redis)
        standings = race(options, redis, *((start, workload) for workload in workloads))
    most = standings[0].cheapest.per_cpu_second
    report.table(
        "`/healthz` does not ask Redis.",
        ["Work", "Per CPU-s", "Of the limit", "Per s", "p99 ms"],
        (
            [
                workload.name,
                standing.cheapest.per_cpu_second,
                f"{standing.cheapest.per_cpu_second / most:.0%}",
                standing.fastest.per_second,
                standing.fastest.p99_ms,
            ]
            for workload, standing in zip(workloads, standings, strict=True)
        ),
    )


def single_client(options: Options, report: Report) -> None:
    """A single client."""
    brief = replace(options, seconds=options.seconds / 2)

    def row(workload: Workload) -> list[str | float]:
        curfew, webdis = versus_webdis(brief, workload, connections=1)
        what = f"{workload.name}, a single client's p50"
        verdict = report.at_most(what, curfew.p50_ms / webdis.p50_ms, 1)
        return [workload.name, curfew.p50_ms * 1000, webdis.p50_ms * 1000, verdict]

    report.table(
        f"One connection, in runs of {brief.seconds:g} s.",
        ["Work", "Curfew, p50 µs", "Webdis", "Ratio"],
        map(row, (gets(), puts())),
    )


def feature_costs(options: Options, report: Report) -> None:
    """What a token and unused features cost."""
    # The differences sought are smaller than those between runs, so there are more and shorter.
    often = replace(options, seconds=options.seconds / 2, rounds=2 * options.rounds + 1)

    def rows() -> Iterator[list[str | float]]:
        for what, most, speeds in (
            ("A token, on GET 256 B", 1.03, with_a_token(often)),
            ("Others' groups and events, on PUT 256 B", 1.05, with_features_in_use(often)),
        ):
            plain, laden = (1e6 / speeds[side].per_cpu_second for side in (False, True))
            yield [what, plain, laden, report.at_most(what, laden / plain, most)]

    report.table(
        f"Medians of {often.rounds} runs of {often.seconds:g} s on one thread. In the second row "
        "the writes use neither feature, while 10,000 other entries are in a group with a rule and "
        "have `notify`.",
        ["Cost of", "Without, CPU µs", "With", "Ratio"],
        rows(),
    )


def with_a_token(options: Options) -> dict[bool, Speed]:
    with stocked_redis(options) as redis:

        def trial(token: str | None) -> Speed:
            return speed(options, redis, partial(start_curfew, options, redis, 1, token), gets())

        trials = {False: partial(trial, None), True: partial(trial, secrets.token_hex(16))}
        return alternate(options.rounds, trials)


def with_features_in_use(options: Options) -> dict[bool, Speed]:
    others = Keys("other:", 10_000)
    with stocked_redis(options) as plain, stocked_redis(options) as laden:
        with start_curfew(options, plain) as curfew:
            curfew.fill(others, value_of(SMALL), expires="midnight")
        with start_curfew(options, laden) as curfew:
            curfew.json("PUT", "/v1/groups/daily", {"expires": "midnight"})
            curfew.fill(others, value_of(SMALL), groups=["daily"], notify=True)
        trials = {
            side: partial(speed, options, redis, partial(start_curfew, options, redis, 1), puts())
            for side, redis in ((False, plain), (True, laden))
        }
        return alternate(options.rounds, trials)
