"""Every later release must open a release's data directory without loss, and resume from it.

The files are never rewritten. A release that changes a format adds its own, written by its `sammi` command:

    python -m tests.released.test_data 0.3.0 .venv/bin/sammi
"""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import redis

from sammi.synthetic import Noise, Scene
from sammi_services.local.data_directory import DataDirectory
from testkit.local_stack import run_sammi_command
from testkit.polling import wait_until
from testkit.scenes import LEFT_BAG
from testkit.service_stack import make_bearer_headers

RELEASES = sorted(path.parent.name for path in Path(__file__).parent.glob("*/data.tar.zst"))
FPS = 5
WITH_BAG = Scene(LEFT_BAG, [Noise()], size=(320, 240), duration=30, fps=FPS)
WITHOUT_BAG = Scene([], [Noise()], size=(320, 240), duration=60, fps=FPS)
HALL = {
    "id": "hall",
    "name": "Hall «Øst»",
    "tags": ["public"],
    "abandoned_after": 3,
    "metadata": {"vms_id": "17"},
    "privacy_masks": [[[0.8, 0], [1, 0], [1, 0.2], [0.8, 0.2]]],
    "ignore": [[[0, 0], [0.3, 0], [0.3, 0.06], [0, 0.06]]],
    "lines": [{"name": "gate", "from": [0.3, 0.1], "to": [0.3, 0.95]}],
    "zones": [{"name": "door", "polygon": [[0.35, 0.5], [0.95, 0.5], [0.95, 0.95], [0.35, 0.95]]}],
}
UNREACHABLE_URL = "http://user:secret@127.0.0.1:9/"
LONG_RETENTION_VARIABLES = {f"SAMMI_{name}_DAYS": "3660" for name in ("EVENTS", "EVIDENCE", "ANALYTICS", "TRACKS")}
VOLATILE_FIELDS = {"status", "head", "next"}


@contextmanager
def run_stack(data_directory, program=None):
    with run_sammi_command(
        "up", "--data-dir", data_directory, program=program, env=os.environ | LONG_RETENTION_VARIABLES
    ) as (process, api):
        yield api
        process.terminate()
        assert process.wait(60) == 0


def request_json(api, method, path, **options):
    return api.request(method, path, **options).raise_for_status().json()


def push_frames(api, token, scene):
    """Push the scene's frames in real time, and yield after each one."""
    start_time = time.monotonic()
    for timestamp in scene.get_timestamps():
        time.sleep(max(start_time + timestamp - time.monotonic(), 0))
        headers = make_bearer_headers(token) | {"Content-Type": "image/jpeg"}
        api.post("/v1/cameras/hall/frames", content=scene.render_jpeg(timestamp), headers=headers).raise_for_status()
        yield


def read_abandoned_events(api, phase):
    return request_json(api, "GET", f"/v1/events?type=object.abandoned&phase={phase}")["events"]


def read_comparable_response(api, path):
    response = api.get(path).raise_for_status()
    if response.headers["Content-Type"] != "application/json":
        return hashlib.sha256(response.content).hexdigest()
    return response.json()


def assert_preserved(expected, actual, location):
    """Assert that `actual` contains `expected`. It may have additional fields, and additional items at list ends."""
    if isinstance(expected, dict):
        for name in expected.keys() - VOLATILE_FIELDS:
            assert_preserved(expected[name], actual[name], f"{location} {name}")
    elif isinstance(expected, list):
        for index, item in enumerate(expected):
            assert_preserved(item, actual[index], f"{location} {index}")
    else:
        assert actual == expected, location


