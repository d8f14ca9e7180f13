"""The manual's ways to receive events work: past a refused event, and in a browser with a token."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from service import ROOT, running_service, wait_for
from transcript import mismatches, read_steps

TOKEN = "a-token-for-the-tests-of-events"


@pytest.fixture
def receiver():
    """A webhook's URL that takes only numbers, and the keys that it has taken."""
    taken = []

    class Billing(BaseHTTPRequestHandler):
        def do_POST(self):
            events = json.loads(self.rfile.read(int(self.headers["content-length"])))["events"]
            good = all(event["text"].isdigit() for event in events)
            if good:
                taken.extend(event["key"] for event in events)
            self.send_response(204 if good else 400)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Billing) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", taken
        server.shutdown()


def test_manual_gets_past_a_refused_event(receiver):
    url, taken = receiver
    config = f"[[webhooks]]\nname = 'billing'\nurl = '{url}'\nsecret = 'whsec_YSBzZWNyZXQgZm9yIHRoZSB0ZXN0cyBvbmx5'"
    with running_service(config=config) as service:
        for key, text in [("usage:before", "1"), ("usage:broken", "not a number"), ("usage:after", "2")]:
            service.put_all([key], text=text, ttl="100ms", notify=True)
            assert service.call("GET", f"/v1/events?prefix={key}&wait=30s").json()["events"]
        wait_for("the refusal", lambda: service.call("GET", "/v1/admin/webhooks").json()["webhooks"][0]["last_error"])

        found = mismatches(read_steps((ROOT / "docs/webhooks.md").read_text()), service)
        assert not found, "\n\n".join(found)
        wait_for("the rest to arrive", lambda: taken == ["usage:before", "usage:after"])


def test_manuals_loop_follows_events_in_a_browser_with_a_token(page):
    [loop] = re.findall(r"^```js\n(.*?)^```", (ROOT / "docs/events.md").read_text(), re.DOTALL | re.MULTILINE)
    with running_service("--token", TOKEN) as service:
        service.http.headers["authorization"] = f"Bearer {TOKEN}"
        page.goto(f"{service.url}/healthz")
        start = f"async token => {{ window.keys = []; const show = event => keys.push(event.key); {loop} }}"
        with page.expect_request("**/v1/events?*"):
            page.evaluate(f"token => void ({start})(token)", TOKEN)
        for count, key in enumerate(["order:1", "order:2"], 1):
            service.put_all([key], ttl="1s", notify=True)
            wait_for("the event", lambda count=count: len(page.evaluate("keys")) == count)
        assert page.evaluate("keys") == ["order:1", "order:2"]


def test_stream_has_heartbeats_while_redis_is_down(service):
    with service.http.stream("GET", f"{service.url}/v1/events/stream") as stream:
        lines = filter(None, stream.iter_lines())
        start = next(lines)
        service.redis.kill()
        assert next(lines) == start == "id: 0-0"
