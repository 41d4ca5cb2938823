"""Builds an alarm's snapshots, crops and clip from the camera's frame stream and its pinned frames."""

import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sammi.errors import FrameError
from sammi.jpeg.reduced import read_camera_size
from sammi.render.annotations import Annotator
from sammi.render.clip import ClipWriter
from sammi.render.overlay import blank_jpeg, draw_overlay
from sammi.render.privacy import Masks, blank_masks
from sammi.result import Box
from sammi.stories import Story
from sammi_services.evidence.crops import encode_crop
from sammi_services.store.connection import Store
from sammi_services.store.evidence.pinned_frames import read_pinned_frames
from sammi_services.store.evidence.record import EvidenceRecord, FileName, FrameRange
from sammi_services.store.evidence.stories import StagedStory, get_collection_pin_subject
from sammi_services.store.live import Frame, iterate_frames, read_latest_frame, to_frame_id
from sammi_services.store.stills import read_full_size_jpeg

STILL_TIMEOUT_SECONDS = 10  # for ingest to decode a full-size still; the reduced frame is then enlarged
# Two patches match if they differ by less than this fraction of the first one's difference from the background.
PATCH_MATCH_RATIO = 1 / 3
PATCH_SIZE = (12, 12)  # pixels to which an object's box is resampled for comparison

DecodedFrame = tuple[Frame, Image.Image]


class MediaFile(NamedTuple):
    data: bytes
    frame_id: int  # of the snapshot, or of the clip's first frame


async def build_snapshots(store: Store, record: EvidenceRecord, masks: Masks) -> dict[FileName, MediaFile]:
    """Returns the full-size JPEGs and the crops for which frames exist. Raises RedisUnavailableError."""
    alarm = _find_nearest_frame(await _read_candidate_frames(store, record, record.alarm), record.alarm.snapshot_id)
    before = None
    if record.before:
        frames, target_id = await _read_candidate_frames(store, record, record.before), record.before.snapshot_id
        if record.type == "sammi.object.removed" and record.box and alarm:
            target_id = _find_last_frame_with_object(frames, record.box, alarm[1]) or target_id
        before = _find_nearest_frame(frames, target_id)
    sources: list[tuple[FileName, FileName, DecodedFrame | None]] = [
        ("picture", "crop", alarm),
        ("before", "before_crop", before),
    ]
    files = {}
    for snapshot_name, crop_name, decoded_frame in sources:
        if decoded_frame:
            frame, image = decoded_frame
            jpeg = await read_full_size_jpeg(store, record.camera, frame, STILL_TIMEOUT_SECONDS)
            image = image if jpeg is frame.jpeg else draw_overlay(jpeg)
            files[snapshot_name] = MediaFile(blank_jpeg(jpeg, masks), frame.id)
            if record.box:
                files[crop_name] = MediaFile(encode_crop(blank_masks(image, masks), record.box, crop_name), frame.id)
    if record.departure:
        frames = await _read_candidate_frames(store, record, record.departure)
        if departure := _find_nearest_frame(frames, record.departure.snapshot_id):
            files["departure"] = MediaFile(blank_jpeg(departure[0].jpeg, masks), departure[0].id)
    return files


async def build_collection(
    store: Store, record: EvidenceRecord, staged: StagedStory, masks: Masks
) -> dict[FileName, MediaFile]:
    """Returns the snapshot and the clip of an object being taken, if the story has that and its frames exist."""
    if not (frame_range := staged.collection_range):
        return {}
    ranges = {"alarm": frame_range, "before": None, "departure": None}
    collection = record.model_copy(
        update=ranges | {"subject": get_collection_pin_subject(record.subject), "clock_offset": staged.clock_offset}
    )
    media = await build_snapshots(store, collection, masks) | await build_clip(
        store, collection, masks, Story.from_dict(staged.story)
    )
    names: dict[FileName, FileName] = {"picture": "collection", "clip": "collection_clip"}
    # The record dates every file with its own offset.
    shift_ms = staged.clock_offset - record.clock_offset
    return {
        names[name]: MediaFile(data, frame_id + shift_ms) for name, (data, frame_id) in media.items() if name in names
    }


