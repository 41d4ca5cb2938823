"""`sammi apply` against cameras that were also edited through the API."""

import asyncio
import hashlib
import json

import pytest

from sammi.config.camera import CameraConfig
from sammi.errors import ConfigError
from sammi_services.cli.main import main
from sammi_services.store import keys
from sammi_services.store.cameras import apply_cameras, get_camera, put_camera

pytestmark = pytest.mark.anyio

GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
DOOR = {"name": "door", "from": [0.1, 0], "to": [0.1, 1]}
CLOCK_AREA = [[0, 0], [0.2, 0], [0, 0.2]]
API_EDITS = {"lines": [DOOR], "ignore": [CLOCK_AREA], "removed_after": 9}


def create_config(**settings):
    return CameraConfig(id="lobby", **settings)


async def read_config(store):
    return (await get_camera(store, "lobby")).config


async def test_apply_changed_setting_keeps_api_edits(store):
    await apply_cameras(store, [create_config(abandoned_after=20, removed_after=7, tampered_after=3)])
    await put_camera(store, create_config(abandoned_after=20, tampered_after=3, **API_EDITS))
    applied = await apply_cameras(store, [create_config(abandoned_after=40, removed_after=7)])
    assert applied.changed == ["lobby"]
    assert (await read_config(store)).model_dump() == create_config(abandoned_after=40, **API_EDITS).model_dump()


@pytest.mark.parametrize("file_lines", [[GATE | {"direction": "left"}], []], ids=["changed", "removed"])
async def test_apply_changed_line_keeps_other_lines(store, file_lines):
    await apply_cameras(store, [create_config(lines=[GATE])])
    await put_camera(store, create_config(lines=[GATE, DOOR]))
    await apply_cameras(store, [create_config(lines=file_lines)])
    assert (await read_config(store)).lines == create_config(lines=[*file_lines, DOOR]).lines


@pytest.mark.parametrize("abandoned_after", [20, 40], ids=["file unchanged", "file changed"])
async def test_apply_after_version_1_digest_keeps_api_edits(store, abandoned_after):
    settings = create_config(abandoned_after=20, removed_after=7).model_dump(mode="json", exclude_unset=True)
    digest = hashlib.sha256(json.dumps({"version": 1, "config": settings}, sort_keys=True).encode()).hexdigest()
    await store.durable.call("HSET", keys.APPLIED, "lobby", digest)
    await put_camera(store, create_config(abandoned_after=20, **API_EDITS))
    await apply_cameras(store, [create_config(abandoned_after=abandoned_after, removed_after=7)])
    expected = create_config(abandoned_after=abandoned_after, **API_EDITS)
    assert (await read_config(store)).model_dump() == expected.model_dump()


async def test_apply_with_invalid_merge_names_camera_and_writes_nothing(store):
    await apply_cameras(store, [create_config()])
    await put_camera(store, create_config(absorb_after=100))
    with pytest.raises(ConfigError, match=r"camera lobby.*absorb_after"):
        await apply_cameras(store, [CameraConfig(id="yard"), create_config(abandoned_after=200)])
    assert await get_camera(store, "yard") is None


async def test_dry_run_prints_differences_without_password_and_writes_nothing(
    store, redis_server, tmp_path, monkeypatch, capsys
):
    await apply_cameras(store, [create_config(abandoned_after=20), CameraConfig(id="yard")])
    revision = await store.durable.call("GET", keys.LIST_REVISION)
    entry = {"id": "lobby", "abandoned_after": 40, "url": "http://user:hunter2@127.0.0.1/video"}
    (path := tmp_path / "cameras.yaml").write_text(json.dumps({"cameras": [entry]}))
    monkeypatch.setenv("SAMMI_REDIS_URL", redis_server.url)
    assert await asyncio.to_thread(main, ["apply", str(path), "--dry-run", "--prune"]) == 0
    output = capsys.readouterr().out
    assert "would change lobby\n  abandoned_after: 20.0 -> 40.0\n  url: (unset) -> http://" in output
    assert "would remove yard" in output
    assert "hunter2" not in output
    assert await store.durable.call("GET", keys.LIST_REVISION) == revision
