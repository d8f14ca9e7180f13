"""Schemathesis finds no server error, and no answer that the OpenAPI document does not describe."""

import json
import os
import subprocess
from pathlib import Path

from service import OPENAPI


def test_service_serves_the_committed_document(service):
    assert service.call("GET", "/openapi.json").json() == json.loads(OPENAPI.read_text())


def test_generated_requests_get_only_documented_answers(service, tmp_path):
    config = Path(__file__).with_name("schemathesis.toml")
    command = ["schemathesis", "--config-file", config, "run", OPENAPI, "--url", service.url]
    env = os.environ | {"SCHEMATHESIS_HOOKS": str(config.with_name("schemathesis_hooks.py"))}
    assert subprocess.run(command, cwd=tmp_path, env=env, timeout=360, check=False).returncode == 0
