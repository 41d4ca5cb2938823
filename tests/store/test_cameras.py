import json

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.store import keys
from sammi_services.store.camera_list import CameraList
from sammi_services.store.cameras import (
    NEW_CAMERA_REVISION,
    StaleEditError,
    apply_cameras,
    delete_camera,
    get_camera,
    put_camera,
)

pytestmark = pytest.mark.anyio

A, B, C = (CameraConfig(id=name, url=f"http://user:pw@127.0.0.1/{name}") for name in "abc")


async def test_edit_with_stale_revision_is_rejected(store):
    first = await put_camera(store, A, NEW_CAMERA_REVISION)
    second = await put_camera(store, CameraConfig(id="a", name="Hall"), first.revision)
    for stale_edit in (
        put_camera(store, A, NEW_CAMERA_REVISION),
        put_camera(store, A, first.revision),
        delete_camera(store, "a", 1),
    ):
        with pytest.raises(StaleEditError):
            await stale_edit
    assert await get_camera(store, "a") == second
    assert second.created_at_ms == first.created_at_ms
    assert await delete_camera(store, "a", second.revision)
    assert not await delete_camera(store, "a")


async def test_repeated_apply_preserves_other_edits(store):
    assert (await apply_cameras(store, [A, B, C])).added == ["a", "b", "c"]
    await put_camera(store, CameraConfig(id="a", name="Edited in the dashboard"))
    await delete_camera(store, "b")
    await put_camera(store, CameraConfig(id="d"))

    applied = await apply_cameras(store, [A, B, CameraConfig(id="c", name="Edited in the file")])

    assert applied == ([], ["c"], ["a", "b"], [])
    names = {
        camera: camera_record.config.name for camera, camera_record in (await CameraList(store).get_cameras()).items()
    }
    assert names == {"a": "Edited in the dashboard", "c": "Edited in the file", "d": ""}


async def test_apply_deletes_only_with_prune_and_can_add_the_camera_again(store):
    await apply_cameras(store, [A, B])
    assert (await apply_cameras(store, [A])).removed == []
    assert (await apply_cameras(store, [A], prune=True)).removed == ["b"]
    assert (await apply_cameras(store, [A, B])).added == ["b"]


async def test_unreadable_camera_does_not_affect_the_others(store):
    await apply_cameras(store, [A, B, C])
    await store.durable.call("HSET", keys.CAMERAS, "a", json.dumps({"version": 99}))
    await store.durable.call("HSET", keys.CAMERAS, "b", json.dumps({"version": 1, "config": {"id": "b", "new": 1}}))
    camera_list = CameraList(store)
    assert list(await camera_list.get_cameras()) == ["c"]
    assert "upgrade" in camera_list.unreadable["a"]
    assert "new" in camera_list.unreadable["b"]
