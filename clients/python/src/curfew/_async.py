"""The client for asyncio."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast, overload

from . import _calls, _events, _refill
from ._steps import Load, Request, Sender, Steps
from ._types import Duration, EventPage, Rule

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    call: Callable[Concatenate[Sender, P], Steps[T]],
) -> Callable[Concatenate["AsyncCurfew", P], Coroutine[Any, Any, T]]:
    @wraps(call, assigned=("__name__", "__doc__"))
    async def method(self: "AsyncCurfew", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(call(self._sender, *args, **kwargs))

    return method


class AsyncCurfew:
    """`Curfew` for asyncio, with the same calls. It may be made before the event loop starts."""

    def __init__(self, url: str, *, token: str | None = None, timeout: float = 5, retry_for: float = 3) -> None:
        # aiohttp takes a while to import, and programs that block never need it.
        from ._aiohttp import Connections

        self._sender = Sender(url, token, retry_for)
        self._connections = Connections(self._sender, timeout)

    get = _method(_calls.get)
    get_many = _method(_calls.get_many)
    put = _method(_calls.put)
    put_if_absent = _method(_calls.put_if_absent)
    put_many = _method(_calls.put_many)
    delete = _method(_calls.delete)
    delete_if_present = _method(_calls.delete_if_present)
    delete_many = _method(_calls.delete_many)
    delete_prefix = _method(_calls.delete_prefix)
    cut_off = _method(_calls.cut_off)
    ttl = _method(_calls.ttl)
    ttl_many = _method(_calls.ttl_many)
    set_ttl = _method(_calls.set_ttl)
    set_ttl_many = _method(_calls.set_ttl_many)
    increment = _method(_calls.increment)
    charge = _method(_calls.charge)
    quota = _method(_calls.quota)

    @overload
    async def remember(
        self,
        key: str,
        loader: Callable[[], Awaitable[T]],
        *,
        hold: Duration | None = None,
        max_age: Duration | None = None,
        **rule: Unpack[Rule],
    ) -> T: ...

    @overload
    async def remember(
        self,
        key: str,
        loader: Callable[[], T],
        *,
        hold: Duration | None = None,
        max_age: Duration | None = None,
        **rule: Unpack[Rule],
    ) -> T: ...

    async def remember(
        self,
        key: str,
        loader: Callable[[], object],
        *,
        hold: Duration | None = None,
        max_age: Duration | None = None,
        **rule: Unpack[Rule],
    ) -> Any:
        """As `Curfew.remember`. A caller that is cancelled during its load hands the lease on."""
        return await self._run(_refill.remember(self._sender, key, loader, hold, max_age, rule))

    async def events(self, after: str | None = None, *, prefix: str | None = None) -> AsyncIterator[EventPage]:
        """As `Curfew.events`."""
        while True:
            page = await self._run(_events.next_page(self._sender, after, prefix))
            after = page.cursor
            yield page

    async def aclose(self) -> None:
        """Closes this event loop's connections. A later call opens new ones."""
        await self._connections.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                result: object = None
                try:
                    if isinstance(step, Request):
                        result = await self._connections.send(step)
                    elif isinstance(step, Load):
                        result = step.loader()
                        result = await result if inspect.isawaitable(result) else result
                    else:
                        await asyncio.sleep(step.seconds)
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as done:
            return cast(T, done.value)
