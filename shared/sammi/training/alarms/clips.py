"""Labelled clips in memory, and the transformations that multiply them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import av
import numpy as np
import simplejpeg
from av.video.reformatter import VideoReformatter
from PIL import Image

from sammi.detector import Detector
from sammi.jpeg.markers import read_frame_size
from sammi.result import BLOCK_SIZE, Box, FrameResult
from sammi.sources.video_options import REDUCED_VIDEO_FPS

ABANDONED, REMOVED = "sammi.object.abandoned", "sammi.object.removed"
SHORT_DELAY_SECONDS = 5.0  # `abandoned_after` for clips that are too short for the default
# The ranges of a random transformation.
MAX_SKIPPED_SECONDS = 2.0
FRAME_RATES = (4, 5, 6, 8, 10, 12)
SCALE_RANGE = (0.8, 1.25)
QUALITY_RANGE = (50, 90)
MAX_WIDTH = 640  # pixels; wider frames are reduced to this before scaling
ENLARGED_HEIGHT = 540  # pixels; at which a 1080p H.264 camera is analysed by default


class TimedLabel(NamedTuple):
    """One expected alarm."""

    type: str
    box: Box
    start: float  # seconds from the clip's first frame; the alarm may start from `start` to `end`
    end: float
    is_optional: bool = False  # neither its presence nor its absence is an error
    is_reversible: bool = False  # the object stays to the last frame, so the reversed clip shows a removal
    max_area: float = float("inf")  # pixels of the alarm's box

    def matches(self, event_type: str, box: Box, timestamp: float) -> bool:
        """Return whether an alarm has this type and time, and its centre is within one block of this box."""
        left, top, width, height = self.box
        dx, dy = box[0] + box[2] / 2 - left, box[1] + box[3] / 2 - top
        is_inside = -BLOCK_SIZE <= dx <= width + BLOCK_SIZE and -BLOCK_SIZE <= dy <= height + BLOCK_SIZE
        is_in_time = self.start <= timestamp <= self.end
        return event_type == self.type and is_in_time and is_inside and box[2] * box[3] <= self.max_area


@dataclass(frozen=True)
class Clip:
    """JPEG frames at a constant rate, with every alarm that they should raise."""

    name: str
    view: str  # Clips of one camera view share a cross-validation fold.
    frames: list[bytes]
    fps: float
    labels: list[TimedLabel]
    delay: float = SHORT_DELAY_SECONDS  # the `abandoned_after` that `labels` assume

    @property
    def duration(self) -> float:
        """Seconds."""
        return len(self.frames) / self.fps

    def process_frames(self, detector: Detector) -> list[FrameResult]:
        """Return the results of `detector` for the valid frames, without their masks and ages, to save memory."""
        results = (detector.process_many([(jpeg, index / self.fps)])[0] for index, jpeg in enumerate(self.frames))
        return [FrameResult.unpack(result.pack()) for result in results if isinstance(result, FrameResult)]


def decode_frame(jpeg: bytes) -> Image.Image:
    """Return `jpeg` as an RGB image."""
    return Image.fromarray(simplejpeg.decode_jpeg(jpeg))


def reverse_clip(clip: Clip) -> Clip | None:
    """Return `clip` backwards, with its abandoned objects as removals, or None if a label is not reversible."""
    if not clip.labels or not all(label.is_reversible for label in clip.labels):
        return None
    end = clip.duration
    labels = [label._replace(type=REMOVED, start=end - label.start, end=end) for label in clip.labels]
    return replace(clip, frames=clip.frames[::-1], labels=labels)


class Transformation(NamedTuple):
    """How another camera could have recorded a clip."""

    first_index: int = 0
    stride: int = 1  # every `stride`-th frame is kept
    scale: float = 1.0
    quality: int = 80  # JPEG
    is_mirrored: bool = False


def make_enlargement(clip: Clip) -> Transformation:
    """Return the transformation of `clip` to the size and rate at which a high-definition camera is analysed."""
    stride = max(round(clip.fps / REDUCED_VIDEO_FPS), 1)
    return Transformation(stride=stride, scale=ENLARGED_HEIGHT / read_frame_size(clip.frames[0])[1], quality=90)


def sample_transformation(clip: Clip, seed: int) -> Transformation:
    """Return a random start frame, frame rate, scale, JPEG quality and mirroring for `clip`."""
    rng = random.Random(f"{clip.name}{seed}")
    return Transformation(
        first_index=rng.randrange(max(int(MAX_SKIPPED_SECONDS * clip.fps), 1)),
        stride=max(round(clip.fps / rng.choice(FRAME_RATES)), 1),
        scale=rng.uniform(*SCALE_RANGE) * min(1, MAX_WIDTH / read_frame_size(clip.frames[0])[0]),
        quality=rng.randint(*QUALITY_RANGE),
        is_mirrored=rng.random() < 0.5,
    )


def transform_clip(clip: Clip, transformations: Sequence[Transformation]) -> list[Clip]:
    """Return a copy of `clip` and its labels for each of `transformations`. Each frame is decoded at most once."""
    width, height = read_frame_size(clip.frames[0])
    copies = [
        replace(clip, frames=[], fps=clip.fps / transformation.stride, labels=_transform_labels(clip, transformation))
        for transformation in transformations
    ]
    decoder, reformatters = av.CodecContext.create("mjpeg", "r"), [VideoReformatter() for _ in copies]
    for index, jpeg in enumerate(clip.frames):
        frame = None
        for transformation, copy, reformatter in zip(transformations, copies, reformatters, strict=True):
            first_index, stride, scale, quality, is_mirrored = transformation
            if index in range(first_index, len(clip.frames), stride):
                frame = frame or decoder.decode(av.Packet(jpeg))[0]
                size = 2 * round(width * scale / 2), 2 * round(height * scale / 2)  # 4:2:0 needs even sizes
                pixels = reformatter.reformat(frame, *size, "yuvj420p", threads=1).to_ndarray()
                planes = pixels[: size[1]], *pixels[size[1] :].reshape(2, size[1] // 2, -1)
                samples = (np.fliplr(plane).copy() if is_mirrored else plane for plane in planes)
                copy.frames.append(simplejpeg.encode_jpeg_yuv_planes(*samples, quality=quality))
    return copies


def _transform_labels(clip: Clip, transformation: Transformation) -> list[TimedLabel]:
    first_index, stride, scale, _, is_mirrored = transformation
    labels = []
    for label in clip.labels:
        x, y, width, height = label.box
        x = read_frame_size(clip.frames[0])[0] - x - width if is_mirrored else x
        labels.append(
            label._replace(
                box=(round(x * scale), round(y * scale), round(width * scale), round(height * scale)),
                start=label.start - first_index / clip.fps,
                end=label.end + (stride - first_index) / clip.fps,
                max_area=label.max_area * scale**2,
            )
        )
    return labels
