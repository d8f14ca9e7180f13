"""How late expiry events arrive, beside Redis's own keyspace notifications."""

import json
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ..data import Keys, value_of
from ..failure import require, require_count
from ..instant import seconds_until, sleep_until, unix_ms_in
from ..options import Options
from ..process import spawned
from ..report import Report
from ..servers.curfew import Curfew, batches_of, start_curfew
from ..servers.redis import Redis, start_redis

ENDING = Keys("ending:", 1000)
OTHERS = Keys("other:", 100_000)
# From the first deadline. One key ends each millisecond.
WATCH_SECONDS = 4

# ARGV: the key template, the count, the first deadline.
SET_ENDING = """
for number = 0, ARGV[2] - 1 do
  redis.call('SET', string.format(ARGV[1], number), 'v', 'PXAT', ARGV[3] + number)
end
"""


def lags_ms(ended_keys: Iterable[str], first_deadline: int) -> list[float]:
    """Stamps each key as it arrives."""
    return [
        time.time() * 1000 - first_deadline - int(key.removeprefix(ENDING.prefix))
        for key in ended_keys
    ]


def streamed_keys(curfew: Curfew, until: int) -> Iterator[str]:
    with curfew.connect() as connection:
        connection.request("GET", f"/v1/events/stream?wait={seconds_until(until):.3f}")
        response = connection.getresponse()
        require(response.status == 200, f"the event stream answered {response.status}")
        seen = 0
        for line in response:
            if line.startswith(b"data:"):
                yield json.loads(line.removeprefix(b"data:"))["key"]
                seen += 1
                if seen == ENDING.count:
                    return


def from_curfew(options: Options) -> float:
    """The p99 of the lag, in milliseconds."""
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        curfew.fill(OTHERS, value_of(32), ttl="1h")
        first = unix_ms_in(0.5)
        operations = [
            {"op": "put", "key": key, "text": "v", "notify": True, "at": str(first + number)}
            for number, key in enumerate(ENDING.names())
        ]
        curfew.send_batch(*batches_of(ENDING.count, operations))
        lags = lags_ms(streamed_keys(curfew, first + WATCH_SECONDS * 1000), first)
    require_count("events from Curfew", len(lags), ENDING.count)
    require(min(lags) >= 0, "an event came before its deadline")
    return sorted(lags)[ENDING.count * 99 // 100 - 1]


def notified_lags(redis: Redis, first: int) -> list[float]:
    with (
        ThreadPoolExecutor(1) as reader,
        spawned([*redis.cli, "SUBSCRIBE", "__keyevent@0__:expired"]) as subscriber,
    ):
        assert subscriber.stdout
        keys = (line.strip() for line in subscriber.stdout if line.startswith(ENDING.prefix))
        lags = reader.submit(lags_ms, keys, first)
        sleep_until(first + WATCH_SECONDS * 1000)
        subscriber.kill()
        return lags.result()


def from_redis() -> int:
    """How many notifications came in time."""
    with start_redis("--notify-keyspace-events", "Ex") as redis:
        redis.fill(OTHERS, value_of(32), "EX", 3600)
        first = unix_ms_in(0.5)
        redis.call("EVAL", SET_ENDING, 0, ENDING.template, ENDING.count, first)
        return len(notified_lags(redis, first))


def run(options: Options, report: Report) -> None:
    """How late expiry events arrive."""
    ours, its = from_curfew(options), from_redis()
    report.figure(
        f"Events' p99 lag, as {ENDING.count:,} keys end in a second among {OTHERS.count:,}",
        f"Redis's keyspace notifications deliver {its:,} of them within {WATCH_SECONDS} s",
        report.at_most("Events' p99 lag", ours, 250, " ms"),
    )
