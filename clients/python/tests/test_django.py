"""The Django backend: Django's own contract, and what Curfew adds to it."""

import asyncio
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import count
from unittest import mock, skip

import pytest
import urllib3
from cache import tests as contract
from cache.models import Poll
from django.core.cache import cache
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.http import HttpResponse
from django.test import Client, TestCase, override_settings
from django.urls import path
from django.views.decorators.cache import cache_page

from curfew import UnavailableError
from curfew.django import CurfewCache

URL = os.environ["CURFEW_URL"]
BACKEND = {"BACKEND": "curfew.django.CurfewCache", "LOCATION": URL}
MIDNIGHT = {"expires": "midnight", "tz": "Asia/Shanghai", "stale": "10m"}
renders = count(1)


def visit(request):
    request.session["visits"] = request.session.get("visits", 0) + 1
    return HttpResponse(request.session["visits"])


urlpatterns = [path("visit", visit), path("page", cache_page(60)(lambda _: HttpResponse(next(renders))))]


def move_clock(**how):
    assert urllib3.request("POST", f"{URL}/v1/admin/clock", json=how).status == 200


def backend(location=URL, key_prefix="", **options):
    return CurfewCache(location, {"KEY_PREFIX": key_prefix, "OPTIONS": options})


@pytest.fixture(autouse=True)
def evening():
    backend().client.delete_prefix("django:")
    move_clock(at="2031-03-01T20:00:00+08:00")


@pytest.fixture(scope="module", autouse=True)
def tables():
    call_command("migrate", run_syncdb=True, verbosity=0)
    assert not Poll.objects.exists()


no_culling = skip("Redis evicts by memory, so there is no MAX_ENTRIES to cull by. Django skips these for Redis too.")


@override_settings(CACHES=contract.caches_setting_for_tests(**BACKEND))
class TestDjangosOwnContract(contract.BaseCacheTests, TestCase):
    test_cull = no_culling(contract.BaseCacheTests.test_cull)
    test_zero_cull = no_culling(contract.BaseCacheTests.test_zero_cull)

    def setUp(self):
        # Its tests sleep until entries end, and moving Curfew's clock does the same at once.
        clock = mock.Mock(wraps=time, sleep=lambda seconds: move_clock(advance=f"{seconds}s"))
        self.enterContext(mock.patch.object(contract, "time", clock))


@override_settings(CACHES={"default": {**BACKEND, "OPTIONS": MIDNIGHT}})
def test_sessions_and_pages_keep_their_own_timeouts():
    browser = Client()
    page = browser.get("/page").content
    assert (browser.get("/visit").content, browser.get("/page").content) == (b"1", page)
    move_clock(advance="61s")
    assert browser.get("/page").content != page
    move_clock(advance="1d")
    assert browser.get("/visit").content == b"2"
    cache.clear()
    assert browser.get("/visit").content == b"1"


def test_rule_in_options_is_the_default():
    ruled = backend(**{name.upper(): value for name, value in MIDNIGHT.items()})
    ruled.set("set", 1)
    ruled.set_many({"many": 1})
    ruled.add("added", 1)
    ruled.set("touched", 1, None)
    ruled.touch("touched")
    assert ruled.incr("set") == 2
    deadlines = ruled.client.ttl_many(f"django:::1:{key}" for key in ("set", "many", "added", "touched"))
    assert [each.expires_at for each in deadlines.values()] == [datetime.fromisoformat("2031-03-02T00:00+08:00")] * 4


def test_get_or_set_loads_once_and_falls_back_on_the_old_value_until_a_delete():
    loads = []

    def load():
        time.sleep(0.3)
        loads.append(1)
        return {1, 2}

    with ThreadPoolExecutor(32) as threads:
        assert list(threads.map(lambda _: backend(**MIDNIGHT).get_or_set("k", load), range(32))) == [{1, 2}] * 32
    assert len(loads) == 1
    move_clock(at="2031-03-02T00:00:01+08:00")
    assert backend(**MIDNIGHT).get_or_set("k", lambda: 1 / 0) == {1, 2}
    backend().delete("k")
    with pytest.raises(ZeroDivisionError):
        backend(**MIDNIGHT).get_or_set("k", lambda: 1 / 0)


def test_incr_is_atomic_when_async_and_takes_any_number():
    async def add_up():
        await backend().aset_many({"n": 0, "float": 0.5, "huge": 2**53 - 1})
        await asyncio.gather(
            *(backend().aincr("n") for _ in range(50)), backend().aincr("float"), backend().aincr("huge")
        )
        return await backend().aget_many(["n", "float", "huge"])

    assert asyncio.run(add_up()) == {"n": 50, "float": 1.5, "huge": 2**53}


def test_incr_is_atomic_on_a_value_that_has_stale():
    ruled = backend(**MIDNIGHT)
    ruled.get_or_set("n", lambda: 0)
    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(ruled.incr, ["n"] * 40)) == list(range(1, 41))


@pytest.mark.filterwarnings("ignore::django.core.cache.CacheKeyWarning")
def test_any_text_is_a_key_of_its_own():
    keys = ["", " ", ".", "..", "a b", "a+b", "#", "\ud83c", "\ud83d", "\ufffd", "日" * 400, "日" * 401]
    raw = CurfewCache(URL, {"KEY_FUNCTION": lambda key, *_: key})
    for key in keys:
        raw.set(key, key)
    assert raw.get_many(keys) == {key: key for key in keys}
    raw.clear()
    assert raw.get_many(keys) == {}


def test_clear_removes_only_its_own_keys():
    caches = [backend(key_prefix=prefix) for prefix in ("a", "", "a:b", "ab")]
    for each in caches:
        each.set("k", 1, version=2)
    caches[0].client.put("a:2:k", 1)
    caches[0].clear()
    assert [each.get("k", version=2) for each in caches] == [None, 1, 1, 1]
    assert caches[0].client.get("a:2:k") == 1


def test_refused_set_does_not_leave_the_old_value():
    backend().set("k", "old")
    backend().set("k", bytes(11 << 20))
    assert backend().get("k") is None


def test_with_curfew_down_reads_miss_and_deletes_raise(caplog):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        down = backend(f"http://127.0.0.1:{refusing.getsockname()[1]}", retry_for=0)
        down.set("k", 1)
        assert (down.get("k", 2), down.get_or_set("k", lambda: 3), down.set_many({"k": 1})) == (2, 3, ["k"])
        assert "unavailable" in caplog.text
        with pytest.raises(UnavailableError):
            down.delete("k")


def test_unknown_option_is_refused():
    with pytest.raises(ImproperlyConfigured, match="expire"):
        backend(expire="midnight")
