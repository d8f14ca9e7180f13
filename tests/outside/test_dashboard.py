"""The dashboard, in Chromium."""

import socket
from collections import Counter
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from service import running_service

TOKENS = """
tokens = [
  { name = "operator", token = "admin-token-for-tests", role = "admin" },
  { name = "reader", token = "read-token-for-tests", role = "read" },
]
"""


def figure(page, name):
    return page.locator("dt", has_text=name).locator("+ dd")


def test_empty_service_says_so_in_every_panel(page, service):
    page.goto(service.url)
    for text in [
        "Nothing expires in this span.",
        "The cache is empty.",
        "No sweep has run.",
        "No sweep is scheduled.",
        "No group has a rule.",
        "No webhook is configured.",
    ]:
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.locator("p.bad:visible")).to_have_count(0)


def test_chart_counts_what_expires_when(page, service):
    service.put_all([f"soon:{n}" for n in range(1200)], ttl="5h")
    service.put_all(["late:1", "late:2"], ttl="10d")
    service.put_all(["always"], expires="never")
    page.goto(service.url)
    expect(figure(page, "In this span")).to_have_text("1,200")
    expect(figure(page, "Later")).to_have_text("2")
    expect(figure(page, "Never")).to_have_text("1")
    expect(page.locator("#prefixes code").first).to_have_text("soon:")

    page.get_by_label("Time span").select_option(label="32 days")
    expect(figure(page, "In this span")).to_have_text("1,202")
    page.get_by_label("Key pattern").fill("late:*")
    page.get_by_label("Key pattern").press("Enter")
    expect(figure(page, "In this span")).to_have_text("2")


def test_memory_is_shown_against_its_limit_with_a_fix_for_each_finding(page):
    with running_service(redis_flags=("--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lfu")) as service:
        page.goto(service.url)
        expect(page.locator("#memory")).to_contain_text("of 64 MiB")
        expect(page.locator("#findings")).to_contain_text("Permanent keys evictable")
        expect(page.locator("#findings pre")).to_contain_text("maxmemory-policy volatile-lfu")


def test_key_names_stay_text(page, service):
    markup = "<img src=x onerror=a()>"
    service.put_all([f"{markup}:1"], ttl="1h")
    page.goto(service.url)
    expect(page.locator("#prefixes")).to_contain_text(markup)
    expect(page.locator("img")).to_have_count(0)


def test_sweep_progress_moves_by_itself_and_leaves_the_focus_on_cancel(page, service):
    service.put_all([f"k:{n}" for n in range(10_000)], ttl="1h")
    page.goto(service.url)
    sweep = {"select": "all", "pattern": "k:*", "action": "delete", "max_keys_per_second": 100}
    service.call("POST", "/v1/admin/sweeps", sweep)
    progress = page.get_by_role("progressbar")
    page.get_by_role("button", name="Cancel sweep 1").focus()
    expect(progress).not_to_have_attribute("aria-valuenow", progress.get_attribute("aria-valuenow"))
    page.keyboard.press("Enter")
    expect(page.locator("#sweeps")).to_contain_text("cancelled")
    assert service.call("GET", "/v1/admin/sweeps/1").json()["state"] == "cancelled"


def test_rule_preview_shows_the_deadline_in_its_zone_or_the_mistake(page, service):
    page.goto(service.url)
    preview = page.locator("#preview")
    page.get_by_label("Time zone").fill("Asia/Shanghai")
    expect(preview).to_contain_text("00:00 +08:00")
    page.get_by_label("Rule", exact=True).select_option("cron")
    expect(preview).to_contain_text("09:00 +08:00")
    page.get_by_label("Time zone").fill("CST")
    expect(preview.locator(".bad")).to_contain_text("CST")


def test_groups_schedules_and_a_failing_webhook_have_rows(page):
    # A port that is bound and not listening refuses every delivery.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        config = f'webhooks = [{{ name = "billing", url = "{url}", secret = "whsec_{"c2VjcmV0" * 4}" }}]'
        with running_service(config=config) as service:
            service.call("PUT", "/v1/groups/sale", {"expires": "midnight", "tz": "Asia/Tokyo", "grace": "1h"})
            service.call("PUT", "/v1/admin/schedules/nightly", {"cron": "0 3 * * *", "sweep": {}})
            service.put_all(["order:1"], ttl="200ms", notify=True)
            service.call("GET", "/v1/events?wait=30s")
            page.goto(service.url)
            expect(page.locator("#groups")).to_contain_text("00:00 +09:00")
            expect(page.locator("#groups")).to_contain_text("grace 1h")
            expect(page.locator("#schedules")).to_contain_text("03:00 UTC")
            expect(page.locator("#webhooks")).to_contain_text("billing1 waiting")
            expect(page.locator("#event-log")).not_to_have_text("Event log: 0 B")


def test_asks_for_a_token_until_it_gets_an_admin_one(page):
    with running_service(config=TOKENS) as service:
        page.goto(service.url)
        token = page.get_by_label("Admin token")
        for refused, reason in [("not-a-token", "token"), ("read-token-for-tests", "admin")]:
            token.fill(refused)
            token.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(reason)
        token.fill("admin-token-for-tests")
        token.press("Enter")
        expect(page.get_by_text("The cache is empty.")).to_be_visible()

        page.reload()
        expect(page.get_by_text("The cache is empty.")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(token).to_be_visible()


def test_outage_does_not_look_like_an_empty_cache(page, service):
    page.goto(service.url)
    expect(page.get_by_text("The cache is empty.")).to_be_visible()
    service.redis.kill()
    service.redis.wait()
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#forecast .bad")).to_contain_text("Redis")
    expect(page.locator("#prefixes .bad")).to_contain_text("Redis")


def test_open_page_never_repeats_the_forecast_and_reads_the_report_every_five_minutes(page, service):
    calls = Counter()
    page.on("request", lambda request: calls.update([urlsplit(request.url).path]))
    page.clock.install()
    page.goto(service.url, wait_until="networkidle")
    for minute in (5, 10, 15):
        # A changed panel shows that the last report was answered, which the next one waits for.
        service.put_all([f"minute{minute}:key"], ttl="1h")
        page.clock.run_for("05:00")
        expect(page.locator("#prefixes")).to_contain_text(f"minute{minute}:")
    assert (calls["/v1/admin/forecast"], calls["/v1/admin/eviction"]) == (1, 4)


@pytest.mark.parametrize("width", [320, 768, 1440])
def test_long_names_do_not_widen_the_page(page, service, width):
    service.put_all([f"{'k' * 300}:1"], ttl="1h")
    service.call("PUT", f"/v1/groups/{'g' * 128}", {"expires": "midnight"})
    service.call("POST", "/v1/admin/sweeps?wait=30s", {})
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(service.url, wait_until="networkidle")
    expect(page.locator("#groups")).to_contain_text("ggg")
    assert page.evaluate("document.documentElement.scrollWidth") == width
