"""Curfew's batches beside Webdis's single calls."""

import json
from functools import partial

from ..curfew import FAILED_OPERATION, batches_of, start_curfew
from ..data import SMALL, value_of, working_set
from ..failure import require
from ..measure import race
from ..options import Options
from ..report import Report
from ..service import Service
from ..webdis import start_webdis
from ..workloads import Workload, gets, puts, stocked_redis
from ..wrk import Load

OPERATIONS = 100
TEXT = value_of(SMALL).decode()


def batched(fields: dict[str, str], each_result_has: dict[str, object]) -> Workload:
    def prepare(service: Service) -> Load:
        operations = [{**fields, "key": key} for key in working_set(SMALL).shuffled()]
        requests = batches_of(OPERATIONS, operations)
        results = json.loads(service.send(requests[0]))["results"]
        good = sum(result.items() >= each_result_has.items() for result in results)
        require(good == OPERATIONS, f"only {good} good results in a batch: {results[0]}")
        return Load(requests, failure=FAILED_OPERATION)

    return Workload(fields["op"], SMALL, prepare)


def run(options: Options, report: Report) -> None:
    """Batches."""

    def row(batch: Workload, single: Workload, target: float) -> list[str | float]:
        with stocked_redis(options) as redis:
            curfew, webdis = race(
                options,
                redis,
                (partial(start_curfew, options, redis), batch),
                (partial(start_webdis, redis), single),
            )
        entries = curfew.fastest.per_second * OPERATIONS
        ratio = entries / webdis.fastest.per_second
        return [
            single.name,
            entries,
            webdis.fastest.per_second,
            report.at_least(f"{single.name} in batches", ratio, target),
            curfew.cheapest.per_cpu_second * OPERATIONS,
            webdis.cheapest.per_cpu_second,
        ]

    reads = batched({"op": "get"}, {"status": 200, "text": TEXT})
    writes = batched({"op": "put", "text": TEXT, "expires": "midnight"}, {"status": 200})
    report.table(
        f"Curfew takes {OPERATIONS} operations a request, Webdis one. Figures count entries.",
        ["Work", "Curfew, per s", "Webdis", "Ratio", "Curfew, per CPU-s", "Webdis"],
        map(row, (reads, writes), (gets(), puts()), (5, 2.5)),
    )
