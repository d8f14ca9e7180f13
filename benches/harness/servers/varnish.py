"""Varnish, in front of nginx's dictionary. It passes writes on, and only its hits are timed."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..failure import require_count
from ..process import HOST, free_port, is_listening, scratch_folder, serving
from .nginx import Dictionary, start_dictionary
from .redis import Redis
from .service import LIFETIME_SECONDS, Service

# Varnish always logs to shared memory. These are most of the records that a hit writes there.
UNLOGGED = ("ReqHeader", "RespHeader", "RespUnset", "Timestamp", "VCL_call", "VCL_return")


@dataclass(frozen=True)
class Varnish(Dictionary):
    folder: Path

    def fetches(self) -> int:
        """Requests to the backend so far."""
        command = ["varnishstat", "-n", str(self.folder), "-1", "-f", "MAIN.backend_req"]
        return int(subprocess.run(command, capture_output=True, check=True).stdout.split()[1])

    @contextmanager
    def audited(self) -> Iterator[None]:
        before = self.fetches()
        yield
        require_count("Varnish's misses", self.fetches() - before, 0)


@contextmanager
def start_varnish(redis: Redis, pools: int) -> Iterator[Service]:
    """Varnish has a thread for each request under way, so its setting is the pools of threads."""
    port = free_port()
    with start_dictionary(redis, 1) as backend, scratch_folder() as folder:
        command = ["varnishd", "-F", "-j", "none", "-n", str(folder), "-T", "none"]
        command += ["-a", f"{HOST}:{port}", "-b", f"{HOST}:{backend.port}"]
        command += ["-s", "malloc,256m", "-t", str(LIFETIME_SECONDS), "-p", f"thread_pools={pools}"]
        command += ["-p", "vsl_mask=" + ",".join(f"-{record}" for record in UNLOGGED)]
        with serving(command, lambda: is_listening(port)) as process:
            yield Varnish(port, process, folder)
