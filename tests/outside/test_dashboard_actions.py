"""What an operator does on the dashboard: look up and delete entries, and start and cancel sweeps."""

import gzip
from urllib.parse import quote

from playwright.sync_api import expect

SLOW_SWEEP = {"select": "all", "pattern": "k:*", "action": "delete", "max_keys_per_second": 20}


def look_up(page, text):
    page.get_by_label("Key or prefix").fill(text)
    page.keyboard.press("Enter")
    return page.locator("#entries .item")


def store(service, key, value, query="ttl=1h", **headers):
    headers = {name.replace("_", "-"): text for name, text in headers.items()}
    url = f"{service.url}/v1/cache/{quote(key, safe='')}?{query}"
    assert service.http.put(url, content=value, headers=headers).is_success


def keys(service):
    return sorted({entry["key"] for entry in service.call("GET", "/v1/cache?limit=1000").json()["entries"]})


def dry_run(page, pattern):
    page.get_by_label("Pattern to sweep").fill(pattern)
    page.get_by_role("button", name="Dry run", exact=True).click()
    return page.locator("#new-sweep")


def test_entry_shows_its_deadline_size_groups_and_exact_value(page, service):
    value = '{"id": 12345678901234567890}'
    store(service, "user:1", value, "at=2035-01-02&groups=a&groups=b", content_type="application/json")
    service.put_all(["user:10", "other"], expires="never")
    page.goto(service.url)
    found = look_up(page, "user:1")
    expect(found.locator("code")).to_have_text(["user:1", "user:10"])
    expect(found.first).to_contain_text("Ends 2035-01-02 00:00 UTC")
    expect(found.first).to_contain_text("28 B · application/json · groups: a, b")
    expect(found.locator("pre")).to_have_text([value, "v"])
    expect(found.last).to_contain_text("Never ends")
    look_up(page, "nobody")
    expect(page.locator("#entries")).to_contain_text("No entry under nobody")
    expect(look_up(page, " user:* ")).to_have_count(2)


def test_long_listing_comes_a_page_at_a_time(page, service):
    service.put_all([f"k:{n}" for n in range(15)], ttl="1h")
    page.goto(service.url)
    found = look_up(page, "k:")
    expect(found).to_have_count(10)
    page.get_by_role("button", name="Look for more").click()
    expect(found).to_have_count(15)
    expect(page.get_by_role("button", name="Look for more")).to_have_count(0)


