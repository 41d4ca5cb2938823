"""Builds the image with buildah and runs it, with no container engine. Part of `make check-deploy`.

BASE names an image to build on. The default is built with debootstrap and micromamba, so that no registry is needed.
"""

import json
import os
import shutil
import signal
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from testkit.manifests import ROOT
from testkit.polling import wait_until
from testkit.processes import run_process
from testkit.redis_servers import allocate_port
from testkit.service_stack import ADMIN_TOKEN

STORAGE_DIRECTORY = ROOT / ".tools/images"  # persistent, so that a second run reuses unchanged layers
BUILDAH = ["buildah", "--root", str(STORAGE_DIRECTORY / "root"), "--runroot", str(STORAGE_DIRECTORY / "run")]
CA_BUNDLE_PATH = "/etc/ssl/certs/host.pem"


def run_buildah(*arguments):
    return subprocess.check_output([*BUILDAH, *map(str, arguments)], text=True).strip()


@contextmanager
def create_container(image):
    name = run_buildah("from", "--pull-never", image)
    try:
        yield name, Path(run_buildah("mount", name))
    finally:
        run_buildah("rm", name)


def build_base_image():
    """Return the name of a Debian image with Python and the host's CA bundle, which a build behind a proxy needs."""
    if "localhost/base:latest" not in run_buildah("images", "--format", "{{.Name}}:{{.Tag}}"):
        with create_container("scratch") as (name, root):
            debootstrap_options = ["--variant=minbase", "--include=ca-certificates", "bookworm", root]
            subprocess.run(["debootstrap", *debootstrap_options], check=True)
            python = f"python={(ROOT / '.python-version').read_text().strip()}"  # newer than Debian's
            prefix_options = ["--prefix", root / "opt/python", "--relocate-prefix", "/opt/python", "--always-copy"]
            channel = ["--override-channels", "--channel=conda-forge"]
            subprocess.run(["micromamba", "create", "--quiet", "--yes", *prefix_options, *channel, python], check=True)
            shutil.rmtree(root / "var/cache/apt/archives")
            shutil.copy(ssl.get_default_verify_paths().cafile, f"{root}{CA_BUNDLE_PATH}")
            variables = [
                f"SSL_CERT_FILE={CA_BUNDLE_PATH}",
                f"PIP_CERT={CA_BUNDLE_PATH}",
                "PATH=/opt/python/bin:/usr/local/bin:/usr/sbin:/usr/bin",
            ]
            run_buildah("config", *(f"--env={variable}" for variable in variables), name)
            run_buildah("commit", "--quiet", name, "base")
    return "localhost/base"


@pytest.fixture(scope="module")
def image():
    options = ["--isolation=chroot", "--layers", f"--build-arg=BASE={os.environ.get('BASE') or build_base_image()}"]
    subprocess.run([*BUILDAH, "build", *options, "-f", "deploy/Dockerfile", "-t", "sammi", "."], cwd=ROOT, check=True)
    return "localhost/sammi"


@contextmanager
def run_image(image, log_path, command, *options):
    """Run the image's entry point with `command`, and yield (its process, the root of its file system)."""
    entrypoint = json.loads(run_buildah("inspect", "--type=image", image))["OCIv1"]["config"]["Entrypoint"]
    with create_container(image) as (name, root), log_path.open("w") as output:
        run_command = [*BUILDAH, "run", "--isolation=chroot", *options, name, "--", *entrypoint, *command]
        with run_process(run_command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as runner:

            def find_sammi_processes():
                assert runner.poll() is None, log_path.read_text()
                with suppress(psutil.NoSuchProcess):
                    descendants = psutil.Process(runner.pid).children(recursive=True)
                    return [process for process in descendants if process.name() == "sammi"]

            main, *_ = wait_until(find_sammi_processes)
            try:
                yield main, root
            finally:
                main.send_signal(signal.SIGTERM)
            assert runner.wait(30) == 0, log_path.read_text()


def test_demo_raises_alarm_with_clip_and_writes_only_to_tmp(image, tmp_path):
    port, log_path, start_time = allocate_port(), tmp_path / "demo.log", time.time()
    api = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}, timeout=60
    )
    with run_image(image, log_path, ["demo", "--port", str(port)], f"--env=SAMMI_ADMIN_TOKEN={ADMIN_TOKEN}") as (
        demo,
        root,
    ):
        wait_until(lambda: "sammi.object.abandoned start" in log_path.read_text(), 600)

        event, *_ = api.get("/v1/events", params={"type": "sammi.object.abandoned"}).json()["events"]
        wait_until(
            lambda: api.get(f"/v1/cameras/{event['data']['camera']}/evidence/{event['subject']}/clip").is_success
        )
        assert api.get("/static/js/main.js").is_success
        assert {process.uids().effective for process in (demo, *demo.children(recursive=True))} == {10001}
        assert "Compiling" not in log_path.read_text()
        # Buildah cannot mount the root read-only, so this shows that nothing was written there.
        find_command = ["find", root, "-xdev", "-uid", "10001", "-newermt", f"@{start_time:.0f}", "-printf", "%P\n"]
        assert {path.split("/")[0] for path in subprocess.check_output(find_command, text=True).splitlines()} == {"tmp"}


@pytest.mark.parametrize("cpu", ["", "generic"])
def test_detector_compiles_kernels_only_for_a_different_cpu(image, redis_server, tmp_path, cpu):
    port, log_path = allocate_port(), tmp_path / "detector.log"
    variables = [
        f"SAMMI_PORT={port}",
        f"SAMMI_REDIS_URL={redis_server.url}",
        "SAMMI_REDIS_ACCEPT_DATA_LOSS=true",  # the shared test server has no persistence
        *([f"NUMBA_CPU_NAME={cpu}"] if cpu else []),
    ]

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/readyz", timeout=60).is_success

    with run_image(image, log_path, ["detector"], *(f"--env={variable}" for variable in variables)) as (detector, root):
        wait_until(is_ready, 600)
        print(f"ready after {time.time() - detector.create_time():.1f} s, {sum(detector.cpu_times()[:2]):.1f} s of CPU")
        precompiled_count, cached_count = (
            len(list((root / path).rglob("*.nbc"))) for path in ("opt/sammi/kernels", "tmp/kernels")
        )
        assert ("Compiling" in log_path.read_text()) == (cached_count > precompiled_count) == bool(cpu)
