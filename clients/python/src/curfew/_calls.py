"""The plain calls. Both clients offer each under the same name, with the same parameters."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from ._errors import CurfewError
from ._steps import Effect, Request, Sender, Steps
from ._types import Count, Deadline, Duration, Fields, Instant, Limits, Rule, Timing, Window
from ._wire import decode_fields, encode, encode_fields, fields, path, query

CACHE = "/v1/cache/"
WALK_S = 300
"""How long a call that walks many entries may take."""


def get(self: Sender, key: str, default: Any = None, *, max_age: Duration | None = None) -> Steps[Any]:
    """Gets a value. With `max_age`, a replica may answer from a copy that was confirmed that recently."""
    target = path(CACHE, key) + ("" if max_age is None else query({"max_age": max_age}))
    answer = yield from self.send(Effect.READ, Request("GET", target), tolerate="not_found")
    return answer.value() if answer.status == 200 else default


def get_many(self: Sender, keys: Iterable[str], *, max_age: Duration | None = None) -> Steps[dict[str, Any]]:
    """Gets the values that are there, by key."""
    found = yield from self.batch(Effect.READ, "get", _each(keys, {"max_age": max_age}))
    return {key: decode_fields(result) for key, result in found.items()}


def put(self: Sender, key: str, value: object, **rule: Unpack[Rule]) -> Steps[Deadline]:
    """Stores bytes as they are, or any other value as JSON, replacing any entry."""
    answer = yield from self.send(Effect.REPEATABLE, put_request(key, value, rule))
    return Deadline.read(answer.json())


def put_if_absent(self: Sender, key: str, value: object, **rule: Unpack[Rule]) -> Steps[bool]:
    """Stores a value only if there is no entry, and says whether it did."""
    request = put_request(key, value, rule, {"If-None-Match": "*"})
    return (yield from self.send(Effect.ONCE, request, tolerate="precondition_failed")).status != 412


def put_many(self: Sender, values: Mapping[str, object], **rule: Unpack[Rule]) -> Steps[dict[str, Deadline]]:
    """Stores many values under one rule. If it raises, some may have been stored."""
    shared = fields(rule)
    operations = {key: shared | encode_fields(value) for key, value in values.items()}
    return _deadlines((yield from self.batch(Effect.REPEATABLE, "put", operations)))


def delete(self: Sender, key: str) -> Steps[None]:
    """Deletes an entry and its stand-in, and keeps a load that is under way from being stored."""
    yield from self.send(Effect.REPEATABLE, Request("DELETE", path(CACHE, key)))


def delete_if_present(self: Sender, key: str) -> Steps[bool]:
    """Deletes an entry only if it has not ended. True means that it will yield no event."""
    request = Request("DELETE", path(CACHE, key), headers={"If-Match": "*"})
    return (yield from self.send(Effect.ONCE, request, tolerate="precondition_failed")).status != 412


def delete_many(self: Sender, keys: Iterable[str]) -> Steps[None]:
    """Deletes many entries. If it raises, some may have been deleted."""
    yield from self.batch(Effect.REPEATABLE, "delete", _each(keys, {}))


def delete_prefix(self: Sender, prefix: str) -> Steps[int]:
    """Deletes every entry whose key starts with the prefix, and says how many there were."""
    request = Request("DELETE", "/v1/cache" + query({"prefix": prefix}), wait_s=WALK_S)
    return int((yield from self.send(Effect.REPEATABLE, request)).json()["deleted"])


def cut_off(self: Sender, group: str, *, grace: Duration | None = None) -> Steps[int]:
    """Ends every member of a group, now or after `grace`, and says how many there were."""
    request = Request("POST", path("/v1/groups/", group) + "/cutoff" + query({"grace": grace}), wait_s=WALK_S)
    return int((yield from self.send(Effect.REPEATABLE, request)).json()["members"])


def ttl(self: Sender, key: str) -> Steps[Deadline | None]:
    """When an entry ends, or None if there is no entry."""
    return _deadline(self, Effect.READ, Request("GET", path("/v1/ttl/", key)))


def ttl_many(self: Sender, keys: Iterable[str]) -> Steps[dict[str, Deadline]]:
    """The deadlines of the entries that are there, by key."""
    return _deadlines((yield from self.batch(Effect.READ, "get_ttl", _each(keys, {}))))


def set_ttl(self: Sender, key: str, **rule: Unpack[Timing]) -> Steps[Deadline | None]:
    """Changes only an entry's deadline. Returns None if there is no entry."""
    return _deadline(self, Effect.ONCE, Request("PUT", path("/v1/ttl/", key) + query(rule)))


