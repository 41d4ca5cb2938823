"""The digests of an applied config file: salts, encryption and migration."""

import hashlib
import json

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.integrations.declarations import DeclaredWebhook, apply_declarations
from sammi_services.store.applied_digests import CAMERA_DIGESTS, DECLARATION_DIGESTS
from sammi_services.store.cameras import apply_cameras, get_camera, put_camera
from sammi_services.store.config_merge import create_baseline
from sammi_services.store.encryption import KEY_VARIABLE
from sammi_services.store.feed.webhooks import WEBHOOKS
from sammi_services.store.key_rotation import reencrypt_secrets

pytestmark = pytest.mark.anyio

OLD_KEY, NEW_KEY = "3f9a1c07be52d8466e01a7c9d34b85f2", "c84e20d1795ab3f6082c5de9147fb6a3"
FILE_URL, EDITED_URL, NEXT_URL = (f"http://admin:{password}@127.0.0.1:9/video" for password in ("1234", "5678", "90"))


def hash_value(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


async def apply_url(store, url):
    await apply_cameras(store, [CameraConfig(id="lobby", url=url)])
    await apply_declarations(store, {"webhooks": [DeclaredWebhook(name="desk", url=url)]}, None)


async def read_urls(store):
    [webhook] = await WEBHOOKS.read_all(store)
    return {(await get_camera(store, "lobby")).config.url, webhook.url}


async def read_digest_records(store):
    return [(await store.durable.call("HVALS", table.key))[0] for table in (CAMERA_DIGESTS, DECLARATION_DIGESTS)]


async def assert_api_edit_survives_until_file_changes(store):
    [webhook] = await WEBHOOKS.read_all(store)
    await WEBHOOKS.replace(store, webhook, webhook.model_copy(update={"url": EDITED_URL}))
    await put_camera(store, CameraConfig(id="lobby", url=EDITED_URL))
    await apply_url(store, FILE_URL)
    assert await read_urls(store) == {EDITED_URL}
    await apply_url(store, NEXT_URL)
    assert await read_urls(store) == {NEXT_URL}


async def test_equal_urls_have_different_digests(store):
    await apply_url(store, FILE_URL)
    digests = [json.loads(record)["digests"]["url"] for record in await read_digest_records(store)]
    assert len({*digests, hash_value(FILE_URL)}) == 3
    await assert_api_edit_survives_until_file_changes(store)


async def test_digests_are_encrypted_and_follow_key_rotation(store, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, OLD_KEY)
    await apply_url(store, FILE_URL)
    monkeypatch.setenv(KEY_VARIABLE, f"{NEW_KEY},{OLD_KEY}")
    await reencrypt_secrets(store)
    monkeypatch.setenv(KEY_VARIABLE, NEW_KEY)
    assert all(json.loads(record).keys() == {"version", "encrypted"} for record in await read_digest_records(store))
    assert await reencrypt_secrets(store) == 0
    await assert_api_edit_survives_until_file_changes(store)


@pytest.mark.parametrize("key", ["", NEW_KEY], ids=["no key", "key"])
@pytest.mark.parametrize("camera_version", [1, 2])
async def test_unsalted_digests_are_replaced_at_startup_and_still_match(store, monkeypatch, camera_version, key):
    await apply_url(store, FILE_URL)
    settings, [webhook] = {"id": "lobby", "url": FILE_URL}, await WEBHOOKS.read_all(store)
    whole_digest = hash_value({"version": 1, "config": settings})
    camera_records = {1: whole_digest, 2: json.dumps({"version": 2, "digests": create_baseline(settings)})}
    declaration = {"version": 1, "id": webhook.id, "digests": {"url": hash_value(FILE_URL)}}
    await store.durable.call("HSET", CAMERA_DIGESTS.key, "lobby", camera_records[camera_version])
    await store.durable.call("HSET", DECLARATION_DIGESTS.key, "webhooks desk", json.dumps(declaration))
    monkeypatch.setenv(KEY_VARIABLE, key)
    await reencrypt_secrets(store)
    stored = b"".join(await read_digest_records(store)).decode()
    assert [digest in stored for digest in (whole_digest, hash_value(FILE_URL))] == [False, False]
    assert await reencrypt_secrets(store) == 0
    await put_camera(store, CameraConfig(id="lobby", url=FILE_URL, name="Edited"))
    assert (await apply_cameras(store, [CameraConfig(**settings)])).unchanged == ["lobby"]
    await assert_api_edit_survives_until_file_changes(store)
