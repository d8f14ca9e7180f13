"""The dashboard never shows old data as fresh, and catches up by itself."""

import signal
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from playwright.sync_api import expect

from service import TIMEOUT_S, child, running_service, wait_for
from test_dashboard import figure

PANELS_THAT_READ = 9
# The rule's preview and the replica's metrics can be read without Redis.
PANELS_THAT_NEED_REDIS = PANELS_THAT_READ - 2


def open_dashboard(page, service):
    """Opens it on a clock that the test can move, and waits for every panel."""
    page.clock.install()
    page.goto(service.url)
    expect_all_fresh(page)


def expect_all_fresh(page):
    expect(page.locator(".age", has_text="Read ")).to_have_count(PANELS_THAT_READ)
    expect(page.locator("#notice, .old, p.bad").filter(visible=True)).to_have_count(0)


def expect_outage(page, cause, old_panels=PANELS_THAT_READ):
    expect(page.locator("#notice")).to_contain_text(cause)
    expect(page.locator(".old .age", has_text="Old: read")).to_have_count(old_panels)
    expect(page.get_by_role("alert")).to_have_count(1)
    expect(page.get_by_text("Nothing needs attention.")).to_have_count(0)


def skip_time_until(page, condition):
    """Runs the page's clock fast, but for less than the minute after which the report is read again anyway."""
    for _ in range(10):
        if condition():
            return
        page.clock.run_for("00:02")
        page.wait_for_timeout(200)
    wait_for("the page to change", condition)


def set_hidden(page, hidden):
    """A headless browser's tabs are never hidden."""
    page.evaluate(
        """hidden => {
            Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


def test_chart_shows_its_true_age_and_is_current_after_five_minutes(page, service):
    service.put_all([f"a:{n}" for n in range(500)], ttl="5h")
    open_dashboard(page, service)
    service.put_all([f"b:{n}" for n in range(3000)], ttl="5h")
    page.clock.fast_forward("02:00")
    expect(page.locator("#prefixes")).to_contain_text("b:")
    expect(page.locator("#forecast .age")).to_have_text("Read 2 min ago")
    expect(figure(page, "In this span")).to_have_text("500")
    page.clock.fast_forward("03:00")
    expect(figure(page, "In this span")).to_have_text("3,500")


def test_panel_whose_read_fails_keeps_its_age_and_says_why(page, service):
    service.put_all(["a"], ttl="5h")
    open_dashboard(page, service)
    page.route("**/forecast?*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    page.clock.fast_forward("06:00")
    expect(page.locator("#forecast .bad")).to_contain_text("HTTP 502")
    expect(page.locator("#forecast .age")).to_have_text("Old: read 6 min ago")
    page.unroute("**/forecast?*")
    expect_all_fresh(page)


def test_stopped_redis_gives_one_notice_and_every_panel_catches_up_when_it_is_back(page, tmp_path):
    healthy = ("--maxmemory", "64mb", "--maxmemory-policy", "volatile-lru")
    with running_service(redis_flags=healthy) as service:
        service.put_all(["lost:1"], ttl="5h")
        open_dashboard(page, service)
        expect(page.get_by_text("Nothing needs attention.")).to_be_visible()
        service.redis.kill()
        service.redis.wait()
        expect_outage(page, "Redis")
        page.get_by_role("button", name="Refresh").click()
        expect_outage(page, "Redis", PANELS_THAT_NEED_REDIS)
        expect(page.locator("#prefixes")).to_contain_text("lost:")

        with child(service.redis.args, tmp_path / "redis.log"):
            expect(page.get_by_text("The cache is empty.")).to_be_visible()
            expect(figure(page, "In this span")).to_have_text("0")
            expect_all_fresh(page)


def test_frozen_service_gives_one_notice_and_every_panel_catches_up_when_it_thaws(page, service):
    open_dashboard(page, service)
    service.put_all(["new:1"], ttl="5h")
    service.curfew.send_signal(signal.SIGSTOP)
    expect_outage(page, "Curfew is not answering")
    service.curfew.send_signal(signal.SIGCONT)
    expect(figure(page, "In this span")).to_have_text("1")
    expect_all_fresh(page)


def test_hidden_tab_asks_for_nothing_and_catches_up_on_return(page, service):
    open_dashboard(page, service)
    set_hidden(page, True)
    service.put_all(["new:1"], ttl="5h")
    calls = Counter()
    page.on("request", lambda request: calls.update([urlsplit(request.url).path]))
    page.clock.run_for("02:00")
    assert not calls
    set_hidden(page, False)
    expect(figure(page, "In this span")).to_have_text("1")
    expect(page.locator("#prefixes")).to_contain_text("new:")


def test_panels_catch_up_when_a_sweep_ends(page, service):
    service.put_all(["tmp:1", "tmp:2"], ttl="5h")
    open_dashboard(page, service)
    service.call("POST", "/v1/admin/sweeps?wait=30s", {"select": "all", "pattern": "tmp:*", "action": "delete"})
    page.clock.fast_forward("00:05")
    expect(figure(page, "In this span")).to_have_text("0")
    expect(page.get_by_text("The cache is empty.")).to_be_visible()


@contextmanager
def webhook(name):
    """A receiver that refuses until its event is set. Gives that event, and a config file that names the receiver."""
    mended = threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(204 if mended.is_set() else 500)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, secret = f"http://127.0.0.1:{server.server_port}/", f"whsec_{'c2VjcmV0' * 4}"
        yield mended, f'webhooks = [{{ name = "{name}", url = "{url}", secret = "{secret}" }}]'
        server.shutdown()


def test_failing_webhook_shows_at_once_and_clears_when_it_is_mended(page):
    with webhook("billing") as (mended, config), running_service(config=config) as service:
        open_dashboard(page, service)
        findings = page.locator("#findings")
        service.put_all(["order:1"], ttl="1ms", notify=True)
        skip_time_until(page, lambda: "Webhook behind" in findings.inner_text())
        expect(page.locator("#webhooks")).to_contain_text("billing1 waiting")
        mended.set()
        skip_time_until(page, lambda: "Webhook behind" not in findings.inner_text())
        expect(page.locator("#webhooks")).to_contain_text("billingup to date")


def test_full_redis_says_that_writes_fail_and_the_pasted_fix_clears_that(page):
    with running_service(redis_flags=("--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru")) as service:
        for n in range(200):
            if not service.http.put(f"{service.url}/v1/cache/{n}?expires=never", content=b"v" * 100_000).is_success:
                break
        open_dashboard(page, service)
        expect(page.locator("#memory")).to_contain_text("of 8 MiB")
        finding = page.locator("#findings .item", has_text="Writes refused")
        finding.locator("pre").click()
        subprocess.run(["bash", "-c", page.evaluate("getSelection().toString()")], check=True, timeout=TIMEOUT_S)
        skip_time_until(page, lambda: finding.count() == 0)
        expect(page.locator("#memory")).not_to_contain_text("of 8 MiB")
