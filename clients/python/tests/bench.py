"""Runs the Python rounds of the benchmark, as harness/bench.py describes. "async" picks AsyncCurfew."""

import asyncio
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import redis.asyncio
import urllib3

from curfew import AsyncCurfew, Curfew

*mode, url, redis_url = sys.argv[1:]


def blocking():
    pool = urllib3.connection_from_url(url, maxsize=64, timeout=5, retries=False)
    curfew, store, threads = Curfew(url), redis.Redis.from_url(redis_url), ThreadPoolExecutor(64)
    ways = {
        "bare": lambda: pool.urlopen("GET", "/v1/cache/bench").json(),
        "client": lambda: curfew.get("bench"),
        "redis": lambda: json.loads(store.get("bench")),
    }

    def caller(way, end):
        calls = 0
        while not calls or time.perf_counter() < end:
            calls += ways[way]()["found"]
        return calls

    return lambda way, end: asyncio.wrap_future(threads.submit(caller, way, end))


def awaiting():
    session, curfew, store = aiohttp.ClientSession(), AsyncCurfew(url), redis.asyncio.Redis.from_url(redis_url)

    async def bare():
        async with session.get(f"{url}/v1/cache/bench") as answer:
            return json.loads(await answer.read())

    async def from_redis():
        return json.loads(await store.get("bench"))

    ways = {"bare": bare, "client": lambda: curfew.get("bench"), "redis": from_redis}

    async def caller(way, end):
        calls = 0
        while not calls or time.perf_counter() < end:
            calls += (await ways[way]())["found"]
        return calls

    return caller


async def main():
    caller = awaiting() if mode else blocking()
    for line in sys.stdin:
        way, callers, seconds = line.split()
        start, cpu_before = time.perf_counter(), time.process_time()
        calls = await asyncio.gather(*(caller(way, start + float(seconds)) for _ in range(int(callers))))
        print(sum(calls), time.perf_counter() - start, time.process_time() - cpu_before, flush=True)


asyncio.run(main())
