"""Requests per CPU-second, beside the other servers that could do the same work."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

from ..measure import Entrant, race
from ..options import Options
from ..report import NO_FIGURE, Report, size_name
from ..servers.curfew import start_curfew
from ..servers.nginx import start_dictionary, start_nginx_on_redis
from ..servers.varnish import start_varnish
from ..servers.webdis import start_webdis
from ..workloads import MIX_READ_SHARE, MIX_SIZES, Workload, gets, increments, puts, skewed_mix

Row = list[str | float]


def summary_rows(
    report: Report, what: str, ratios: list[float], least_mean: float, least_worst: float
) -> Iterator[Row]:
    for name, summarise, target in (
        ("Geometric mean", geometric_mean, least_mean),
        ("Worst", min, least_worst),
    ):
        if ratios:
            verdict = report.at_least(f"{name} beside {what}", summarise(ratios), target)
            yield [name, *[NO_FIGURE] * 3, verdict]


def on_redis(options: Options, report: Report) -> None:
    """GET, PUT, increment and a skewed mix, beside Webdis and nginx with Lua."""
    starters = (partial(start_curfew, options), start_webdis, start_nginx_on_redis)
    workloads = [work(size) for work in (gets, puts) for size in options.sizes] + [increments()]
    ratios: list[float] = []

    def row(workload: Workload) -> Row:
        speeds = race(options, *(Entrant(start, workload) for start in starters))
        ours, *peers = (speed.per_cpu_second for speed in speeds)
        ratios.append(ours / max(peers))
        return [workload.name, ours, *peers, report.at_least(workload.name, ratios[-1], None)]

    def rows() -> Iterator[Row]:
        yield from (row(workload) for workload in workloads if options.wants(workload.name))
        yield from summary_rows(report, "servers on Redis", ratios, 2, 1.2)
        if options.wants((mix := skewed_mix()).name):
            yield row(mix)

    report.table(
        "Requests per CPU-second, on 10,000 keys or as many as hold 32 MB. Every write sets an "
        f"expiry. The mix has Zipf keys, {MIX_READ_SHARE:.0%} reads, and values from "
        f"{' to '.join(map(size_name, MIX_SIZES))}.",
        ["Work", "Curfew", "Webdis", "nginx with Lua", "Curfew to the better"],
        rows(),
    )


def in_memory(options: Options, report: Report) -> None:
    """GET with max_age, beside nginx's shared dictionary and Varnish."""

    def rows() -> Iterator[Row]:
        ratios = []
        for size in options.sizes:
            plain = gets(size)
            speeds = race(
                options,
                Entrant(partial(start_curfew, options), gets(size, "?max_age=1m")),
                Entrant(start_dictionary, plain),
                Entrant(start_varnish, plain),
            )
            ours, nginx, varnish = (speed.per_cpu_second for speed in speeds)
            ratios.append(ours / nginx)
            yield [plain.name, ours, nginx, varnish, report.at_least(plain.name, ratios[-1], None)]
        yield from summary_rows(report, "nginx's dictionary", ratios, 1, 0.85)

    report.table(
        "Hits per CPU-second, on the same keys. Curfew is asked with `max_age=1m`.",
        ["Work", "Curfew", "nginx's shared dictionary", "Varnish", "Curfew to nginx"],
        rows(),
    )
