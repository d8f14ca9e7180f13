"""Swagger UI, in Chromium."""

import json

from playwright.sync_api import expect

from service import OPENAPI, running_service


def execute(operation):
    """Opens an operation, presses Execute with the form as it comes, and gives the status and answer shown."""
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Execute").click()
    response = operation.locator(".live-responses-table tr.response")
    status, answer = response.locator(".response-col_status").inner_text(), response.inner_text()
    operation.locator(".opblock-summary-control").click()
    return status, answer


def test_execute_succeeds_on_every_operation_from_top_to_bottom(page, service):
    paths = json.loads(OPENAPI.read_text())["paths"]
    page.goto(f"{service.url}/docs")
    operations = page.locator(".opblock")
    expect(operations).to_have_count(sum(len(methods) for methods in paths.values()))

    results = {operation.get_attribute("id"): execute(operation) for operation in operations.all()}

    assert {
        name: answer for name, (status, answer) in results.items() if status not in {"200", "201", "202", "204"}
    } == {}
    assert "Hello" in results["operations-entries-getEntry"][1]


def test_authorize_sends_the_token(page):
    with running_service("--token", "admin-token-for-tests") as service:
        page.goto(f"{service.url}/docs")
        assert execute(page.locator("#operations-entries-listEntries"))[0] == "401"
        page.get_by_role("button", name="Authorize", exact=True).click()
        dialog = page.locator(".modal-ux")
        dialog.get_by_role("textbox").fill("admin-token-for-tests")
        dialog.locator("button.authorize").click()
        dialog.locator("button.btn-done").click()
        assert execute(page.locator("#operations-entries-putEntry"))[0] == "200"
