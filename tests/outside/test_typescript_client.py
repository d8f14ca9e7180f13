"""Runs recipes.ts, as tsc compiled it, against a real service."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.usefixtures("within_one_day")
def test_recipes_pass_through_the_typescript_client(service):
    script = Path(__file__).with_name("generated") / "compiled/recipes.js"
    node = subprocess.run(["node", script], env={**os.environ, "CURFEW_URL": service.url}, timeout=120, check=False)
    assert node.returncode == 0
