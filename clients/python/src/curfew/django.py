"""A cache backend for Django: `BACKEND: "curfew.django.CurfewCache"`, `LOCATION: <url>`."""

import hashlib
import logging
import pickle
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from asgiref.sync import sync_to_async
from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache
from django.core.exceptions import ImproperlyConfigured

from . import Curfew, CurfewError, Rule, Timing

log = logging.getLogger("curfew")
MAX_KEY_BYTES = 1024
MAX_COUNT = 2**53 - 1
MAX_TTL_S = 3650 * 24 * 3600
DEADLINES = {"expires", "ttl", "at", "cron"}
MISSING = object()

# Django makes a backend for each thread and each async request, and they must share connections.
_shared_client = cache(Curfew)


def _in_thread(name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
    async def method(self: BaseCache, *args: Any, **kwargs: Any) -> Any:
        return await sync_to_async(getattr(self, name))(*args, **kwargs)

    return method


class CurfewCache(BaseCache):
    """While Curfew is down, a get is a miss and a set is dropped, each with a warning. Others raise."""

    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__(params)
        options = {name.lower(): value for name, value in params.get("OPTIONS", {}).items()}
        connection = {name: options.pop(name) for name in ("token", "timeout", "retry_for") if name in options}
        self.client = _shared_client(location, **connection)
        """The client underneath, for counters, quotas and events."""
        self._hold = options.pop("hold", None)
        self._max_age = options.pop("max_age", None)
        # With its colons left in, clearing the KEY_PREFIX "a" would clear "a:b" too.
        own_part = str(self.key_prefix).replace("%", "%25").replace(":", "%3A")
        self._prefix = f"{options.pop('prefix', 'django:')}{own_part}:"
        # Any backend takes these two. They mean nothing here, since Redis evicts by memory.
        options = {name: value for name, value in options.items() if name not in ("max_entries", "cull_frequency")}
        if unknown := options.keys() - Rule.__annotations__.keys():
            raise ImproperlyConfigured(f"CurfewCache does not know the OPTIONS {sorted(unknown)}")
        self._options = options

    def get(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        stored = MISSING
        with _surviving():
            stored = self.client.get(self._key(key, version), MISSING, max_age=self._max_age)
        return default if stored is MISSING else _load(stored)

    def get_many(self, keys: Iterable[Any], version: int | None = None) -> dict[Any, Any]:
        names = {self._key(key, version): key for key in keys}
        found = {}
        with _surviving():
            found = self.client.get_many(names, max_age=self._max_age)
        return {names[name]: _load(stored) for name, stored in found.items()}

    def get_or_set(self, key: Any, default: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> Any:
        """One caller in the whole fleet calls `default`, and the others wait or get the stand-in."""
        loaded = []

        def load() -> object:
            loaded.append(default() if callable(default) else default)
            return _dump(loaded[0])

        if (rule := self._rule(timeout)) is None:
            value = self.get(key, MISSING, version)
            return _load(load()) if value is MISSING else value
        stored = self.client.remember(self._key(key, version), load, hold=self._hold, max_age=self._max_age, **rule)
        # As with Django's own backends, a value that was set during the load wins.
        return self.get(key, loaded[0], version) if loaded else _load(stored)

    def has_key(self, key: Any, version: int | None = None) -> bool:
        with _surviving():
            return self.client.ttl(self._key(key, version)) is not None
        return False

    def set(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> None:
        name, rule = self._key(key, version), self._rule(timeout, value)
        if rule is None:
            self.client.delete(name)
            return
        with _surviving(replaced=lambda: self.client.delete(name)):
            self.client.put(name, _dump(value), **rule)

    def set_many(self, data: dict[Any, Any], timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> list[Any]:
        values = {self._key(key, version): _dump(value) for key, value in data.items()}
        if (rule := self._rule(timeout)) is None:
            self.client.delete_many(values)
            return []
        with _surviving(replaced=lambda: self.client.delete_many(values)):
            self.client.put_many(values, **rule)
            return []
        return list(data)

    def add(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        name, rule = self._key(key, version), self._rule(timeout, value)
        if rule is None:
            return self.client.ttl(name) is None
        return self.client.put_if_absent(name, _dump(value), **rule)

    def touch(self, key: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        if (rule := self._rule(timeout)) is None:
            return self.delete(key, version)
        timing = cast(Timing, {name: value for name, value in rule.items() if name in Timing.__annotations__})
        return self.client.set_ttl(self._key(key, version), **timing) is not None

    def incr(self, key: Any, delta: int = 1, version: int | None = None) -> int:
        try:
            return self._add_to(self._key(key, version), delta)
        except CurfewError as error:
            if error.code == "not_found":
                raise ValueError(f"Key '{key}' not found") from None
            raise

    def delete(self, key: Any, version: int | None = None) -> bool:
        name = self._key(key, version)
        if self.client.delete_if_present(name):
            return True
        # There may still be a stand-in, or a load under way that read the old data.
        self.client.delete(name)
        return False

    def delete_many(self, keys: Iterable[Any], version: int | None = None) -> None:
        self.client.delete_many([self._key(key, version) for key in keys])

    def clear(self) -> None:
        """Removes the entries of every version under this KEY_PREFIX, and no others."""
        self.client.delete_prefix(self._prefix)

    # Django's own forms of these go key by key, and its aincr is not atomic and resets the deadline.
    aget_many = _in_thread("get_many")
    aget_or_set = _in_thread("get_or_set")
    ahas_key = _in_thread("has_key")
    aset_many = _in_thread("set_many")
    aincr = _in_thread("incr")
    adelete_many = _in_thread("delete_many")

    def _add_to(self, name: str, delta: int) -> int:
        try:
            if _is_count(delta):
                return self.client.increment(name, delta, expires="keep").value
        except CurfewError as error:
            if error.code not in ("not_a_counter", "counter_overflow"):
                raise
        # Curfew does not add to a float, a huge integer, or a value that was written with `stale`.
        return cast(int, _load(self.client._update(name, lambda stored: _dump(_load(stored) + delta))))

    def _key(self, key: Any, version: int | None) -> str:
        """Django allows any text. What Curfew would refuse becomes "#" and a hash."""
        made = self.make_and_validate_key(key, version)
        whole = (self._prefix + made).encode(errors="surrogatepass")
        text = whole.decode(errors="replace")
        if len(whole) <= MAX_KEY_BYTES and text == self._prefix + made and not made.startswith("#"):
            return text
        return f"{self._prefix}#{hashlib.sha256(whole).hexdigest()}"

    def _rule(self, timeout: Any, value: object = None) -> Rule | None:
        """A call's own timeout replaces the deadline in OPTIONS. None means "do not cache"."""
        options = dict(self._options)
        if _is_count(value):
            # It may be a counter, and `stale` would make each incr take the slow way.
            options.pop("stale", None)
        if timeout is DEFAULT_TIMEOUT:
            if DEADLINES & options.keys():
                return cast(Rule, options)
            timeout = self.default_timeout
        if timeout is not None and timeout <= 0:
            return None
        rest = {name: value for name, value in options.items() if name not in {*DEADLINES, "anchor", "jitter"}}
        if timeout is None or timeout > MAX_TTL_S:
            rest.pop("stale", None)
            return cast(Rule, {**rest, "expires": "never"})
        return cast(Rule, {**rest, "ttl": max(timeout, 0.001)})


@contextmanager
def _surviving(replaced: Callable[[], None] | None = None) -> Iterator[None]:
    try:
        yield
    except CurfewError as error:
        if not error.is_survivable and error.status != 422:
            raise
        log.warning("Going on without the cache: %s", error)
        if replaced and not error.is_outage:
            # Curfew is up and refused the new value, so the old one must not be served in its place.
            replaced()


def _is_count(value: object) -> bool:
    return type(value) is int and abs(value) <= MAX_COUNT


def _dump(value: object) -> object:
    """Integers stay JSON, so that Curfew can add to them."""
    return value if _is_count(value) else pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _load(stored: Any) -> Any:
    return pickle.loads(stored) if isinstance(stored, bytes) else stored
