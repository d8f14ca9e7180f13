"""Sends load with wrk for as long as a block of code runs. Any failed request fails the run."""

import json
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .client import Request
from .failure import require
from .process import HOST, scratch_folder, spawned

SCRIPT = Path(__file__).parent.parent / "replay.lua"
CONNECTIONS = 64

# In a request, the script replaces this with a number that it never uses twice.
SERIAL = "#" * 16

# wrk is stopped by a signal. This ends it if the harness is killed first.
LONGEST_RUN_SECONDS = 300
# It installs its signal handler just after the script says that it is ready.
SHORTEST_RUN_SECONDS = 0.1


@dataclass(frozen=True)
class Load:
    requests: Sequence[Request]
    connections: int = CONNECTIONS
    # The mean of a random pause between a connection's requests.
    pause_ms: int = 0
    # Text whose presence in a 200 answer means that part of the request failed.
    failure: str = ""


@dataclass
class Result:
    requests: int = 0
    per_second: float = 0
    p50_ms: float = 0
    p99_ms: float = 0
    # Answers with status 201. They are counted only where the load has a `failure` to look for.
    created: int = 0


@contextmanager
def under_load(port: int, load: Load, once: bool = False) -> Iterator[Result]:
    """The result is filled in when the block ends. With `once`, the requests are not repeated."""
    with scratch_folder() as folder:
        file = folder / "requests"
        with file.open("wb") as out:
            for request in load.requests:
                encoded = request.encode(port)
                out.writelines([b"%d\n" % len(encoded), encoded])
        command = ["wrk", "-t1", f"-c{load.connections}", f"-d{LONGEST_RUN_SECONDS}"]
        command += ["--timeout", "10", "-s", str(SCRIPT), f"http://{HOST}:{port}", "--"]
        command += [str(file), str(load.pause_ms), load.failure, str(time.time_ns() // 1000)]
        command += ["once" if once else "cycle"]

        result = Result()
        with spawned(command) as wrk:
            assert wrk.stdout
            require(wrk.stdout.readline() == "ready\n", "wrk did not start")
            earliest_stop = time.monotonic() + SHORTEST_RUN_SECONDS
            yield result
            if once:
                require("answered\n" in wrk.stdout, "some requests got no answer")
            time.sleep(max(0, earliest_stop - time.monotonic()))
            wrk.send_signal(signal.SIGINT)
            output = wrk.stdout.read()

    what = f"{load.requests[0].method} {load.requests[0].path}"
    require(output.endswith("}\n"), f"{what}: wrk gave no result: {output}")
    summary = json.loads(output.splitlines()[-1])
    errors = ", ".join(f"{count} {kind}" for kind, count in summary["errors"].items() if count)
    require(not errors, f"{what}: {errors} in {summary['requests']} requests")
    result.requests = summary["requests"]
    result.per_second = summary["requests"] / summary["us"] * 1e6
    result.created = summary["created"]
    result.p50_ms = summary["p50_us"] / 1000
    result.p99_ms = summary["p99_us"] / 1000


def run_load(port: int, load: Load, seconds: float) -> Result:
    with under_load(port, load) as result:
        # wrk looks for the signal every 100 ms, so this stops it at the look that is on time.
        time.sleep(max(0, seconds - 0.05))
    require(result.requests > 0, f"no answer came in {seconds:g} s; try a longer --seconds")
    return result


def send_each(port: int, load: Load) -> None:
    """Sends each request once, and waits for the answers."""
    # None may be under way at the end: Webdis would give its answer to the next connection.
    with under_load(port, load, once=True):
        pass
