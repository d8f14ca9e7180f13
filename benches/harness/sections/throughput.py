"""Single GETs, PUTs and increments, beside Webdis."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from ..measure import Standing, versus_webdis
from ..options import Options
from ..process import CPUS
from ..report import Report, number, size_name
from ..workloads import Workload, gets, increments, puts

# Evenly spaced on a log scale, so that no end of the range outweighs the other.
MEAN_SIZES = (200, 2000, 20_000, 200_000)
MEAN_TARGET = 2
LEAST_RATIO = 1.1
HIGHER_TARGETS = {"GET 256 B": 1.4, "GET 100 KB": 2, "PUT 100 KB": 2}

SMALL_VALUE_BYTES = 2000
SMALL_VALUE_PEAK_MIB = 48


@dataclass(frozen=True)
class Outcome:
    workload: Workload
    curfew: Standing
    webdis: Standing

    @property
    def ratio(self) -> float:
        return self.curfew.cheapest.per_cpu_second / self.webdis.cheapest.per_cpu_second

    @property
    def has_targets(self) -> bool:
        size = self.workload.size
        return size is None or MEAN_SIZES[0] <= size <= MEAN_SIZES[-1]


def run(options: Options, report: Report) -> None:
    """Throughput beside Webdis."""
    workloads = [work(size) for work in (gets, puts) for size in options.sizes] + [increments()]
    outcomes: list[Outcome] = []

    def rows() -> Iterator[list[str | float]]:
        for workload in workloads:
            if options.wants(workload.name):
                outcomes.append(Outcome(workload, *versus_webdis(options, workload)))
                yield speed_row(report, outcomes[-1])

    report.table(
        "Requests go to 10,000 keys, or to as many as hold 32 MB. Curfew writes with "
        "`expires=midnight`. Webdis logs nothing, answers with the bare bytes (`.txt`), writes "
        "with `SETEX`, and increments with one script that also sets an expiry. Values of "
        "500 KB or more use 16 connections.",
        ["Work", "Curfew, per CPU-s", "Webdis", "Ratio", "Curfew, per s", "Webdis", "Ratio"],
        rows(),
    )
    report.table(
        "The same runs. p99 is at the thread count with more requests a second, CPU time at the "
        "cheaper one, and peak memory is the larger.",
        [
            "Work",
            *("Curfew, p99 ms", "Webdis"),
            *("Curfew, µs of service + Redis", "Webdis"),
            *("Curfew, peak MiB", "Webdis"),
        ],
        (detail_row(report, outcome) for outcome in outcomes),
    )
    if averaged := [o for o in outcomes if o.workload.size in (None, *MEAN_SIZES)]:
        report.table(
            "Geometric means over the increment and over GET and "
            f"PUT of {', '.join(map(size_name, MEAN_SIZES))} ({len(averaged)} of those rows).",
            ["Figure", "Ratio"],
            mean_rows(report, averaged),
        )


def speed_row(report: Report, outcome: Outcome) -> list[str | float]:
    name, curfew, webdis = outcome.workload.name, outcome.curfew, outcome.webdis
    target = HIGHER_TARGETS.get(name, LEAST_RATIO) if outcome.has_targets else None
    rate_ratio = curfew.fastest.per_second / webdis.fastest.per_second
    return [
        name,
        curfew.cheapest.per_cpu_second,
        webdis.cheapest.per_cpu_second,
        report.at_least(f"{name}, per CPU-second", outcome.ratio, target),
        curfew.fastest.per_second,
        webdis.fastest.per_second,
        report.at_least(f"{name}, per second", rate_ratio, 1 if outcome.has_targets else None),
    ]


def detail_row(report: Report, outcome: Outcome) -> list[str | float]:
    name, both = outcome.workload.name, (outcome.curfew, outcome.webdis)
    limit = SMALL_VALUE_PEAK_MIB if (outcome.workload.size or 0) <= SMALL_VALUE_BYTES else None
    return [
        name,
        *(server.fastest.p99_ms for server in both),
        *(f"{number(s.cheapest.service_us)} + {number(s.cheapest.redis_us)}" for s in both),
        report.at_most(f"{name}, peak MiB", outcome.curfew.peak_mib, limit, unit=""),
        outcome.webdis.peak_mib,
    ]


def mean_rows(report: Report, outcomes: list[Outcome]) -> Iterator[list[str]]:
    is_whole = len(outcomes) == 2 * len(MEAN_SIZES) + 1
    what = "Requests per CPU-second, Curfew to Webdis"
    mean = geometric_mean(outcome.ratio for outcome in outcomes)
    yield [what, report.at_least(what, mean, MEAN_TARGET if is_whole else None)]

    standings = [outcome.curfew for outcome in outcomes]
    if len(standings[0].by_threads) > 1 and CPUS in standings[0].by_threads:
        what = f"CPU time a request, Curfew's default of {CPUS} threads to its cheapest count"
        cost = geometric_mean(
            s.cheapest.per_cpu_second / s.by_threads[CPUS].per_cpu_second for s in standings
        )
        yield [what, report.at_most(what, cost, 1.1)]
        what = f"Requests a second, Curfew's default of {CPUS} threads to its fastest count"
        rate = geometric_mean(
            s.by_threads[CPUS].per_second / s.fastest.per_second for s in standings
        )
        yield [what, report.at_least(what, rate, 0.9)]
