"""A private Redis or Redis Cluster, driven through redis-cli."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ..data import Keys
from ..failure import require, wait_until
from ..process import HOST, Process, free_port, is_listening, scratch_folder, serving

CLUSTER_SLOTS = 16384

# ARGV: the key template, the count, options of SET, the value.
FILL = """
local value = table.remove(ARGV)
for number = 0, ARGV[2] - 1 do
  redis.call('SET', string.format(ARGV[1], number), value, unpack(ARGV, 3))
end
"""

# The peers' increment. KEYS: the counter. ARGV: its lifetime in seconds.
INCREMENT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
return count
"""


@dataclass(frozen=True)
class Redis:
    port: int
    process: Process

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}"

    @property
    def cli(self) -> list[str]:
        return ["redis-cli", "-h", HOST, "-p", str(self.port)]

    def call(self, *words: str | int, last: bytes | None = None) -> str:
        """One command. `last` is a final argument too long for a command line."""
        command = [*self.cli, "-e", *([] if last is None else ["-x"]), *map(str, words)]
        result = subprocess.run(command, input=last, capture_output=True, check=False)
        require(result.returncode == 0, f"Redis refused {words[0]}: {result.stderr!r}")
        return result.stdout.decode().strip()

    def info(self, section: str) -> dict[str, str]:
        lines = self.call("INFO", section).splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def statistic(self, name: str) -> int:
        return int(self.info("stats")[name])

    def load_increment(self) -> str:
        """Returns the script's SHA."""
        return self.call("SCRIPT", "LOAD", INCREMENT)

    def fill(self, keys: Keys, value: bytes, *set_options: str | int) -> None:
        self.call("EVAL", FILL, 0, keys.template, keys.count, *set_options, last=value)

    def reset_statistics(self) -> None:
        self.call("CONFIG", "RESETSTAT")

    def longest_command_ms(self) -> float:
        """Since the statistics were reset."""
        longest = self.info("latencystats").values()
        return max(float(figure.removeprefix("p100=")) for figure in longest) / 1000


@contextmanager
def start_redis(*flags: str) -> Iterator[Redis]:
    port = free_port()
    with scratch_folder() as folder:
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--dir", str(folder)]
        command += ["--save", "", "--latency-tracking-info-percentiles", "100", *flags]
        with serving(command, lambda: is_listening(port)) as process:
            yield Redis(port, process)


@contextmanager
def start_replicated() -> Iterator[Redis]:
    """A primary whose one replica is online."""
    with (
        start_redis("--repl-diskless-sync-delay", "0") as primary,
        start_redis("--replicaof", HOST, str(primary.port)),
    ):
        wait_until(lambda: "state=online" in primary.call("INFO", "replication"), "the replica")
        yield primary


@contextmanager
def start_cluster(primaries: int = 3) -> Iterator[list[Redis]]:
    with ExitStack() as stack:
        nodes: list[Redis] = []
        for index in range(primaries):
            bus_port = str(free_port())
            flags = ("--cluster-enabled", "yes", "--cluster-port", bus_port)
            node = stack.enter_context(start_redis(*flags))
            first, end = (CLUSTER_SLOTS * n // primaries for n in (index, index + 1))
            node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            for earlier in nodes:
                earlier.call("CLUSTER", "MEET", HOST, node.port, bus_port)
            nodes.append(node)
        wait_until(
            lambda: all("cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes),
            "the Cluster to form",
            poll_seconds=0.1,
        )
        yield nodes
