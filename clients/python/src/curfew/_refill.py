"""`remember`: gets the value, or the lease that lets this caller load it."""

import logging
from collections.abc import Callable
from typing import Any

from ._calls import put_request
from ._errors import CurfewError
from ._steps import Answer, Effect, Load, Request, Sender, Steps
from ._types import Duration, Rule
from ._wire import path, query

log = logging.getLogger("curfew")
WAIT_S = 5


def remember(
    sender: Sender, key: str, loader: Callable[[], object], hold: Duration | None, max_age: Duration | None, rule: Rule
) -> Steps[Any]:
    leases = path("/v1/leases/", key)
    answer = None
    try:
        answer = yield from _value_or_lease(sender, leases, hold, max_age)
    except CurfewError as error:
        if not error.is_survivable:
            raise
        log.warning("Loading without Curfew: %s", error)
    if answer is None:
        return (yield Load(loader))
    if answer.status == 200:
        return answer.value()

    lease = answer.json()["lease"]
    release = Request("DELETE", leases + query({"lease": lease}))
    try:
        value = yield Load(loader)
    except GeneratorExit:
        raise
    except BaseException as error:
        # A caller that is cancelled hands the lease on too, but gets no stand-in.
        stand_in = yield from _release(sender, release)
        if stand_in is None or not isinstance(error, Exception):
            raise
        log.warning("The loader failed, so the value from before stands in", exc_info=error)
        return stand_in.value()

    try:
        yield from sender.send(Effect.ONCE, put_request(key, value, {**rule, "lease": lease}))
    except Exception as error:
        yield from _release(sender, release)
        # 412: the key was written or deleted during the load. 422: its period ended meanwhile.
        # The value is right for this caller, who asked before that, but not for later ones.
        if not isinstance(error, CurfewError) or not (error.is_survivable or error.status in (412, 422)):
            raise
        if error.is_survivable:
            log.warning("The loaded value may not be cached: %s", error)
    return value


def _value_or_lease(sender: Sender, leases: str, hold: Duration | None, max_age: Duration | None) -> Steps[Answer]:
    # The first request does not wait, so that a Curfew that hangs is noticed in the usual time.
    wait_s = 0
    while True:
        request = Request("POST", leases + query({"hold": hold, "max_age": max_age, "wait": wait_s}), wait_s=wait_s)
        answer = yield from sender.send(Effect.READ, request, tolerate="lease_held")
        if answer.status != 409:
            return answer
        wait_s = WAIT_S


def _release(sender: Sender, release: Request) -> Steps[Answer | None]:
    """Hands the lease on, and returns the stand-in if there is one. If this fails, the hold runs out."""
    try:
        answer = yield from sender.send(Effect.REPEATABLE, release)
    except CurfewError as error:
        log.warning("The lease was not handed on: %s", error)
        return None
    return answer if answer.status == 200 else None
