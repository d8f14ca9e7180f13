"""A client of Curfew, a cache whose entries end on calendar time."""

from ._async import AsyncCurfew
from ._blocking import Curfew
from ._errors import CurfewError, LimitReachedError, OutcomeUnknownError, UnavailableError
from ._types import Count, Deadline, Event, EventPage, Limits, Rule, Timing, Window

__all__ = [
    "AsyncCurfew",
    "Count",
    "Curfew",
    "CurfewError",
    "Deadline",
    "Event",
    "EventPage",
    "LimitReachedError",
    "Limits",
    "OutcomeUnknownError",
    "Rule",
    "Timing",
    "UnavailableError",
    "Window",
]
