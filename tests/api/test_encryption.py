"""Encryption of stored secrets: migration, rotation and missing keys."""

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import apply_cameras, get_camera
from sammi_services.store.config_check import check_redis_config
from sammi_services.store.encryption import KEY_FILE_VARIABLE, KEY_VARIABLE, EncryptionKeyError, encrypt_text
from sammi_services.store.feed.notifications import CHANNELS, Channel
from sammi_services.store.feed.webhooks import WEBHOOKS
from sammi_services.store.key_rotation import reencrypt_secrets

OLD_KEY, NEW_KEY = "3f9a1c07be52d8466e01a7c9d34b85f2", "c84e20d1795ab3f6082c5de9147fb6a3"
PASSWORD = "hunter2hunter2"
CAMERA_URL = f"http://admin:{PASSWORD}@127.0.0.1:9/video"


def create_records(api_server):
    """Stores a camera, a webhook and a notification channel, and returns the webhook's signing secret."""
    api_server.add_camera("yard", url=CAMERA_URL)
    api_server.add_camera("pushing")
    channel = Channel(url=f"json://user:{PASSWORD}@127.0.0.1:9", service="JSON", created_at="2027")
    api_server.call(CHANNELS.create(api_server.store, channel, "0-0"))
    webhook = {"url": f"http://127.0.0.1:9/{PASSWORD}", "headers": {"X-Key": PASSWORD}}
    return api_server.admin.post("/v1/webhooks", json=webhook).raise_for_status().json()["secret"]


def read_records(api_server):
    store = api_server.store
    return [
        api_server.call(read)
        for read in (get_camera(store, "yard"), WEBHOOKS.read_all(store), CHANNELS.read_all(store))
    ]


def dump_redis(api_server):
    client = api_server.redis.client
    client.config_set("rdbcompression", "no")
    return b"".join(client.dump(key) or b"" for key in client.scan_iter())


def read_hashes(api_server):
    return [api_server.redis.client.hgetall(key) for key in (keys.CAMERAS, WEBHOOKS.key, CHANNELS.key)]


def run_startup_check(api_server):
    settings = ServiceSettings(redis_accept_data_loss=True, frames_url=api_server.redis.url)
    api_server.call(check_redis_config(api_server.store, settings))


def test_new_and_edited_records_store_no_secret_in_plain_text(api_server, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, OLD_KEY)
    signing_secret = create_records(api_server)
    camera, [webhook], _ = read_records(api_server)
    assert (camera.config.url, webhook.secret) == (CAMERA_URL, signing_secret)
    api_server.admin.patch("/v1/cameras/yard", json={"url": f"{CAMERA_URL}2"}).raise_for_status()
    api_server.admin.patch(f"/v1/webhooks/{webhook.id}", json={"name": "edited"}).raise_for_status()
    stored = dump_redis(api_server)
    assert PASSWORD.encode() not in stored
    assert signing_secret.encode() not in stored


def test_startup_encrypts_plain_records_and_rotates_key(api_server, monkeypatch, tmp_path):
    create_records(api_server)
    expected = read_records(api_server)
    run_startup_check(api_server)
    assert PASSWORD.encode() in dump_redis(api_server)
    for configured_keys in (OLD_KEY, f"{NEW_KEY},{OLD_KEY}"):
        monkeypatch.setenv(KEY_VARIABLE, configured_keys)
        run_startup_check(api_server)
        assert PASSWORD.encode() not in dump_redis(api_server)
    monkeypatch.delenv(KEY_VARIABLE)
    (tmp_path / "key").write_text(f"{NEW_KEY}\n")
    monkeypatch.setenv(KEY_FILE_VARIABLE, str(tmp_path / "key"))
    assert api_server.call(reencrypt_secrets(api_server.store)) == 0
    assert read_records(api_server) == expected


@pytest.mark.parametrize("configured_key", ["", NEW_KEY])
def test_missing_or_wrong_key_is_reported_and_changes_nothing(api_server, monkeypatch, configured_key):
    monkeypatch.setenv(KEY_VARIABLE, OLD_KEY)
    create_records(api_server)
    expected = read_hashes(api_server)
    monkeypatch.setenv(KEY_VARIABLE, configured_key)
    with pytest.raises(EncryptionKeyError, match=KEY_VARIABLE):
        run_startup_check(api_server)
    with pytest.raises(EncryptionKeyError):
        api_server.call(apply_cameras(api_server.store, [CameraConfig(id="yard", name="Yard")]))
    response = api_server.admin.patch("/v1/cameras/yard", json={"name": "Yard"})
    assert (response.status_code, KEY_VARIABLE in response.text) == (503, True)
    assert read_hashes(api_server) == expected


def test_short_key_is_rejected(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    with pytest.raises(EncryptionKeyError, match="at least 32"):
        encrypt_text("text")
