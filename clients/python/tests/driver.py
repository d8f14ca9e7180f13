"""Makes the Python client's calls for the shared cases, as harness/drivers.py describes. "async" picks AsyncCurfew."""

import asyncio
import dataclasses
import inspect
import json
import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from curfew import AsyncCurfew, Curfew, CurfewError, Deadline

ASYNC = sys.argv[1:] == ["async"]
warnings = []
logging.getLogger("curfew").addFilter(warnings.append)


class LoaderError(Exception):
    pass


def native(fields):
    if "$bytes" in fields:
        return bytes.fromhex(fields["$bytes"])
    if "$ms" in fields:
        return timedelta(milliseconds=fields["$ms"])
    if "$instant" in fields:
        return datetime.fromtimestamp(fields["$instant"] / 1000, UTC)
    return fields


def plain(value):
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, datetime):
        return round(value.timestamp() * 1000)
    if isinstance(value, Deadline):
        return value.expires_at
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def read():
    return json.loads(sys.stdin.readline() or "null", object_hook=native)


def write(message):
    print(json.dumps(message, default=plain), flush=True)


def load():
    write({"loading": True})
    if "returns" not in (order := read()):
        raise LoaderError
    return order["returns"]


async def settled(result):
    return await result if inspect.isawaitable(result) else result


async def crowd(client, key, size):
    loads = []

    def slow_load():
        loads.append(1)
        time.sleep(0.3)
        return len(loads)

    if ASYNC:
        values = await asyncio.gather(
            *(client.remember(key, lambda: asyncio.to_thread(slow_load)) for _ in range(size))
        )
    else:
        with ThreadPoolExecutor(size) as threads:
            values = list(threads.map(lambda _: client.remember(key, slow_load), range(size)))
    return {"loads": len(loads), "agreed": values == [1] * size}


async def events(client, count, params):
    seen = []
    pages = client.events(**params)
    while len(seen) < count:
        page = await anext(pages) if ASYNC else next(pages)
        seen += page.events
    return {"events": seen, "cursor": page.cursor}


async def perform(client, order):
    call = order["call"]
    params = {"from_" if name == "from" else name: value for name, value in order["with"].items()}
    if call == "crowd":
        return await crowd(client, order["key"], order["value"])
    if call == "events":
        return await events(client, order["value"], params)
    args = [order[name] for name in ("key", "keys", "value") if name in order]
    args += {"get": ["$miss"], "remember": [load], "put_many": [dict(order.get("values", []))]}.get(call, [])
    result = await settled(getattr(client, call)(*args, **params))
    if call.endswith("_many") and result is not None:
        return list(result.items())
    return "$miss" if result is None and call.endswith("ttl") else result


async def main():
    client = None
    while order := read():
        warnings.clear()
        try:
            if order["call"] == "connect":
                if client:
                    await settled(client.aclose() if ASYNC else client.close())
                times = {"timeout": order["timeout_ms"] / 1000, "retry_for": order["retry_ms"] / 1000}
                client = (AsyncCurfew if ASYNC else Curfew)(order["url"], token=order.get("token"), **times)
                answer = {"result": None}
            else:
                answer = {"result": await perform(client, order)}
        except LoaderError:
            answer = {"error": {"code": "loader"}}
        except CurfewError as error:
            hours = round((error.retry_after or 0) / 3600)
            answer = {"error": {**vars(error), "code": error.code, "message": str(error), "retry_hours": hours}}
        write({**answer, "warnings": len(warnings)})


asyncio.run(main())