async def build_clip(
    store: Store, record: EvidenceRecord, masks: Masks, story: Story | None = None
) -> dict[FileName, MediaFile]:
    """Returns a clip of the record's frame ranges that marks the people in `story`, or nothing if no frame exists."""
    frame_ranges = sorted(
        filter(None, (record.before, record.departure, record.alarm)), key=lambda frame_range: frame_range.first_id
    )
    with tempfile.TemporaryDirectory(prefix="sammi-") as directory:
        path = Path(directory, "clip.mp4")
        with ClipWriter(path, record.camera, record.box, masks=masks) as clip:
            for frame_range in frame_ranges:
                async for frame in _iterate_frames(store, record, frame_range):
                    timestamp = (frame.id + record.clock_offset) / 1000
                    clip.add_frame(frame.jpeg, timestamp, partial(_draw_story, story, timestamp) if story else None)
        if clip.start_timestamp is None:
            return {}
        return {"clip": MediaFile(path.read_bytes(), to_frame_id(clip.start_timestamp) - record.clock_offset)}


def _draw_story(story: Story, timestamp: float, image: Image.Image) -> None:
    Annotator(image, story.width).draw_story(story, timestamp)


async def _read_candidate_frames(store: Store, record: EvidenceRecord, frame_range: FrameRange) -> list[Frame]:
    frames = await read_pinned_frames(store, record.camera, record.subject, frame_range.first_id, frame_range.last_id)
    if (
        frame := await read_latest_frame(store, record.camera, frame_range.snapshot_id)
    ) and frame.id >= frame_range.first_id:
        frames.append(frame)
    return sorted({frame.id: frame for frame in reversed(frames)}.values())  # a pin may have the full-size still


def _decode_frames(frames: Iterable[Frame]) -> Iterator[DecodedFrame]:
    """Yields each decodable frame with its image at the camera's size."""
    for frame in frames:
        with suppress(FrameError):
            image = draw_overlay(frame.jpeg)
            yield frame, image.resize(size) if (size := read_camera_size(frame.jpeg)) else image


def _find_nearest_frame(frames: list[Frame], target_id: int) -> DecodedFrame | None:
    """Returns the last decodable frame up to `target_id`, or else the first one after it."""
    by_distance = sorted(frames, key=lambda frame: (frame.id > target_id, abs(frame.id - target_id)))
    return next(_decode_frames(by_distance), None)


def _find_last_frame_with_object(frames: list[Frame], box: Box, background: Image.Image) -> int | None:
    """Returns the ID of the last frame that shows a removed object in `box`, at full size if there is one.

    The object's appearance is assumed to be the most frequent patch that differs from `background`.
    """
    x, y, width, height = box

    def extract_patch(image: Image.Image) -> np.ndarray:
        return np.array(image.crop((x, y, x + width, y + height)).resize(PATCH_SIZE), float).ravel()

    patches = {frame.id: extract_patch(image) for frame, image in _decode_frames(frames)}
    background_patch = extract_patch(background)
    clusters = []
    for patch in patches.values():
        max_distance = PATCH_MATCH_RATIO * np.abs(background_patch - patch).sum()
        clusters.append([key for key, other in patches.items() if np.abs(other - patch).sum() < max_distance])
    largest_cluster: list[int] = max(clusters, key=len, default=[])
    full_size_ids = {frame.id for frame in frames if not read_camera_size(frame.jpeg)}
    return max(full_size_ids.intersection(largest_cluster) or largest_cluster, default=None)


async def _iterate_frames(store: Store, record: EvidenceRecord, frame_range: FrameRange) -> AsyncIterator[Frame]:
    pinned = await read_pinned_frames(store, record.camera, record.subject, frame_range.first_id, frame_range.last_id)
    async for frame in iterate_frames(store, record.camera, frame_range.first_id, frame_range.last_id):
        while pinned and pinned[0].id < frame.id:
            yield pinned.pop(0)
        yield frame
    for frame in pinned:
        yield frame
