"""Sequences with labelled tracks in MOTChallenge's format."""

import configparser
import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sammi.errors import SourceError
from sammi.sources.image_directory import list_videos

LABEL_SUFFIX = ".gt.txt"

LabelledBox = tuple[float, float, float, float]  # x, y, width, height, in pixels
BoxesByFrame = dict[int, dict[int, LabelledBox]]  # by 1-based frame number, then by track ID


class TrackSequence(NamedTuple):
    name: str
    source: Path  # a video, or a directory of images
    label_path: Path
    fps: float | None = None  # None if the source has its own timestamps


def find_track_sequences(path: Path) -> list[TrackSequence]:
    """Return the sequences that `path` is or contains, which may be none. Raises SourceError for an incomplete one.

    A sequence is NAME.gt.txt beside a video NAME, or a directory with gt/gt.txt, img1/ and optionally seqinfo.ini.
    """
    if path.is_file():
        return [_locate_video(path)] if path.name.endswith(LABEL_SUFFIX) else []
    sequences = [_locate_video(label_path) for label_path in sorted(path.glob(f"[!.]*{LABEL_SUFFIX}"))]
    for label_path in (*path.glob("gt/gt.txt"), *sorted(path.glob("*/gt/gt.txt"))):
        directory = label_path.parents[1]
        if not (directory / "img1").is_dir():
            raise SourceError(f"{label_path} has no frames: {directory / 'img1'} is not a directory")
        fps = _read_frame_rate(directory / "seqinfo.ini")
        sequences.append(TrackSequence(directory.resolve().name, directory / "img1", label_path, fps))
    return sequences


def name_uniquely(sequences: Iterable[TrackSequence]) -> list[TrackSequence]:
    """Return each of `sequences` once. Those that share a name are named by their path."""
    unique = list({sequence.label_path.resolve(): sequence for sequence in sequences}.values())
    names = [sequence.name for sequence in unique]
    return [item._replace(name=str(item.source)) if names.count(item.name) > 1 else item for item in unique]


def read_track_labels(path: Path) -> BoxesByFrame:
    """Return the boxes of `frame,id,x,y,width,height[,flag,...]` rows. A row whose flag is 0 is left out.

    Raises SourceError, which names the line, for an invalid row.
    """
    boxes: BoxesByFrame = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for line_number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                values = [float(text) for text in next(csv.reader([line]))[:7]]
                frame, track_id, x, y, width, height, *flags = values
                if not all(map(math.isfinite, values)) or frame < 1 or min(width, height) < 0:
                    raise ValueError
            except ValueError, csv.Error:
                raise SourceError(
                    f"{path}, line {line_number}: expected frame,id,x,y,width,height, with frames numbered from 1"
                ) from None
            if flags != [0]:
                boxes.setdefault(int(frame), {})[int(track_id)] = x, y, width, height
    return boxes


def _locate_video(label_path: Path) -> TrackSequence:
    name = label_path.name.removesuffix(LABEL_SUFFIX)
    if video := next((path for path in list_videos(label_path.parent) if path.stem == name), None):
        return TrackSequence(name, video, label_path)
    raise SourceError(f"{label_path} has no video named {name} beside it")


def _read_frame_rate(path: Path) -> float | None:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read(path, encoding="utf-8-sig")
        return parser.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise SourceError(f"{path} cannot be read: {error}") from None
