"""An export and its import into another Redis, with readers alongside."""

import json

from ..client import Request
from ..data import Keys, value_of
from ..failure import require, require_count
from ..measure import timed
from ..options import Options
from ..report import Report, number
from ..servers.curfew import Curfew, batches_of, start_curfew
from ..servers.redis import start_redis
from ..wrk import Load, under_load

VALUE = value_of(100)


def run(options: Options, report: Report) -> None:
    """Export and import."""
    keys = Keys("entry:", options.keys // 2)
    # An import starts with no entries. In a batch, a miss is no error status.
    gets = [{"op": "get", "key": key} for key in Keys(keys.prefix, 1000).names()]
    readers = Load(batches_of(1, gets), connections=4, pause_ms=1)

    def measure(name: str, curfew: Curfew, request: Request) -> bytes:
        answers = []
        with under_load(curfew.port, readers) as reading:
            (seconds,) = timed(lambda: answers.append(curfew.send(request)))
        report.figure(
            f"{name} of {keys.count:,} entries of {len(VALUE)} B, a second",
            f"Readers' p99 {number(reading.p99_ms)} ms",
            report.at_least(f"{name}, entries a second", keys.count / seconds, 100_000, ""),
        )
        return answers[0]

    with start_redis() as redis, start_curfew(options, redis) as source:
        source.fill(keys, VALUE)
        lines = measure("Export", source, Request("GET", "/v1/admin/export"))
    with start_redis() as redis, start_curfew(options, redis) as target:
        answer = measure("Import", target, Request("POST", "/v1/admin/import", lines))
        require_count("entries imported", json.loads(answer)["entries"], keys.count)
        last = target.get(keys.template % (keys.count - 1))
        require(target.send(last) == VALUE, "the import stored other bytes")
