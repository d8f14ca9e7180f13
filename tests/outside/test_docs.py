"""The commands in the manual give the answers that it shows."""

import pytest

from service import ROOT
from transcript import Step, mismatches, read_steps

PAGES = ["README.md", "docs/recipes.md", "docs/operations.md", "docs/monitoring.md", "docs/groups.md", "docs/events.md"]


@pytest.mark.usefixtures("within_one_day")
@pytest.mark.parametrize("name", PAGES)
def test_commands_give_the_answers_shown(service, name):
    steps = read_steps((ROOT / name).read_text())
    assert steps, f"{name} has no console block"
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
