"""Runs cases.yaml, whose head explains the steps, through every client."""

import json
import re
import subprocess
from datetime import datetime

import pytest
import yaml
from service import running_service, wait_for

from drivers import CLIENTS, COMMANDS
from proxy import Proxy

CASES = yaml.safe_load((CLIENTS / "cases.yaml").read_text())
START = "2031-03-01T20:00:00+08:00"
INPUTS = ("call", "key", "keys", "value", "values", "with")
CHECKS = ("gives", "fails", "says", "error", "sent", "warns", "last_request_keys", "save", "load", "meanwhile")


def matches(actual, expected):
    """Equality, but an object may have further fields, and true is not 1."""
    if isinstance(expected, datetime):
        return actual == round(expected.timestamp() * 1000)
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(k in actual and matches(actual[k], v) for k, v in expected.items())
    if isinstance(expected, list):
        return isinstance(actual, list) and len(actual) == len(expected) and all(map(matches, actual, expected))
    return type(actual) is type(expected) and actual == expected


class Run:
    def __init__(self, service, proxy, driver):
        self.service, self.proxy, self.driver = service, proxy, driver
        self.names = {"miss": "$miss", "ten_thousand_keys_then_last": [*map(str, range(10_000)), "last"]}

    def steps(self, steps):
        for written in steps:
            print(written)
            step = {name: part if name in ("load", "meanwhile") else self.fill(part) for name, part in written.items()}
            [kind] = step.keys() & {"call", "http", "clock", "faults", "proxy", "redis"}
            getattr(self, f"do_{kind}")(step)

    def fill(self, part):
        """Puts values in place of $names."""
        if isinstance(part, dict):
            return {name: self.fill(value) for name, value in part.items()}
        if isinstance(part, list):
            return [self.fill(item) for item in part]
        if not isinstance(part, str):
            return part

        def look_up(match):
            return self.names[match[1]][match[2]] if match[2] else self.names[match[1]]

        name = re.compile(r"\$(\w+)(?:\.(\w+))?")
        return look_up(whole) if (whole := name.fullmatch(part)) else name.sub(look_up, part)

    def do_call(self, step):
        assert step.keys() <= {*INPUTS, *CHECKS}
        params = {
            name: {"$instant": round(value.timestamp() * 1000)} if isinstance(value, datetime) else value
            for name, value in step.get("with", {}).items()
        }
        self.proxy.bodies.clear()
        self.driver.send({name: step[name] for name in INPUTS if name in step} | {"with": params})
        if meanwhile := step.get("meanwhile"):
            wait_for("the client's requests", lambda: len(self.proxy.bodies) >= meanwhile["after"])
            self.steps(meanwhile["do"])
        answer = self.driver.receive()
        assert ("loading" in answer) == ("load" in step), answer
        if load := step.get("load"):
            self.steps(load.get("do", []))
            self.driver.send(self.fill({name: load[name] for name in load.keys() - {"do"}}))
            answer = self.driver.receive()

        error = answer.get("error", {})
        assert error.get("code") == step.get("fails"), answer
        assert step.get("says", "") in error.get("message", "")
        assert matches(error, step.get("error", {})), answer
        if "gives" in step:
            assert matches(answer["result"], step["gives"]), answer
        if "sent" in step:
            assert len(self.proxy.bodies) == step["sent"]
        if "warns" in step:
            assert bool(answer["warnings"]) == step["warns"]
        if "last_request_keys" in step:
            assert [op["key"] for op in json.loads(self.proxy.bodies[-1])["operations"]] == step["last_request_keys"]
        self.names |= {name: answer["result"][field] for name, field in step.get("save", {}).items()}

    def do_http(self, step):
        method, target = step["http"].split()
        headers = {"Content-Type": step["type"]} if "type" in step else {}
        answer = self.service.http.request(method, self.service.url + target, content=step.get("body"), headers=headers)
        assert answer.status_code == step.get("status", 200), answer.text
        if "answer" in step:
            assert answer.json() == step["answer"]
        self.names |= {name: answer.json()[field] for name, field in step.get("save", {}).items()}

    def do_clock(self, step):
        self.service.call("POST", "/v1/admin/clock", {"at": step["clock"].isoformat()})

    def do_faults(self, step):
        self.proxy.faults.extend(step["faults"])

    def do_proxy(self, _):
        self.proxy.start()

    def do_redis(self, step):
        if step["redis"] == "full":
            command = ["redis-cli", "-s", self.service.redis_socket, "config", "set", "maxmemory", "1"]
            subprocess.run(command, check=True)
        else:
            self.service.redis.kill()
            ready = f"{self.service.url}/readyz"
            wait_for("Curfew to notice", lambda: not self.service.http.get(ready).is_success)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("client", COMMANDS)
def test_case(client, name, driver_of):
    case = CASES[name]
    flags = case.get("flags", [])
    with running_service("--test-clock", *flags) as service, Proxy(service.address) as proxy:
        if "--token" in flags:
            service.http.headers["Authorization"] = f"Bearer {flags[flags.index('--token') + 1]}"
        service.call("POST", "/v1/admin/clock", {"at": START})
        if not case.get("refused"):
            proxy.start()
        settings = {"timeout_ms": 20_000, "retry_ms": 20_000, "path": "", **case.get("client", {})}
        run = Run(service, proxy, driver_of(client))
        run.driver.call("connect", url=proxy.url + settings.pop("path"), **settings)
        for item in case.get("each", [None]):
            run.names["it"] = item
            run.steps(case["steps"])
