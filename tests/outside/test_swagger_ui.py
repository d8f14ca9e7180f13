"""Swagger UI, in Chromium."""

import json
import re

from playwright.sync_api import expect

from service import running_service
from test_dashboard_freshness import webhook

PDF = b"%PDF-1.4\n\xe2\xe3\xcf\xd3\x00\xff\xfe"
GREETING = "/v1/cache/swagger-demo:greeting"


def opened(page, operation_id):
    operation = page.locator(f".opblock[id$=-{operation_id}]")
    operation.locator(".opblock-summary-control").dispatch_event("click")
    return operation


def submit(operation):
    """Presses Execute on an open operation, and gives the status and the answer shown."""
    # The button shows before the form has its examples, and until then a click finds required fields empty.
    operation.locator(".responses-wrapper").wait_for()
    clear = operation.locator("button.btn-clear")
    if clear.count():
        clear.click()
    operation.locator("button.execute").dispatch_event("click")
    response = operation.locator(".live-responses-table tr.response")
    answer = response.inner_text()
    return answer.split()[0], answer


def execute(operation):
    """Opens an operation, submits the form as it comes, and closes it."""
    operation.locator(".opblock-summary-control").dispatch_event("click")
    result = submit(operation)
    operation.locator(".opblock-summary-control").dispatch_event("click")
    return result


def downloaded(page, operation):
    with page.expect_download() as download:
        operation.locator("a[download]").click()
    return download.value.path().read_bytes()


def parameter(operation, name):
    return operation.locator(f"tr[data-param-name={name}]").locator("input, select")


def test_every_example_succeeds_from_top_to_bottom_and_harms_nothing(page):
    """Only moving the clock and moving a webhook need more than a service's defaults."""
    with webhook("swagger-demo") as (_, config), running_service("--test-clock", config=config) as service:
        names = ["greeting", "ranking", "campaign", "nightly", "visits", "report", "acme", "scratch:1"]
        service.put_all(names, expires="never", groups=["campaign"])
        service.put_all(["order:1"], ttl="1ms", notify=True)
        service.call("GET", "/v1/events?wait=30s")
        service.call("PUT", "/v1/groups/campaign", {"at": "2035-01-01"})
        service.call("PUT", "/v1/admin/schedules/nightly", {"cron": "0 0 29 2 *", "sweep": {}})
        service.put_all([f"slow:{n}" for n in range(2000)], ttl="1h")
        slow = {"select": "all", "pattern": "slow:*", "action": "delete", "dry_run": True, "max_keys_per_second": 1}
        service.call("POST", "/v1/admin/sweeps", slow)

        def users_data():
            paths = ["/v1/groups/campaign", "/v1/admin/schedules/nightly", "/v1/events"]
            entries = [service.call("GET", f"/v1/cache/{name}").headers["ETag"] for name in names]
            sweep = service.call("GET", "/v1/admin/sweeps/1").json()["state"]
            return entries, sweep, [service.call("GET", path).json() for path in paths]

        before = users_data()
        paths = service.call("GET", "/openapi.json").json()["paths"]
        page.goto(f"{service.url}/docs")
        operations = page.locator(".opblock")
        expect(operations).to_have_count(sum(len(methods) for methods in paths.values()))

        results = {each.get_attribute("id").split("-")[-1]: execute(each) for each in operations.all()}

        assert list(results)[:3] == ["putEntry", "getEntry", "getTtl"]
        assert {name: answer for name, (status, answer) in results.items() if not status.startswith("2")} == {}
        assert "Hello" in results["getEntry"][1]
        assert users_data() == before
        made = {entry["key"] for entry in service.call("GET", "/v1/cache?limit=1000").json()["entries"]} - set(names)
        assert all(key.startswith(("swagger-demo:", "slow:")) for key in made)


