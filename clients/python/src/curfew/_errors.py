"""The ways in which a call fails."""

from typing import Any

from ._types import Fields, Window


class CurfewError(Exception):
    """A call that Curfew refused, or that got no answer. `code` is as in Curfew's reference."""

    status = 400
    code = "invalid_request"
    retry_after: float | None = None
    """Seconds until the same call may succeed, if Curfew said."""

    def __str__(self) -> str:
        return f"{self.code}: {super().__str__()}"

    @property
    def is_outage(self) -> bool:
        """Whether Curfew is down or cut off, so that the call itself may be sound."""
        return self.status in (503, 504)

    @property
    def is_survivable(self) -> bool:
        """Whether an application that only caches can carry on: Curfew is down, or has no room."""
        return self.is_outage or self.status in (413, 507)


class UnavailableError(CurfewError):
    """Curfew or its Redis could not be reached, and nothing was applied."""

    status = 503
    code = "unavailable"


class OutcomeUnknownError(CurfewError):
    """A write was sent and no answer came, so it may have been applied."""

    status = 504
    code = "outcome_unknown"


class LimitReachedError(CurfewError):
    """A counter or a quota would have passed its limit, so nothing was added."""

    status = 429
    code = "limit_reached"
    value: int | None
    """A counter's present value."""
    windows: dict[str, Window]
    """A quota's windows, by name."""


def read_error(status: int, problem: Any, retry_after: str = "") -> CurfewError:
    """Reads an error's JSON, which a proxy's error page lacks."""
    fields: Fields = problem if isinstance(problem, dict) else {}
    detail = fields.get("detail", f"status {status}, and not from Curfew")
    error: CurfewError
    if fields.get("code") == LimitReachedError.code:
        error = LimitReachedError(detail)
        error.value, error.windows = fields.get("value"), Window.read_all(fields)
    elif status == 503:
        error = UnavailableError(detail)
    elif status in (502, 504):
        error = OutcomeUnknownError(detail)
    else:
        error = CurfewError(detail)
        error.status, error.code = status, fields.get("code", "unexpected_answer")
    error.retry_after = float(retry_after) if retry_after.isdecimal() else None
    return error
