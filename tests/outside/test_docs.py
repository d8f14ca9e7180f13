"""The commands in the manual give the answers that it shows."""

import re
from contextlib import ExitStack

import pytest

from service import ROOT, running_service
from transcript import Step, mismatches, read_steps

# These need tokens or a receiver, so test_deployment.py and test_events.py run them.
TESTED_ELSEWHERE = {"deployment.md", "webhooks.md"}
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if "```console" in page.read_text() and page.name not in TESTED_ELSEWHERE
]


@pytest.mark.usefixtures("within_one_day")
@pytest.mark.parametrize("page_file", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_give_the_answers_shown(page_file):
    steps = read_steps(page_file.read_text())
    assert steps, f"{page_file} has no command"
    moves_the_clock = any("/v1/admin/clock" in step.command for step in steps)
    with ExitStack() as stack:
        flags = ["--allow-foreign-keys", *(["--test-clock"] if moves_the_clock else [])]
        service = stack.enter_context(running_service(*flags))
        # A page that moves data names further services, each of which starts empty.
        for address in {found for step in steps for found in re.findall(r"localhost:808[1-9]", step.command)}:
            other = stack.enter_context(running_service())
            for step in steps:
                step.command = step.command.replace(address, other.address)
        found = mismatches(steps, service)
    assert not found, "\n\n".join(found)


def test_checker_reports_a_wrong_answer_and_a_failed_command(service):
    steps = read_steps("```console\n$ echo 'a\nb'\na\nb\n$ echo right\nwrong\n$ false | cat\n```")
    assert [report.splitlines()[0] for report in mismatches(steps, service)] == ["$ echo right", "$ false | cat"]


@pytest.mark.parametrize(
    ("output", "accepted"),
    [
        ('{"at":"2031-05-06T00:00:00+08:00","ttl_ms":7}', True),
        ('{"at":"2031-05-06T01:00:00+08:00","ttl_ms":7}', False),
        ('{"at":"2031-05-06T00:00:00+00:00","ttl_ms":7}', False),
        ('{"at":"2031-05-06T00:00:00+08:00","ttl_ms":null}', False),
    ],
)
def test_checker_lets_only_the_date_and_the_time_left_vary(output, accepted):
    assert Step("", '{"at":"2027-01-04T00:00:00+08:00","ttl_ms":52610250}').accepts(output) == accepted
