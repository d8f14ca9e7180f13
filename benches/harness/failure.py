"""The one way in which a run fails: a wrong answer or a broken tool, never a missed target."""

import time
from collections.abc import Callable

PATIENCE_SECONDS = 120


class BenchError(Exception):
    """The figures would not mean what they say."""


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise BenchError(otherwise)


def require_count(what: str, found: int, expected: int) -> None:
    require(found == expected, f"{what}: {found:,}, not {expected:,}")


def wait_until(condition: Callable[[], bool], what: str, poll_seconds: float = 0.01) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        require(time.monotonic() < give_up, f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(poll_seconds)
