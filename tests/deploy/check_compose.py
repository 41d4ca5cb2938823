"""docker-compose.yml as Compose resolves it, and its services run from that. Part of `make check-deploy`."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from sammi.config.file import load_config
from sammi_services.local.supervisor import build_sammi_command
from testkit.camera_server import make_test_frame
from testkit.containers import Container, launch_containers, trigger_abandoned_alarm
from testkit.manifests import ROOT, SERVICES
from testkit.monitoring_queries import ALERTS, PANELS
from testkit.polling import wait_until
from testkit.processes import run_process
from testkit.redis_servers import allocate_port
from testkit.service_stack import ADMIN_TOKEN

SECRETS = {"SAMMI_ADMIN_TOKEN": ADMIN_TOKEN, "REDIS_PASSWORD": "0a1b2c", "GRAFANA_PASSWORD": "3d4e5f"}


def resolve_compose_file(directory, secrets):
    """Run `docker-compose config` on a copy in `directory`, so that no real .env is read."""
    shutil.copy(ROOT / "docker-compose.yml", directory)
    (directory / "deploy").symlink_to(ROOT / "deploy")
    (directory / ".env").write_text("".join(f"{name}={value}\n" for name, value in secrets.items()))
    command = ["docker-compose", "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, cwd=directory, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    reply = resolve_compose_file(tmp_path_factory.mktemp("compose"), SECRETS)
    assert (reply.returncode, reply.stderr) == (0, "")
    return json.loads(reply.stdout)["services"]


@pytest.fixture(scope="module")
def compose_stack(services, tmp_path_factory):
    """Yield the processes that `docker compose up --scale detector=4` starts."""
    containers = {
        name: Container(
            service["command"], service["environment"], [volume["target"] for volume in service.get("volumes", ())]
        )
        for name, service in services.items()
        if "profiles" not in service
    }
    containers |= {f"detector-{number}": containers["detector"] for number in (2, 3, 4)}
    with launch_containers(containers, tmp_path_factory.mktemp("stack")) as stack:
        assert trigger_abandoned_alarm(stack) == make_test_frame(box=True)
        yield stack


@pytest.mark.parametrize("secret", SECRETS)
def test_missing_secret_is_rejected(tmp_path, secret):
    reply = resolve_compose_file(tmp_path, {name: value for name, value in SECRETS.items() if name != secret})

    assert reply.returncode
    assert secret in reply.stderr


def test_ports_are_on_loopback_and_mounted_files_exist(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    volumes = [volume for service in services.values() for volume in service.get("volumes", ())]
    assert all(Path(volume["source"]).exists() for volume in volumes if volume["type"] == "bind")


def test_detectors_can_be_scaled(services, compose_stack):
    assert not services["detector"].keys() & {"ports", "container_name", "volumes"}
    assert compose_stack.api.get("/v1/scaling").json()["detector"]["workers"] == 4


def test_health_check_passes_only_for_a_running_service(services, compose_stack):
    for replica in compose_stack.replicas:
        _, *check = services[replica.service]["healthcheck"]["test"]
        assert subprocess.run(check, env={**os.environ, "SAMMI_PORT": str(replica.port)}).returncode == 0
    assert subprocess.run(check, env={**os.environ, "SAMMI_PORT": str(allocate_port())}, capture_output=True).returncode


def test_simulated_profile_camera_urls_are_served(services):
    command, port = services["simulator"]["command"], str(allocate_port())
    local_command = [{"0.0.0.0": "127.0.0.1", "8090": port}.get(argument, argument) for argument in command]
    with run_process(build_sammi_command(*local_command), stdout=subprocess.PIPE) as simulator:
        assert simulator.stdout.readline()
        for camera in load_config(ROOT / "deploy/compose/simulated.yaml").cameras:
            with httpx.stream("GET", camera.url.replace("simulator:8090", f"127.0.0.1:{port}"), timeout=60) as reply:
                assert reply.is_success


def test_prometheus_has_data_for_every_panel_and_no_false_alert(services, compose_stack, tmp_path):
    settings = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    [job] = settings["scrape_configs"]
    [discovery] = job.pop("dns_sd_configs")  # only Compose's DNS has these names
    assert (discovery["names"], discovery["port"]) == ([name for name in SERVICES if name in services], 8080)
    job["static_configs"] = [{"targets": [f"127.0.0.1:{replica.port}" for replica in compose_stack.replicas]}]
    settings |= {"global": {"scrape_interval": "2s"}, "rule_files": []}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    address = f"127.0.0.1:{allocate_port()}"

    def run_query(query):
        with suppress(httpx.TransportError):
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": query}, trust_env=False)
            return reply.is_success and reply.json()["data"]["result"]

    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    with run_process([*command, f"--web.listen-address={address}"], cwd=tmp_path):
        wait_until(lambda: run_query(f"count(sammi_ready) == {len(compose_stack.replicas)}"))
        for query in PANELS:
            wait_until(lambda query=query: run_query(query), description=query)
        # The camera server has stopped by now, so only the camera's alert is active.
        assert [name for name, query in ALERTS.items() if run_query(query) != []] == ["SammiCamerasFailing"]
