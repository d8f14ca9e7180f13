"""Reads the `console` blocks of a Markdown page as commands and answers, runs them, and compares.

A command starts with `$ ` and goes on while a line ends in a backslash or a quote is open. The lines after it are its
output, in which `...` stands for anything and the parts in VARYING may differ. Offsets must match, so examples use
zones without daylight saving.
"""

import re
import subprocess
from dataclasses import dataclass

from service import Service

DOCUMENTED_ADDRESS = "localhost:8080"
DATE = r"\d{4}-\d\d-\d\d"
VARYING = [
    rf"{DATE}(?=T\d\d:00:00[Z+-])",  # A whole hour comes from a calendar rule, so only its date varies.
    rf"{DATE}T\d\d:\d\d:\d\d(?:\.\d+)?",
    r'"ttl_seconds": ?\d+',
    r'"ttl_ms": ?\d+',
    r'"id": ?"\d+-[^"]+"',
    r'"cursor": ?"[^"]+"',
    r'"lease": ?"[^"]+"',
    r'"etag": ?"(?:\\"|[^"])+"',
]


@dataclass
class Step:
    command: str
    output: str = ""

    def is_open(self) -> bool:
        unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)#.*""", "", self.command)
        return self.command.endswith("\\") or "'" in unquoted or '"' in unquoted

    def accepts(self, output: str) -> bool:
        # Splitting on one group for each wildcard yields text, then a slot for each group, then text again.
        wildcards = [".*", *VARYING]
        pieces = re.split("|".join(f"({part})" for part in [r"\.\.\.", *VARYING]), self.output.strip())
        pattern = ""
        for index, piece in enumerate(pieces):
            slot = index % (len(wildcards) + 1)
            if piece:
                pattern += wildcards[slot - 1] if slot else re.escape(piece)
        return re.fullmatch(pattern, output.strip(), re.DOTALL) is not None


def read_steps(markdown: str) -> list[Step]:
    steps: list[Step] = []
    for block in re.findall(r"^```console\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE):
        assert block.startswith("$ "), f"a console block must start with a command:\n{block}"
        for line in block.splitlines():
            if line.startswith("$ "):
                steps.append(Step(line[2:]))
            elif steps[-1].is_open():
                steps[-1].command += f"\n{line}"
            else:
                steps[-1].output += f"{line}\n"
    return steps


def mismatches(steps: list[Step], service: Service) -> list[str]:
    """Runs the steps in one shell, so that variables carry over, and describes each that differs from the page."""
    script = f"set -euo pipefail\nredis-cli() {{ command redis-cli --no-raw -s '{service.redis_socket}' \"$@\"; }}\n"
    script += "".join(f"{step.command}\nprintf '\\0'\n" for step in steps)
    script = script.replace(DOCUMENTED_ADDRESS, service.address)
    shell = subprocess.run(
        ["bash", "-c", script],
        cwd=service.redis_socket.parent,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    outputs = shell.stdout.split("\0")[:-1]
    found = [
        f"$ {step.command}\nshown:  {step.output.strip()}\nactual: {output.strip()}"
        for step, output in zip(steps, outputs, strict=False)
        if not step.accepts(output)
    ]
    if len(outputs) < len(steps):
        found.append(f"$ {steps[len(outputs)].command}\nfailed with status {shell.returncode}: {shell.stderr[-300:]}")
    return found
