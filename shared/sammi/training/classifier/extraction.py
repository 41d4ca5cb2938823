"""Plays a clip through the detector, and extracts labelled crops, cut-outs and empty backgrounds from it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from sammi.classification.interface import Crop
from sammi.classification.weights import CROP_SIZE
from sammi.detector import Detector
from sammi.errors import FrameError, SourceError
from sammi.evaluation.dataset import LabelledSequence
from sammi.result import Blob, Box, FrameResult
from sammi.scale import MAX_ANALYSIS_WIDTH
from sammi.sources import read_frames
from sammi.synthetic import encode_jpeg
from sammi.tracking.geometry import iou
from sammi.training.classifier.dataset import Clip, LabelledRegion, read_boxes
from sammi.training.classifier.labels import BlobKind, FrameAnnotation, Label, compute_coverage, label_blob

_FRAME_RATE = 5  # frames per second at which a clip is played
_MAX_BLOBS_PER_FRAME = 2  # besides objects; 10 in a frame with detections, since those frames are few
_MAX_CUTOUTS_PER_LABEL = 80  # from each clip
_MIN_CUTOUT_SIDE = 14  # pixels
_OBJECT_SCALES = (0.55, 0.8, 1.3)  # at which a clip with an object is played again
_REMOVAL_FRAME_COUNT = 120  # played backwards from the first frame of an object's region
_MIN_REMOVAL_IOU = 0.35  # of an uncovered blob with that region
_BACKGROUND_FRAME_COUNT = 9  # frames whose median is the clip's empty background


class Sample(NamedTuple):
    crop: Crop
    label: Label
    fold: int
    source: str  # the name of its clip; empty if it is composited
    is_stationary: bool = True


@dataclass
class Extraction:
    """All that one or more clips provide for training."""

    samples: list[Sample] = field(default_factory=list)
    cutouts: dict[str, list[list[Image.Image]]] = field(default_factory=dict)  # RGBA, by label and then by clip
    backgrounds: list[Image.Image] = field(default_factory=list)


class AnnotatedFrame(NamedTuple):
    jpeg: bytes
    timestamp: float
    annotation: FrameAnnotation


def read_annotated_frames(clip: Clip) -> list[AnnotatedFrame]:
    """Return about `_FRAME_RATE` frames a second, and every frame with detections. Raises `SourceError`."""
    sequence = LabelledSequence(clip.path) if (clip.path / "groundtruth").is_dir() else None
    recording = read_frames(clip.path / "input", sequence.fps) if sequence else read_frames(clip.path)
    boxes, frames, next_timestamp = read_boxes(clip), [], 0.0
    for number, (jpeg, timestamp) in enumerate(recording, 1):
        if isinstance(jpeg, bytes) and (timestamp >= next_timestamp or (clip.detections and number in boxes)):
            next_timestamp = timestamp + 0.95 / _FRAME_RATE
            annotation = FrameAnnotation(
                number, boxes.get(number), sequence.read_ground_truth(number) if sequence else None
            )
            frames.append(AnnotatedFrame(jpeg, timestamp, annotation))
    if not frames:
        raise SourceError(f"{clip.path} has no readable frame")
    return frames


def extract_clip(clip: Clip, frames: list[AnnotatedFrame], rng: np.random.Generator, out: Extraction) -> None:
    """Add to `out` what `frames` provide as they are, and at other scales, qualities and starting times."""
    cutouts: dict[str, list[Image.Image]] = {}
    for frame, result in _extract_samples(clip, frames, 1.0, rng, out.samples):
        for label, cutout in _cut_out_actors(clip, frame, result, rng):
            cutouts.setdefault(label, []).append(cutout)
    for label, images in cutouts.items():
        chosen = rng.permutation(len(images))[:_MAX_CUTOUTS_PER_LABEL]
        out.cutouts.setdefault(label, []).append([images[index] for index in chosen])

    width, height = _decode_image(frames[0].jpeg).size
    has_object = any(region.label == "object" for region in clip.regions)
    for scale in _OBJECT_SCALES if has_object else (0.65,):
        scale *= rng.uniform(0.85, 1.15) * min(480 / width, 1)
        size, quality = (round(width * scale), round(height * scale)), int(rng.integers(40, 90))
        resized = [
            frame._replace(jpeg=encode_jpeg(_decode_image(frame.jpeg).resize(size, Image.Resampling.BILINEAR), quality))
            for frame in frames[rng.integers(min(len(frames), 2 * _FRAME_RATE)) :]
            if frame.annotation.boxes is not None or rng.random() < 0.6
        ]
        for _ in _extract_samples(clip, resized, scale, rng, out.samples):
            pass

    for region in clip.regions:
        if region.label == "object":
            out.samples += _extract_removals(clip, frames, region, rng)

    for half in (frames[: len(frames) // 2 + 1], frames[len(frames) // 2 :]):
        step = -(-len(half) // _BACKGROUND_FRAME_COUNT)
        pixels = np.sort([np.asarray(_decode_image(frame.jpeg)) for frame in half[::step]], axis=0, stable=True)
        out.backgrounds.append(Image.fromarray(pixels[len(pixels) // 2]))


def _extract_samples(
    clip: Clip, frames: list[AnnotatedFrame], scale: float, rng: np.random.Generator, samples: list[Sample]
) -> Iterator[tuple[AnnotatedFrame, FrameResult]]:
    """Append to `samples` the crops of some blobs of each frame, and yield the frame with its result."""
    detector = Detector(classifier="none", analysis_width=MAX_ANALYSIS_WIDTH)  # so that boxes are in analysis pixels
    for frame in frames:
        (result,) = detector.process_many([(frame.jpeg, frame.timestamp)])
        if isinstance(result, FrameError):
            continue
        blobs: list[tuple[Blob, BlobKind]] = [(blob, "settled" if blob.settled else "moving") for blob in result.blobs]
        blobs += [(blob, "uncovered") for blob in result.uncovered]
        labelled = []
        # In random order, with larger blobs more often first.
        for blob, kind in sorted(blobs, key=lambda item: rng.exponential() / item[0].area ** 0.75):
            x, y, width, height = (int(value / scale) for value in blob.box)
            if label := label_blob(blob, (x, y, max(width, 1), max(height, 1)), kind, clip, frame.annotation):
                labelled.append((blob, kind, label))
        limit = 10 if clip.detections and frame.annotation.boxes else _MAX_BLOBS_PER_FRAME
        chosen = [item for index, item in enumerate(labelled) if index < limit or "object" in item[2]]
        cropper = detector.get_cropper(frame.jpeg) if chosen else None
        for blob, kind, label in chosen:
            assert cropper
            crop = cropper.get_crop(blob.box, kind == "uncovered", CROP_SIZE)
            samples.append(Sample(crop, label, clip.fold, clip.path.stem, kind != "moving"))
        yield frame, result


def _extract_removals(
    clip: Clip, frames: list[AnnotatedFrame], region: LabelledRegion, rng: np.random.Generator
) -> Iterator[Sample]:
    """Play `frames` backwards from the object in `region`, and yield crops of the background that it uncovers."""
    first, last = region.frames
    before = [frame for frame in frames if frame.annotation.number < first][-_REMOVAL_FRAME_COUNT:]
    during = [frame for frame in frames if first <= frame.annotation.number <= last][: _REMOVAL_FRAME_COUNT // 4]
    width, height = _decode_image(frames[0].jpeg).size
    for scale in np.multiply(_OBJECT_SCALES, rng.uniform(0.85, 1.15) * min(480 / width, 1)).tolist():
        detector, (x, y, box_width, box_height) = Detector(classifier="none"), (round(v * scale) for v in region.box)
        box, size = (x, y, box_width, box_height), (round(width * scale), round(height * scale))
        for index, frame in enumerate(reversed(before + during)):
            jpeg = encode_jpeg(_decode_image(frame.jpeg).resize(size, Image.Resampling.BILINEAR))
            result = detector.process(jpeg, index / _FRAME_RATE)
            for blob in result.uncovered:
                if blob.settled and not blob.adjacent_area and iou(blob.box, box) >= _MIN_REMOVAL_IOU:
                    crop = detector.get_cropper(jpeg).get_crop(blob.box, True, CROP_SIZE)
                    yield Sample(crop, frozenset({"removed"}), clip.fold, clip.path.stem)


def _cut_out_actors(
    clip: Clip, frame: AnnotatedFrame, result: FrameResult, rng: np.random.Generator
) -> Iterator[tuple[str, Image.Image]]:
    """Yield the label and RGBA image of the frame's whole, separate objects, people and vehicles."""
    annotation = frame.annotation
    candidates: list[tuple[str, Box]] = list(annotation.boxes or ())
    if annotation.boxes is None:
        for blob in result.blobs:
            classes = None if blob.settled else label_blob(blob, blob.box, "moving", clip, annotation)
            if classes and classes in ({"person"}, {"vehicle"}):
                candidates.append((min(classes), blob.box))
    if not clip.detections and rng.random() < 0.6:
        candidates = []  # Consecutive frames are nearly identical.
    object_boxes = [region.box for region in clip.regions if region.label == "object"]
    candidates = [
        candidate for candidate in candidates if not any(compute_coverage(box, candidate[1]) for box in object_boxes)
    ]
    for region in clip.regions:
        if region.label != "light" and region.frames[0] <= annotation.number <= region.frames[1] and rng.random() < 0.1:
            candidates.append((region.label, region.box))
    if not candidates:
        return
    image, mask = _decode_image(frame.jpeg), result.mask() if annotation.mask is None else annotation.mask == 255
    for label, (x, y, width, height) in candidates:
        margin = 2 + max(width, height) // 16
        left, top, right, bottom = x - margin, y - margin, x + width + margin, y + height + margin
        if compute_coverage((left, top, right - left, bottom - top), (0, 0, *image.size)) < 1:
            continue
        alpha = mask[top:bottom, left:right]
        border = np.concatenate([alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]])
        if border.mean() > 0.06 or alpha.sum() < 0.3 * width * height:
            continue
        cutout = image.crop((left, top, right, bottom))
        cutout.putalpha(Image.fromarray(alpha).convert("L"))
        cutout = cutout.crop(cutout.getbbox())
        if max(cutout.size) >= max(_MIN_CUTOUT_SIDE, 0.75 * max(width, height)):
            yield label, cutout


def _decode_image(jpeg: bytes) -> Image.Image:
    return Image.open(io.BytesIO(jpeg)).convert("RGB")