def test_page_has_a_title_a_line_for_each_section_and_fits_a_phone(page, service):
    page.goto(f"{service.url}/docs")
    expect(page).to_have_title("Curfew API")
    expect(page.locator("meta[name=viewport]")).to_have_attribute("content", re.compile("device-width"))
    sections = page.locator("h3.opblock-tag")
    expect(sections.first).to_contain_text("entries")
    assert all(section.locator("small").first.inner_text() for section in sections.all())
    page.set_viewport_size({"width": 375, "height": 800})
    expect(opened(page, "putEntry").locator("button.execute")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    schemas = service.call("GET", "/openapi.json").json()["components"]["schemas"]
    assert [name for name in schemas if not name[0].isupper()] == []


def test_what_is_stored_is_what_the_form_shows_and_a_file_comes_back_whole(page, service):
    def stored():
        assert submit(put)[0] == "200"
        answer = service.call("GET", GREETING)
        return answer.headers["Content-Type"], answer.content

    page.goto(f"{service.url}/docs")
    put = opened(page, "putEntry")
    content_type = put.get_by_label("Request content type")
    put.locator("textarea").fill("Hello, world")
    assert stored() == ("text/plain", b"Hello, world")
    content_type.select_option("application/octet-stream")
    assert stored()[1] == b""
    put.locator("input[type=file]").set_input_files({"name": "a.pdf", "mimeType": "application/pdf", "buffer": PDF})
    assert stored()[1] == PDF
    content_type.select_option("application/json")
    expect(put.locator("textarea")).to_have_value(re.compile("Hello"))
    assert stored() == ("application/json", put.locator("textarea").input_value().encode())

    service.http.put(service.url + GREETING, content=PDF, headers={"Content-Type": "application/pdf"})
    get = opened(page, "getEntry")
    submit(get)
    assert downloaded(page, get) == PDF


def test_downloaded_export_can_be_imported(page, service):
    service.put_all(["k"], expires="never")
    page.goto(f"{service.url}/docs")
    export = opened(page, "exportNamespace")
    submit(export)
    with running_service() as other:
        assert other.http.post(f"{other.url}/v1/admin/import", content=downloaded(page, export)).json()["entries"] == 1


def test_typing_a_ttl_replaces_the_examples_midnight_and_the_other_way_round(page, service):
    page.goto(f"{service.url}/docs")
    increment = opened(page, "increment")
    expect(parameter(increment, "expires")).to_have_value("midnight")
    parameter(increment, "ttl").fill("90")
    expect(parameter(increment, "expires")).to_have_value("")
    status, answer = submit(increment)
    assert (status, '"ttl_seconds": 90' in answer) == ("200", True)
    parameter(increment, "expires").select_option("hour")
    expect(parameter(increment, "ttl")).to_have_value("")
    assert submit(increment)[0] == "200"


def test_lease_examples_release_the_lease_that_they_took(page, service):
    page.goto(f"{service.url}/docs")
    take, release = opened(page, "takeLease"), opened(page, "releaseLease")
    parameter(take, "hold").fill("10m")
    for _ in range(2):
        assert submit(take)[0] == "201"
        assert submit(release)[0] == "204"


def test_sweep_has_named_examples_with_a_dry_run_first(page, service):
    service.put_all(["swagger-demo:1", "real"], expires="never")
    page.goto(f"{service.url}/docs")
    start = opened(page, "startSweep")
    status, answer = submit(start)
    assert (status, '"matched": 1' in answer, '"changed": 0' in answer) == ("200", True, True)
    examples = start.locator(".opblock-section-request-body .examples-select select")
    for index in range(1, examples.locator("option").count()):
        examples.select_option(index=index)
        assert submit(start)[0] == "200"
    assert [entry["key"] for entry in service.call("GET", "/v1/cache").json()["entries"]] == ["real"]
    assert service.call("GET", "/v1/ttl/real").json()["expires_at"] is None


def test_each_errors_example_has_its_own_status_and_code(page, service):
    page.goto(f"{service.url}/docs")
    get = opened(page, "getEntry")
    for status, code in {400: "invalid_request", 404: "not_found", 503: "unavailable"}.items():
        example = json.loads(get.locator(f"tr[data-code='{status}'] pre.example").inner_text())
        assert (example["status"], example["code"]) == (status, code)


def test_padlocks_close_once_a_token_is_given_even_with_its_bearer(page):
    with running_service("--token", "admin-token-for-tests") as service:
        page.goto(f"{service.url}/docs")
        expect(page.locator(".info")).to_contain_text("press Authorize")
        put = page.locator("#operations-entries-putEntry")
        expect(put).to_contain_text("role: write")
        expect(put.get_by_label("authorization button unlocked")).to_be_visible()
        assert execute(page.locator("#operations-entries-listEntries"))[0] == "401"
        page.get_by_role("button", name="Authorize", exact=True).click()
        dialog = page.locator(".modal-ux")
        dialog.get_by_role("textbox").fill("Bearer admin-token-for-tests")
        dialog.locator("button.authorize").click()
        dialog.locator("button.btn-done").click()
        expect(put.get_by_label("authorization button locked")).to_be_visible()
        assert execute(put)[0] == "200"
