"""Stories that are committed with their camera's events, and wait for a job to store them with the evidence.

A story changes after its alarm's record is complete, as when the object is collected. Each version replaces the staged
one, and schedules the record's `story` stage again.
"""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from sammi.stories import Story
from sammi_services.store import keys
from sammi_services.store.connection import Command, Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.record import FrameRange
from sammi_services.store.live import to_frame_id
from sammi_services.store.scripts import load_script
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
COLLECTION_OFFSETS = FrameRange(0, -3000, 3000)  # milliseconds from the time at which an object was taken

_DELETE_SCRIPT = load_script("evidence/delete_story")


class StagedStory(BaseModel):
    version: int = VERSION
    story: dict[str, Any]
    frame_id: int  # at which this version was built
    clock_offset: int  # milliseconds to add to a frame ID to get its Unix time

    @property
    def collection_range(self) -> FrameRange | None:
        """The frames that show an abandoned object being taken, or None if it has not been."""
        story = Story.from_dict(self.story)
        for step in story.steps:
            if step.action == "taken" and story.type == "sammi.object.abandoned":
                frame_id = to_frame_id(step.timestamp) - self.clock_offset
                return FrameRange(*(frame_id + offset for offset in COLLECTION_OFFSETS))
        return None


def get_collection_pin_subject(subject: str) -> str:
    """Returns the name under which a collection's frames are pinned, which outlasts the pins of `subject`."""
    return f"{subject}:collection"


def build_story_write(staged: StagedStory) -> Command:
    """Returns the write that stages a story in its camera's commit."""
    return ("HSET", _get_staging_key(staged.story["camera"]), staged.story["subject"], staged.model_dump_json())


async def list_staged_subjects(store: Store, camera: str) -> set[str]:
    """Returns the subjects of the camera's staged stories."""
    return {subject.decode() for subject in await store.durable.call("HKEYS", _get_staging_key(camera))}


async def read_staged_story(store: Store, camera: str, subject: str) -> tuple[StagedStory, bytes] | None:
    """Returns the staged story and its encoding, or None. Raises NewerFormatError."""
    encoded = await store.durable.call("HGET", _get_staging_key(camera), subject)
    return (StagedStory(**parse_versioned_json("story", encoded, VERSION)), encoded) if encoded else None


async def schedule_stories(store: Store, camera: str, subjects: Collection[str]) -> None:
    """Makes the `story` stage of each of `subjects` due, unless it is scheduled. Drops a story that has no record."""
    unindexed_ids = await index.find_unindexed_ids(store, [f"{camera}/{subject}" for subject in subjects])
    await store.durable.run(
        [
            ("HDEL", _get_staging_key(camera), subject)
            if f"{camera}/{subject}" in unindexed_ids
            else ("ZADD", index.DUE["story"], "NX", 0, f"{camera}/{subject}")
            for subject in subjects
        ]
    )


async def complete_story_task(store: Store, camera: str, subject: str, encoded: bytes | None) -> None:
    """Deletes the staged story `encoded` and its task. A later version is scheduled again."""
    key, record_id = _get_staging_key(camera), f"{camera}/{subject}"
    await store.durable.call_script(_DELETE_SCRIPT, [key], subject, encoded or "")
    await store.durable.run([("ZREM", index.DUE["story"], record_id), ("HDEL", index.STORY_ATTEMPT_COUNTS, record_id)])
    if await store.durable.call("HEXISTS", key, subject):
        await schedule_stories(store, camera, [subject])


def _get_staging_key(camera: str) -> str:
    """Hash: subject -> its latest story, until that is stored as a file."""
    return keys.build_camera_key(camera, "evidence:stories")
