"""What an entry takes in Redis, beside a plain key."""

from collections.abc import Callable

from ..curfew import fill_entries
from ..data import Keys, value_of
from ..options import Options
from ..redis import Redis, start_redis
from ..report import Report

KEYS = Keys("k" * 29, 100_000)
VALUE = value_of(224)


def bytes_a_key(fill: Callable[[Redis], None]) -> float:
    with start_redis() as redis:
        before = int(redis.info("memory")["used_memory"])
        fill(redis)
        return (int(redis.info("memory")["used_memory"]) - before) / KEYS.count


def run(options: Options, report: Report) -> None:
    """Memory in Redis."""
    plain = bytes_a_key(lambda redis: redis.fill(KEYS, VALUE, "EX", 3600))

    def row(content_type: str) -> list[str | float]:
        entry = bytes_a_key(
            lambda redis: fill_entries(options, redis, KEYS, VALUE, content_type=content_type)
        )
        verdict = report.at_most(f"Redis memory, {content_type}", entry / plain, 1.25)
        return [f"`{content_type}`", entry, plain, verdict]

    report.table(
        f"The growth of `used_memory` over {KEYS.count:,} keys of {len(KEYS.template % 0)} B with "
        f"values of {len(VALUE)} B.",
        ["Content type", "Curfew, bytes an entry", "`SET EX`", "Ratio"],
        map(row, ("application/octet-stream", "application/json", "text/plain; charset=utf-8")),
    )
