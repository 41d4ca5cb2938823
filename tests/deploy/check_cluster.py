"""Validates every overlay, and installs the chart, on a real Kubernetes API server. Part of `make check-deploy`."""

import json
import re
import subprocess
import tarfile
from contextlib import ExitStack

import pytest
import trustme
import yaml

from testkit.manifests import CHART_VALUES, IMAGE_VALUES, OVERLAYS, ROOT, get_objects, render_overlay
from testkit.polling import wait_until
from testkit.processes import run_process
from testkit.redis_servers import allocate_port

# The JSON schemas of KEDA 2.10's CRDs. Later versions have only validators, which accept unknown fields.
KEDA_SCHEMAS = "@kubernetes-models/keda@0.3.2"
GATEWAY_MODELS = "@kubernetes-models/gateway-api@2.0.0"
DRY_RUN = ("apply", "--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    directory, certificate_authority = tmp_path_factory.mktemp("cluster"), trustme.CA()
    etcd_url, etcd_peer_url, port = (
        f"http://127.0.0.1:{allocate_port()}",
        f"http://127.0.0.1:{allocate_port()}",
        allocate_port(),
    )
    certificate_authority.cert_pem.write_to_path(directory / "ca.pem")
    certificate_authority.private_key_pem.write_to_path(directory / "signing.pem")
    certificate_authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(directory / "server.pem")
    (directory / "tokens.csv").write_text("token-for-the-check,check,1,system:masters\n")
    (directory / "kubeconfig").touch()  # so that the user's own cluster is never contacted
    server_commands = [
        f"etcd --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url} --listen-peer-urls {etcd_peer_url}",
        f"kube-apiserver --etcd-servers {etcd_url} --bind-address 127.0.0.1 --secure-port {port}"
        " --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24"
        " --tls-cert-file server.pem --tls-private-key-file server.pem --token-auth-file tokens.csv"
        " --service-account-issuer check --service-account-key-file signing.pem"
        " --service-account-signing-key-file signing.pem --authorization-mode RBAC",
    ]
    client_command = f"kubectl --kubeconfig kubeconfig --cache-dir cache --server https://127.0.0.1:{port}"
    client_command += " --certificate-authority ca.pem --token token-for-the-check"

    helm_command = f"helm --kubeconfig kubeconfig --kube-apiserver https://127.0.0.1:{port}"
    helm_command += " --kube-ca-file ca.pem --kube-token token-for-the-check"

    def run_kubectl(*arguments, manifest=None, program="kubectl"):
        command = helm_command if program == "helm" else client_command
        return subprocess.run(
            [*command.split(), *arguments], input=manifest, cwd=directory, capture_output=True, text=True
        )

    with ExitStack() as exit_stack, (directory / "servers.log").open("w") as log:
        for command in server_commands:
            server = exit_stack.enter_context(run_process(command.split(), cwd=directory, stdout=log, stderr=log))
            exit_stack.callback(server.kill)
        wait_until(lambda: server.poll() or run_kubectl("get", "--raw", "/readyz").returncode == 0, 300)
        assert server.poll() is None, (directory / "servers.log").read_text()
        # A dry run does not create the namespace, whose labels configure Pod Security.
        for resource in (*_generate_crds(directory), get_objects("small", "Namespace")["sammi"]):
            run_kubectl("apply", "--server-side", "-f", "-", manifest=json.dumps(resource)).check_returncode()
        run_kubectl("wait", "--for=condition=Established", "crd", "--all").check_returncode()
        yield run_kubectl


def _generate_crds(directory):
    # A separate test validates the route's fields.
    yield _make_crd("HTTPRoute", "gateway.networking.k8s.io", "v1", {"x-kubernetes-preserve-unknown-fields": True})
    archive = subprocess.check_output(["npm", "pack", "--silent", KEDA_SCHEMAS], cwd=directory, text=True).strip()
    for kind in ("ScaledObject", "TriggerAuthentication"):
        with tarfile.open(directory / archive) as package:
            source = package.extractfile(f"package/keda.sh/v1alpha1/{kind}.js").read().decode()
        spec = json.loads(re.search(r"^const schema = (\{.*?^\});", source, re.M | re.S)[1])["properties"]["spec"]
        yield _make_crd(kind, "keda.sh", "v1alpha1", spec)


def _make_crd(kind, group, version, spec_schema):
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec_schema}, "required": ["spec"]}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.mark.parametrize("overlay", CHART_VALUES)
def test_chart_installs_upgrades_and_uninstalls_in_another_namespace(kubectl, overlay):
    namespace = get_objects("small", "Namespace")["sammi"]
    name = f"north-{overlay}"
    kubectl("apply", "-f", "-", manifest=json.dumps(namespace).replace('"sammi"', f'"{name}"')).check_returncode()
    publishing_values = {
        "gateway": {"enabled": True, "host": "cameras.example.com", "parentRefs": [{"name": "public"}]},
        "ingress": {"enabled": True, "host": "cameras.example.com"},
        "workloadIdentity": {"enabled": True},
    }

    for extra_values in ({}, publishing_values):
        values = json.dumps(IMAGE_VALUES | CHART_VALUES[overlay] | extra_values)
        result = kubectl(
            "upgrade", "--install", "site", ROOT / "k8s", "-n", name, "-f", "-", manifest=values, program="helm"
        )
        assert result.returncode == 0, result.stderr
        assert "PodSecurity" not in result.stderr

    assert len(kubectl("get", "deployments,httproutes", "-n", name, "-o", "name").stdout.split()) == 6
    kubectl("uninstall", "site", "-n", name, program="helm").check_returncode()
    remaining = kubectl("get", "deployments,persistentvolumeclaims", "-n", name, "-o", "name").stdout.split()
    assert remaining == ([] if overlay == "managed-redis" else ["persistentvolumeclaim/evidence"])


