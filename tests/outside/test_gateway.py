"""deploy/nginx.conf, in a real nginx."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urljoin

import httpx
import pytest
from playwright.sync_api import expect

from service import ROOT, TIMEOUT_S, child, running_service, wait_for
from test_swagger_ui import execute

ADMIN = {"Authorization": "Bearer admin-token-for-tests"}
ACME = {"X-Api-Key": "REPLACE-WITH-ACMES-KEY"}
GLOBEX = {"X-Api-Key": "REPLACE-WITH-GLOBEXS-KEY"}
TOKENS = """
tokens = [
  { name = "operator", token = "admin-token-for-tests", role = "admin" },
  { name = "gateway", token = "REPLACE-WITH-A-WRITE-TOKEN", role = "write", prefixes = ["quota:"] },
]
"""


class Echo(BaseHTTPRequestHandler):
    """The service behind the quota."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"path": self.path, "body": body, "headers": dict(self.headers)}).encode())

    def do_GET(self):
        self.do_POST()


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_gateway(service, folder):
    """Runs the shipped file with this test's addresses and a quota of two calls a day, and gives a client of it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as echo:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        site = (ROOT / "deploy/nginx.conf").read_text()
        for shipped, ours in {
            "127.0.0.1:8080;": f"{service.address};",
            "127.0.0.1:3000;": f"127.0.0.1:{echo.server_port};",
            "listen 8000;": f"listen 127.0.0.1:{port};",
            "day=1000;": "day=2;",
        }.items():
            assert shipped in site
            site = site.replace(shipped, ours)
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        main = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {paths}\n{site} }}"
        (folder / "nginx.conf").write_text(main)
        with (
            child(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"], folder / "nginx.log") as nginx,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=TIMEOUT_S, trust_env=False) as http,
        ):
            wait_for("nginx to listen", lambda: nginx.poll() is not None or accepts(port))
            assert nginx.returncode is None
            yield http
        echo.shutdown()


@pytest.fixture
def service():
    with running_service(config=TOKENS) as service:
        service.http.headers.update(ADMIN)
        yield service


@pytest.fixture
def gateway(service, tmp_path):
    with running_gateway(service, tmp_path) as gateway:
        yield gateway


def keys(service):
    return sorted(entry["key"] for entry in service.call("GET", "/v1/cache").json()["entries"])


def test_keys_arrive_as_they_were_sent(gateway, service):
    sent = ["https://example.com/a?b=c&d#e", "a//b", "a/../b", "100%2F", "a b+c", "排行", "line\r\nbreak"]
    for key in sent:
        path = f"/curfew/v1/cache/{quote(key, safe='')}"
        assert gateway.put(f"{path}?ttl=1h", content=key, headers=ADMIN).json()["key"] == key
        assert gateway.get(path, headers=ADMIN).content == key.encode()
    assert keys(service) == sorted(sent)


def test_largest_value_passes(gateway):
    value = b"v" * (10 << 20)
    assert gateway.put("/curfew/v1/cache/k?ttl=1h", content=value, headers=ADMIN).status_code == 200
    assert gateway.get("/curfew/v1/cache/k", headers=ADMIN).content == value


def test_sweeps_location_keeps_the_prefix(gateway):
    sweep = {"select": "all", "pattern": "k*", "action": "delete"}
    started = gateway.post("/curfew/v1/admin/sweeps", json=sweep, headers=ADMIN)
    found = gateway.get(urljoin(str(started.url), started.headers["Location"]), headers=ADMIN)
    assert found.json()["id"] == started.json()["id"]


def test_event_comes_through_while_its_stream_is_open(gateway, service):
    with gateway.stream("GET", "/curfew/v1/events/stream", headers=ADMIN) as stream:
        service.call("PUT", "/v1/cache/k?ttl=100ms&notify=true", "v")
        data = next(line for line in stream.iter_lines() if line.startswith("data:"))
    assert json.loads(data.removeprefix("data:"))["key"] == "k"


def test_curfew_without_tokens_is_not_opened_to_the_gateways_callers(tmp_path):
    with running_service() as service, running_gateway(service, tmp_path) as gateway:
        assert gateway.get("/curfew/v1/cache", headers={"Host": "localhost"}).status_code == 403


def test_dashboard_and_swagger_ui_stay_under_the_prefix(gateway, service, page):
    service.put_all(["soon:1"], ttl="5h")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_extra_http_headers(ADMIN)
    page.goto(str(gateway.base_url.join("/curfew")))
    expect(page.locator("#prefixes code").first).to_have_text("soon:")
    page.get_by_role("link", name="API", exact=True).click()
    assert execute(page.locator("#operations-entries-putEntry"))[0] == "200"
    assert [url for url in asked if not url.startswith(str(gateway.base_url.join("/curfew")))] == []


@pytest.mark.usefixtures("within_one_day")
def test_refusal_stays_a_429_with_its_headers_whatever_idempotency_key_comes(gateway):
    answers = [gateway.post("/api/orders", content="o", headers=ACME | {"Idempotency-Key": "same"}) for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 429, 429]
    assert [answer.headers["RateLimit-Remaining"] for answer in answers] == ["1", "0", "0", "0"]
    refusal = answers[-1].headers
    assert refusal["RateLimit-Limit"] == "2"
    assert 0 < int(refusal["Retry-After"]) == int(refusal["RateLimit-Reset"]) <= 86_400

    served = answers[0].json()
    assert (served["path"], served["body"], served["headers"]["Idempotency-Key"]) == ("/api/orders", "o", "same")
    assert "Authorization" not in served["headers"]
    assert gateway.get("/api/orders", headers=GLOBEX).status_code == 200


@pytest.mark.usefixtures("within_one_day")
def test_customers_text_reaches_no_other_key_or_parameter(gateway, service):
    for key in ["", "acme", "globex?by=0&", "../cache/k", f"{ACME['X-Api-Key']}&day=9"]:
        assert gateway.get("/api/", headers={"X-Api-Key": key}).status_code == 401
    assert gateway.post("/charge-quota", headers=GLOBEX).status_code == 404
    statuses = [gateway.get("/api/x%3Fday=9?by=0&day=9", headers=ACME).status_code for _ in range(3)]
    assert statuses == [200, 200, 429]
    assert keys(service) == ["quota:acme"]


def test_call_is_refused_with_503_while_the_quota_cannot_be_checked(gateway, service):
    service.redis.kill()
    assert gateway.get("/api/", headers=ACME).status_code == 503
