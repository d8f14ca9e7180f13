"""The commands in docs/deployment.md, which need a service with tokens."""

from service import ROOT, running_service
from transcript import Step, mismatches, read_steps

TOKENS = """
[[tokens]]
name = "shop-1"
token = "shop-token-for-tests"
role = "write"
"""


def test_commands_give_the_answers_shown():
    steps = read_steps((ROOT / "docs/deployment.md").read_text())
    assert steps
    with running_service("--token", "admin-token-for-tests", config=TOKENS) as service:
        found = mismatches([Step("ADMIN=admin-token-for-tests"), *steps], service)
    assert not found, "\n\n".join(found)
