"""The types that a crop classifier receives and returns."""

from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

_SCORE_STEPS = 250  # A probability is stored and sent as one byte, in steps of 0.004.


class ClassScores(NamedTuple):
    """Probabilities of what a stationary blob is. The first five sum to 1."""

    object: float  # something was put there that is neither a person nor a vehicle
    person: float  # one or more people in any posture, or a part of one
    vehicle: float
    light: float  # the same surface as before, in different light or shadow
    background: float  # something that was there has gone
    departed: float = 0.0  # the part of `background` in which what has gone was a person or a vehicle


class Crop(NamedTuple):
    """A square region centred on a blob. Pixels outside the frame are black in both images."""

    image: np.ndarray  # uint8 [row, column, RGB]: the current frame
    background: np.ndarray  # the same shape: the scene before the blob appeared, at the scene model's low resolution
    box: tuple[int, int, int, int]  # the blob's x, y, width and height, in the crop's pixels


class Classifier(Protocol):
    """Scores crops. All cameras of a process share one instance, from any thread."""

    @property
    def crop_size(self) -> int:
        """The side in pixels to which every crop is resampled."""

    def classify(self, crop: Crop) -> ClassScores:
        """Return the scores of `crop`. Equal crops must give equal scores, or a failover can change events."""


@lru_cache(maxsize=4096)
def encode_scores(scores: ClassScores) -> bytes:
    """Return one byte for each score. Raises `ValueError` unless all are between 0 and 1."""
    if not all(0 <= score <= 1 + 1e-6 for score in scores):
        raise ValueError(f"scores must be between 0 and 1, not {scores}")
    return bytes(round(score * _SCORE_STEPS) for score in scores)


@lru_cache(maxsize=4096)
def decode_scores(encoded: bytes) -> ClassScores:
    """Return the scores that `encode_scores` was given, to within 0.002."""
    return ClassScores(*(step / _SCORE_STEPS for step in encoded))
