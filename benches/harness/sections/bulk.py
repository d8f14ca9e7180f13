"""Jobs on a million keys, beside the shell pipeline that operators use, with readers alongside."""

import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..data import SMALL, Keys, value_of, working_set
from ..failure import require_count, wait_until
from ..instant import fill_with_one_deadline, seconds_until, sleep_until, unix_ms_in
from ..options import Options
from ..report import Report, number
from ..servers.curfew import Curfew, start_curfew
from ..servers.redis import Redis, start_redis
from ..workloads import readers
from ..wrk import under_load

VALUE = value_of(32)


@dataclass(frozen=True)
class Job:
    """One run's keys and the ways to store and remove them."""

    curfew: Curfew
    redis: Redis
    keys: Keys
    event_log: str

    def store_plain(self) -> None:
        self.redis.fill(self.keys, VALUE)

    def store_entries(self, **fields: object) -> None:
        self.curfew.fill(self.keys, VALUE, **fields)

    def store_members(self) -> None:
        self.store_entries(groups=["bulk"])

    def store_notifying(self) -> int:
        return fill_with_one_deadline(
            lambda keys, at: self.curfew.fill(keys, VALUE, at=str(at), notify=True), self.keys, 0.5
        )

    def scan_and_unlink(self) -> int:
        cli, pattern = shlex.join(self.redis.cli), shlex.quote(f"{self.keys.prefix}*")
        pipeline = f"{cli} --scan --pattern {pattern} | xargs {cli} unlink"
        counts = subprocess.run(pipeline, shell=True, check=True, capture_output=True).stdout
        return sum(map(int, counts.split()))

    def delete_prefix(self) -> int:
        return int(self.curfew.json("DELETE", f"/v1/cache?prefix={self.keys.prefix}")["deleted"])

    def sweep(self) -> int:
        pattern = f"{self.keys.prefix}*"
        sweep = self.curfew.sweep(select="all", pattern=pattern, action="delete")
        return int(sweep["changed"])

    def cut_off(self) -> int:
        return int(self.curfew.json("POST", "/v1/groups/bulk/cutoff")["members"])

    def await_events(self) -> int:
        # Asks Redis, because reading the log through the API would be a second job beside this.
        def logged() -> int:
            return int(self.redis.call("XLEN", self.event_log))

        wait_until(lambda: logged() >= self.keys.count, "the events", self.keys.count / 2e7)
        return logged()


@dataclass(frozen=True)
class Task:
    name: str
    # May return the instant, in Unix milliseconds, at which the work starts by itself.
    store: Callable[[Job], int | None]
    # Returns how many keys it dealt with.
    work: Callable[[Job], int]
    least_speedup: float | None = None
    most_p99_ms: float | None = None


PIPELINE = Task("The pipeline", Job.store_plain, Job.scan_and_unlink)
TASKS = (
    Task("Delete by prefix", Job.store_entries, Job.delete_prefix, 1.5, 5),
    Task("Sweep", Job.store_entries, Job.sweep, 1.5),
    Task("Cut-off of a group", Job.store_members, Job.cut_off, 0.5, 10),
    Task("Events on one deadline", Job.store_notifying, Job.await_events, 0.5, 10),
)


class Figures(NamedTuple):
    seconds: float
    p99_ms: float


def event_log_key(redis: Redis) -> str:
    """On a single primary, the log shares its hash tag with every entry."""
    entry = redis.call("KEYS", f"curfew:*}}e:{working_set(SMALL).template % 0}")
    return entry.partition("}")[0] + "}events"


def trial(options: Options, task: Task) -> Figures:
    with start_redis() as redis, start_curfew(options, redis) as curfew:
        load = readers(curfew)
        job = Job(curfew, redis, Keys("bulk:", options.keys), event_log_key(redis))
        starts_at = task.store(job)
        sleep_until(starts_at or 0)
        with under_load(curfew.port, load) as reading:
            started = starts_at or unix_ms_in(0)
            require_count(task.name, task.work(job), options.keys)
            seconds = -seconds_until(started)
        return Figures(seconds, reading.p99_ms)


def run(options: Options, report: Report) -> None:
    """Jobs on a million keys, with readers alongside."""
    pipeline = trial(options, PIPELINE)
    for task in TASKS:
        if options.wants(task.name):
            seconds, p99_ms = trial(options, task)
            p99 = report.at_most(f"{task.name}, readers' p99", p99_ms, task.most_p99_ms, " ms")
            report.figure(
                f"{task.name}, {options.keys:,} keys, in speed to `redis-cli --scan` + `UNLINK`",
                f"{number(seconds)} s to {number(pipeline.seconds)}; readers' p99 {p99}",
                report.at_least(task.name, pipeline.seconds / seconds, task.least_speedup),
            )
