"""The PromQL of the alerts and of the Grafana dashboard."""

import json

import yaml

from testkit.manifests import ROOT

ALERTS = {
    rule["alert"]: rule["expr"]
    for group in yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]
}
PANELS = [
    target["expr"].replace("$__rate_interval", "1m")
    for panel in json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    for target in panel["targets"]
]
