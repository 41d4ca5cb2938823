import subprocess

import yaml

from testkit.manifests import ROOT, requires_program
from testkit.monitoring_queries import ALERTS, PANELS

pytestmark = requires_program("promtool")

UNIT_TESTS_PATH = ROOT / "tests/deploy/alerts_test.yml"


def test_every_alert_has_passing_firing_and_non_firing_cases():
    subprocess.run(["promtool", "test", "rules", UNIT_TESTS_PATH], check=True)

    cases = [case for test in yaml.safe_load(UNIT_TESTS_PATH.read_text())["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == ALERTS.keys()
    assert {case["alertname"] for case in cases if "exp_alerts" not in case} == ALERTS.keys()


def test_promtool_accepts_config_and_panel_queries(tmp_path):
    rules = [{"record": f"panel_{index}", "expr": query} for index, query in enumerate(PANELS)]
    (tmp_path / "panels.yml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))

    subprocess.run(["promtool", "check", "rules", tmp_path / "panels.yml"], check=True)
    subprocess.run(["promtool", "check", "config", ROOT / "deploy/prometheus/prometheus.yml"], check=True)