def set_ttl_many(self: Sender, keys: Iterable[str], **rule: Unpack[Timing]) -> Steps[dict[str, Deadline]]:
    """Changes the deadlines of the entries that are there, and returns them by key."""
    return _deadlines((yield from self.batch(Effect.ONCE, "set_ttl", _each(keys, rule))))


def increment(
    self: Sender,
    key: str,
    by: int = 1,
    *,
    max: int | None = None,
    min: int | None = None,
    idempotency_key: str | None = None,
    **rule: Unpack[Rule],
) -> Steps[Count]:
    """Adds to a counter, or raises LimitReachedError. The rule applies only when this creates it."""
    target = path("/v1/counters/", key) + query({"by": by, "max": max, "min": min, **rule})
    count = yield from _add(self, target, idempotency_key)
    return Count(count["value"], count.get("remaining"), Deadline.read(count))


def charge(
    self: Sender,
    key: str,
    by: int = 1,
    *,
    from_: Instant | None = None,
    idempotency_key: str | None = None,
    **limits: Unpack[Limits],
) -> Steps[dict[str, Window]]:
    """Charges every window of a quota, or raises LimitReachedError. A refund needs `from_`."""
    target = path("/v1/quotas/", key) + query({"by": by, "from": from_, **limits})
    return Window.read_all((yield from _add(self, target, idempotency_key)))


def quota(self: Sender, key: str, **limits: Unpack[Limits]) -> Steps[dict[str, Window]]:
    """Shows a quota's windows, and charges nothing."""
    answer = yield from self.send(Effect.READ, Request("GET", path("/v1/quotas/", key) + query(limits)))
    return Window.read_all(answer.json())


def update(self: Sender, key: str, change: Callable[[Any], object]) -> Steps[Any]:
    """Replaces a value with `change(value)`, atomically, and keeps its deadline. Returns the new value."""
    while True:
        old = yield from self.send(Effect.READ, Request("GET", path(CACHE, key)))
        new = change(old.value())
        request = put_request(key, new, {"expires": "keep"}, {"If-Match": old.headers["ETag"]})
        if (yield from self.send(Effect.ONCE, request, tolerate="precondition_failed")).status != 412:
            return new


def put_request(
    key: str, value: object, params: Mapping[str, object], condition: dict[str, str] | None = None
) -> Request:
    body, content_type = encode(value)
    return Request("PUT", path(CACHE, key) + query(params), body, {"Content-Type": content_type, **(condition or {})})


def _each(keys: Iterable[str], params: Mapping[str, object]) -> dict[str, Fields]:
    if isinstance(keys, str):
        raise TypeError("expected a list of keys, and got one key")
    return dict.fromkeys(keys, fields(params))


def _deadline(sender: Sender, effect: Effect, request: Request) -> Steps[Deadline | None]:
    answer = yield from sender.send(effect, request, tolerate="not_found")
    return Deadline.read(answer.json()) if answer.status == 200 else None


def _deadlines(found: dict[str, Fields]) -> dict[str, Deadline]:
    return {key: Deadline.read(result) for key, result in found.items()}


def _add(sender: Sender, target: str, idempotency_key: str | None) -> Steps[Fields]:
    if idempotency_key is None:
        return (yield from sender.send(Effect.ONCE, Request("POST", target))).json()
    if not (idempotency_key.isascii() and idempotency_key.isprintable()):
        raise CurfewError("an idempotency key must be printable ASCII")
    request = Request("POST", target, headers={"Idempotency-Key": idempotency_key})
    return (yield from sender.send(Effect.REPEATABLE, request)).json()
