"""Gives many keys one deadline that comes soon after the last of them is stored."""

import time
from collections.abc import Callable

from .data import Keys
from .failure import require
from .measure import timed

# Stores the keys with a deadline in Unix milliseconds.
Fill = Callable[[Keys, int], None]


def unix_ms_in(seconds: float) -> int:
    return round((time.time() + seconds) * 1000)


def seconds_until(unix_ms: int) -> float:
    return unix_ms / 1000 - time.time()


def sleep_until(unix_ms: int) -> None:
    time.sleep(max(0, seconds_until(unix_ms)))


def fill_with_one_deadline(fill: Fill, keys: Keys, spare_seconds: float) -> int:
    """Returns the deadline, which is at least `spare_seconds` away."""
    # The deadline is needed before the first write, so a tenth is stored first to learn the pace.
    tenth = Keys(keys.prefix, keys.count // 10)
    expected = 10 * timed(lambda: fill(tenth, unix_ms_in(3600))).seconds
    deadline = unix_ms_in(2 * expected + spare_seconds + 0.5)
    fill(keys, deadline)
    require(
        seconds_until(deadline) >= spare_seconds,
        f"storing {keys.count:,} keys took far longer than {expected:.1f} s: is the machine busy?",
    )
    return deadline
