"""Runs the chosen sections in turn. Markdown goes to stdout."""

import resource
import signal
import sys
import time
from collections.abc import Callable

from .failure import BenchError
from .options import Options, parse_options
from .report import Report
from .sections import (
    backup,
    bulk,
    costs,
    crowd,
    deadline,
    events,
    midnight,
    overload,
    setup,
    throughput,
    walks,
    wide,
)

Section = Callable[[Options, Report], None]

# The sections under each heading of docs/performance.md.
CHAPTERS: dict[str, dict[str, Section]] = {
    "Beside servers on Redis": {"throughput": throughput.on_redis},
    "Beside caches in their own memory": {"local": throughput.in_memory},
    "Crowds": {"crowd": crowd.run, "midnight": midnight.run, "deadline": deadline.run},
    "What calls cost": {
        "single": costs.single_client,
        "batches": costs.batches,
        "quotas": costs.quotas,
        "replica": costs.replica,
        "memory": costs.memory,
        "baseline": costs.baseline,
    },
    "Heavy work": {
        "bulk": bulk.run,
        "backup": backup.run,
        "events": events.run,
        "beside": overload.beside_large,
        "large": overload.large_values,
    },
}
# Single short runs of every call, which are too noisy to publish. They run only when named.
SURVEYS: dict[str, Section] = {"wide": wide.run, "walks": walks.run}


def main() -> None:
    usual = {name: run for sections in CHAPTERS.values() for name, run in sections.items()}
    options = parse_options({name: str(run.__doc__) for name, run in (usual | SURVEYS).items()})

    # Unwinding stops the servers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    report, timings = Report(), []
    setup.describe(options, report)
    for title, sections in (CHAPTERS | {"Surveys": SURVEYS}).items():
        chosen = [name for name in sections if name in (options.sections or usual)]
        if chosen:
            report.heading(title)
        for name in chosen:
            started = time.monotonic()
            sections[name](options, report)
            timings.append(f"{name} {time.monotonic() - started:.0f}")
    report.summary()
    print(f"\nSeconds taken: {', '.join(timings)}.", file=sys.stderr)


try:
    main()
except BenchError as error:
    sys.exit("\n".join([f"\nThe run failed: {error}", *getattr(error, "__notes__", [])]))
