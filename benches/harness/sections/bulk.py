"""Jobs on a million keys, beside the shell pipeline that operators use, with readers alongside."""

import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ..curfew import Curfew, fill_entries, start_curfew
from ..data import SMALL, Keys, value_of, working_set
from ..deployments import LEAST_SCALED_SPEED
from ..failure import require_count, wait_until
from ..instant import fill_with_one_deadline, seconds_until, sleep_until, unix_ms_in
from ..measure import alternate
from ..options import Options
from ..redis import Redis
from ..report import Report
from ..workloads import readers, stocked_redis
from ..wrk import under_load

VALUE = value_of(32)
LONGEST_SLICE_MS = 5
MOST_MEMORY_GROWTH = 1.25


@dataclass(frozen=True)
class Job:
    """One run's keys and the ways to store and remove them."""

    options: Options
    redis: Redis
    keys: Keys
    event_log: str

    def store_plain(self) -> None:
        self.redis.fill(self.keys, VALUE)

    def store_entries(self, **fields: object) -> None:
        fill_entries(self.options, self.redis, self.keys, VALUE, **fields)

    def store_members(self) -> None:
        self.store_entries(groups=["bulk"])

    def store_notifying(self) -> int:
        with start_curfew(self.options, self.redis) as loader:
            return fill_with_one_deadline(
                lambda keys, at: loader.fill(keys, VALUE, at=str(at), notify=True), self.keys, 0.5
            )

    def scan_and_unlink(self, _: Curfew) -> int:
        cli, pattern = shlex.join(self.redis.cli), shlex.quote(f"{self.keys.prefix}*")
        pipeline = f"{cli} --scan --pattern {pattern} | xargs {cli} unlink"
        counts = subprocess.run(pipeline, shell=True, check=True, capture_output=True).stdout
        return sum(map(int, counts.split()))

    def delete_prefix(self, curfew: Curfew) -> int:
        return int(curfew.json("DELETE", f"/v1/cache?prefix={self.keys.prefix}")["deleted"])

    def sweep(self, curfew: Curfew, scope: str = "cache") -> int:
        pattern = f"{self.keys.prefix}*"
        sweep = curfew.sweep(select="all", pattern=pattern, action="delete", scope=scope)
        return int(sweep["changed"])

    def cut_off(self, curfew: Curfew) -> int:
        return int(curfew.json("POST", "/v1/groups/bulk/cutoff")["members"])

    def await_events(self, _: Curfew) -> int:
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
    work: Callable[[Job, Curfew], int]
    least_speedup: float | None = None
    most_p99_ms: float | None = None
    is_sweep: bool = False


BASELINE = Task(
    r"`redis-cli --scan \| xargs redis-cli unlink`", Job.store_plain, Job.scan_and_unlink
)
TASKS = (
    Task("Delete by prefix", Job.store_entries, Job.delete_prefix, 1.5, 5),
    Task("Sweep of entries", Job.store_entries, Job.sweep, 1.5, is_sweep=True),
    Task(
        "Sweep of plain keys", Job.store_plain, partial(Job.sweep, scope="redis"), 1.5, None, True
    ),
    Task("Cut-off of a group", Job.store_members, Job.cut_off, 0.5, 10),
    Task("Events on one deadline", Job.store_notifying, Job.await_events, 0.5, 10),
)


class Figures(NamedTuple):
    seconds: float
    p99_ms: float
    longest_command_ms: float
    peak_mib: float


def event_log_key(redis: Redis) -> str:
    """On a single primary, the log shares its hash tag with every entry."""
    entry = redis.call("KEYS", f"curfew:*}}e:{working_set(SMALL).template % 0}")
    return entry.partition("}")[0] + "}events"


def trial(options: Options, task: Task, count: int) -> Figures:
    with stocked_redis(options) as redis:
        job = Job(options, redis, Keys("bulk:", count), event_log_key(redis))
        starts_at = task.store(job)
        with start_curfew(options, ["--redis-url", redis.url, "--allow-foreign-keys"]) as curfew:
            load = readers(curfew)
            redis.reset_statistics()
            sleep_until(starts_at or 0)
            with under_load(curfew.port, load) as reading:
                started = starts_at or unix_ms_in(0)
                require_count(task.name, task.work(job, curfew), count)
                seconds = -seconds_until(started)
            return Figures(
                seconds=seconds,
                p99_ms=reading.p99_ms,
                longest_command_ms=redis.longest_command_ms(),
                peak_mib=curfew.process.peak_mib(),
            )


def run(options: Options, report: Report) -> None:
    """Bulk jobs."""
    tasks = [task for task in TASKS if options.wants(task.name)]
    trials = {task: partial(trial, options, task, options.keys) for task in (BASELINE, *tasks)}
    results = alternate(options.rounds, trials)

    def speed_row(task: Task) -> list[str | float]:
        name, figures = task.name, results[task]
        speedup = results[BASELINE].seconds / figures.seconds
        longest = LONGEST_SLICE_MS if task.is_sweep else None
        return [
            name,
            figures.seconds,
            report.at_least(f"{name}, speed", speedup, task.least_speedup),
            report.at_most(f"{name}, readers' p99 ms", figures.p99_ms, task.most_p99_ms, ""),
            report.at_most(f"{name}, longest command ms", figures.longest_command_ms, longest, ""),
        ]

    def growth_row(task: Task) -> list[str | float]:
        name, whole, tenth = task.name, results[task], trial(options, task, options.keys // 10)
        pace, growth = 10 * tenth.seconds / whole.seconds, whole.peak_mib / tenth.peak_mib
        return [
            name,
            report.at_least(f"{name}, keys a second at scale", pace, LEAST_SCALED_SPEED),
            whole.peak_mib,
            report.at_most(f"{name}, growth of memory", growth, MOST_MEMORY_GROWTH),
        ]

    report.table(
        f"{options.keys:,} keys with values of {len(VALUE)} B; the first row's are plain keys. "
        "During every row, four connections read other entries through Curfew, pausing 1 ms "
        "between requests. The longest command is in elapsed time, as Redis reports it.",
        ["Job", "Seconds", "Speed to the first row", "Readers' p99 ms", "Longest command ms"],
        map(speed_row, results),
    )
    report.table(
        "The same runs, beside one on a tenth of the keys.",
        ["Job", "Keys a second, to the tenth", "Curfew's peak MiB", "To the tenth"],
        map(growth_row, tasks),
    )
