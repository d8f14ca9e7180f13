"""What the dashboard's panels show, in Chromium."""

import re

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


def test_pattern_that_matches_nothing_says_so(page, service):
    service.put_all(["user:1"], ttl="1h")
    page.goto(service.url)
    page.get_by_label("Key pattern").fill("user:")
    page.keyboard.press("Enter")
    expect(page.locator("#forecast")).to_contain_text("No entry matches user:. A pattern must match the whole key")
    expect(figure(page, "In this span")).to_have_count(0)


def test_days_follow_the_calendar_and_a_bar_is_read_by_key_or_touch(page):
    with running_service("--test-clock", zone="America/New_York") as service:
        service.call("POST", "/v1/admin/clock", {"at": "2027-03-12T10:00"})
        service.put_all(["a", "b", "c"], at="2027-03-15")
        service.put_all(["d"], at="2027-03-16")
        page.goto(service.url)
        page.get_by_label("Time span").select_option(label="32 days")
        reading = page.locator("#forecast .reading")
        expect(reading).to_contain_text("2027-03-15 00:00 -04:00 · 3 keys")
        page.get_by_label("Time span").press("Tab")
        page.keyboard.press("ArrowRight")
        expect(reading).to_contain_text("2027-03-16 00:00 -04:00 · 1 key")
        bar = page.locator(".bucket").first
        bar.dispatch_event("pointerdown", {"pointerType": "touch", "clientX": bar.bounding_box()["x"] + 1})
        expect(reading).to_contain_text("2027-03-12 00:00 -05:00 · 0 keys")


def test_preview_shows_each_kind_of_rule_in_its_zone_or_the_mistake(page):
    with running_service("--test-clock") as service:
        service.call("POST", "/v1/admin/clock", {"at": "2027-02-10T02:00Z"})
        page.goto(service.url)
        preview = page.locator("#preview")
        rule, deadline = preview.get_by_label("Rule", exact=True), preview.locator("strong")
        preview.get_by_label("Time zone").fill("Asia/Shanghai")
        for word, expected in [
            ("day", "2027-02-11 00:00"),
            ("cron", "2027-02-11 09:00"),
            ("quarter", "2027-04-01 00:00"),
            ("year", "2028-01-01 00:00"),
            ("month", "2027-03-01 00:00"),
        ]:
            rule.select_option(word)
            expect(deadline).to_have_text(f"{expected} +08:00")
        preview.get_by_label("Anchor").fill("2026-12-31")
        expect(deadline).to_have_text("2027-02-28 00:00 +08:00")
        preview.get_by_label("Until").fill("2027-02-20")
        expect(deadline).to_have_text("2027-02-20 00:00 +08:00")
        preview.get_by_label("Time zone").fill("CST")
        expect(preview.locator(".bad")).to_contain_text("CST")
        expect(deadline).to_have_count(0)


def test_preview_counts_down_and_moves_on_to_the_next_deadline(page):
    with running_service("--test-clock") as service:
        service.call("POST", "/v1/admin/clock", {"at": "2027-02-10T23:58Z"})
        page.clock.install()
        page.goto(service.url)
        countdown = page.locator("#preview .countdown")
        expect(countdown).to_contain_text("in 1 min")
        expect(countdown).not_to_have_text(countdown.inner_text())
        service.call("POST", "/v1/admin/clock", {"advance": "2m"})
        page.clock.fast_forward("02:00")
        expect(page.locator("#preview strong")).to_have_text("2027-02-12 00:00 UTC")


def test_schedule_shows_its_last_run_and_its_sweep_the_schedule_and_the_deadline(page):
    with running_service("--test-clock") as service:
        service.call("POST", "/v1/admin/clock", {"at": "2027-02-10T02:00Z"})
        service.call("PUT", "/v1/groups/sale", {"expires": "midnight", "tz": "Asia/Tokyo", "grace": "1h"})
        sweep = {"select": "all", "pattern": "k*", "action": "expire", "expires": "midnight", "tz": "Asia/Tokyo"}
        service.call("PUT", "/v1/admin/schedules/nightly", {"cron": "0 3 * * *", "sweep": sweep})
        page.goto(service.url)
        expect(page.locator("#groups")).to_contain_text("grace 1hNext 2027-02-11 00:00 +09:00")
        expect(page.locator("#schedules")).to_contain_text("It has not run yetNext 2027-02-10 03:00 UTC")
        service.call("POST", "/v1/admin/clock", {"advance": "1h"})
        expect(page.locator("#schedules")).to_contain_text(re.compile("done.*Last run: sweep 1 · 2027-02-10 03:0"))
        expect(page.locator("#sweeps")).to_contain_text("the schedule nightly · New deadline: 2027-02-11 00:00 +09:00")


def test_policy_allows_no_inline_script(service):
    policy = service.call("GET", "/").headers["Content-Security-Policy"]
    assert "script-src 'self';" in policy
    assert "unsafe" not in policy


def test_asks_for_a_token_until_it_gets_an_admin_one(page):
    with running_service(config=TOKENS) as service:
        page.goto(service.url)
        token = page.get_by_label("Admin token")
        for refused, reason in [("not-a-token", "token"), ("read-token-for-tests", "admin")]:
            token.fill(refused)
            token.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(reason)
        token.fill(" Bearer admin-token-for-tests ")
        token.press("Enter")
        expect(page.get_by_text("The cache is empty.")).to_be_visible()

        page.reload()
        expect(page.get_by_text("The cache is empty.")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(token).to_be_visible()


def test_long_names_do_not_widen_the_page(page, service):
    service.put_all([f"{'k' * 300}:1"], ttl="1h")
    service.call("PUT", f"/v1/groups/{'g' * 128}", {"expires": "midnight"})
    service.call("POST", "/v1/admin/sweeps?wait=30s", {})
    page.goto(service.url)
    page.get_by_role("button", name="Look up").click()
    for panel, text in {"#groups": "ggg", "#prefixes": "kkk", "#entries": "kkk", "#sweeps": "done"}.items():
        expect(page.locator(panel)).to_contain_text(text)
    for width in (320, 768, 1440):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
