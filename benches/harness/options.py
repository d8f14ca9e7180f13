"""The command line."""

import argparse
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .failure import require

PROJECT = Path(__file__).parents[2]
UNITS = {"": 1, "k": 1000, "m": 1_000_000}

DEFAULTS = {"seconds": 0.5, "rounds": 3, "sizes": "310,1100,23k,130k", "keys": "1m"}
QUICK = {"seconds": 0.2, "rounds": 1, "keys": "100k"}


@dataclass(frozen=True)
class Options:
    binary: Path
    baseline: Path | None
    sections: list[str]
    seconds: float
    rounds: int
    sizes: list[int]
    threads: list[int]
    keys: int
    only: re.Pattern[str]
    curfew_flags: list[str]

    def wants(self, row: str) -> bool:
        return self.only.search(row) is not None


def amount(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d*)([km]?)", text.strip().lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 256, 20k or 1m")
    return int(match[1]) * UNITS[match[2]]


def amounts(text: str) -> list[int]:
    return sorted({amount(part) for part in text.split(",")})


def row_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from error


def program(text: str) -> Path:
    if not (Path(text).is_file() and os.access(text, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a program")
    return Path(text).resolve()


def as_flags(settings: Mapping[str, object]) -> str:
    return " ".join(f"--{name} {value}" for name, value in settings.items())


def parse_options(sections: Mapping[str, str]) -> Options:
    """`sections` maps each name to a line about it."""
    listing = "\n".join(f"  {name:12}{about}" for name, about in sections.items())
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description=f"Prints Markdown tables.\nDefaults: {as_flags(DEFAULTS)}",
        epilog=f"sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="by default all but wide and walks")
    add("--quick", action="store_true", help=f"other defaults: {as_flags(QUICK)}")
    add("--seconds", type=float, help="the length of one run of wrk")
    add("--rounds", type=amount, help="the runs of which a figure is the median")
    add("--sizes", type=amounts, help="value sizes in bytes, for throughput and local")
    add("--keys", type=amount, help="the keys in bulk and deadline; others take a share")
    add("--baseline", type=program, help="another Curfew binary, for the section baseline")
    add("--threads", type=amounts, default="1,2", help="thread counts to try (%(default)s)")
    add("--only", type=row_pattern, default="", help="a regex on rows: throughput, bulk, wide")
    add("--curfew-flags", type=shlex.split, default="", help="as in --curfew-flags='--pool-size 4'")
    parser.set_defaults(**DEFAULTS | (QUICK if parser.parse_intermixed_args().quick else {}))
    arguments = vars(parser.parse_intermixed_args())
    del arguments["quick"]

    if unknown := [name for name in arguments["sections"] if name not in sections]:
        parser.error(f"no section {unknown[0]!r}; choose from {', '.join(sections)}")
    if not 0.1 <= arguments["seconds"] <= 60:
        parser.error("--seconds must be from 0.1 to 60")
    if arguments["keys"] < 100_000:
        parser.error("--keys must be at least 100k")
    if "baseline" in arguments["sections"] and not arguments["baseline"]:
        parser.error("the section baseline needs --baseline")
    return Options(binary=curfew_binary(), **arguments)


def curfew_binary() -> Path:
    if named := os.environ.get("CURFEW_BIN"):
        require(os.access(named, os.X_OK), f"CURFEW_BIN is {named}, which is not a program")
        return Path(named).resolve()
    build = subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT, check=False)
    require(build.returncode == 0, "the release build failed")
    return PROJECT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "curfew"
