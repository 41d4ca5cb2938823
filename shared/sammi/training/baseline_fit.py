"""Fits method `sammi`, following sections IV-A and IV-B of its paper."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sammi.config.methods import PARAMETERS_VERSION, SammiParameters
from sammi.errors import SourceError
from sammi.training.baseline_samples import BlockSamples

ITERATIONS, NEIGHBOURS = 3, 4
MATCH_ODDS = 3  # prior odds of a match in the spatial classifier; most blocks are background
_MAX_LOG_THRESHOLD_RATIO = np.log(3)  # keeps a group's threshold within a factor of 3 of the global one
_BIN_COUNT = 4096  # histogram bins, each one DCT unit wide


class RocCurve(NamedTuple):
    """The rates of classifying a block as a match, for each integer threshold from 0."""

    true_positive_rate: np.ndarray
    false_positive_rate: np.ndarray
    threshold: int  # the selected operating point

    @property
    def area(self) -> float:
        """The area under the curve."""
        return float(np.trapezoid(self.true_positive_rate, self.false_positive_rate))


class BaselineFit(NamedTuple):
    """Fitted parameters, and the ROC curves that the training report shows."""

    parameters: SammiParameters
    example_counts: tuple[int, int]  # matching and mismatching blocks
    features: list[RocCurve]  # each feature alone
    dct: RocCurve
    spatial: list[list[RocCurve | None]]  # by iteration and neighbours; None where a class has no example
    iterated: list[RocCurve]  # of κ + λ after each iteration, shifted so that no cost is below 0


def fit_baseline(sequences: Sequence[BlockSamples]) -> BaselineFit:
    """Return parameters fitted with equal weight on each sequence.

    Raises SourceError if a class has no example, or the masks appear inverted.
    """
    match_count = sum(int(samples.match.sum()) for samples in sequences)
    mismatch_count = sum(int(samples.mismatch.sum()) for samples in sequences)
    if not match_count or not mismatch_count:
        raise SourceError(f"the masks contain no block of {'foreground (255)' if match_count else 'background (0)'}")
    counts = [
        _compute_histograms(sequences, [samples.differences[..., i] for samples in sequences])[0] for i in range(8)
    ]
    slopes = np.array([max(_fit_logistic(np.arange(_BIN_COUNT) / 100, *count)[1], 0) for count in counts])
    if not slopes.any():
        raise SourceError("no feature separates the masks' foreground from the background; they may be inverted")
    weights = (slopes / slopes.mean()).round(3)  # at a mean of 1, costs stay in DCT units

    costs = [samples.differences @ weights.astype(np.float32) for samples in sequences]
    dct = _compute_roc(_compute_histograms(sequences, costs)[0])
    threshold = dct.threshold
    table, spatial, iterated = [], [], []
    adjusted = costs
    for _ in range(ITERATIONS):
        neighbour_counts = [_count_matching_neighbours(cost < threshold) for cost in adjusted]
        groups = _compute_histograms(sequences, costs, neighbour_counts)
        rocs = [_compute_group_roc(group, threshold) for group in groups]
        offsets = _compute_offsets(rocs, threshold)
        adjusted = [
            cost + offsets[neighbour_count] for cost, neighbour_count in zip(costs, neighbour_counts, strict=True)
        ]
        table.append(offsets.tolist())
        spatial.append(rocs)
        cost_shift = -min(int(offsets.min()), 0)  # histogram bins start at 0
        roc = _compute_roc(_compute_histograms(sequences, [cost + cost_shift for cost in adjusted])[0])
        iterated.append(roc._replace(threshold=min(threshold + cost_shift, _BIN_COUNT)))
    parameters = SammiParameters(
        version=PARAMETERS_VERSION, method="sammi", weights=weights.tolist(), threshold=threshold, spatial=table
    )
    return BaselineFit(
        parameters, (match_count, mismatch_count), [_compute_roc(count) for count in counts], dct, spatial, iterated
    )


def _compute_histograms(
    sequences: Sequence[BlockSamples], values: Sequence[np.ndarray], groups: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """Return P(value, group | class), indexed [group, class, value]. The classes are match and mismatch."""
    counts = np.zeros((2, NEIGHBOURS + 1 if groups else 1, _BIN_COUNT))
    for index, (samples, value) in enumerate(zip(sequences, values, strict=True)):
        bins = value.clip(0, _BIN_COUNT - 1).astype(np.intp) + (groups[index] * _BIN_COUNT if groups else 0)
        for count, selected in zip(counts, (samples.match, samples.mismatch), strict=True):
            count += np.bincount(bins[selected], minlength=count.size).reshape(count.shape) / max(selected.sum(), 1)
    return (counts / counts.sum(axis=(1, 2), keepdims=True)).swapaxes(0, 1)


def _fit_logistic(values: np.ndarray, match: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """Return the intercept and slope of the log odds of a mismatch, fitted by Newton's method."""
    total = match + mismatch
    design = np.stack([np.ones(_BIN_COUNT), values])
    ridge = 1e-4 * total.sum()  # keeps the coefficients finite for separable classes or a constant value
    coefficients = np.zeros(2)
    for _ in range(30):
        predicted = (1 + np.tanh(coefficients @ design / 2)) / 2
        hessian = design * total * predicted * (1 - predicted) @ design.T + ridge * np.eye(2)
        coefficients += np.linalg.solve(hessian, design @ (mismatch - total * predicted) - ridge * coefficients)
    return coefficients


def _compute_roc(counts: np.ndarray) -> RocCurve:
    """Return the ROC curve, with its threshold where TPR + FPR = 1."""
    true_positive_rate, false_positive_rate = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)]) / counts.sum(
        axis=1, keepdims=True
    )
    imbalance = np.abs(true_positive_rate + false_positive_rate - 1)
    # For separable classes, all thresholds in the gap are equivalent, so use their median.
    return RocCurve(
        true_positive_rate,
        false_positive_rate,
        max(int(np.median(np.flatnonzero(imbalance <= imbalance.min() + 1e-12))), 1),
    )


def _compute_group_roc(counts: np.ndarray, global_threshold: int) -> RocCurve | None:
    """Return one group's ROC curve, with its threshold where P(match | κ, A) = 0.5, or None if it cannot be fitted."""
    # TPR + FPR = 1 within a group would ignore the group's class prior, and invert the sign of λ.
    if not counts.any(axis=1).all():
        return None
    intercept, slope = _fit_logistic(
        np.log(np.arange(1, _BIN_COUNT + 1) / global_threshold), MATCH_ODDS * counts[0], counts[1]
    )
    if slope <= 0:
        return None
    threshold = round(
        global_threshold * np.exp(np.clip(-intercept / slope, -_MAX_LOG_THRESHOLD_RATIO, _MAX_LOG_THRESHOLD_RATIO))
    )
    return _compute_roc(counts)._replace(threshold=min(threshold, _BIN_COUNT))


def _count_matching_neighbours(matched: np.ndarray) -> np.ndarray:
    """Return the paper's A for the background mode: the number of 4-connected neighbours that match."""
    padded = np.pad(matched.astype(np.intp), [(0, 0), (1, 1), (1, 1)])
    return padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1] + padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]


def _compute_offsets(rocs: list[RocCurve | None], threshold: int) -> np.ndarray:
    """Return λ for each A: the global threshold minus the group's, interpolated for groups without a curve."""
    fitted_offsets = {
        neighbour_counts: threshold - roc.threshold for neighbour_counts, roc in enumerate(rocs) if roc
    } or {0: 0}
    return np.interp(range(NEIGHBOURS + 1), list(fitted_offsets), list(fitted_offsets.values()))
