"""What one way of calling Curfew costs, beside the nearest alternative."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ..client import Request
from ..data import MIB, SMALL, Keys, value_of, working_set
from ..failure import require
from ..measure import Entrant, Speed, race
from ..options import Options
from ..report import Report, number
from ..servers.curfew import FAILED_OPERATION, batches_of, fill_entries, start_curfew
from ..servers.redis import Redis, start_redis, start_replicated
from ..servers.service import Service
from ..servers.webdis import start_webdis
from ..workloads import Workload, gets, increments, puts
from ..wrk import Load

BATCH = 100
# Less than the default, so that ten times as much can be stored and replayed in a moment.
LOCAL_COPIES_MIB = 8


def one_thread(options: Options) -> Options:
    return replace(options, threads=[1])


def cpu_times(*speeds: Speed) -> str:
    return " µs to ".join(number(speed.cpu_us) for speed in speeds)


def single_client(options: Options, report: Report) -> None:
    """A lone client's wait, beside Webdis."""
    curfew = partial(start_curfew, options)
    *ours, webdis = race(
        one_thread(options),
        Entrant(curfew, gets().on_one_connection()),
        Entrant(curfew, gets(query="?max_age=1m").on_one_connection()),
        Entrant(start_webdis, gets().on_one_connection()),
    )
    for call, speed, most in zip(("GET", "GET with `max_age`"), ours, (1, 0.5), strict=True):
        what = f"A lone client's {call}, in median time to Webdis's"
        measured = f"{number(speed.p50_ms * 1000)} µs to {number(webdis.p50_ms * 1000)}"
        report.figure(what, measured, report.at_most(what, speed.p50_ms / webdis.p50_ms, most))


def batched(single: Workload, fields: dict[str, str], result_has: dict[str, object]) -> Workload:
    def prepare(service: Service) -> Load:
        single.prepare(service)
        operations = [{**fields, "key": key} for key in working_set(SMALL).shuffled()]
        requests = batches_of(BATCH, operations)
        results = json.loads(service.send(requests[0]))["results"]
        good = sum(result.items() >= result_has.items() for result in results)
        require(good == BATCH, f"only {good} good results in a batch: {results[0]}")
        return Load(requests, failure=FAILED_OPERATION)

    return replace(single, prepare=prepare)


def batches(options: Options, report: Report) -> None:
    """Batches, beside Webdis's single calls."""
    text = value_of(SMALL).decode()
    reads = batched(gets(), {"op": "get"}, {"status": 200, "text": text})
    writes = batched(puts(), {"op": "put", "text": text, "expires": "midnight"}, {"status": 200})
    for batch, single, least in ((reads, gets(), 5), (writes, puts(), 2.5)):
        ours, webdis = race(
            one_thread(options),
            Entrant(partial(start_curfew, options), batch),
            Entrant(start_webdis, single),
        )
        entries = ours.per_second * BATCH
        what = f"{single.name} in batches of {BATCH}, in entries a second to Webdis's"
        measured = f"{number(entries)} to {number(webdis.per_second)}"
        report.figure(what, measured, report.at_least(what, entries / webdis.per_second, least))


def charges(service: Service) -> Load:
    limits = "&".join(f"{window}=1000000" for window in ("minute", "day", "month"))
    keys = Keys("quota:", 10_000).shuffled()
    requests = [Request("POST", f"/v1/quotas/{key}?{limits}") for key in keys]
    windows = json.loads(service.send(requests[0]))["windows"]
    require([window["value"] for window in windows.values()] == [1] * 3, f"charged {windows}")
    return Load(requests)


def quotas(options: Options, report: Report) -> None:
    """A quota of three windows, beside an increment."""
    works = (Workload("Charge", charges), increments())
    curfew = partial(start_curfew, options)
    quota, counter = race(one_thread(options), *(Entrant(curfew, work) for work in works))
    what = "A quota of three windows, in CPU time to an increment"
    verdict = report.at_most(what, quota.cpu_us / counter.cpu_us, 1.5)
    report.figure(what, cpu_times(quota, counter), verdict)


@contextmanager
def replica_waited_for() -> Iterator[Redis]:
    with start_replicated() as primary:
        yield primary
        require("cmdstat_wait" in primary.info("commandstats"), "Curfew never sent WAIT")


def replica(options: Options, report: Report) -> None:
    """Increments that wait for a replica of Redis, beside those with none."""
    waiting, alone, lone_waiting, lone_alone = race(
        one_thread(options),
        *(
            Entrant(partial(start_curfew, options), work, start)
            for work in (increments(), increments().on_one_connection())
            for start in (replica_waited_for, start_redis)
        ),
    )
    what = "Increments a second that `WAIT` for a Redis replica on loopback, to no replica"
    report.figure(
        what,
        f"{number(waiting.per_second)} to {number(alone.per_second)}; a lone client takes "
        f"{number(lone_waiting.p50_ms * 1000)} µs to {number(lone_alone.p50_ms * 1000)}",
        report.at_least(what, waiting.per_second / alone.per_second, None),
    )


def memory(options: Options, report: Report) -> None:
    """What an entry takes in Redis, beside a plain key."""
    keys, value = Keys("k" * 29, 100_000), value_of(224)

    def bytes_a_key(fill: Callable[[Redis], None]) -> float:
        with start_redis() as redis:
            before = int(redis.info("memory")["used_memory"])
            fill(redis)
            return (int(redis.info("memory")["used_memory"]) - before) / keys.count

    entry = bytes_a_key(lambda redis: fill_entries(options, redis, keys, value))
    plain = bytes_a_key(lambda redis: redis.fill(keys, value, "EX", 3600))
    what = f"Redis's memory for {len(value)} B under a key of {len(keys.template % 0)}, to `SET EX`"
    measured = f"{number(entry)} B to {number(plain)}"
    report.figure(what, measured, report.at_most(what, entry / plain, 1.25))


def baseline(options: Options, report: Report) -> None:
    """Calls that local copies cannot help, beside the binary of --baseline."""
    if options.baseline is None:
        return
    ours = partial(start_curfew, options, flags=["--local-cache-size", f"{LOCAL_COPIES_MIB}MiB"])
    other = partial(start_curfew, replace(options, binary=options.baseline, curfew_flags=[]))

    def uncached(size: int) -> Workload:
        work = gets(size, keys=Keys("item:", 10 * LOCAL_COPIES_MIB * MIB // size))
        return replace(work, name=f"{work.name} over ten times {LOCAL_COPIES_MIB} MiB of copies")

    for work in (uncached(1100), uncached(23_000), puts(), increments()):
        new, old = race(one_thread(options), Entrant(ours, work), Entrant(other, work))
        what = f"{work.name}, per CPU-second to the baseline"
        report.figure(
            what,
            f"{number(new.per_cpu_second)} to {number(old.per_cpu_second)}",
            report.at_least(what, new.per_cpu_second / old.per_cpu_second, 0.9),
        )
