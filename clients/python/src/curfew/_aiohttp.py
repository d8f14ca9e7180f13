"""The async client's connections, on aiohttp."""

import asyncio
from functools import cache

import aiohttp
from yarl import URL

from ._errors import CurfewError, OutcomeUnknownError, UnavailableError
from ._steps import Answer, Request, Sender

CONNECTIONS = 128


@cache
def _time_limit(timeout: float, wait_s: float) -> aiohttp.ClientTimeout:
    # Connecting gets less than the whole, so that a call that was never sent says so.
    return aiohttp.ClientTimeout(total=timeout + wait_s, connect=timeout / 2)


class Connections:
    """Each event loop has two pools. Calls that Curfew holds use one that has no limit, so that a
    crowd that waits for a load never takes the connection that the loaded value needs.
    """

    def __init__(self, sender: Sender, timeout: float) -> None:
        self._sender = sender
        self._timeout = timeout
        self._sessions: dict[tuple[asyncio.AbstractEventLoop, bool], aiohttp.ClientSession] = {}

    async def send(self, request: Request) -> Answer:
        sender = self._sender
        try:
            answer = await self._session(request.wait_s > 0).request(
                request.method,
                URL(sender.origin + sender.base_path + request.target, encoded=True),
                data=request.body,
                headers=request.headers,
                allow_redirects=False,
                timeout=_time_limit(self._timeout, request.wait_s),
                middlewares=[self._send_once] if request.method in ("PUT", "DELETE") else None,
            )
            # Reading gives the connection back, or closes it if that fails.
            return Answer(answer.status, answer.headers, await answer.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._failure(error) from error

    async def close(self) -> None:
        for held in (False, True):
            if session := self._sessions.pop((asyncio.get_running_loop(), held), None):
                await session.close()

    def _session(self, held: bool) -> aiohttp.ClientSession:
        place = (asyncio.get_running_loop(), held)
        if place not in self._sessions:
            for ended in [other for other in list(self._sessions) if other[0].is_closed()]:
                self._sessions.pop(ended, None)
            self._sessions[place] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0 if held else CONNECTIONS),
                headers=self._sender.headers,
                skip_auto_headers=["Accept", "Accept-Encoding", "User-Agent"],
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
            )
        return self._sessions[place]

    async def _send_once(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """aiohttp would resend a PUT or DELETE whose connection is cut, even one with a condition."""
        try:
            return await send(request)
        except aiohttp.ClientError as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> CurfewError:
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return UnavailableError(f"cannot connect to {self._sender.origin}: {error}")
        return OutcomeUnknownError(f"no answer from {self._sender.origin}: {str(error) or 'timed out'}")
