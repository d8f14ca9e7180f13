"""The method: fresh servers take turns, and each figure is the median of its rounds."""

import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from .curfew import start_curfew
from .options import Options
from .redis import Redis
from .service import Service
from .webdis import start_webdis
from .workloads import Workload, stocked_redis
from .wrk import run_load

Name = TypeVar("Name", bound=Hashable)
Figures = TypeVar("Figures", bound=tuple[float, ...])
Starter = Callable[[], AbstractContextManager[Service]]


def alternate(rounds: int, trials: Mapping[Name, Callable[[], Figures]]) -> dict[Name, Figures]:
    """Runs each trial once a round. It returns a NamedTuple, whose fields get their medians."""
    results = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]

    def median(name: Name) -> Figures:
        runs = [result[name] for result in results]
        return type(runs[0])(*map(statistics.median, zip(*runs, strict=True)))

    return {name: median(name) for name in trials}


class Speed(NamedTuple):
    per_second: float
    per_cpu_second: float
    p50_ms: float
    p99_ms: float
    peak_mib: float
    service_us: float
    redis_us: float


def speed(
    options: Options,
    redis: Redis,
    start: Starter,
    workload: Workload,
    connections: int | None = None,
) -> Speed:
    with start() as service:
        load = workload.prepare(service)
        load = replace(load, connections=connections or load.connections)
        with service.audited():
            service_before = service.process.cpu_seconds()
            redis_before = redis.process.cpu_seconds()
            result = run_load(service.port, load, options.seconds)
            service_cpu = service.process.cpu_seconds() - service_before
            redis_cpu = redis.process.cpu_seconds() - redis_before
        # The requests under way at the end were paid for. Leaving them out would tax the slower.
        served = result.requests + load.connections
        return Speed(
            per_second=result.per_second,
            per_cpu_second=served / (service_cpu + redis_cpu),
            p50_ms=result.p50_ms,
            p99_ms=result.p99_ms,
            peak_mib=service.process.peak_mib(),
            service_us=service_cpu / served * 1e6,
            redis_us=redis_cpu / served * 1e6,
        )


@dataclass(frozen=True)
class Standing:
    """One server's speed at each thread count."""

    by_threads: dict[int, Speed]

    @property
    def fastest(self) -> Speed:
        return max(self.by_threads.values(), key=lambda speed: speed.per_second)

    @property
    def cheapest(self) -> Speed:
        return max(self.by_threads.values(), key=lambda speed: speed.per_cpu_second)

    @property
    def p50_ms(self) -> float:
        return min(speed.p50_ms for speed in self.by_threads.values())

    @property
    def peak_mib(self) -> float:
        return max(speed.peak_mib for speed in self.by_threads.values())


Entrant = tuple[Callable[[int], AbstractContextManager[Service]], Workload]


def race(
    options: Options, redis: Redis, *entrants: Entrant, connections: int | None = None
) -> list[Standing]:
    """Each entrant is a way to start a server with some threads, and the work that it does."""
    trials = {
        (index, threads): partial(speed, options, redis, partial(start, threads), work, connections)
        for threads in options.threads
        for index, (start, work) in enumerate(entrants)
    }
    speeds = alternate(options.rounds, trials)
    return [
        Standing({threads: speeds[index, threads] for threads in options.threads})
        for index in range(len(entrants))
    ]


def versus_webdis(
    options: Options, workload: Workload, connections: int | None = None
) -> list[Standing]:
    """Curfew's standing, then Webdis's, on the same work and the same Redis."""
    with stocked_redis(options, workload.size) as redis:
        curfew = (partial(start_curfew, options, redis), workload)
        webdis = (partial(start_webdis, redis), workload)
        return race(options, redis, curfew, webdis, connections=connections)


class Latency(NamedTuple):
    p99_ms: float


class Elapsed(NamedTuple):
    seconds: float


def timed(action: Callable[[], object]) -> Elapsed:
    started = time.perf_counter()
    action()
    return Elapsed(time.perf_counter() - started)
