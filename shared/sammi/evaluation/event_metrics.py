"""Matches detected abandoned-object and removed-object events with labelled events."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError, field_validator

from sammi.config.base import format_validation_error
from sammi.config.camera import CameraSettings
from sammi.config.file import MAX_CONFIG_BYTES
from sammi.detector import Detector
from sammi.errors import FrameError, SourceError
from sammi.evaluation.mask_metrics import Metrics, compute_iou_matrix, divide_or_none, match_greedily
from sammi.evaluation.parallel import ProgressCallback
from sammi.rules import Event, Rules
from sammi.sources import read_frames

SCORED_EVENT_TYPES = ("sammi.object.abandoned", "sammi.object.removed")
MIN_IOU = 0.25  # low, because a small object's block-aligned box is imprecise
_BATCH_SIZE = 16


class EventLabel(BaseModel):
    """One expected event. `box` is (x, y, width, height) in pixels."""

    type: Literal["sammi.object.abandoned", "sammi.object.removed"]
    box: tuple[int, int, PositiveInt, PositiveInt]
    frames: tuple[NonNegativeInt, NonNegativeInt]  # the first and last in which the event may start

    @field_validator("frames")
    @classmethod
    def _check_order(cls, frames: tuple[int, int]) -> tuple[int, int]:
        if frames[0] > frames[1]:
            raise ValueError(f"the first frame, {frames[0]}, is after the last, {frames[1]}")
        return frames


def read_labels(path: Path) -> dict[str, list[EventLabel]]:
    """Return the labels by clip from `{"clip.mp4": [{"type": ..., "box": ..., "frames": ...}]}`.

    Clip paths are relative to the file. Raises SourceError if the file is too large, invalid or names a missing clip.
    """
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise SourceError(f"{path} is over the limit of {MAX_CONFIG_BYTES >> 20} MiB")
    try:
        labels = TypeAdapter(dict[str, list[EventLabel]]).validate_python(json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        cause = format_validation_error(error) if isinstance(error, ValidationError) else error
        raise SourceError(f"{path} cannot be read as a list of events: {cause}") from None
    if not labels:
        raise SourceError(f"{path} lists no clips")
    for clip in labels:
        if not (path.parent / clip).exists():
            raise SourceError(f"{path} lists {clip}, but there is no {path.parent / clip}")
    return labels


def detect_alarms(
    clip: Path,
    camera_settings: Sequence[CameraSettings],
    fps: float | None = None,
    progress: ProgressCallback = lambda frames: None,
) -> list[list[Event]]:
    """Decode `clip` once, and return the object alarms that start under each of `camera_settings`."""
    pipelines = [(Detector(camera), Rules(camera), list[Event]()) for camera in camera_settings]
    frames = read_frames(clip, fps)
    while batch := list(islice(frames, _BATCH_SIZE)):
        for detector, rules, alarms in pipelines:
            for result in detector.process_many(batch):
                if not isinstance(result, FrameError):
                    alarms += (
                        event
                        for event in rules.update(result)
                        if event.type in SCORED_EVENT_TYPES and event.phase == "start"
                    )
        progress(len(batch))
    return [alarms for _, _, alarms in pipelines]


def match_alarms(labels: Sequence[EventLabel], alarms: Sequence[Event]) -> dict[str, list[dict[str, Any]]]:
    """Return the `found`, `missed` and `false` events. Alarms match labels one to one by type, frame and IoU."""
    iou_matrix = compute_iou_matrix([label.box for label in labels], [alarm.box or (0, 0, 0, 0) for alarm in alarms])
    for (row, column), iou in np.ndenumerate(iou_matrix):
        label, alarm = labels[row], alarms[column]
        if iou < MIN_IOU or alarm.type != label.type or not label.frames[0] <= alarm.frame <= label.frames[1]:
            iou_matrix[row, column] = 0
    pairs = dict(match_greedily(iou_matrix))
    detected = [{"type": alarm.type, "frame": alarm.frame, "box": alarm.box} for alarm in alarms]
    return {
        "found": [detected[column] | {"overlap": float(iou_matrix[row, column])} for row, column in pairs.items()],
        "missed": [label.model_dump() for row, label in enumerate(labels) if row not in pairs],
        "false": [alarm for column, alarm in enumerate(detected) if column not in pairs.values()],
    }


def summarize_matches(matches: Sequence[dict[str, list[dict[str, Any]]]]) -> Metrics:
    """Return the counts, precision, recall and F-measure over results of `match_alarms`."""
    true_positives, false_negatives, false_positives = (
        sum(len(match[key]) for match in matches) for key in ("found", "missed", "false")
    )
    return {
        "found": true_positives,
        "missed": false_negatives,
        "false": false_positives,
        "precision": divide_or_none(true_positives, true_positives + false_positives),
        "recall": divide_or_none(true_positives, true_positives + false_negatives),
        "f": divide_or_none(2 * true_positives, 2 * true_positives + false_negatives + false_positives),
    }
