"""Finds the clips and labels in a directory of footage."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import PositiveFloat, TypeAdapter, ValidationError

from sammi.config.base import format_validation_error
from sammi.config.file import MAX_CONFIG_BYTES
from sammi.config.rules import RuleSettings
from sammi.errors import SourceError
from sammi.evaluation.event_metrics import EventLabel
from sammi.sources import read_frames
from sammi.sources.frame import UnreadableFrame
from sammi.training.alarms.clips import SHORT_DELAY_SECONDS, Clip, TimedLabel

# The name of a label file, and the `abandoned_after` that its frame ranges assume.
LABEL_FILE_DELAYS = {"labels.json": SHORT_DELAY_SECONDS, "events.json": RuleSettings().abandoned_after}
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi", ".mjpeg")


class TrainingLabel(EventLabel):
    """An entry of a label file."""

    optional: bool = False
    reversible: bool = False
    max_area: PositiveFloat = math.inf


class Source(NamedTuple):
    """A clip on disk."""

    path: Path
    name: str
    view: str
    directory_name: str
    labels: list[TrainingLabel]
    delay: float  # seconds

    def load_clip(self, default_fps: float) -> Clip:
        """Return the decoded clip. `default_fps` applies to images and MJPEG. Raises `SourceError`."""
        fps = default_fps if self.path.is_dir() or self.path.suffix == ".mjpeg" else None
        frames = [frame for frame in read_frames(self.path, fps) if not isinstance(frame[0], UnreadableFrame)]
        if len(frames) < 2:
            raise SourceError(f"{self.path} has fewer than 2 readable frames")
        fps = (len(frames) - 1) / (frames[-1][1] - frames[0][1])
        labels = [
            TimedLabel(
                label.type, label.box, (label.frames[0] - 1) / fps, label.frames[1] / fps,
                label.optional, label.reversible, label.max_area,
            )
            for label in self.labels
        ]  # fmt: skip
        return Clip(self.name, self.view, [jpeg for jpeg, _ in frames], fps, labels, self.delay)


def find_sources(directory: Path, folds: Mapping[str, int]) -> list[Source]:
    """Return the clips that the label file in `directory` lists, or else all of its clips, with no labels.

    `folds` maps clip names to cross-validation folds. A name that extends a key, such as "lobby-reversed", is in its
    fold, and any other clip is a fold of its own.

    Raises `SourceError` if there is no clip, or the label file is invalid.
    """
    if not directory.is_dir():
        raise SourceError(f"{directory} is not a directory")
    paths = {path.name: path / "input" for path in sorted(directory.iterdir()) if (path / "input").is_dir()}
    for suffix in reversed(VIDEO_SUFFIXES):
        paths |= {path.stem: path for path in sorted(directory.glob(f"*{suffix}"))}
    label_path = next((directory / name for name in LABEL_FILE_DELAYS if (directory / name).exists()), None)
    labels = _read_labels(label_path) if label_path else {name: [] for name in paths}
    if not labels:
        raise SourceError(f"{directory} has no clips")
    sources, delay = [], LABEL_FILE_DELAYS[label_path.name] if label_path else SHORT_DELAY_SECONDS
    for key, clip_labels in labels.items():
        path = paths.get(key, directory / key)
        if not path.exists():
            raise SourceError(f"{label_path} lists {key}, but {directory} has no such clip")
        name = key if key in paths else path.stem
        fold = folds.get(name, folds.get(name.rpartition("-")[0], name))
        sources.append(Source(path, name, str(fold), directory.resolve().name, clip_labels, delay))
    return sources


def _read_labels(path: Path) -> dict[str, list[TrainingLabel]]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise SourceError(f"{path} is over the limit of {MAX_CONFIG_BYTES >> 20} MiB")
    try:
        return TypeAdapter(dict[str, list[TrainingLabel]]).validate_json(path.read_bytes())
    except ValidationError as error:
        raise SourceError(f"{path} cannot be read as a list of events: {format_validation_error(error)}") from None
