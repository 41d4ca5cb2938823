"""From a list of labelled clips to the crop classifier's weights."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from sammi.classification.network import NetworkClassifier
from sammi.classification.weights import MATRIX_SHAPES, LayerWeights, dequantize_weights, quantize_weights
from sammi.training.classifier.batches import generate_batches
from sammi.training.classifier.compositing import composite_samples, render_backgrounds
from sammi.training.classifier.dataset import Clip
from sammi.training.classifier.evaluation import GroupScore, score_predictions
from sammi.training.classifier.extraction import Extraction, Sample, extract_clip, read_annotated_frames
lazy from sammi.training.classifier.optimizer import fit_network  # JAX is an optional dependency.

# At an effort of 1:
COMPOSITE_COUNT = 62_000  # shared equally among the folds
STEP_COUNT = 5000
_SYNTHETIC_BACKGROUND_COUNT = 6  # for each fold


def build_samples(clips: Sequence[Clip], seed: int, effort: float) -> list[Sample]:
    """Return crops of the clips' blobs, and composited crops that each use the clips of one fold alone."""
    extractions: dict[int, Extraction] = defaultdict(Extraction)
    for index, clip in enumerate(tqdm(clips, "reading clips", disable=None, leave=False)):
        extract_clip(clip, read_annotated_frames(clip), np.random.default_rng([seed, 0, index]), extractions[clip.fold])
    samples = []
    for fold, extraction in tqdm(extractions.items(), "compositing", disable=None, leave=False):
        rng = np.random.default_rng([seed, 1, fold])
        extraction.backgrounds += render_backgrounds(_SYNTHETIC_BACKGROUND_COUNT, rng)
        count = max(round(COMPOSITE_COUNT * effort / len(extractions)), 1)
        samples += extraction.samples + composite_samples(extraction, count, fold, rng)
    return samples


def fit_classifier(
    samples: Sequence[Sample], seed: int, effort: float, initial: Sequence[LayerWeights] = ()
) -> list[LayerWeights]:
    """Return the network's weights, fitted to `samples`. They start from `initial`, or else from random values."""
    rng, step_count = np.random.default_rng(seed), max(round(STEP_COUNT * effort), 1)
    batches = tqdm(generate_batches(samples, step_count, rng), "fitting", step_count, disable=None, leave=False)
    matrices = dequantize_weights(initial) or [
        np.vstack([rng.normal(0, (1.5 / rows) ** 0.5, (rows - 1, columns)), np.zeros(columns)])
        for rows, columns in MATRIX_SHAPES
    ]
    return quantize_weights(fit_network(matrices, batches, step_count))


def cross_validate(
    samples: Sequence[Sample], seed: int, effort: float
) -> tuple[dict[int, list[LayerWeights]], dict[str, GroupScore]]:
    """Return weights fitted without each fold, and their scores on the stationary blobs of the folds left out."""
    weights, predictions = {}, []
    for fold in sorted({sample.fold for sample in samples}):
        weights[fold] = fit_classifier([sample for sample in samples if sample.fold != fold], seed, effort)
        classifier = NetworkClassifier(weights[fold])
        held_out = [sample for sample in samples if sample.fold == fold and sample.source and sample.is_stationary]
        predictions += [(sample, classifier.classify(sample.crop)) for sample in held_out]
    return weights, score_predictions(predictions)
