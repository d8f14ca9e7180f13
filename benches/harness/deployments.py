"""Curfew on each kind of Redis, at the usual size and at ten times that."""

from collections.abc import Callable, Iterator

from .data import Keys
from .failure import require
from .options import Options
from .process import scratch_folder
from .report import Report, number
from .servers.curfew import Curfew, start_curfew
from .servers.redis import start_cluster, start_redis

GROUP = "daily"

KINDS = ("One Redis", "Embedded", "Cluster")
HEADER = [title for kind in KINDS for title in (kind, "ten times")]

# Twice the cost for each unit of work leaves room for CPU caches and for noise.
LEAST_SCALED_SPEED = 0.5

# Takes a new, empty service and the scale, 1 or 10. Returns work a second by the name of the row.
Survey = Callable[[Curfew, int], dict[str, float]]


def usual_entries(options: Options) -> int:
    return options.keys // 100


def stock(curfew: Curfew, count: int, value: bytes) -> Keys:
    """Stores plain entries, which it returns, as many in GROUP, and a tenth as many events."""
    entries, ended = Keys("entry:", count), Keys("ended:", count // 10)
    curfew.fill(ended, value, ttl="100ms", notify=True)
    curfew.fill(entries, value)
    curfew.json("PUT", f"/v1/groups/{GROUP}", {"expires": "midnight"})
    curfew.fill(Keys("member:", count), value, groups=[GROUP])

    cursor, seen = "", 0
    while seen < ended.count:
        page = curfew.json("GET", f"/v1/events?limit=1000&wait=30s{cursor}")
        require(bool(page["events"]), f"only {seen:,} of {ended.count:,} events came")
        cursor, seen = f"&after={page['cursor']}", seen + len(page["events"])
    return entries


def survey_each_kind(options: Options, survey: Survey, scale: int) -> Iterator[dict[str, float]]:
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        yield survey(curfew, scale)
    with (
        scratch_folder() as folder,
        start_curfew(options, ["--embedded", "--data-dir", str(folder)]) as curfew,
    ):
        yield survey(curfew, scale)
    with start_cluster() as nodes, start_curfew(options, nodes[0]) as curfew:
        yield survey(curfew, scale)


def survey_rows(options: Options, report: Report, survey: Survey) -> Iterator[list[str]]:
    """Rows under HEADER."""
    usual, tenfold = (list(survey_each_kind(options, survey, scale)) for scale in (1, 10))
    for name in usual[0]:
        row = [name]
        for kind, small, large in zip(KINDS, usual, tenfold, strict=True):
            what = f"{name} at ten times the size ({kind})"
            verdict = report.at_least(what, large[name] / small[name], LEAST_SCALED_SPEED)
            row += [number(small[name]), verdict]
        yield row
