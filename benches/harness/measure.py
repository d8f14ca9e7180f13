"""The method: warm servers take turns, and each figure is the median of its rounds."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from .options import Options
from .servers.redis import Redis, start_redis
from .servers.service import Service
from .workloads import Workload
from .wrk import Load, run_load, send_each

Figures = TypeVar("Figures", bound=tuple[float, ...])

# Starts a server on a Redis, with so many threads or workers.
Starter = Callable[[Redis, int], AbstractContextManager[Service]]


def alternate(rounds: int, *trials: Callable[[], Figures]) -> list[Figures]:
    """Runs each trial once a round. It returns a NamedTuple, whose fields get their medians."""
    results = [[trial() for trial in trials] for _ in range(rounds)]
    return [
        type(runs[0])(*map(statistics.median, zip(*runs, strict=True)))
        for runs in zip(*results, strict=True)
    ]


class Speed(NamedTuple):
    per_second: float
    per_cpu_second: float
    p50_ms: float

    @property
    def cpu_us(self) -> float:
        return 1e6 / self.per_cpu_second


def speed(options: Options, service: Service, redis: Redis, load: Load) -> Speed:
    def cpu_seconds() -> float:
        return service.process.cpu_seconds() + redis.process.cpu_seconds()

    with service.audited():
        before = cpu_seconds()
        result = run_load(service.port, load, options.seconds)
        spent = cpu_seconds() - before
    # The requests under way at the end were paid for. Leaving them out would tax the slower.
    return Speed(result.per_second, (result.requests + load.connections) / spent, result.p50_ms)


def best_of(speeds: Sequence[Speed]) -> Speed:
    """Each figure at the thread count that suits it."""
    per_second, per_cpu_second, p50_ms = zip(*speeds, strict=True)
    return Speed(max(per_second), max(per_cpu_second), min(p50_ms))


@dataclass(frozen=True)
class Entrant:
    start: Starter
    workload: Workload
    start_redis: Callable[[], AbstractContextManager[Redis]] = start_redis


def race(options: Options, *entrants: Entrant) -> list[Speed]:
    """Each entrant's best speed. It runs with each thread count, on a Redis of its own."""
    with ExitStack() as servers:
        trials = []
        for threads in options.threads:
            for entrant in entrants:
                redis = servers.enter_context(entrant.start_redis())
                service = servers.enter_context(entrant.start(redis, threads))
                load = entrant.workload.prepare(service)
                send_each(service.port, load)
                trials.append(partial(speed, options, service, redis, load))
        speeds = alternate(options.rounds, *trials)
    return [best_of(speeds[index :: len(entrants)]) for index in range(len(entrants))]


class Latency(NamedTuple):
    p99_ms: float


class Elapsed(NamedTuple):
    seconds: float


def timed(action: Callable[[], object]) -> Elapsed:
    started = time.perf_counter()
    action()
    return Elapsed(time.perf_counter() - started)
