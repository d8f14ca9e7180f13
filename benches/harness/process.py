"""Starts servers on loopback and reads what they use from /proc."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .failure import BenchError, require, wait_until

HOST = "127.0.0.1"
CPUS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Process:
    pid: int

    def family(self) -> list[int]:
        """This process and its children, in which nginx and Varnish do their work."""
        members = [self.pid]
        for entry in Path("/proc").glob("[0-9]*"):
            # Any process may end while the others are being read.
            with suppress(OSError):
                if int(proc_field(f"{entry.name}/status", "PPid")) == self.pid:
                    members.append(int(entry.name))
        return members

    def cpu_seconds(self) -> float:
        """User and system time of the family. `stat` counts in 10 ms, which is too coarse."""
        # Python lacks clock_getcpuclockid(3). This is the id that it gives on Linux.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.family())

    def kill(self) -> None:
        for pid in self.family():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def peak_mib(self) -> float:
        """The most that was resident since the process started."""
        return int(proc_field(f"{self.pid}/status", "VmHWM")) / 1024


def proc_field(file: str, name: str) -> str:
    for line in Path("/proc", file).read_text().splitlines():
        field, _, value = line.partition(":")
        if field.strip() == name:
            return value.strip().removesuffix(" kB")
    raise BenchError(f"/proc/{file} has no {name}")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # An embedded Redis may still be writing while its folder is removed.
    with tempfile.TemporaryDirectory(prefix="curfew-bench-", ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def spawned(command: Sequence[str]) -> Iterator["subprocess.Popen[str]"]:
    """A tool whose output the caller reads, killed when the block ends."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def serving(command: Sequence[str], is_ready: Callable[[], bool]) -> Iterator[Process]:
    """A server that is ready, killed when the block ends. A failure gains the end of its log."""
    # A shell's own settings must not point a benchmark at a Redis that holds real data.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("CURFEW_", "REDIS_"))}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as child,
    ):
        try:
            wait_until(lambda: child.poll() is not None or is_ready(), f"{command[0]} to start")
            require(child.poll() is None, f"{command[0]} exited with {child.returncode}")
            yield Process(child.pid)
        except BenchError as error:
            log.seek(0)
            error.add_note(f"--- {command[0]} logged:\n{''.join(log.readlines()[-5:])}")
            raise
        finally:
            if child.poll() is None:
                Process(child.pid).kill()