def test_binary_compressed_and_large_values_are_shown_within_bounds(page, service):
    store(service, "v:binary", b"\xff\x00\x10")
    store(service, "v:gzip", gzip.compress(b"z" * 5_000_000), content_encoding="gzip")
    store(service, "v:large", "日" * 100_000)
    page.goto(service.url)
    found = look_up(page, "v:")
    expect(found.locator("pre")).to_have_count(2)
    page.get_by_role("button", name="Show the value of v:large").click()
    expect(found.locator("pre")).to_have_text(["ff 00 10", "z" * 65_536, "日" * (65_536 // 3)])
    expect(found.last).to_contain_text("The first 64 KiB")


def test_value_is_not_shown_past_its_deadline(page, service):
    service.put_all(["k"], ttl="10m")
    page.clock.install()
    page.goto(service.url)
    found = look_up(page, "k")
    expect(found.locator("pre")).to_have_text("v")
    page.clock.fast_forward("10:00")
    expect(found).to_contain_text("Ended")
    expect(found.locator("pre")).to_have_count(0)


def test_keys_values_and_groups_stay_text(page, service):
    markup = "<img src=x onerror=a()>"
    store(service, f"{markup}:/?#%", f"<script>a()</script>{markup}", "ttl=1h&groups=<b>", content_type="text/html")
    page.goto(service.url)
    expect(page.locator("#prefixes")).to_contain_text(markup)
    found = look_up(page, markup)
    expect(found.locator("pre")).to_have_text(f"<script>a()</script>{markup}")
    expect(found).to_contain_text("groups: <b>")
    expect(dry_run(page, f"{markup}*").locator("pre")).to_contain_text(markup)
    expect(page.locator("#sweeps")).to_contain_text(markup)
    expect(page.locator("main").locator("img, script, b")).to_have_count(0)


def test_delete_asks_first_and_removes_only_that_entry(page, service):
    service.put_all(["../a", "../other"], ttl="1h")
    page.goto(service.url)
    found = look_up(page, "..")
    page.get_by_role("button", name="Delete ../a").dblclick()
    assert keys(service) == ["../a", "../other"]
    page.get_by_role("button", name="Delete ../a").click()
    page.get_by_text("Delete it").click()
    expect(found.locator("code")).to_have_text(["../other"])
    assert keys(service) == ["../other"]


def test_sweep_starts_only_after_its_dry_run_is_confirmed(page, service):
    service.put_all(["tmp:1", "tmp:2", "kept"], ttl="1h")
    page.clock.install()
    page.goto(service.url)
    panel = dry_run(page, "tmp:")
    expect(panel).to_contain_text("Nothing matches tmp:")
    confirm = panel.get_by_role("button", name="Delete 2 entries")

    dry_run(page, "tmp:*")
    expect(panel.locator("pre")).to_contain_text("tmp:2")
    expect(confirm).to_be_visible()
    page.get_by_label("Pattern to sweep").fill("*")
    expect(confirm).to_have_count(0)

    dry_run(page, "tmp:*")
    expect(confirm).to_be_visible()
    page.clock.fast_forward("06:00")
    expect(confirm).to_have_count(0)
    assert keys(service) == ["kept", "tmp:1", "tmp:2"]

    dry_run(page, "tmp:*")
    confirm.dblclick()
    expect(page.locator("#sweeps")).to_contain_text("2 changed")
    assert keys(service) == ["kept"]
    sweeps = service.call("GET", "/v1/admin/sweeps").json()["sweeps"]
    assert [sweep["dry_run"] for sweep in sweeps] == [False, True, True, True, True]


def test_sweep_can_give_a_deadline_and_a_bad_rule_is_explained(page, service):
    service.put_all(["k:1"], expires="never")
    page.goto(service.url)
    form = page.locator("#sweep-form")
    form.get_by_label("Action").select_option("expire")
    form.get_by_label("Rule", exact=True).select_option("at")
    form.get_by_label("Value of the rule").fill("someday")
    expect(dry_run(page, "k:*").get_by_role("alert")).to_contain_text("someday")
    form.get_by_label("Value of the rule").fill("2035-01-02")
    panel = dry_run(page, "k:*")
    expect(panel).to_contain_text("New deadline: 2035-01-02 00:00 UTC")
    panel.get_by_role("button", name="Change 1 entry").click()
    expect(page.locator("#sweeps")).to_contain_text("1 changed")
    assert service.call("GET", "/v1/ttl/k:1").json()["expires_at"] == "2035-01-02T00:00:00+00:00"


def test_sweep_stays_listed_behind_100_newer_ones_while_it_runs_and_once_it_is_cancelled(page, service):
    service.put_all([f"k:{n}" for n in range(10_000)], ttl="1h")
    service.call("POST", "/v1/admin/sweeps", SLOW_SWEEP)
    for _ in range(101):
        service.call("POST", "/v1/admin/sweeps?wait=30s", {"scope": "redis", "set": "none"})
    page.goto(service.url)
    row = page.locator("#sweeps .item", has_text="k:*")
    row.get_by_role("button", name="Cancel").focus()
    # Its figures move by themselves, and the focus stays where it is.
    expect(row).not_to_have_text(row.text_content())
    page.keyboard.press("Enter")
    expect(row).to_contain_text("cancelled")
    assert service.call("GET", "/v1/admin/sweeps/1").json()["state"] == "cancelled"
    page.reload()
    expect(row).to_contain_text("cancelled")


def test_cancel_that_fails_says_why_and_can_be_tried_again(page, service):
    service.put_all([f"k:{n}" for n in range(10_000)], ttl="1h")
    service.call("POST", "/v1/admin/sweeps", SLOW_SWEEP)
    page.goto(service.url)
    page.route("**/sweeps/1", lambda route: route.fulfill(status=503, json={"detail": "Redis is busy"}), times=1)
    row = page.locator("#sweeps .item")
    row.get_by_role("button", name="Cancel").click()
    expect(row.get_by_role("alert")).to_have_text("Cancel sweep 1 failed: Redis is busy.")
    # It outlasts the next read of the list.
    expect(row).not_to_have_text(row.text_content())
    expect(row.get_by_role("alert")).to_be_visible()
    row.get_by_role("button", name="Cancel").click()
    expect(row).to_contain_text("cancelled")
