"""Every call whose work is fixed, singly and in batches, on each kind of Redis."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import mean
from urllib.parse import urlencode

from ..client import Request
from ..data import Keys, value_of
from ..deployments import GROUP, HEADER, stock, survey_rows, usual_entries
from ..options import Options
from ..report import Report
from ..servers.curfew import FAILED_OPERATION, Curfew, batches_of
from ..wrk import SERIAL, Load, run_load

VALUE = value_of(333)
BATCH = 100
# Few, so that the requests under way at the end are a small part of a short run.
HEAVY_CONNECTIONS = 4
ODD_SIZES = 32

ROUTES = {
    "get": ("GET", "cache"),
    "put": ("PUT", "cache"),
    "delete": ("DELETE", "cache"),
    "get_ttl": ("GET", "ttl"),
    "set_ttl": ("PUT", "ttl"),
    "increment": ("POST", "counters"),
}
HEADERS = {"if_match": "If-Match", "idempotency_key": "Idempotency-Key"}


@dataclass(frozen=True)
class Operation:
    """A call that can be sent singly or in a batch."""

    op: str
    fields: dict[str, object] = field(default_factory=dict)
    key_prefix: str = ""

    def single(self, key: str) -> Request:
        method, resource = ROUTES[self.op]
        headers = {HEADERS[name]: str(v) for name, v in self.fields.items() if name in HEADERS}
        query = {name: "true" if v is True else v for name, v in self.fields.items()}
        encoded = urlencode({n: v for n, v in query.items() if n not in HEADERS}, doseq=True)
        path = f"/v1/{resource}/{self.key_prefix}{key}?{encoded}".removesuffix("?")
        return Request(method, path, VALUE if self.op == "put" else None, headers)

    def in_batch(self, key: str) -> dict[str, object]:
        value = {"text": VALUE.decode()} if self.op == "put" else {}
        return {"op": self.op, "key": self.key_prefix + key, **self.fields, **value}


CRON: dict[str, object] = {"cron": "30 4 1 1,7 *", "tz": "Europe/Berlin"}
OPERATIONS = {
    "Get": [Operation("get")],
    "Get a TTL": [Operation("get_ttl")],
    "Set a TTL": [Operation("set_ttl", {"ttl": "2h"})],
    "Put with `ttl`": [Operation("put", {"ttl": "1h"})],
    "Put with `If-Match`": [Operation("put", {"if_match": "*"})],
    "Put with `cron`": [Operation("put", CRON)],
    "Put with two groups": [Operation("put", {"groups": [GROUP, "tag"]}, "grouped:")],
    "Put with `notify`": [Operation("put", {"ttl": "1h", "notify": True}, "notifying:")],
    "Put, then delete": [Operation("put", {}, "brief:"), Operation("delete", {}, "brief:")],
    "Increment with `max`": [Operation("increment", {"ttl": "1h", "max": 10**12}, "quota:")],
    "Increment with a new `Idempotency-Key`": [
        Operation("increment", {"ttl": "1h", "idempotency_key": SERIAL}, "once:")
    ],
}

# A row's name, a way to make its load, and the units of work in one request.
Row = tuple[str, Callable[[], Load], float]


def singly(operations: list[Operation], keys: list[str]) -> Load:
    return Load([operation.single(key) for key in keys for operation in operations])


def batched(operations: list[Operation], keys: list[str], size: int) -> Load:
    bodies = [operation.in_batch(key) for key in keys for operation in operations]
    return Load(batches_of(size, bodies), HEAVY_CONNECTIONS, failure=FAILED_OPERATION)


def odd_sized(curfew: Curfew, sizes: list[int], method: str) -> Load:
    writes = [curfew.put(f"odd:{size}", value_of(size)) for size in sizes]
    for write in writes:
        curfew.send(write)
    reads = [curfew.get(f"odd:{size}") for size in sizes]
    return Load(writes if method == "PUT" else reads, HEAVY_CONNECTIONS)


def rows(curfew: Curfew, entries: Keys, scale: int) -> Iterator[Row]:
    keys, size = entries.skewed(5000), BATCH * scale

    page = Request("GET", f"/v1/events?limit={size}")
    yield "Read events, in pages", partial(Load, [page], HEAVY_CONNECTIONS), size
    yield "List the groups", partial(Load, [Request("GET", "/v1/groups")]), 1
    yield "Preview a cron rule", partial(Load, [Request("GET", f"/v1/expiry?{urlencode(CRON)}")]), 1
    for name, operations in OPERATIONS.items():
        yield name, partial(singly, operations, keys), 1
        yield f"{name}, in batches", partial(batched, operations, keys, size), size

    hits = [Request("POST", f"/v1/leases/{key}") for key in keys]
    yield "Lease, with the entry there", partial(Load, hits), 1
    yield "Lease of a missing key", partial(Load, [Request("POST", f"/v1/leases/{SERIAL}")]), 1

    draw = random.Random(0)
    sizes = [round(scale * 30 * 10 ** draw.uniform(0, 4)) for _ in range(ODD_SIZES)]
    for method in ("GET", "PUT"):
        load = partial(odd_sized, curfew, sizes, method)
        yield f"{method} of odd sizes, in MB", load, mean(sizes) / 1e6


def run(options: Options, report: Report) -> None:
    """Every other call, on each kind of Redis."""
    seconds = max(0.1, round(0.6 * options.seconds, 1))

    def survey(curfew: Curfew, scale: int) -> dict[str, float]:
        entries = stock(curfew, usual_entries(options) * scale, VALUE)
        return {
            name: run_load(curfew.port, load(), seconds).per_second * units
            for name, load, units in rows(curfew, entries, scale)
            if options.wants(name)
        }

    report.table(
        f"Operations a second, from one run of {seconds:g} s each, on keys drawn by Zipf's law. "
        f"The usual size is {usual_entries(options):,} entries of {len(VALUE)} B, batches and "
        f"pages of {BATCH}, and odd sizes from 30 B to 300 KB. The next column is the speed "
        f"with ten times each of the three, as a ratio. Batches, pages and odd sizes use "
        f"{HEAVY_CONNECTIONS} connections. The Cluster has three primaries.",
        ["Call", *HEADER],
        survey_rows(options, report, survey),
    )
