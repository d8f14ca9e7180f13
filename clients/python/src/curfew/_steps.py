"""What the blocking and the async client share: sending, retrying and batching, with no I/O.

Each call is a generator. It yields a step for its client to perform, and is sent the result or
thrown the exception. So every decision is written once, and the clients only wait in their own way.
"""

import json
import random
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar
from urllib.parse import urlsplit

from . import _wire
from ._errors import CurfewError, OutcomeUnknownError, UnavailableError, read_error
from ._types import Fields

T = TypeVar("T")
FIRST_PAUSE_S = 0.05
BATCH_OPERATIONS = 1000
BATCH_BYTES = 4 << 20


class Effect(Enum):
    """What a call does, which decides whether it may be sent again after its answer was lost."""

    READ = auto()
    REPEATABLE = auto()
    ONCE = auto()


@dataclass(slots=True)
class Request:
    method: str
    target: str
    body: bytes | None = None
    headers: dict[str, str] | None = None
    wait_s: float = 0
    """How long Curfew may hold the call or work on it, beyond the usual time limit."""


@dataclass(slots=True)
class Pause:
    seconds: float


@dataclass(slots=True)
class Load:
    loader: Callable[[], object]


@dataclass(slots=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def value(self) -> Any:
        return _wire.decode(self.body, self.headers.get("Content-Type", ""))

    def json(self) -> Fields:
        fields: Fields = json.loads(self.body.decode())
        return fields

    def raise_error(self, tolerate: str = "") -> None:
        """Raises the error that this answer holds, unless its code is `tolerate`."""
        error = read_error(self.status, self.value(), self.headers.get("Retry-After", ""))
        if error.code != tolerate:
            raise error


Steps = Generator[Request | Pause | Load, Any, T]


class Sender:
    """One client's address and token, and its rules for retrying."""

    def __init__(self, url: str, token: str | None, retry_for: float) -> None:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            raise ValueError("Curfew's URL must look like http://localhost:8080, with no password")
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self.base_path = parts.path.rstrip("/")
        self.headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._retry_for = retry_for
        # After a call has used up its retries, others get one attempt each until this time or until
        # one succeeds, so that an outage does not hold every caller for the whole limit.
        self._hasty_until = 0.0

    def send(self, effect: Effect, request: Request, tolerate: str = "") -> Steps[Answer]:
        """Raises for every error but the one whose code is `tolerate`."""
        started = time.monotonic()
        failures: list[CurfewError] = []
        while True:
            try:
                answer: Answer = yield request
                if answer.status >= 300:
                    answer.raise_error(tolerate)
            except CurfewError as error:
                failures.append(error)
                yield self._pause_or_raise(effect, started, failures)
            else:
                self._hasty_until = 0
                return answer

    def batch(self, effect: Effect, op: str, operations: Mapping[str, Fields]) -> Steps[dict[str, Fields]]:
        """Runs one operation on many keys, and returns the results of those that were found."""
        pending = {
            key: _wire.dump({"op": op, "key": _wire.check_key(key), **fields}) for key, fields in operations.items()
        }
        found: dict[str, Fields] = {}
        started = time.monotonic()
        failures: list[CurfewError] = []
        while pending:
            try:
                yield from self._attempt_some(op, pending, found)
            except CurfewError as error:
                failures.append(error)
                yield self._pause_or_raise(effect, started, failures)
            else:
                started, failures, self._hasty_until = time.monotonic(), [], 0
        return found

    def _pause_or_raise(self, effect: Effect, started: float, failures: list[CurfewError]) -> Pause:
        """Decides whether a request that has failed in these ways is sent again, and when."""
        last = failures[-1]
        unknown = next((error for error in failures if isinstance(error, OutcomeUnknownError)), None)
        if not last.is_outage or (unknown and effect is Effect.ONCE):
            raise last
        pause = (last.retry_after or 0) + FIRST_PAUSE_S * 2 ** (len(failures) - 1) * random.uniform(0.5, 1)
        now = time.monotonic()
        if now + pause <= started + self._retry_for and now >= self._hasty_until:
            return Pause(pause)
        self._hasty_until = now + self._retry_for
        if unknown and effect is Effect.READ:
            raise UnavailableError(*last.args)
        # A later 503 does not undo an earlier attempt that may have been applied.
        raise unknown or last

    def _attempt_some(self, op: str, pending: dict[str, bytes], found: dict[str, Fields]) -> Steps[None]:
        """Sends what fits in one request. Results that are final leave `pending`; a retry sends the rest."""
        keys: list[str] = []
        size = 0
        for key, operation in pending.items():
            size += len(operation)
            if keys and (len(keys) == BATCH_OPERATIONS or size > BATCH_BYTES):
                break
            keys.append(key)
        body = b'{"operations":[%b]}' % b",".join(pending[key] for key in keys)
        answer: Answer = yield Request("POST", "/v1/batch", body, {"Content-Type": _wire.JSON})
        if answer.status >= 300:
            answer.raise_error()

        errors: list[CurfewError] = []
        for key, result in zip(keys, answer.json()["results"], strict=True):
            if result["status"] < 300:
                found[key] = result
            elif result["code"] != "not_found":
                errors.append(read_error(result["status"], result))
                continue
            del pending[key]
        if op == "get" and len(errors) < len(keys):
            # The answer was full, so the next request asks for these values again.
            errors = [error for error in errors if error.status != 413]
        if errors:
            raise max(errors, key=lambda error: (not error.is_outage, error.status))
