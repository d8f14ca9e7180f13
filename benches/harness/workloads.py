"""The work on which Curfew and Webdis are compared. Each checks its answers before it is timed."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .curfew import fill_entries
from .data import SMALL, Keys, value_of, working_set
from .failure import require
from .options import Options
from .redis import Redis, start_redis
from .report import size_name
from .service import Service
from .webdis import LIFETIME_SECONDS
from .wrk import CONNECTIONS, Load

# With more in flight, a run of a second would be mostly its start and its end.
LARGE_VALUE_BYTES = 500_000
LARGE_VALUE_CONNECTIONS = 16

# Each check writes a value that no earlier one left behind.
seeds = itertools.count(1)


@dataclass(frozen=True)
class Workload:
    name: str
    size: int | None
    prepare: Callable[[Service], Load]


def connections_for(size: int) -> int:
    return CONNECTIONS if size < LARGE_VALUE_BYTES else LARGE_VALUE_CONNECTIONS


def gets(size: int = SMALL) -> Workload:
    def prepare(service: Service) -> Load:
        requests = [service.get(key) for key in working_set(size).shuffled()]
        require(service.send(requests[0]) == value_of(size), f"{service} returned other bytes")
        return Load(requests, connections_for(size))

    return Workload(f"GET {size_name(size)}", size, prepare)


def puts(size: int = SMALL) -> Workload:
    def prepare(service: Service) -> Load:
        probe = value_of(size, next(seeds))
        service.send(service.put("probe", probe))
        require(service.send(service.get("probe")) == probe, f"{service} stored other bytes")
        require(service.expires("probe"), f"{service} set no expiry")
        value = value_of(size)
        requests = [service.put(key, value) for key in working_set(size).shuffled()]
        return Load(requests, connections_for(size))

    return Workload(f"PUT {size_name(size)}", size, prepare)


def increments() -> Workload:
    def prepare(service: Service) -> Load:
        keys = Keys("counter:", 10_000).shuffled()
        requests = [service.increment(key) for key in keys]
        first, second = (service.count_in(service.send(requests[0])) for _ in range(2))
        require(second == first + 1, f"{service} counted from {first} to {second}")
        require(service.expires(keys[0]), f"{service} set no expiry")
        return Load(requests)

    return Workload("increment", None, prepare)


def readers(service: Service) -> Load:
    """Bystanders: a few thousand small GETs a second, which leave the CPUs to the work beside."""
    return Load(gets().prepare(service).requests, connections=4, pause_ms=1)


@contextmanager
def stocked_redis(options: Options, size: int | None = SMALL) -> Iterator[Redis]:
    """A new Redis with the working set twice: as Curfew's entries and as Webdis's plain keys."""
    with start_redis() as redis:
        if size is not None:
            keys, value = working_set(size), value_of(size)
            redis.fill(keys, value, "EX", LIFETIME_SECONDS)
            fill_entries(options, redis, keys, value)
        yield redis
