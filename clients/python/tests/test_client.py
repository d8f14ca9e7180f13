"""What only the Python client has. The rest is in the shared cases."""

import asyncio
import multiprocessing
import os
from datetime import date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
import urllib3

from curfew import AsyncCurfew, Curfew

URL = os.environ["CURFEW_URL"]


@pytest.mark.parametrize("tz", [ZoneInfo("Asia/Shanghai"), timezone(timedelta(hours=8))])
@pytest.mark.parametrize("at", [date(2031, 3, 2), datetime(2031, 3, 2), time(0)])
def test_rules_take_pythons_own_dates_and_zones(at, tz):
    urllib3.request("POST", f"{URL}/v1/admin/clock", json={"at": "2031-03-01T20:00:00+08:00"})
    assert Curfew(URL).put("k", 1, at=at, tz=tz).expires_at.isoformat() == "2031-03-02T00:00:00+08:00"


def test_forked_workers_get_their_own_answers():
    cache = Curfew(URL)
    cache.put_many({f"worker:{number}": number for number in range(4)}, ttl=60)

    def work(number):
        assert [cache.get(f"worker:{number}") for _ in range(50)] == [number] * 50

    workers = [multiprocessing.get_context("fork").Process(target=work, args=[number]) for number in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 4


def test_cancelled_load_hands_the_lease_on_and_the_client_serves_another_loop():
    cache = AsyncCurfew(URL)

    async def cancelled():
        async def load():
            asyncio.current_task().cancel()
            await asyncio.sleep(60)

        async with cache:
            await cache.remember("cancelled", load, hold="5m")

    async def next_caller():
        async with cache, asyncio.timeout(30):
            return await cache.remember("cancelled", lambda: 1)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    assert asyncio.run(next_caller()) == 1


@pytest.mark.parametrize("url", ["localhost:8080", "redis://localhost", "http://user:secret@localhost"])
def test_wrong_url_is_refused_at_once(url):
    with pytest.raises(ValueError, match="must look like"):
        Curfew(url)
