"""Blanks a privacy mask in evidence that was recorded before the mask was added. Stored files are not changed."""

import tempfile
import threading
from functools import lru_cache
from pathlib import Path

from sammi.errors import FrameError
from sammi.render.clip import blank_clip
from sammi.render.overlay import blank_jpeg, draw_overlay
from sammi.render.privacy import Masks
from sammi_services.evidence.crops import CROP_SOURCES, encode_crop
from sammi_services.evidence.reading import read_evidence_file
from sammi_services.store.evidence.record import EvidenceRecord, FileName, get_media_type
from sammi_services.store.privacy import hash_masks

CACHED_CLIP_COUNT = 4  # a player requests several ranges of one clip

_transcoding_lock = threading.Lock()  # limits transcoding to one core


def needs_blanking(record: EvidenceRecord, name: FileName, masks: Masks) -> bool:
    """Returns whether the stored file was created without one of `masks`."""
    return name != "story" and not set(hash_masks(masks)) <= set(record.files[name].mask_digests)


def read_blanked_file(record: EvidenceRecord, name: FileName, masks: Masks) -> bytes | None:
    """Returns a file with `masks` blanked, or None if it is missing or corrupt. It blocks. Raises StorageError."""
    source_name = CROP_SOURCES.get(name, name)  # a crop does not record its position in the frame
    if source_name not in record.files or not (data := read_evidence_file(record, source_name)):
        return None
    try:
        if name in CROP_SOURCES:
            return record.box and encode_crop(draw_overlay(data, masks=masks), record.box, name)
        if get_media_type(name) == "image/jpeg":
            return blank_jpeg(data, masks)
        with _transcoding_lock:
            return _transcode_clip(data, masks)
    except FrameError:
        return None


@lru_cache(CACHED_CLIP_COUNT)
def _transcode_clip(clip: bytes, masks: Masks) -> bytes:
    with tempfile.TemporaryDirectory(prefix="sammi-") as directory:
        blank_clip(clip, masks, path := Path(directory, "clip.mp4"))
        return path.read_bytes()
