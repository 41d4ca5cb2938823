"""Each camera's tags. Those of a deleted camera are retained while it has events or evidence, for tag filters."""

import json
from collections.abc import Collection

from sammi_services.store import keys
from sammi_services.store.camera_list import CameraList
from sammi_services.store.connection import parse_hash
from sammi_services.store.evidence.index import get_camera_times_key
from sammi_services.store.feed.append import get_camera_index_key
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
_TAGS = keys.build_site_key("tags")  # hash: camera -> its last stored tags


class TagIndex:
    """A cache of the tags of existing and deleted cameras."""

    def __init__(self, cameras: CameraList) -> None:
        self.cameras = cameras
        self._revision = -1
        self._tags: dict[str, list[str]] = {}
        self._cameras_by_tags: dict[frozenset[str], frozenset[str]] = {}  # derived from `_tags`

    async def find_cameras(self, tags: Collection[str]) -> frozenset[str]:
        """Returns the existing and deleted cameras that have one of `tags`. Raises NewerFormatError."""
        tags_by_camera, tag_set = await self.get_tags(), frozenset(tags)
        if tag_set not in self._cameras_by_tags:
            self._cameras_by_tags[tag_set] = frozenset(
                camera for camera, camera_tags in tags_by_camera.items() if not tag_set.isdisjoint(camera_tags)
            )
        return self._cameras_by_tags[tag_set]

    async def get_tags(self) -> dict[str, list[str]]:
        """Returns the tags by camera. It costs one GET if the camera list has not changed. Raises NewerFormatError."""
        cameras, durable = await self.cameras.get_cameras(), self.cameras.store.durable
        revision, pending_cleanup = self.cameras.revision, self.cameras.removed
        if revision == self._revision:
            return self._tags
        records = parse_hash(await durable.call("HGETALL", _TAGS))
        parsed = {record: parse_versioned_json("tag list", record, VERSION)["tags"] for record in set(records.values())}
        stored_tags = {camera: parsed[record] for camera, record in records.items()}
        current_tags = {name: list(camera.config.tags) for name, camera in cameras.items()}
        deleted_cameras = [
            camera for camera in stored_tags if camera not in current_tags and camera not in pending_cleanup
        ]
        events_exist = await durable.run([("EXISTS", get_camera_index_key(camera)) for camera in deleted_cameras])
        evidence_exists = await durable.run([("EXISTS", get_camera_times_key(camera)) for camera in deleted_cameras])
        await durable.run(
            [
                ("HSET", _TAGS, camera, json.dumps({"version": VERSION, "tags": tags}))
                for camera, tags in current_tags.items()
                if tags != stored_tags.get(camera, [])
            ]
            + [
                ("HDEL", _TAGS, camera)
                for camera, has_events, has_evidence in zip(deleted_cameras, events_exist, evidence_exists, strict=True)
                if not has_events and not has_evidence
            ]
        )
        self._revision, self._tags, self._cameras_by_tags = revision, stored_tags | current_tags, {}
        return self._tags
