"""Consistency checks of the rendered overlays that schema validation cannot make."""

import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
import yaml
from pydantic import ByteSize, TypeAdapter

from sammi_services.coordination.worker import HANDOVER_TIMEOUT_SECONDS
from sammi_services.jobs.workers import SHUTDOWN_TIMEOUT_SECONDS
from sammi_services.runtime.settings import EnvironmentSettings
from sammi_services.store.evidence.settings import EvidenceSettings
from sammi_services.store.feed.retention import RetentionSettings
from testkit.manifests import (
    OVERLAYS,
    ROOT,
    SERVICES,
    get_containers,
    get_objects,
    get_pod_templates,
    parse_quantity,
    requires_program,
)

pytestmark = requires_program("kustomize")

for_each_overlay = pytest.mark.parametrize("overlay", OVERLAYS)
parse_byte_size = TypeAdapter(ByteSize).validate_python


def matches_selector(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(expression["key"]) in expression["values"] for expression in selector.get("matchExpressions", ())
    )


def list_selected_pods(overlay, selector):
    return [
        name
        for name, pod in get_pod_templates(overlay).items()
        if matches_selector(selector, pod["metadata"]["labels"])
    ]


@for_each_overlay
def test_selectors_of_services_budgets_and_autoscalers_match_their_pods(overlay):
    for name, service in get_objects(overlay, "Service").items():
        pod = "api" if name == "events" else name
        assert list_selected_pods(overlay, {"matchLabels": service["spec"]["selector"]}) == [pod]
        [container] = get_pod_templates(overlay)[pod]["spec"]["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        assert all(ports[port["targetPort"]] == port["port"] for port in service["spec"]["ports"])
    budgets = get_objects(overlay, "PodDisruptionBudget")
    assert all(list_selected_pods(overlay, budgets[name]["spec"]["selector"]) == [name] for name in SERVICES)
    if autoscalers := get_objects(overlay, "ScaledObject", "HorizontalPodAutoscaler"):
        assert {resource["spec"]["scaleTargetRef"]["name"] for resource in autoscalers.values()} == set(SERVICES)
        assert not any("replicas" in resource["spec"] for resource in get_objects(overlay, "Deployment").values())


@for_each_overlay
def test_pods_have_sufficient_grace_period_and_read_only_root(overlay):
    for pod in get_pod_templates(overlay, ["Deployment"]).values():
        [container] = pod["spec"]["containers"]
        pre_stop_seconds = (
            int(container["lifecycle"]["preStop"]["exec"]["command"][1]) if "lifecycle" in container else 0
        )
        assert pod["spec"]["terminationGracePeriodSeconds"] >= pre_stop_seconds + 2 * max(
            HANDOVER_TIMEOUT_SECONDS, SHUTDOWN_TIMEOUT_SECONDS
        )
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert "/tmp" in [mount["mountPath"] for mount in container["volumeMounts"]]


@for_each_overlay
def test_config_map_has_only_known_settings_and_no_secret_is_rendered(overlay):
    known_variables = {
        f"SAMMI_{name.upper()}" for group in EnvironmentSettings.__subclasses__() for name in group.model_fields
    }
    [settings] = get_objects(overlay, "ConfigMap").values()
    assert settings["data"].keys() <= known_variables
    assert not get_objects(overlay, "Secret")


@pytest.mark.parametrize("overlay", [name for name in OVERLAYS if name != "managed-redis"])
def test_redis_memory_and_volume_size_cover_configured_limits(overlay):
    containers, defaults = (
        get_containers(overlay),
        {**RetentionSettings().model_dump(), **EvidenceSettings().model_dump()},
    )
    settings = {f"SAMMI_{name.upper()}": value for name, value in defaults.items()} | containers["events"].variables
    [durable] = get_pod_templates(overlay)["redis"]["spec"]["containers"]
    volume = get_objects(overlay, "PersistentVolumeClaim")["evidence"]["spec"]["resources"]["requests"]["storage"]

    assert 0.6 * int(containers["redis-frames"].get_option("--maxmemory")) >= parse_byte_size(
        settings["SAMMI_FRAMES_MEMORY"]
    )
    assert parse_quantity(durable["resources"]["requests"]["memory"]) >= 2 * parse_byte_size(
        settings["SAMMI_EVENTS_MEMORY"]
    )
    assert parse_quantity(volume) > parse_byte_size(settings["SAMMI_EVIDENCE_SIZE"])


def test_managed_redis_overlay_sets_no_fixed_frames_memory():
    [settings] = get_objects("managed-redis", "ConfigMap").values()
    assert not settings["data"]["SAMMI_FRAMES_MEMORY"]


@pytest.mark.parametrize("base_overlay", ["keda", "managed-redis"])
def test_keda_trigger_urls_follow_the_outermost_overlays_namespace(tmp_path, base_overlay):
    site_directory = shutil.copytree(ROOT / "k8s", tmp_path / "k8s") / "overlays/other"
    site_directory.mkdir()
    (site_directory / "kustomization.yaml").write_text(f"namespace: north\nresources: [../{base_overlay}]\n")
    rendered = yaml.safe_load_all(subprocess.check_output(["kustomize", "build", site_directory]))
    triggers = [
        trigger
        for resource in rendered
        if resource["kind"] == "ScaledObject"
        for trigger in resource["spec"]["triggers"]
        if trigger["type"] == "metrics-api"
    ]
    assert {urlsplit(trigger["metadata"]["url"]).netloc for trigger in triggers} == {"events.north.svc:8080"}


def get_allowed_peers(overlay, pod, direction):
    """Return the peers that the policies allow in `direction`: pod names, namespace labels and "outside"."""
    peers = set()
    for policy in get_objects(overlay, "NetworkPolicy").values():
        for rule in (
            policy["spec"].get(direction, ())
            if pod in list_selected_pods(overlay, policy["spec"]["podSelector"])
            else ()
        ):
            for peer in rule.get("to") or rule.get("from") or ():
                match peer:
                    case {"podSelector": selector}:
                        peers.update(list_selected_pods(overlay, selector))
                    case {"namespaceSelector": selector}:
                        peers.update(f"{label}={value}" for label, value in selector.get("matchLabels", {}).items())
                    case {"ipBlock": {"cidr": "0.0.0.0/0"}}:
                        peers.add("outside")
    return peers


def test_network_policies_allow_only_required_peers():
    default_deny = get_objects("keda", "NetworkPolicy")["closed"]["spec"]
    assert (default_deny["podSelector"], default_deny["policyTypes"]) == ({}, ["Ingress", "Egress"])
    for server in ("redis", "redis-frames"):
        assert get_allowed_peers("keda", server, "ingress") == set(SERVICES)
        assert get_allowed_peers("keda", server, "egress") == set()
    assert get_allowed_peers("keda", "api", "ingress") == {"sammi-client=true", "kubernetes.io/metadata.name=keda"}
    assert get_allowed_peers("keda", "detector", "egress") == {"redis", "redis-frames"}
    for service in ("ingest", "events", "jobs", "api"):
        assert get_allowed_peers("keda", service, "egress") == {"redis", "redis-frames", "outside"}
    assert all(get_allowed_peers("managed-redis", service, "egress") == {"outside"} for service in SERVICES)
