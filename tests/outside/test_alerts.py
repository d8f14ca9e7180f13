"""The shipped alert rules, and the metrics that they read, as Prometheus's own promtool judges them."""

import json
import re
import subprocess

import pytest

from service import ROOT, running_service

RULES = ROOT / "deploy/alerts.yaml"
GETS = 'method="GET",route="/v1/cache/{key}"'
MINUTES = 20


@pytest.fixture(scope="module", autouse=True)
def _install_promtool():
    subprocess.run([ROOT / "scripts/need", "promtool", "apt-get:prometheus", "brew:prometheus"], check=True)


def promtool(*arguments):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def steady(value):
    return " ".join([str(value)] * (MINUTES + 1))


def rising(step):
    return f"0+{step}x{MINUTES}"


def answers(ok, failed):
    counts = {"200": ok, "503": failed}
    return {f'curfew_http_requests_total{{{GETS},status="{status}"}}': rising(n) for status, n in counts.items()}


def latencies(quick, slow):
    counts = {"0.064": quick, "0.128": quick, "0.256": quick + slow, "+Inf": quick + slow}
    return {f'curfew_http_request_duration_seconds_bucket{{{GETS},le="{le}"}}': rising(n) for le, n in counts.items()}


def finding(code):
    return {f'curfew_finding{{code="{code}"}}': steady(1)}


# Each case gives a replica's series, and how many of which alert two such replicas must raise.
CASES = [
    ({"up{}": steady(0)}, {"CurfewReplicaDown": 2}),
    ({"curfew_redis_up{}": steady(0), "curfew_event_lag_seconds{}": steady("NaN")}, {"CurfewRedisDown": 1}),
    ({"curfew_redis_up{}": f"1x{MINUTES - 1} 0"}, {}),
    ({"curfew_standing_down{}": steady(1)}, {"CurfewClockWrong": 2}),
    (finding("writes_refused"), {"CurfewCriticalFinding": 1}),
    (finding("disk_full"), {"CurfewCriticalFinding": 1}),
    (finding("webhook_behind"), {"CurfewFinding": 1}),
    (finding("evicting_now"), {}),
    (answers(980, 20), {"CurfewCallsFail": 1}),
    (latencies(980, 20), {"CurfewReadsSlow": 1}),
    ({"curfew_event_lag_seconds{}": steady(45)}, {"CurfewEventsLate": 1}),
    ({"up{}": steady(1), "curfew_redis_up{}": steady(1), "curfew_standing_down{}": steady(0)}, {}),
    (answers(995, 5) | latencies(995, 5) | {"curfew_event_lag_seconds{}": steady(0.1)}, {}),
]


def test_rules_are_valid_and_each_has_a_case():
    promtool("check", "rules", "--lint-fatal", RULES)
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == {name for _, alerts in CASES for name in alerts}


@pytest.mark.parametrize(("series", "alerts"), CASES)
def test_alerts_fire_only_when_they_should(tmp_path, series, alerts):
    inputs = [
        {"series": name.replace("{", f'{{job="curfew",instance="{replica}",', 1), "values": values}
        for name, values in series.items()
        for replica in "ab"
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{MINUTES}m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": count} for name, count in alerts.items()],
    }
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}
    file = tmp_path / "test.json"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", file)


def test_service_gives_every_metric_that_the_rules_read():
    with running_service() as service:
        service.http.get(f"{service.url}/v1/cache/absent")
        metrics = service.call("GET", "/metrics").text
    given = set(re.findall(r"^curfew_\w+", metrics, re.MULTILINE))
    assert set(re.findall(r"curfew_\w+", RULES.read_text())) <= given
    assert GETS in metrics
