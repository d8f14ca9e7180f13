"""The work on which servers are compared. Each checks its answers before it is timed."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from .data import SMALL, Keys, value_of, working_set
from .failure import require
from .report import size_name
from .servers.service import Service
from .wrk import Load, send_each

STORED_AT_ONCE = 10_000

MIX_KEYS = Keys("item:", 5000)
MIX_REQUESTS = 10_000
MIX_READ_SHARE = 0.9
MIX_SIZES = (100, 200_000)


@dataclass(frozen=True)
class Workload:
    name: str
    prepare: Callable[[Service], Load]

    def on_one_connection(self) -> "Workload":
        def prepare(service: Service) -> Load:
            load = self.prepare(service)
            # Fewer keys, or the warm-up would take longer than the runs.
            return replace(load, requests=load.requests[:1000], connections=1)

        return replace(self, prepare=prepare)


def store(service: Service, values: Mapping[str, bytes]) -> None:
    """Stores the values through the server, and reads the first and the last back."""
    keys = list(values)
    # wrk's start takes time that grows with the square of the number of PUTs that it is given.
    for start in range(0, len(keys), STORED_AT_ONCE):
        part = keys[start : start + STORED_AT_ONCE]
        send_each(service.port, Load([service.put(key, values[key]) for key in part]))
    for key in (keys[0], keys[-1]):
        require(service.send(service.get(key)) == values[key], f"{service} returned other bytes")
        require(service.expires(key), f"{service} set no expiry")


def gets(size: int = SMALL, query: str = "", keys: Keys | None = None) -> Workload:
    def prepare(service: Service) -> Load:
        names, value = (keys or working_set(size)).shuffled(), value_of(size)
        store(service, dict.fromkeys(names, value))
        requests = [replace(get, path=get.path + query) for get in map(service.get, names)]
        require(service.send(requests[0]) == value, f"{service} returned other bytes")
        return Load(requests)

    return Workload(f"GET {size_name(size)}", prepare)


def puts(size: int = SMALL) -> Workload:
    def prepare(service: Service) -> Load:
        value = value_of(size)
        service.send(service.put("probe", value))
        require(service.send(service.get("probe")) == value, f"{service} stored other bytes")
        require(service.expires("probe"), f"{service} set no expiry")
        return Load([service.put(key, value) for key in working_set(size).shuffled()])

    return Workload(f"PUT {size_name(size)}", prepare)


def increments() -> Workload:
    def prepare(service: Service) -> Load:
        keys = Keys("counter:", 10_000).shuffled()
        requests = [service.increment(key) for key in keys]
        first, second = (service.count_in(service.send(requests[0])) for _ in range(2))
        require(second == first + 1, f"{service} counted from {first} to {second}")
        require(service.expires(keys[0]), f"{service} set no expiry")
        return Load(requests)

    return Workload("Increment", prepare)


def skewed_mix() -> Workload:
    """Zipf's law picks the keys, and each key has a size that is drawn evenly on a log scale."""
    draw, (least, most) = random.Random(0), MIX_SIZES
    keys, text = MIX_KEYS.skewed(MIX_REQUESTS), value_of(most)
    sizes = {key: round(least * (most / least) ** draw.random()) for key in sorted(set(keys))}
    is_read = [draw.random() < MIX_READ_SHARE for _ in keys]

    def prepare(service: Service) -> Load:
        values = {key: text[:size] for key, size in sizes.items()}
        store(service, values)
        return Load(
            [
                service.get(key) if reads else service.put(key, values[key])
                for key, reads in zip(keys, is_read, strict=True)
            ]
        )

    return Workload("Skewed mix", prepare)


def readers(service: Service) -> Load:
    """Bystanders: a few thousand small GETs a second, which leave the CPUs to the work beside."""
    return Load(gets().prepare(service).requests, connections=4, pause_ms=1)
