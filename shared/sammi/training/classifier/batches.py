"""Draws balanced, augmented batches of network inputs from samples."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from sammi.classification.network import normalize_crop
from sammi.classification.weights import CROP_SIZE, INPUT_CHANNEL_COUNT, LABELS
from sammi.training.classifier.extraction import Sample

BATCH_SIZE = 128
_REAL_FRACTION = 0.27  # of a batch, that comes from the detector's blobs and not from compositing
_REAL_OBJECT_WEIGHT = 1.5  # Few clips have objects. Higher vetoes fewer objects, and fewer false alarms.
_GREY_FRACTION = 0.2


def compute_sampling_probabilities(samples: Sequence[Sample]) -> np.ndarray:
    """Return each sample's probability. A clip's samples of one label weigh the square root of their count in all."""
    counts = Counter((sample.source, sample.label) for sample in samples)
    # A sample with one class says more than one that only excludes some.
    weights = np.array([(counts[sample.source, sample.label] * len(sample.label)) ** -0.5 for sample in samples])
    weights[[sample.label == {"object"} for sample in samples]] *= _REAL_OBJECT_WEIGHT
    is_real = np.array([bool(sample.source) for sample in samples])
    weights[is_real] *= _REAL_FRACTION / max(weights[is_real].sum(), 1)
    weights[~is_real] = (1 - _REAL_FRACTION) / max((~is_real).sum(), 1)
    return weights / weights.sum()


def generate_batches(
    samples: Sequence[Sample], count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield `count` batches of int16 inputs, with a boolean [sample, label] array of the labels allowed."""
    is_allowed = np.array([[label in sample.label for label in LABELS] for sample in samples])
    for indices in rng.choice(len(samples), (count, BATCH_SIZE), p=compute_sampling_probabilities(samples)):
        inputs = np.empty((BATCH_SIZE, CROP_SIZE, CROP_SIZE, INPUT_CHANNEL_COUNT), np.int16)
        for index, out in zip(indices, inputs, strict=True):
            image, background, box = samples[index].crop
            normalize_crop(image, background, *box, out)
        yield _augment_inputs(inputs, rng), is_allowed[indices]


def _augment_inputs(inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mirror half of `inputs`, change the colours of some, and return all shifted by up to one pixel."""
    pixels = inputs.view(f"V{inputs.strides[2]}")  # one item for each pixel's eight channels, which is faster to move
    pixels[::2] = pixels[::2, :, ::-1].copy()
    grey = inputs[: int(_GREY_FRACTION * len(inputs))]
    grey[..., 1:3] = grey[..., 4:6] = 0
    grey[..., 6] = np.abs(grey[..., 0] - grey[..., 3])
    swapped = inputs[-len(inputs) // 4 :]
    for red, blue in ((1, 2), (4, 5)):
        swapped[..., red], swapped[..., blue] = swapped[..., blue].copy(), swapped[..., red].copy()
    return np.roll(pixels, rng.integers(-1, 2, 2), (1, 2)).view(np.int16)
