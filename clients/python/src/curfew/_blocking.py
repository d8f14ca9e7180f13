"""The client for code that blocks, on urllib3."""

import os
import time
from collections.abc import Callable, Iterator
from functools import wraps
from ssl import SSLCertVerificationError
from typing import Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from . import _calls, _events, _refill
from ._errors import OutcomeUnknownError, UnavailableError
from ._steps import Answer, Load, Request, Sender, Steps
from ._types import Duration, EventPage, Rule

P = ParamSpec("P")
T = TypeVar("T")
IDLE_CONNECTIONS = 256


def _method(call: Callable[Concatenate[Sender, P], Steps[T]]) -> Callable[Concatenate["Curfew", P], T]:
    @wraps(call, assigned=("__name__", "__doc__"))
    def method(self: "Curfew", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(call(self._sender, *args, **kwargs))

    return method


class Curfew:
    """A client of Curfew. It pools its connections and is safe for threads and forks, so share one.

    `timeout` is the seconds that one attempt waits for its answer, and `retry_for` the seconds that a
    call is retried during an outage.
    """

    def __init__(self, url: str, *, token: str | None = None, timeout: float = 5, retry_for: float = 3) -> None:
        self._sender = Sender(url, token, retry_for)
        self._timeout = timeout
        self._open()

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
    _update = _method(_calls.update)

    def remember(
        self,
        key: str,
        loader: Callable[[], T],
        *,
        hold: Duration | None = None,
        max_age: Duration | None = None,
        **rule: Unpack[Rule],
    ) -> T:
        """Returns the cached value, or loads and stores it.

        One caller in the whole fleet loads. The others wait for it, up to `hold`, or get the stand-in
        that `stale` allows. If the loader fails, this gives the stand-in or else raises its error. If
        Curfew is down, this logs a warning and returns what the loader gives.
        """
        return cast(T, self._run(_refill.remember(self._sender, key, loader, hold, max_age, rule)))

    def events(self, after: str | None = None, *, prefix: str | None = None) -> Iterator[EventPage]:
        """Follows expiry events for ever, from a saved cursor, from "now", or from the oldest kept."""
        while True:
            page = self._run(_events.next_page(self._sender, after, prefix))
            after = page.cursor
            yield page

    def close(self) -> None:
        """Closes the idle connections. A later call opens new ones."""
        pool = self._pool
        self._open()
        pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> None:
        self._pool = urllib3.connection_from_url(
            self._sender.origin, maxsize=IDLE_CONNECTIONS, timeout=self._timeout, retries=False
        )
        self._pid = os.getpid()

    def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                result: object = None
                try:
                    if isinstance(step, Request):
                        result = self._send(step)
                    elif isinstance(step, Load):
                        result = step.loader()
                    else:
                        time.sleep(step.seconds)
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as done:
            return cast(T, done.value)

    def _send(self, request: Request) -> Answer:
        # A forked worker that kept its parent's connections would read its siblings' answers.
        if self._pid != os.getpid():
            self._open()
        sender = self._sender
        limit = self._pool.timeout
        if request.wait_s:
            limit = urllib3.Timeout(connect=self._timeout, read=self._timeout + request.wait_s)
        try:
            answer = self._pool.urlopen(
                request.method,
                sender.base_path + request.target,
                request.body,
                sender.headers | (request.headers or {}),
                redirect=False,
                assert_same_host=False,
                timeout=limit,
                decode_content=False,
            )
        except HTTPError as error:
            if isinstance(error, ConnectTimeoutError) or isinstance(error.args[0], SSLCertVerificationError):
                raise UnavailableError(f"cannot connect to {sender.origin}: {error}") from error
            raise OutcomeUnknownError(f"no answer from {sender.origin}: {error}") from error
        return Answer(answer.status, answer.headers, answer.data or b"")
