"""Variants of real footage (frame rate, encoding, lighting, weather), and the check of their events against labels.

Frames are (JPEG bytes, timestamp in seconds) pairs.
"""

import io
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from PIL import Image

from sammi import Detector, Event, Rules
from sammi.evaluation.event_metrics import SCORED_EVENT_TYPES, EventLabel, match_alarms
from sammi.synthetic import (
    CameraShift,
    Effect,
    Infrared,
    LensObstruction,
    Light,
    MovingLight,
    Rain,
    Scene,
    overlay_scene,
)

type Frames = Iterable[tuple[bytes, float]]

CAMERA_SHIFT_VARIANT = "camera shift"
CAMERA_SHIFT_PIXELS = 16
# Before any object is abandoned, and early enough for an object that is later removed to be learned again.
CAMERA_SHIFT_SECONDS = 12.0


def downsample_frames(frames: Frames, fps: float) -> Frames:
    """Return the first frame of each interval of 1 / `fps` seconds."""
    return (next(group) for _, group in groupby(frames, key=lambda frame: int(frame[1] * fps + 1e-6)))


def reencode_frames(
    frames: Frames, transform: Callable[[Image.Image], Image.Image], quality: int = 85
) -> Iterator[tuple[bytes, float]]:
    """Yield each frame decoded, passed through `transform` and encoded at JPEG `quality`."""
    for jpeg, timestamp in frames:
        transform(Image.open(io.BytesIO(jpeg))).save(output := io.BytesIO(), "JPEG", quality=quality)
        yield output.getvalue(), timestamp


class EffectOverlay:
    """A variant that renders synthetic effects over the footage."""

    def __init__(self, *effects: Effect) -> None:
        self.scene = Scene([], effects)

    def __call__(self, frames: Frames, delay: float = 0.0) -> Frames:
        """Return `frames` with the effects, `delay` seconds late, so that they coincide with other activity."""
        frames = list(frames)
        altered = overlay_scene(self.scene, ((jpeg, max(timestamp - delay, 0)) for jpeg, timestamp in frames))
        return ((jpeg, timestamp) for (jpeg, _), (_, timestamp) in zip(altered, frames, strict=True))


def _make_switching_keyframes(gain: float, ramp_seconds: float = 0.12) -> list[tuple[float, float]]:
    """Return (seconds, gain) keyframes of a light that switches at 20 s and every 30 s after that."""
    return [
        keyframe
        for start in range(20, 260, 60)
        for keyframe in ((start, 1), (start + ramp_seconds, gain), (start + 30, gain), (start + 30 + ramp_seconds, 1))
    ]


def _resize_to_half(image: Image.Image) -> Image.Image:
    return image.resize((image.width // 2, image.height // 2), Image.Resampling.BILINEAR)


_EXPOSURE_KEYFRAMES = [
    keyframe
    for start in range(15, 260, 40)
    for keyframe in ((start, 1), (start + 0.04, 1.5), (start + 2, 1.15), (start + 5, 1))
]
VARIANTS: dict[str, Callable[[Frames], Frames]] = {
    "plain": lambda frames: frames,
    "5 fps": partial(downsample_frames, fps=5),
    "quality 40": partial(reencode_frames, transform=lambda image: image, quality=40),
    "1080p": partial(reencode_frames, transform=lambda image: image.resize((1920, 1080), Image.Resampling.BILINEAR)),
    "grey": partial(reencode_frames, transform=lambda image: image.convert("L")),
    "2 fps": partial(downsample_frames, fps=2),
    "half size": partial(reencode_frames, transform=_resize_to_half),
    "late start": lambda frames: (frame for frame in frames if frame[1] >= 22),
    "lamp": EffectOverlay(Light(_make_switching_keyframes(0.5))),
    "lamp on half": EffectOverlay(Light(_make_switching_keyframes(0.5), (0, 0, 0.6, 1))),
    "exposure": EffectOverlay(Light(_EXPOSURE_KEYFRAMES)),
    "dusk": EffectOverlay(Light([(0, 1), (200, 0.5)])),
    "infrared": EffectOverlay(
        Light([(94.9, 1), (95, 2), (95.3, 1)]), Infrared([(95, 1.1), (98, 0.8)], start=95, end=150)
    ),
    "headlights": EffectOverlay(MovingLight(start=10, y=0.45)),
    "rain": EffectOverlay(Light(0.6), Infrared(), Rain()),
    CAMERA_SHIFT_VARIANT: EffectOverlay(CameraShift(CAMERA_SHIFT_PIXELS, start=CAMERA_SHIFT_SECONDS)),
    "blackouts": EffectOverlay(
        *(LensObstruction(colour=(6, 6, 6), start=start, end=start + 1) for start in range(20, 260, 30))
    ),
}


class PipelineRun(NamedTuple):
    events: list[Event]
    rules_cpu_microseconds: list[float]  # one for each frame


def run_pipeline(frames: Frames, **detector_settings: Any) -> PipelineRun:
    """Run a new `Detector` and `Rules` on `frames`, with results serialised between them as in the services."""
    detector, rules = Detector(**detector_settings), Rules()
    results = [type(result).unpack(result.pack()) for result in (detector.process(*frame) for frame in frames)]
    run = PipelineRun([], [])
    for result in results:
        start_time = time.thread_time()
        run.events.extend(rules.update(result))
        run.rules_cpu_microseconds.append((time.thread_time() - start_time) * 1e6)
    return run


def find_label_mismatches(
    events: list[Event], labels: list[EventLabel], size: tuple[int, int], fps: float, variant: str
) -> list[str]:
    """Return a message for each missed label, false alarm and unexpected set of camera events.

    `size`, in pixels, and `fps` are those of the footage for which `labels` were made.
    """
    is_shifted = variant == CAMERA_SHIFT_VARIANT
    start_events = [event for event in events if event.phase == "start"]
    alarms = []
    for event in start_events:
        if event.type in SCORED_EVENT_TYPES and event.box:
            x, y, width, height = event.box
            x -= CAMERA_SHIFT_PIXELS * is_shifted
            x_scale, y_scale = size[0] / event.width, size[1] / event.height
            box = round(x * x_scale), round(y * y_scale), round(width * x_scale), round(height * y_scale)
            alarms.append(replace(event, box=box, frame=round(event.timestamp * fps) + 1))
    matches = match_alarms(labels, alarms)
    mismatches = [f"missed {label['type']}" for label in matches["missed"]]
    mismatches += [f"false {alarm['type']} at frame {alarm['frame']}, {alarm['box']}" for alarm in matches["false"]]
    camera_events = [event.type for event in start_events if event.type.startswith("sammi.camera.")]
    expected_camera_events = ["sammi.camera.moved"] if is_shifted else []
    if camera_events != expected_camera_events:
        mismatches.append(f"camera events were {camera_events}, expected {expected_camera_events}")
    return mismatches
