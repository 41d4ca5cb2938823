"""The rendered overlays and chart, and the containers that a kubelet would start from them."""

import json
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml

from testkit.containers import Container
from testkit.service_stack import ADMIN_TOKEN, VIEWER_TOKEN

ROOT = Path(__file__).parents[1]
OVERLAYS = sorted(directory.name for directory in (ROOT / "k8s/overlays").iterdir())
SERVICES = ("ingest", "detector", "events", "jobs", "api")
# The chart's values that give each overlay.
CHART_VALUES = {
    "small": {},
    "keda": {"size": "large", "autoscaling": "keda", "evidence": {"storage": "shared"}},
    "hpa": {"size": "large", "autoscaling": "hpa", "evidence": {"storage": "shared"}},
    "managed-redis": {
        "size": "large",
        "autoscaling": "keda",
        "evidence": {"storage": "bucket"},
        "redis": {"external": True},
    },
}
IMAGE_VALUES = {"image": {"repository": "registry.example.com/sammi", "tag": "1"}}
# The Secret that docs/deployment.md tells users to create.
SECRETS = {"sammi": {"SAMMI_ADMIN_TOKEN": ADMIN_TOKEN, "SAMMI_VIEWER_TOKEN": VIEWER_TOKEN, "REDIS_PASSWORD": "0a1b2c"}}


def requires_program(program):
    """Return a mark that skips a test if `program` is not on PATH."""
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@cache
def render_overlay(overlay):
    return subprocess.check_output(["kustomize", "build", ROOT / "k8s/overlays" / overlay], text=True)


def render_chart(values, namespace="north"):
    """Return the manifests of the release "site". Raises CalledProcessError if Helm rejects `values`."""
    command = ["helm", "template", "site", ROOT / "k8s", "--namespace", namespace, "--values", "-"]
    values_text = json.dumps(IMAGE_VALUES | values)
    return subprocess.run(command, input=values_text, capture_output=True, text=True, check=True).stdout


def index_objects(manifests):
    """Return the objects in the YAML text `manifests`, by "Kind/name"."""
    resources = yaml.load_all(manifests, yaml.CSafeLoader)
    return {f"{resource['kind']}/{resource['metadata']['name']}": resource for resource in resources}


@cache
def get_objects(overlay, *kinds):
    """Return the overlay's objects of the given `kinds`, by name."""
    resources = yaml.load_all(render_overlay(overlay), yaml.CSafeLoader)
    return {resource["metadata"]["name"]: resource for resource in resources if resource["kind"] in kinds}


def get_pod_templates(overlay, kinds=("Deployment", "StatefulSet")):
    return {name: workload["spec"]["template"] for name, workload in get_objects(overlay, *kinds).items()}


def get_containers(overlay, secrets=SECRETS):
    """Return each workload's `Container` by name, with its arguments and variables resolved."""
    config_maps = {name: resource["data"] for name, resource in get_objects(overlay, "ConfigMap").items()}
    return {
        name: _resolve_container(*pod["spec"]["containers"], config_maps, secrets)
        for name, pod in get_pod_templates(overlay).items()
    }


def parse_quantity(quantity):
    """Return the bytes of a Kubernetes quantity in Mi or Gi."""
    return int(quantity[:-2]) << {"Mi": 20, "Gi": 30}[quantity[-2:]]


def _resolve_container(spec, config_maps, secrets):
    variables = {}

    def expand_variables(text):
        """Expand `$(NAME)`, which can refer only to a variable that is defined earlier."""
        return re.sub(r"\$\((\w+)\)", lambda reference: variables[reference[1]], text)

    for source in spec.get("envFrom", ()):
        [(kind, reference)] = source.items()
        sources = config_maps if kind == "configMapRef" else secrets
        variables |= sources.get(reference["name"], {}) if reference.get("optional") else sources[reference["name"]]
    for entry in spec["env"]:
        match entry:
            case {"valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": True}}}:
                if key in secrets[secret]:
                    variables[entry["name"]] = secrets[secret][key]
            case {"valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}:
                variables[entry["name"]] = secrets[secret][key]
            case {"valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}}:
                variables[entry["name"]] = str(parse_quantity(spec["resources"]["requests"]["memory"]))
            case _:
                variables[entry["name"]] = expand_variables(entry["value"])
    assert "command" not in spec, "`command` would bypass the image's entry point"
    mounts = [mount["mountPath"] for mount in spec.get("volumeMounts", ())]
    return Container([expand_variables(argument) for argument in spec["args"]], variables, mounts)
