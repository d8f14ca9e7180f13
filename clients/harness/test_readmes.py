"""Follows each client's README outside the checkout: installs the package as it says, and runs its examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from service import running_service

from drivers import CLIENTS

JAVA_PROJECT = Path(__file__).with_name("java-project")


class Reader:
    """Someone with a fresh clone, an empty project and a Curfew."""

    def __init__(self, language, folder, url):
        self.project = folder / "project"
        self.project.mkdir()
        built = shutil.ignore_patterns("target", "dist", "node_modules", ".*_cache", "__pycache__")
        shutil.copytree(CLIENTS / language, folder / "clone/clients" / language, ignore=built)
        text = (CLIENTS / language / "README.md").read_text()
        self.text = text.replace("path/to/curfew", str(folder / "clone")).replace("http://localhost:8080", url)
        self.env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CURFEW_URL")}

    def blocks(self, kind):
        found = re.findall(rf"^```{kind}\n(.*?)^```", self.text, re.MULTILINE | re.DOTALL)
        assert found, f"the README has no {kind} block"
        return found

    def write(self, name, text):
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_text(text)

    def run(self, script):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["sh", "-ec", script], cwd=self.project, env=self.env, timeout=900, check=False, **output)
        assert done.returncode == 0, done.stdout[-4000:]
        return done.stdout


@pytest.fixture
def reader(request, tmp_path):
    with running_service() as service:
        yield Reader(request.node.name.removeprefix("test_"), tmp_path, service.url)


def test_java(reader):
    [service, client], [dependency], [settings] = map(reader.blocks, ["java", "xml", "yaml"])
    reader.run(*reader.blocks("sh"))
    reader.write("pom.xml", (JAVA_PROJECT / "pom.xml").read_text().replace("<!-- README -->", dependency))
    reader.write("src/main/resources/application.yml", settings)
    for name, example in [("Rankings", service), ("Main", client)]:
        frame = (JAVA_PROJECT / f"{name}.java.in").read_text()
        reader.write(f"src/main/java/example/{name}.java", frame.replace("// README", example))
    reader.run("mvn --batch-mode --quiet package")
    assert "order:1 timed out" in reader.run("java -enableassertions -jar target/example-1.jar")


def test_python(reader):
    reader.run(f"{sys.executable} -m venv .venv")
    reader.env |= {"PATH": f"{reader.project}/.venv/bin:{os.environ['PATH']}", "DJANGO_SETTINGS_MODULE": "settings"}
    reader.run(*reader.blocks("sh"))
    for name, example in zip(["blocking", "awaiting", "settings", "views"], reader.blocks("python"), strict=True):
        reader.write(f"{name}.py", example)
    assert "order:1 timed out" in reader.run("python blocking.py; python awaiting.py; python views.py")
    reader.run(f"{sys.executable} -m mypy --strict --python-executable .venv/bin/python blocking.py awaiting.py")


def test_node(reader):
    reader.write("package.json", '{"type": "module"}')
    reader.run("".join(reader.blocks("sh")))
    for name, example in zip(["client", "adapter"], reader.blocks("ts"), strict=True):
        reader.write(f"{name}.ts", example)
    tools = CLIENTS / "node/node_modules"
    options = f"--strict --skipLibCheck --module nodenext --typeRoots {tools}/@types --types node"
    reader.run(f"{tools}/.bin/tsc {options} client.ts adapter.ts")
    assert "order:1 timed out" in reader.run("node client.js; node adapter.js")
    reader.run("""node --input-type=commonjs -e 'new (require("curfew-cache/keyv").KeyvCurfew)("http://localhost")'""")
