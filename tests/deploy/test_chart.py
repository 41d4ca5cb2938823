"""The Helm chart: its equivalence to the overlays, and its values."""

import re
import subprocess
from importlib.metadata import version

import pytest
import yaml

from testkit.manifests import CHART_VALUES, ROOT, index_objects, render_chart, render_overlay, requires_program

pytestmark = [requires_program("helm"), requires_program("kustomize")]

RELEASE_LABEL = "app.kubernetes.io/instance"


def remove_chart_additions(value):
    """Return `value` without the labels and annotations that only the chart sets, and without empty mappings."""
    if isinstance(value, list):
        return [remove_chart_additions(item) for item in value]
    if not isinstance(value, dict):
        return value
    additions = (RELEASE_LABEL, "checksum/settings", "helm.sh/resource-policy")
    items = {key: remove_chart_additions(item) for key, item in value.items() if key not in additions}
    return {key: item for key, item in items.items() if item != {}}


def get_chart_objects(**values):
    return index_objects(render_chart(values))


@pytest.mark.parametrize("overlay", CHART_VALUES)
def test_chart_renders_same_objects_as_overlay(overlay):
    rendered_overlay = re.sub(r"name: settings-\w+", "name: settings", render_overlay(overlay))
    expected = index_objects(rendered_overlay.replace("image: sammi\n", "image: registry.example.com/sammi:1\n"))
    del expected["Namespace/sammi"]

    actual = index_objects(render_chart(CHART_VALUES[overlay], namespace="sammi"))

    assert remove_chart_additions(actual) == remove_chart_additions(expected)


def test_chart_version_equals_package_version():
    chart = yaml.safe_load((ROOT / "k8s/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version("sammi-vision")


def test_objects_and_triggers_follow_release_namespace():
    rendered = render_chart(CHART_VALUES["keda"], namespace="north")
    assert {resource["metadata"]["namespace"] for resource in index_objects(rendered).values()} == {"north"}
    assert set(re.findall(r"http://([^/]+)/", rendered)) == {"events.north.svc:8080"}


def test_network_policies_select_only_pods_of_release():
    objects = get_chart_objects()
    for key, resource in objects.items():
        if key.startswith("NetworkPolicy"):
            assert resource["spec"]["podSelector"]["matchLabels"][RELEASE_LABEL] == "site"
        elif key.startswith(("Deployment", "StatefulSet")):
            assert resource["spec"]["template"]["metadata"]["labels"][RELEASE_LABEL] == "site"


def test_settings_stay_text_and_change_pod_template():
    settings = {"SAMMI_EVENTS_MEMORY": 300_000_000, "SAMMI_TARGET_LOAD": 0.5, "SAMMI_LOG_FORMAT": "a: {{ b }}\n---"}
    objects = get_chart_objects(settings=settings)
    assert {name: str(value) for name, value in settings.items()}.items() <= objects["ConfigMap/settings"][
        "data"
    ].items()
    assert objects["Deployment/jobs"] != get_chart_objects()["Deployment/jobs"]


def test_service_values_change_only_that_service():
    detector_values = {"maxReplicas": 7, "resources": {"requests": {"cpu": "1"}}, "nodeSelector": {"pool": "video"}}
    objects = get_chart_objects(autoscaling="keda", services={"detector": detector_values})
    pod = objects["Deployment/detector"]["spec"]["template"]["spec"]
    assert pod["nodeSelector"] == {"pool": "video"}
    assert pod["containers"][0]["resources"]["requests"] == {"cpu": "1", "memory": "384Mi"}
    assert objects["ScaledObject/detector"]["spec"]["maxReplicaCount"] == 7
    assert objects["Deployment/ingest"] == get_chart_objects(autoscaling="keda")["Deployment/ingest"]


def test_workload_identity_reaches_only_pods_that_use_bucket():
    annotations = {"eks.amazonaws.com/role-arn": "arn:aws:iam::111122223333:role/sammi"}
    objects = get_chart_objects(
        evidence={"storage": "bucket"}, workloadIdentity={"enabled": True, "annotations": annotations}
    )
    pods = {key: item["spec"]["template"]["spec"] for key, item in objects.items() if key.startswith("Deployment")}
    assert objects["ServiceAccount/sammi"]["metadata"]["annotations"] == annotations
    assert {key for key, pod in pods.items() if pod.get("serviceAccountName") == "sammi"} == {
        key for key, pod in pods.items() if {"secretRef": {"name": "sammi-bucket"}} in pod["containers"][0]["envFrom"]
    }
    [rule] = objects["NetworkPolicy/identity-agent"]["spec"]["egress"]
    assert rule["to"] == [{"ipBlock": {"cidr": "169.254.170.23/32"}}]


def test_host_reaches_route_and_ingress():
    objects = get_chart_objects(
        gateway={"enabled": True, "host": "a.example.com", "parentRefs": [{"name": "public"}]},
        ingress={"enabled": True, "host": "b.example.com", "className": "traefik"},
    )
    route, ingress = objects["HTTPRoute/sammi"]["spec"], objects["Ingress/sammi"]["spec"]
    assert (route["hostnames"], route["parentRefs"]) == (["a.example.com"], [{"name": "public"}])
    assert (ingress["rules"][0]["host"], ingress["tls"][0]["hosts"]) == ("b.example.com", ["b.example.com"])
    assert ingress["ingressClassName"] == "traefik"


@pytest.mark.parametrize(
    ("values", "expected_error"),
    [
        ({"image": {"repository": ""}}, "set image.repository"),
        ({"autoscale": "keda"}, "autoscale"),
        ({"evidence": {"storage": "s3"}}, "evidence/storage"),
        ({"gateway": {"enabled": True}}, "gateway/host"),
        ({"settings": {"SAMMI_ADMIN_TOKEN": "secret"}}, "SAMMI_ADMIN_TOKEN"),
        ({"services": {"detectors": {}}}, "detectors"),
        ({"autoscaling": "hpa", "services": {"api": {"replicas": 2}}}, "services.api takes replicas without"),
    ],
)
def test_invalid_value_is_rejected_by_name(values, expected_error):
    with pytest.raises(subprocess.CalledProcessError) as raised:
        render_chart(values)
    assert expected_error in raised.value.stderr
