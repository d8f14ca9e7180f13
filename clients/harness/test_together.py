"""The clients share one cache."""

import pytest
from service import running_service

from drivers import COMMANDS


@pytest.fixture
def drivers(driver_of):
    with running_service() as service:
        drivers = [driver_of(name) for name in COMMANDS]
        for driver in drivers:
            driver.call("connect", url=service.url, timeout_ms=20_000, retry_ms=0)
        yield drivers


def test_what_one_client_writes_the_others_read(drivers):
    for number, writer in enumerate(drivers):
        key, value = f"日 {number}+/", {"top": [number, 2.5, None, True], "名": '🌙 "\\\n', "big": 2**53 - 1}
        writer.call("put", key=key, value=value, **{"with": {"ttl": "1h"}})
        assert [reader.call("get", key=key) for reader in drivers] == [value] * len(drivers)


def test_one_client_loads_for_all(drivers):
    for number, loader in enumerate(drivers):
        call = {"call": "remember", "key": f"k{number}", "with": {"ttl": "1h", "hold": "1m"}}
        loader.send(call)
        assert loader.receive() == {"loading": True}
        for waiter in set(drivers) - {loader}:
            waiter.send(call)
        loader.send({"returns": number})
        assert [driver.receive().get("result") for driver in drivers] == [number] * len(drivers)
