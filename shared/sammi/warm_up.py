"""Compiles or loads every kernel of a method, or of the tracker, before the first camera frame arrives."""

import io
from functools import cache

import numpy as np
from PIL import Image

from sammi.config.detection import DetectorSettings
from sammi.result import Blob, FrameResult
from sammi.rules import Rules
lazy from sammi.detector import Detector

_FPS = 5
_ABSORB_AFTER_SECONDS = 4  # shorter than the sequence, so that the kernels for absorbed objects run too


def warm_up(method: str = DetectorSettings().method) -> None:
    """Run `method` on a short synthetic sequence with reduced frames, a stationary object and a camera shift."""
    grey_levels = np.random.default_rng(0).integers(60, 200, (18, 24), np.uint8)
    background = Image.fromarray(grey_levels).resize((320, 240), Image.Resampling.BICUBIC).convert("RGB")
    with_object = background.copy()
    with_object.paste("red", (64, 64, 128, 128))
    for frame in (_encode_jpeg(background), np.asarray(background)):
        Detector(method=method, analysis_width=background.width // 2).process(frame, 0)
    detector, frame_number = Detector(method=method, absorb_after=_ABSORB_AFTER_SECONDS), 0
    for image, seconds in ((background, 2), (with_object, 3), (with_object.rotate(0, translate=(7, 0)), 2)):
        jpeg = _encode_jpeg(image)
        for _ in range(seconds * _FPS):
            detector.process(jpeg, (frame_number := frame_number + 1) / _FPS)


@cache
def warm_up_tracker() -> None:
    """Run the tracker's kernels on one blob, once in a process."""
    Rules().update(FrameResult(0.0, 1, 64, 64, [Blob((8, 8, 16, 32), 512, 0.0)]))


def _encode_jpeg(image: Image.Image) -> bytes:
    image.save(jpeg := io.BytesIO(), "JPEG")
    return jpeg.getvalue()
