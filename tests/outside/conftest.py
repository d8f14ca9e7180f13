"""Fixtures: a real service for each test, and Chromium."""

import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from service import TIMEOUT_S, running_service

expect.set_options(timeout=TIMEOUT_S * 1000)


@pytest.fixture
def service():
    with running_service("--allow-foreign-keys") as service:
        yield service


@pytest.fixture
def within_one_day():
    """The binary runs on the real clock, so wait out a whole hour that is near: somewhere it is midnight."""
    seconds_left = 3600 - time.time() % 3600
    if seconds_left < 60:
        time.sleep(seconds_left + 1)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script throws, the page's policy blocks something, or it calls another origin."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()

        def refuse_other_origins(route):
            origin = "/".join(page.url.split("/")[:3])
            if route.request.is_navigation_request() or route.request.url.startswith(f"{origin}/"):
                route.continue_()
            else:
                faults.append(f"request to {route.request.url}")
                route.abort()

        page.route("**/*", refuse_other_origins)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