def test_route_fits_gateway_api_schema(tmp_path):
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path, GATEWAY_MODELS], check=True)
    script = """
        import {HTTPRoute} from "@kubernetes-models/gateway-api/gateway.networking.k8s.io/v1";
        new HTTPRoute(JSON.parse(process.argv[1])).validate();
    """
    route = json.dumps(get_objects("example", "HTTPRoute")["sammi"])

    def validate_route(text):
        return subprocess.run(["node", "--input-type=module", "-e", script, text], cwd=tmp_path).returncode == 0

    assert validate_route(route)
    assert not validate_route(route.replace("PathPrefix", "Prefix"))


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_overlay_is_accepted_without_warnings(kubectl, overlay):
    result = kubectl(*DRY_RUN, manifest=render_overlay(overlay))

    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("server dry run") == len(list(yaml.safe_load_all(render_overlay(overlay))))


def test_hpas_derived_from_scaled_objects_are_accepted(kubectl):
    """KEDA's schema does not check the values in `behavior`, which it copies into an HPA."""
    for name, scaled_object in get_objects("keda", "ScaledObject").items():
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "minReplicas": scaled_object["spec"]["minReplicaCount"],
            "maxReplicas": scaled_object["spec"]["maxReplicaCount"],
            **scaled_object["spec"]["advanced"]["horizontalPodAutoscalerConfig"],
        }
        hpa = {**scaled_object, "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec}
        result = kubectl(*DRY_RUN, manifest=json.dumps(hpa))
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_error"),
    [
        ("minReadySeconds", "minReadySecond", "minReadySecond"),
        ("runAsNonRoot: true", "runAsNonRoot: false", "PodSecurity"),
        ("minReplicaCount", "minReplicas", "minReplicas"),
        ('targetValue: "1"', "targetValue: 1", "targetValue"),
    ],
)
def test_invalid_manifest_is_rejected(kubectl, valid_text, invalid_text, expected_error):
    result = kubectl(*DRY_RUN, manifest=render_overlay("keda").replace(valid_text, invalid_text))

    assert result.returncode
    assert expected_error in result.stderr
