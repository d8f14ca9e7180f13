"""Runs the chosen sections in turn. Tables go to stdout, progress to stderr."""

import resource
import signal
import sys
import time
from collections.abc import Callable

from .failure import BenchError
from .options import Options, parse_options
from .report import Report
from .sections import (
    batches,
    bulk,
    deadline,
    events,
    memory,
    overheads,
    overload,
    setup,
    throughput,
    walks,
    wide,
)

SECTIONS: dict[str, Callable[[Options, Report], None]] = {
    "throughput": throughput.run,
    "limit": overheads.limit,
    "single": overheads.single_client,
    "costs": overheads.feature_costs,
    "batches": batches.run,
    "memory": memory.run,
    "bulk": bulk.run,
    "reports": walks.reports,
    "deadline": deadline.run,
    "events": events.run,
    "mixed": overload.mixed,
    "large": overload.large_values,
    "idle": overload.idle_connections,
    "wide": wide.run,
    "walks": walks.run,
}


def main() -> None:
    titles = {name: str(section.__doc__).removesuffix(".") for name, section in SECTIONS.items()}
    options = parse_options(titles)

    # Unwinding stops the servers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    report = Report()
    setup.describe(options, report)
    for name in options.sections:
        started = time.monotonic()
        report.heading(titles[name])
        SECTIONS[name](options, report)
        print(f"[{name} took {time.monotonic() - started:.0f} s]", file=sys.stderr)
    report.summary()


try:
    main()
except BenchError as error:
    sys.exit("\n".join([f"\nThe run failed: {error}", *getattr(error, "__notes__", [])]))
