"""States the hardware, the versions and the method, so that the figures can be repeated."""

import platform
import re
import shlex
import subprocess
import sys

from ..options import Options
from ..process import CPUS, proc_field
from ..report import Report
from ..wrk import CONNECTIONS


def version(*command: str) -> str:
    output = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.search(r"\d+\.\d+\.\d+", output.stdout + output.stderr)
    return found[0] if found else "unknown"


def describe(options: Options, report: Report) -> None:
    described = subprocess.run(["lscpu"], capture_output=True, text=True, check=True).stdout
    model = re.search(r"Model name:\s*(.*)", described)
    memory_gib = int(proc_field("meminfo", "MemTotal")) / 1024**2
    threads = " and ".join(map(str, options.threads))
    report.heading("Set-up")
    print(
        f"- Command: `{shlex.join(['benches/run', *sys.argv[1:]])}`",
        f"- Machine: {CPUS} CPUs ({model[1] if model else platform.machine()}), "
        f"{memory_gib:.0f} GiB, Linux {platform.release()}. "
        "The service, Redis and the load share them, over loopback TCP.",
        f"- Versions: Curfew {version(str(options.binary), '--version')}, "
        f"Redis {version('redis-server', '--version')}, "
        # Webdis has no flag that prints its version.
        f"Webdis {version('dpkg-query', '--show', 'webdis')}, nginx {version('nginx', '-v')}, "
        f"Varnish {version('varnishd', '-V')}, wrk {version('wrk', '--version')}.",
        f"- Method: a rate is the median of {options.rounds} alternating runs of "
        f"{options.seconds:g} s after a warm-up, with {CONNECTIONS} connections. CPU time is that "
        "of the server, its child processes and its Redis. Beside a peer, each server runs with "
        f"{threads} threads or workers, and its better figure counts. Answers are checked before "
        "they are timed, and an error status fails the run. Targets are in brackets.\n",
        sep="\n",
    )
