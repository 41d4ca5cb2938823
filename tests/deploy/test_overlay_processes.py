"""The real services and Redis servers, started with the commands and variables of the rendered `keda` overlay."""

import re
from functools import reduce
from operator import getitem
from urllib.parse import urlsplit

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from testkit.camera_server import make_test_frame
from testkit.containers import launch_containers, trigger_abandoned_alarm
from testkit.manifests import ROOT, SECRETS, get_containers, get_objects, get_pod_templates, requires_program
from testkit.monitoring_queries import ALERTS, PANELS

pytestmark = requires_program("kustomize")


@pytest.fixture(scope="module")
def overlay_stack(tmp_path_factory):
    with launch_containers(get_containers("keda"), tmp_path_factory.mktemp("stack")) as stack:
        stack.alarm_image = trigger_abandoned_alarm(stack)
        yield stack


def test_alarm_has_its_image_and_frames_are_not_persisted(overlay_stack):
    assert overlay_stack.alarm_image == make_test_frame(box=True)

    durable, volatile = overlay_stack.servers["redis"].client, overlay_stack.servers["redis-frames"].client
    assert volatile.keys("*:frames")
    assert not durable.keys("*:frames")
    assert durable.config_get("appendonly", "appendfsync") == {"appendonly": "yes", "appendfsync": "always"}
    assert volatile.config_get("appendonly", "save") == {"appendonly": "no", "save": ""}


def test_api_replica_owns_no_camera(overlay_stack):
    workers = overlay_stack.api.get("/v1/workers").json()["workers"]
    assert sorted(worker["service"] for worker in workers) == ["detector", "events", "ingest"]


def test_every_probe_returns_200(overlay_stack):
    for replica in overlay_stack.replicas:
        [container] = get_pod_templates("keda")[replica.service]["spec"]["containers"]
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert replica.get_status_code(container[probe]["httpGet"]["path"]) == 200


def test_keda_trigger_value_locations_resolve_to_numbers(overlay_stack):
    for scaled_object in get_objects("keda", "ScaledObject").values():
        for trigger in scaled_object["spec"]["triggers"]:
            if trigger["type"] == "cpu":
                continue
            authentication = get_objects("keda", "TriggerAuthentication")[trigger["authenticationRef"]["name"]]
            [token] = [
                SECRETS[reference["name"]][reference["key"]] for reference in authentication["spec"]["secretTargetRef"]
            ]
            url = urlsplit(trigger["metadata"]["url"])
            assert url.netloc == "events.sammi.svc:8080"
            reply = overlay_stack.api.get(url.path, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
            assert reduce(getitem, trigger["metadata"]["valueLocation"].split("."), reply.json()) >= 0


def list_route_paths():
    [rule] = get_objects("example", "HTTPRoute")["sammi"]["spec"]["rules"]
    return [(match["path"]["value"], match["path"]["type"] == "PathPrefix") for match in rule["matches"]]


def list_ingress_paths():
    [rule] = yaml.safe_load((ROOT / "k8s/components/ingress/ingress.yaml").read_text())["spec"]["rules"]
    return [(route["path"], route["pathType"] == "Prefix") for route in rule["http"]["paths"]]


@pytest.mark.parametrize("list_paths", [list_route_paths, list_ingress_paths])
def test_everything_except_probes_and_metrics_is_published(overlay_stack, list_paths):
    def is_routed(path):
        return any(path == route or (is_prefix and path.startswith(route + "/")) for route, is_prefix in list_paths())

    files = [f"/{file}" for file in re.findall(r'(?:href|src)="([^"#]+)"', overlay_stack.api.get("/").text)]
    routes = overlay_stack.api.get("/v1/openapi.json").json()["paths"]
    assert files
    assert {path for path in ("/", *files, *routes) if not is_routed(path)} == {"/healthz", "/readyz", "/metrics"}


def test_metrics_and_labels_in_alerts_and_panels_exist(overlay_stack):
    pages = [httpx.get(f"{replica.url}/metrics", trust_env=False).text for replica in overlay_stack.replicas]
    samples = [sample for page in pages for family in text_string_to_metric_families(page) for sample in family.samples]

    for query in (*ALERTS.values(), *PANELS):
        selectors = re.findall(r"\b((?:sammi|process)_\w+)(?:\{(.*?)\})?", query)
        assert selectors, query
        labels = {"job", "instance"}  # which Prometheus adds
        for name, matchers in selectors:
            series = [sample.labels for sample in samples if sample.name == name]
            assert series, f"no service has {name}"
            labels.update(*series)
            for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
                assert set(values.split("|")) <= {series_labels[label] for series_labels in series}, query
        assert set(re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", query)))) <= labels, query
