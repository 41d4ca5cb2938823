"""The file that lists the clips on which the crop classifier is trained, and their annotations."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from sammi.config.base import format_validation_error
from sammi.errors import ConfigError
from sammi.result import Box

Actor = Literal["person", "vehicle"]
LabelledBoxes = dict[int, list[tuple[str, Box]]]  # by frame number, from 1


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid")


class LabelledRegion(_Model):
    """Says what the stationary blobs in `box` are, between two frame numbers."""

    label: Literal["object", "person", "vehicle", "light"]
    box: tuple[int, int, PositiveInt, PositiveInt]
    frames: tuple[PositiveInt, PositiveInt]


class Clip(_Model):
    """One recording. Every object that is left in it, or taken from it, must have a region."""

    path: Path  # a video, or a sequence in CDnet's layout whose masks show `actors`
    fold: NonNegativeInt = 0  # Clips of one camera view share a fold.
    actors: list[Actor] = Field(["person"], min_length=1)  # all that moves in it
    tracks: Path | None = None  # boxes of `actors[0]`, in MOTChallenge's format
    detections: Path | None = None  # rows of frame,label,x,y,width,height
    regions: list[LabelledRegion] = []


class _Dataset(_Model):
    version: Literal[1]
    clips: list[Clip] = Field(min_length=1)


def load_dataset(path: Path, footage_directory: Path) -> list[Clip]:
    """Return the clips that the YAML file at `path` lists. Raises `ConfigError` if it is invalid or a file is missing.

    `Clip.detections` is resolved against the file's directory, and the other paths against `footage_directory`.
    """
    try:
        clips = _Dataset.model_validate(yaml.safe_load(path.read_bytes())).clips
    except (OSError, yaml.YAMLError, ValidationError) as error:
        cause = format_validation_error(error) if isinstance(error, ValidationError) else error
        raise ConfigError(f"cannot load the data set {path}: {cause}") from None
    for clip in clips:
        clip.path = footage_directory / clip.path
        clip.tracks = clip.tracks and footage_directory / clip.tracks
        clip.detections = clip.detections and path.parent / clip.detections
        for file in filter(None, (clip.path, clip.tracks, clip.detections)):
            if not file.exists():
                raise ConfigError(f"{path} lists {file}, which does not exist")
    return clips


def read_boxes(clip: Clip) -> LabelledBoxes:
    """Return the boxes of the clip's tracks and detections. Raises `ConfigError` for a malformed row."""
    boxes: LabelledBoxes = defaultdict(list)
    for path in filter(None, (clip.tracks, clip.detections)):
        for line_number, line in enumerate(path.read_text().splitlines(), 1):
            try:
                frame, label, *numbers = line.split(",")
                x, y, width, height = (round(float(number)) for number in numbers[:4])
                frame_boxes = boxes[int(frame)]
            except ValueError, OverflowError:
                raise ConfigError(f"{path}, line {line_number}: expected frame,label,x,y,width,height") from None
            label = clip.actors[0] if path == clip.tracks else label
            if label in clip.actors:
                frame_boxes.append((label, (x, y, width, height)))
    return dict(boxes)
