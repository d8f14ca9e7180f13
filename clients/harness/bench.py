"""Times each client's get beside a bare call through its HTTP library, and beside a Redis client.

All three ways fetch and parse the same JSON. A language's program reads lines of `way callers seconds`, and answers
each with `calls seconds cpu_seconds`. The ways take turns in short rounds, so that they meet the same noise.
"""

import io
import json
import socket
import subprocess
import sys
from contextlib import redirect_stdout
from statistics import median

from service import running_service

from drivers import CLIENTS, JAVA

PYTHON = [sys.executable, CLIENTS / "python/tests/bench.py"]
# Each has a command, and its seconds of warming up for each way and number of callers.
PROGRAMS = {
    "Java (JDK HttpClient; Lettuce)": ([*JAVA, "dev.curfew.checks.Bench"], 3),
    "Python (urllib3; redis-py)": (PYTHON, 0.2),
    "Python, async (aiohttp; redis-py)": ([*PYTHON, "async"], 0.2),
    "Node (undici; ioredis)": (["node", CLIENTS / "node/test/bench.js"], 0.8),
}
WAYS = ["bare", "client", "redis"]
CALLERS = [1, 64]
ROUNDS = 21
ROUND_S = 0.12
VALUE = json.dumps({"found": 1, "ranking": [{"id": n, "title": f"Song number {n}"} for n in range(6)]})


def measure(program, way, callers, seconds):
    """Calls a second, and the client's CPU microseconds a call."""
    print(way, callers, seconds, file=program.stdin, flush=True)
    calls, elapsed, cpu = map(float, program.stdout.readline().split())
    return calls / elapsed, cpu / calls * 1e6


def row(program, name, callers):
    rounds = [
        {way: measure(program, way, callers, ROUND_S) for way in WAYS[turn % 3 :] + WAYS[: turn % 3]}
        for turn in range(ROUNDS)
    ]
    rates, cpus = ([median(each[way][figure] for each in rounds) for way in WAYS] for figure in (0, 1))
    added_time = median(each["bare"][0] / each["client"][0] for each in rounds) - 1
    added_cpu = median(each["client"][1] / each["bare"][1] for each in rounds) - 1
    cells = [f"{rate:,.0f} ({cpu:.0f})" for rate, cpu in zip(rates, cpus, strict=True)]
    return f"| {name} | {callers} | {cells[0]} | {cells[1]} | {added_time:+.0%} | {added_cpu:+.0%} | {cells[2]} |"


def rows(url, redis_url):
    for name, (command, warm_up_s) in PROGRAMS.items():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*command, url, redis_url], text=True, **pipes) as program:
            try:
                for callers in reversed(CALLERS):
                    for way in WAYS:
                        measure(program, way, callers, warm_up_s)
                yield from (row(program, name, callers) for callers in CALLERS)
            finally:
                program.kill()


def main():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    # The servers' logs are printed when they stop, and are no part of the table.
    with (
        redirect_stdout(io.StringIO()),
        running_service(redis_flags=("--bind", "127.0.0.1", "--port", port)) as service,
    ):
        headers = {"Content-Type": "application/json"}
        service.http.put(f"{service.url}/v1/cache/bench?ttl=1h", content=VALUE, headers=headers).raise_for_status()
        subprocess.run(["redis-cli", "-p", port, "set", "bench", VALUE], check=True, capture_output=True)
        table = list(rows(service.url, f"redis://127.0.0.1:{port}"))
    print(f"Gets a second of {len(VALUE)} bytes of JSON, and in brackets the caller's CPU microseconds for each.")
    print(f"Medians of {ROUNDS} alternating rounds.\n")
    print("| Language | Callers | Bare HTTP call | Curfew's client | Time added | CPU added | Redis client |")
    print("|---|--:|--:|--:|--:|--:|--:|", *table, sep="\n")


if __name__ == "__main__":
    main()
