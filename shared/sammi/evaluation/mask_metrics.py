"""Scores masks by CDnet's protocol, and blobs by the SAMMI paper's tracking suitability."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from sammi.errors import FrameError, SourceError
from sammi.evaluation.dataset import LabelledSequence
from sammi.evaluation.detectors import Detections, MethodSpec
from sammi.evaluation.parallel import ProgressCallback, map_in_threads
from sammi.result import Box
from sammi.scene.components import BOTTOM, LEFT, PEAK, RIGHT, TOP, find_components
from sammi.synthetic.rendered_frame import FOREGROUND, OUTSIDE, SHADOW, UNKNOWN

_BATCH_SIZE = 16

Metrics = dict[str, float | None]  # None where the denominator is 0


class GroundTruth:
    """One frame's ground-truth mask, with its foreground pixel count and object boxes."""

    def __init__(self, mask: np.ndarray) -> None:
        self.mask = mask
        self.foreground, self.background = mask == FOREGROUND, mask <= SHADOW
        self.size = np.count_nonzero(self.foreground)
        self.boxes: list[Box] = []
        if self.size:
            # Including the unscored boundary pixels keeps an object's thin parts in one component.
            _, table = find_components(mask * (mask >= UNKNOWN))
            for left, top, right, bottom in table[table[:, PEAK] == FOREGROUND][:, [LEFT, TOP, RIGHT, BOTTOM]].tolist():
                self.boxes.append((left, top, right - left, bottom - top))


@dataclass
class ConfusionCounts:
    """Accumulated counts of one method on one sequence."""

    true_positives: int = 0  # pixels
    false_positives: int = 0
    false_negatives: int = 0
    blob_count: int = 0
    matched_blob_count: int = 0  # blobs matched with a ground-truth box
    frame_count: int = 0
    cpu_seconds: float = 0.0  # from JPEG bytes to blobs
    nbytes: int = 0

    def add(self, detections: Detections, ground_truth: GroundTruth) -> None:
        """Accumulate the pixel and blob counts of one frame."""
        mask = detections.mask()
        true_positives = np.count_nonzero(mask & ground_truth.foreground)
        self.true_positives += int(true_positives)
        self.false_negatives += int(ground_truth.size - true_positives)
        self.false_positives += int(np.count_nonzero(mask & ground_truth.background))
        boxes = [
            box for box in detections.boxes if ground_truth.mask[box[1] + box[3] // 2, box[0] + box[2] // 2] != OUTSIDE
        ]
        self.blob_count += len(boxes)
        self.matched_blob_count += (
            len(match_greedily(compute_iou_matrix(ground_truth.boxes, boxes))) if boxes and ground_truth.boxes else 0
        )

    def compute_metrics(self) -> Metrics:
        """Return precision, recall, F, tracking suitability, frames per CPU second and the model size in bytes."""
        return {
            "precision": divide_or_none(self.true_positives, self.true_positives + self.false_positives),
            "recall": divide_or_none(self.true_positives, self.true_positives + self.false_negatives),
            "f": divide_or_none(
                2 * self.true_positives, 2 * self.true_positives + self.false_positives + self.false_negatives
            ),
            "tracking_suitability": divide_or_none(self.matched_blob_count, self.blob_count),
            "fps": divide_or_none(self.frame_count, self.cpu_seconds),
            "model_bytes": self.nbytes,
        }


def divide_or_none(numerator: float, denominator: float) -> float | None:
    """Return the quotient, or None if `denominator` is 0."""
    return numerator / denominator if denominator else None


def compute_iou_matrix(first: Sequence[Box], second: Sequence[Box]) -> np.ndarray:
    """Return the intersection over union of each box of `first` (rows) with each of `second` (columns)."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    intersection = np.maximum(sides, 0).prod(axis=2)
    return intersection / (a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - intersection)


def match_greedily(affinity: np.ndarray) -> list[tuple[int, int]]:
    """Return one-to-one (row, column) pairs in order of descending `affinity`, leaving out zeros."""
    rows, columns = np.nonzero(affinity)
    order = np.argsort(-affinity[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    matched_columns = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in matched_columns:
            pairs[row] = column
            matched_columns.add(column)
    return list(pairs.items())


def score_sequence(
    sequence: LabelledSequence, method_specs: Sequence[MethodSpec], progress: ProgressCallback = lambda frames: None
) -> list[ConfusionCounts]:
    """Return the counts of each method, reading `sequence` once in constant memory.

    Raises SourceError if a frame cannot be decoded.
    """
    frames = iter(sequence)
    batch = list(islice(frames, _BATCH_SIZE))
    for method_spec in method_specs:  # warm-up, so that kernel loading is not timed
        method_spec.create_detector().process_frames([(frame.jpeg, frame.timestamp) for frame in batch[:2]])
    detectors, all_counts = (
        [method_spec.create_detector() for method_spec in method_specs],
        [ConfusionCounts() for _ in method_specs],
    )
    while batch:
        inputs = [(frame.jpeg, frame.timestamp) for frame in batch]
        ground_truths = [None if frame.ground_truth is None else GroundTruth(frame.ground_truth) for frame in batch]
        for detector, counts in zip(detectors, all_counts, strict=True):
            start = time.thread_time()
            batch_detections = detector.process_frames(inputs)
            counts.cpu_seconds += time.thread_time() - start
            counts.frame_count += len(batch)
            counts.nbytes = detector.nbytes
            for frame, detections, ground_truth in zip(batch, batch_detections, ground_truths, strict=True):
                if isinstance(detections, FrameError):
                    raise SourceError(f"{frame.path}: {detections}")
                if ground_truth:
                    counts.add(detections, ground_truth)
        progress(len(batch))
        batch = list(islice(frames, _BATCH_SIZE))
    return all_counts


def score_sequences(
    sequences: Sequence[LabelledSequence],
    method_specs: Callable[[LabelledSequence], Sequence[MethodSpec]],
    jobs: int = 1,
) -> dict[str, Any]:
    """Return each method's metrics by sequence, and their mean.

    `method_specs` must return the same method names for every sequence.
    """
    frame_count = sum(map(len, sequences))
    all_counts = map_in_threads(
        lambda sequence, progress: score_sequence(sequence, method_specs(sequence), progress),
        sequences,
        jobs,
        frame_count,
    )
    return {
        method_spec.name: {
            "mean": compute_mean_metrics(method_counts),
            "sequences": {
                sequence.name: counts.compute_metrics()
                for sequence, counts in zip(sequences, method_counts, strict=True)
            },
        }
        for method_spec, *method_counts in zip(method_specs(sequences[0]), *all_counts, strict=True)
    }


def compute_mean_metrics(all_counts: Sequence[ConfusionCounts]) -> Metrics:
    """Return the unweighted mean over sequences, as in CDnet's rankings. `fps` is computed over all frames."""
    sequence_metrics = [counts.compute_metrics() for counts in all_counts]
    defined_values = {
        name: [value for metrics in sequence_metrics if (value := metrics[name]) is not None]
        for name in sequence_metrics[0]
    }
    means: Metrics = {name: fmean(values) if values else None for name, values in defined_values.items()}
    return means | {
        "fps": divide_or_none(
            sum(counts.frame_count for counts in all_counts), sum(counts.cpu_seconds for counts in all_counts)
        )
    }
