"""Scores a classifier on the stationary blobs of labelled footage."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from sammi.classification.interface import ClassScores
from sammi.classification.weights import LABELS
from sammi.training.classifier.extraction import Sample


class GroupScore(NamedTuple):
    """The fractions are means over clips, so that a long clip does not outweigh the others."""

    clip_count: int
    sample_count: int
    correct_fraction: float  # of crops that give their label more than half of the probability
    object_fraction: float  # of crops that give `object` more than half


def score_predictions(predictions: Iterable[tuple[Sample, ClassScores]]) -> dict[str, GroupScore]:
    """Return the scores for each of "object", "person", "vehicle" and "other" that has samples."""
    outcomes: dict[str, dict[str, list[tuple[bool, bool]]]] = defaultdict(lambda: defaultdict(list))
    for sample, scores in predictions:
        probabilities = dict(
            zip(LABELS, (*scores[:4], scores.background - scores.departed, scores.departed), strict=True)
        )
        group = next((name for name in ("object", "person", "vehicle") if sample.label == {name}), "other")
        is_correct = sum(probabilities[name] for name in sorted(sample.label)) > 0.5
        outcomes[group][sample.source].append((is_correct, scores.object > 0.5))
    return {
        group: GroupScore(
            len(clips),
            sum(map(len, clips.values())),
            fmean(fmean(is_correct for is_correct, _ in rows) for rows in clips.values()),
            fmean(fmean(is_object for _, is_object in rows) for rows in clips.values()),
        )
        for group, clips in sorted(outcomes.items())
    }
