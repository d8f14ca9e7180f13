"""What calls take and what they return."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any, Self, TypedDict

Duration = str | timedelta | float
"""Text such as "15m", a timedelta, or seconds."""
Instant = str | datetime | date
"""A datetime without an offset is read in the call's `tz`."""
Fields = dict[str, Any]


class Timing(TypedDict, total=False):
    """When an entry ends. Each is the parameter of that name in Curfew's manual."""

    expires: str
    ttl: Duration
    at: Instant | time
    cron: str
    tz: str | tzinfo
    anchor: Instant
    until: Instant
    jitter: Duration
    from_: Instant


class Rule(Timing, total=False):
    """When an entry ends, and what else a write says about it."""

    stale: Duration
    groups: Sequence[str]
    notify: bool


class Limits(TypedDict, total=False):
    """A quota's limit for each window, and whose calendar counts."""

    minute: int
    hour: int
    day: int
    week: int
    month: int
    quarter: int
    year: int
    tz: str | tzinfo
    anchor: Instant


@dataclass(frozen=True, slots=True)
class Deadline:
    """When an entry ends, and how long that was from the answer. Both are None if it never does."""

    expires_at: datetime | None
    ttl: timedelta | None

    @classmethod
    def read(cls, answer: Fields) -> Self:
        if answer["expires_at"] is None:
            return cls(None, None)
        return cls(datetime.fromisoformat(answer["expires_at"]), timedelta(milliseconds=answer["ttl_ms"]))


@dataclass(frozen=True, slots=True)
class Count:
    """A counter after an increment. `remaining` is None if the call gave no limit."""

    value: int
    remaining: int | None
    deadline: Deadline


@dataclass(frozen=True, slots=True)
class Window:
    """The state of one of a quota's windows."""

    max: int
    value: int
    remaining: int
    resets_at: datetime

    @classmethod
    def read_all(cls, answer: Fields) -> dict[str, Self]:
        return {
            name: cls(state["max"], state["value"], state["remaining"], datetime.fromisoformat(state["resets_at"]))
            for name, state in answer.get("windows", {}).items()
        }


@dataclass(frozen=True, slots=True)
class Event:
    """The end of an entry that was written with `notify`. A value over 64 KiB is omitted."""

    id: str
    key: str
    expires_at: datetime
    value: Any
    value_omitted: bool


@dataclass(frozen=True, slots=True)
class EventPage:
    """Handle the events, and then save the cursor. It also moves past other keys' events."""

    events: list[Event]
    cursor: str