def populate_stack(api):
    """Store one record of every type. Return the issued tokens and the API's responses."""
    wait_until(lambda: len(request_json(api, "GET", "/v1/workers")["workers"]) == 3, 240)
    for camera in (HALL, {"id": "yard", "url": UNREACHABLE_URL, "method": "sammi"}):
        request_json(api, "POST", "/v1/cameras", json=camera)
    request_json(
        api, "POST", "/v1/webhooks", json={"url": UNREACHABLE_URL, "types": ["object.abandoned"], "paused": True}
    )
    tokens = {
        "push": request_json(api, "POST", "/v1/cameras/hall/push-token")["token"],
        "viewer": request_json(api, "POST", "/v1/tokens", json={"name": "night-desk", "role": "viewer"})["token"],
    }
    scope = {"tags": ["public"], "expires_at": "2100-01-01T00:00:00Z"}
    request_json(api, "POST", "/v1/tokens", json={"name": "public-display", "role": "reader"} | scope)
    notification = {"name": "Night desk", "url": "json://user:secret@127.0.0.1:9/", "types": ["camera.moved"]}
    request_json(api, "POST", "/v1/notifications", json=notification)
    list(push_frames(api, tokens["push"], WITH_BAG))
    [alarm] = read_abandoned_events(api, "start")
    request_json(api, "PUT", f"/v1/events/{alarm['id']}/review", json={"verdict": "acknowledged", "note": "on my way"})
    # Once the camera is offline, all of its counts have been stored.
    wait_until(lambda: request_json(api, "GET", "/v1/events?camera=hall&type=camera.offline")["events"])
    wait_until(lambda: not request_json(api, "GET", "/v1/evidence")["pending"])

    evidence_path, today = f"/v1/cameras/hall/evidence/{alarm['subject']}", datetime.now(UTC).date()
    request_json(api, "PUT", f"{evidence_path}/hold", json={"reason": "case 114"})
    day_query = f"camera=hall&since={today}&until={today + timedelta(1)}"
    paths = [
        *(f"/v1/{name}" for name in ("cameras", "config", "events", "tokens", "webhooks", "notifications")),
        *(f"/v1/cameras/hall/{name}" for name in ("history", "holds")),
        *(f"/v1/audit?action={name}" for name in ("camera.created", "token", "evidence.held")),
        "/v1/alarms?type=object.abandoned",
        *(file["url"] for file in read_comparable_response(api, evidence_path)["files"].values()),
        evidence_path,
        *(f"/v1/analytics/{name}?{day_query}&interval=1d" for name in ("lines", "zones", "activity")),
        *(f"/v1/analytics/{name}?{day_query}&format=json" for name in ("tracks", "heatmap")),
    ]
    return {"tokens": tokens, "answers": {path: read_comparable_response(api, path) for path in paths}}


def write_data_archive(output_directory, program):
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_directory = Path(temporary_directory)
        with run_stack(data_directory, program) as api:
            recorded = populate_stack(api)
            with redis.Redis.from_url(
                DataDirectory(data_directory).read_variables()["SAMMI_REDIS_URL"], protocol=2
            ) as durable:
                durable.bgrewriteaof()  # otherwise the append-only file contains every checkpoint
                wait_until(lambda: not durable.info("persistence")["aof_rewrite_in_progress"])
        for path in (
            *data_directory.glob("redis/*.log"),
            data_directory / "admin-token",
            data_directory / "redis-password",
        ):
            path.unlink()
        (data_directory / "said.json").write_text(json.dumps(recorded))
        shutil.make_archive(output_directory / "data", "zstdtar", data_directory, owner="root", group="root")


@pytest.mark.parametrize("release", RELEASES)
def test_released_data_is_preserved_and_open_alarm_ends(release, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / release / "data.tar.zst", tmp_path)
    recorded = json.loads((tmp_path / "said.json").read_text())
    with run_stack(tmp_path) as api:
        for path, expected in recorded["answers"].items():
            assert_preserved(expected, read_comparable_response(api, path), path)
        assert (
            request_json(api, "GET", "/v1/session", headers=make_bearer_headers(recorded["tokens"]["viewer"]))["name"]
            == "night-desk"
        )

        wait_until(lambda: len(request_json(api, "GET", "/v1/workers")["workers"]) == 3, 240)
        assert any(read_abandoned_events(api, "end") for _ in push_frames(api, recorded["tokens"]["push"], WITHOUT_BAG))
        [start], [end] = read_abandoned_events(api, "start"), read_abandoned_events(api, "end")
        assert (end["subject"], end["data"]["reason"]) == (start["subject"], "collected")
        sequence_numbers = [
            event["data"]["sequence"] for event in request_json(api, "GET", "/v1/events?camera=hall")["events"]
        ]
        assert sequence_numbers == list(range(1, len(sequence_numbers) + 1))


if __name__ == "__main__":
    write_data_archive(Path(__file__).parent / sys.argv[1], sys.argv[2])
