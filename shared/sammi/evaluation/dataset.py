"""Labelled sequences in CDnet's layout: input/in000001.jpg, groundtruth/gt000001.png and temporalROI.txt."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sammi.errors import FrameError, SourceError
from sammi.jpeg.markers import read_frame_size
from sammi.sources.frame import UnreadableFrame
from sammi.sources.image_directory import list_images, read_image

DEFAULT_FPS = 25.0  # the layout does not record a frame rate


class LabelledFrame(NamedTuple):
    path: Path
    jpeg: bytes
    timestamp: float
    ground_truth: np.ndarray | None  # 255 foreground, up to 50 background, and the rest not scored


class LabelledSequence:
    """One sequence. Frames without a mask, or outside temporalROI.txt, are processed but not scored.

    Construction and iteration raise SourceError, naming the file, if the sequence is incomplete or unreadable.
    """

    def __init__(self, directory: Path, name: str | None = None, fps: float = DEFAULT_FPS) -> None:
        self.directory, self.fps = directory.resolve(), fps
        self.name = name or self.directory.name
        entries = _list_entries(directory)
        self.inputs = _index_by_frame_number(entries["input"])
        first, last = _read_temporal_roi(entries["temporalroi.txt"]) if "temporalroi.txt" in entries else (0, np.inf)
        masks = _index_by_frame_number(entries["groundtruth"])
        self.masks = {number: path for number, path in masks.items() if first <= number <= last}
        if not self.inputs:
            raise SourceError(f"{entries['input']} contains no images")
        if not self.masks:
            raise SourceError(f"{entries['groundtruth']} contains no masks" + " within temporalROI.txt" * bool(masks))
        if orphan_numbers := self.masks.keys() - self.inputs.keys():
            raise SourceError(
                f"{self.masks[min(orphan_numbers)]} has no frame with the same number in {entries['input']}"
            )

    def __len__(self) -> int:
        return len(self.inputs)

    def __iter__(self) -> Iterator[LabelledFrame]:
        for index, (number, path) in enumerate(self.inputs.items()):
            jpeg, ground_truth = read_image(path), self.read_ground_truth(number)
            if isinstance(jpeg, UnreadableFrame):
                raise SourceError(f"{path}: {jpeg.cause}")
            try:
                size = read_frame_size(jpeg)
            except FrameError as error:
                raise SourceError(f"{path}: {error}") from None
            if ground_truth is not None and ground_truth.shape[::-1] != size:
                sizes = "{}×{}, but its frame is {}×{}".format(*ground_truth.shape[::-1], *size)
                raise SourceError(f"{self.masks[number]} is {sizes}")
            yield LabelledFrame(path, jpeg, index / self.fps, ground_truth)

    def read_ground_truth(self, number: int) -> np.ndarray | None:
        """Return the mask of frame `number`, or None if it is not scored. Raises SourceError if it is unreadable."""
        if number not in self.masks:
            return None
        try:
            with Image.open(self.masks[number]) as mask:
                return np.asarray(mask.convert("L"))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise SourceError(f"{self.masks[number]} cannot be read as a mask: {error}") from None


def find_sequences(directories: Iterable[str | os.PathLike[str]], fps: float = DEFAULT_FPS) -> list[LabelledSequence]:
    """Return every sequence in or under `directories`, once. Sequences that share a name are named by path.

    Raises SourceError if a directory does not exist or contains no sequence.
    """
    paths_by_real_path: dict[Path, Path] = {}
    for directory in map(Path, directories):
        if not directory.is_dir():
            raise SourceError(f"{directory} is not a directory")
        sequence_paths = list(_walk_sequences(directory, depth=3))
        if not sequence_paths:
            raise SourceError(f"{directory} contains no sequence: expected a directory with input/ and groundtruth/")
        paths_by_real_path |= {path.resolve(): path for path in sequence_paths}
    names = [path.name for path in paths_by_real_path]
    return [
        LabelledSequence(path, None if names.count(real_path.name) == 1 else str(path), fps)
        for real_path, path in paths_by_real_path.items()
    ]


def _walk_sequences(directory: Path, depth: int) -> Iterator[Path]:
    entries = _list_entries(directory)
    if "input" in entries and "groundtruth" in entries:
        yield directory
    elif depth:
        for _, path in sorted(entries.items()):
            if path.is_dir() and not path.name.startswith("."):
                yield from _walk_sequences(path, depth - 1)


def _list_entries(directory: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in directory.iterdir()}


def _index_by_frame_number(directory: Path) -> dict[int, Path]:
    paths_by_number: dict[int, Path] = {}
    for path in list_images(directory):
        if not (digits := re.findall(r"[0-9]+", path.stem)):
            raise SourceError(f"{path} has no frame number in its name")
        if (duplicate := paths_by_number.setdefault(int(digits[-1]), path)) != path:
            raise SourceError(f"{path} and {duplicate.name} have the same frame number")
    return dict(sorted(paths_by_number.items()))


def _read_temporal_roi(path: Path) -> tuple[int, int]:
    numbers = re.findall(rb"[0-9]+", path.read_bytes().replace(b"\0", b""))
    if len(numbers) != 2:
        raise SourceError(f"{path} must contain two numbers: the first and last frames to score")
    return int(numbers[0]), int(numbers[1])
