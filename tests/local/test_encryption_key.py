"""The key that `sammi up` generates. The Redis servers run, and the services do not."""

import asyncio

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.cli.main import main
from sammi_services.local.data_directory import DataDirectory
from sammi_services.local.stack import run_local_stack
from sammi_services.local.supervisor import Supervisor
from sammi_services.store import keys
from sammi_services.store.camera_records import encode_record
from sammi_services.store.cameras import get_camera
from sammi_services.store.encryption import KEY_FILE_VARIABLE, KEY_VARIABLE, EncryptionKeyError

pytestmark = pytest.mark.anyio

CAMERA_URL = "http://admin:hunter2@127.0.0.1:9/video"


async def test_local_stack_generates_key_migrates_records_and_refuses_another_key(tmp_path, monkeypatch):
    monkeypatch.setattr(Supervisor, "supervise_service", lambda *_: None)
    data_directory, plain_record = DataDirectory(tmp_path / "data"), encode_record({"id": "yard", "url": CAMERA_URL})
    async with run_local_stack(data_directory, "127.0.0.1", 0, 0, [CameraConfig(id="yard")]) as stack:
        await stack.store.durable.call("HSET", keys.CAMERAS, "yard", plain_record)
    assert (data_directory.path / "encryption-key").stat().st_mode & 0o777 == 0o600

    async with run_local_stack(data_directory, "127.0.0.1", 0, 0) as stack:
        assert (await get_camera(stack.store, "yard")).config.url == CAMERA_URL
        (config := tmp_path / "cameras.yaml").write_text(f"cameras: [{{id: gate, url: '{CAMERA_URL}'}}]")
        monkeypatch.setenv(KEY_FILE_VARIABLE, "")  # as in another process
        assert await asyncio.to_thread(main, ["apply", str(config), "--data-dir", str(data_directory.path)]) == 0
        records = await stack.store.durable.call("HVALS", keys.CAMERAS)
        assert [b"hunter2" in record for record in records] == [False, False]
        assert b"aof_rewrites:1" in await stack.store.durable.call("INFO", "persistence")

    monkeypatch.setenv(KEY_VARIABLE, "3f9a1c07be52d8466e01a7c9d34b85f2")
    with pytest.raises(EncryptionKeyError, match="add that key"):
        async with run_local_stack(data_directory, "127.0.0.1", 0, 0):
            pass


async def test_local_stack_and_apply_use_configured_key_file_although_apply_has_another_key(tmp_path, monkeypatch):
    monkeypatch.setattr(Supervisor, "supervise_service", lambda *_: None)
    (key_file := tmp_path / "key").write_text("8c1d5e7a90b3f2461a7de0c95b3482f6\n")
    (config := tmp_path / "cameras.yaml").write_text(f"cameras: [{{id: gate, url: '{CAMERA_URL}'}}]")
    monkeypatch.setenv(KEY_FILE_VARIABLE, str(key_file))
    data_directory = DataDirectory(tmp_path / "data")
    async with run_local_stack(data_directory, "127.0.0.1", 0, 0) as stack:
        assert not (data_directory.path / "encryption-key").exists()
        monkeypatch.setenv(KEY_FILE_VARIABLE, "")  # as in another process
        monkeypatch.setenv(KEY_VARIABLE, "3f9a1c07be52d8466e01a7c9d34b85f2")
        assert await asyncio.to_thread(main, ["apply", str(config), "--data-dir", str(data_directory.path)]) == 0

        monkeypatch.setenv(KEY_VARIABLE, key_file.read_text())
        assert b"hunter2" not in await stack.store.durable.call("HGET", keys.CAMERAS, "gate")
        assert (await get_camera(stack.store, "gate")).config.url == CAMERA_URL
