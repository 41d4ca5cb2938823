"""Pastes real objects and people into real clips, where a track was, so that the track appears to leave them."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter

from sammi.detector import Detector
from sammi.result import Box, FrameResult
from sammi.rules import Rules
from sammi.synthetic import encode_jpeg
from sammi.tracking.geometry import box_distance
from sammi.training.alarms.clips import ABANDONED, Clip, TimedLabel, decode_frame

MARGIN_SECONDS = 12.0  # before and after a paste, so that the alarm can come in either direction of play
MIN_TRACK_HEIGHT = 32  # pixels
MIN_CUTOUT_SIDE = 10  # pixels
MIN_PERSON_ASPECT = 2.0  # height over width of a track that is cut out as a person
MIN_CLEAR_FRACTION = 0.6  # of the frames after a paste
OBJECT_HEIGHT_RANGE = (0.2, 0.45)  # fractions of the track's height
PERSON_PROBABILITY = 0.25
BORDER_PROBABILITY = 0.15  # that the track may touch the border, where only a part of the person is in view
CLEAR_WIDTHS = 2  # An object with foreground within this many of its widths may be attended.
MAX_ATTEMPTS = 200


class Cutout(NamedTuple):
    """An object or a person, cut out along the detector's mask."""

    image: Image.Image  # RGBA
    is_person: bool


class TrackedClip(NamedTuple):
    """A clip with each frame's detector result and track boxes."""

    clip: Clip
    results: list[FrameResult]
    track_boxes: list[list[Box]]


def track_clip(clip: Clip) -> TrackedClip:
    """Run the detector and the tracker over `clip`."""
    detector, rules, tracked = Detector(classifier="none"), Rules(), TrackedClip(clip, [], [])
    for index, jpeg in enumerate(clip.frames):
        tracked.results.append(result := detector.process(jpeg, index / clip.fps))
        rules.update(result)
        tracked.track_boxes.append([track.box for track in rules.tracks if track.until == result.timestamp])
    return tracked


def extract_cutouts(tracked: TrackedClip) -> list[Cutout]:
    """Return each labelled abandoned object, and the tallest upright track that is clear of the image border."""
    clip = tracked.clip
    sources = [
        (min(round((label.start + 3 * label.end) / 4 * clip.fps), len(clip.frames) - 1), label.box, False)
        for label in clip.labels
        if label.type == ABANDONED and not label.is_optional
    ]
    people = [
        (index, box, True)
        for index, boxes in enumerate(tracked.track_boxes)
        for box in boxes
        if box[3] >= MIN_PERSON_ASPECT * box[2] and _is_inside(box, tracked.results[0])
    ]
    cutouts = []
    for index, (x, y, box_width, box_height), is_person in sources + sorted(people, key=lambda item: item[1][3])[-1:]:
        image = decode_frame(clip.frames[index]).crop((x, y, x + box_width, y + box_height))
        image.putalpha(_get_mask(tracked.results[index], (x, y, box_width, box_height)))
        if bounds := image.getchannel("A").point(lambda alpha: alpha // 128).getbbox():
            cutouts.append(Cutout(image.crop(bounds), is_person))
    return cutouts


def paste_cutout(tracked: TrackedClip, cutouts: Sequence[Cutout], seed: int) -> Clip | None:
    """Return the clip with one of `cutouts` behind its foreground from a random time, or None if none fits."""
    clip, rng = tracked.clip, random.Random(f"{tracked.clip.name}{seed}")
    is_person = rng.random() < PERSON_PROBABILITY
    choices = [cutout for cutout in cutouts if cutout.is_person == is_person]
    if not choices or not (placement := _find_placement(tracked, cutout := rng.choice(choices), rng)):
        return None
    first_index, (x, y, width, height) = placement
    *colors, alpha = cutout.image.resize((width, height), Image.Resampling.LANCZOS).split()
    sprite = Image.merge("RGB", colors if is_person else rng.sample(colors, 3))
    frames = clip.frames[:first_index]
    for jpeg, result in zip(clip.frames[first_index:], tracked.results[first_index:], strict=True):
        image, box = decode_frame(jpeg), (x, y, width, height)
        is_occluded = any(not box_distance(box, blob.box) for blob in result.blobs)
        image.paste(sprite, (x, y), ImageChops.subtract(alpha, _get_mask(result, box)) if is_occluded else alpha)
        frames.append(encode_jpeg(image))
    label = TimedLabel(ABANDONED, (x, y, width, height), first_index / clip.fps, clip.duration, is_reversible=True)
    labels = clip.labels if is_person else [*clip.labels, label]
    return replace(clip, frames=frames, labels=labels)


def _find_placement(tracked: TrackedClip, cutout: Cutout, rng: random.Random) -> tuple[int, Box] | None:
    """Return a frame index, and a box at the ground point of a track in that frame that is mostly clear afterwards."""
    margin, frame = round(MARGIN_SECONDS * tracked.clip.fps), tracked.results[0]
    indices = range(margin, len(tracked.results) - margin)
    is_border_allowed = rng.random() < BORDER_PROBABILITY
    observations = [
        (index, box)
        for index in indices
        for box in tracked.track_boxes[index]
        if is_border_allowed or _is_inside(box, frame)
    ]
    for index, (x, y, track_width, track_height) in rng.sample(observations, min(len(observations), MAX_ATTEMPTS)):
        height = round(track_height * (1 if cutout.is_person else rng.uniform(*OBJECT_HEIGHT_RANGE)))
        width = max(round(height * cutout.image.width / cutout.image.height), 1)
        box = (x + (track_width - width) // 2, y + track_height - height, width, height)
        is_pedestrian = track_height >= max(MIN_TRACK_HEIGHT, track_width)
        if is_pedestrian and min(width, height) >= MIN_CUTOUT_SIDE and 0 <= box[0] <= frame.width - width:
            later = tracked.results[index:]
            reach = 0 if cutout.is_person else CLEAR_WIDTHS * width
            clear_count = sum(
                all(box_distance(box, blob.box) > reach * (blob.box[3] > height) for blob in result.blobs)
                for result in later
            )
            if clear_count >= MIN_CLEAR_FRACTION * len(later):
                return index, box
    return None


def _is_inside(box: Box, frame: FrameResult) -> bool:
    """Return whether `box` is more than one block from each border of `frame`."""
    x, y, width, height = box
    return min(x, y, frame.width - x - width, frame.height - y - height) > frame.block_size


def _get_mask(result: FrameResult, box: Box) -> Image.Image:
    x, y, width, height = box
    return (
        Image.fromarray(result.mask()).crop((x, y, x + width, y + height)).convert("L").filter(ImageFilter.BoxBlur(0.6))
    )
