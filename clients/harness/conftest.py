"""Fixtures: each client's driver, kept from test to test, since Java takes a while to start."""

import pytest

from drivers import Driver


@pytest.fixture(scope="session")
def driver_of():
    running = {}

    def driver(name):
        # A test that failed may have left a call unfinished.
        if name in running and running[name].busy:
            running.pop(name).stop()
        if name not in running:
            running[name] = Driver(name)
        return running[name]

    yield driver
    for each in running.values():
        each.stop()
