"""Fits the alarm model's weights by multiple-instance logistic regression, regularised toward a prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sammi.config.alarm_model import AlarmModel, LogisticModel
from sammi.rules.stationary.decision import get_activation
from sammi.training.alarms.examples import Example
from sammi.training.alarms.prior import make_prior_model

# Standard deviations of the weights around the prior, in log odds. A larger one lets the data move them further.
PRIOR_DEVIATION = 0.7
# Without class scores a parked car cannot be told from fallen cargo, and a free fit would reject both.
UNCLASSIFIED_PRIOR_DEVIATION = 0.2
NEGATIVE_WEIGHT = 2.0  # relative to a positive example, because objects are rarer on a real camera than in the clips
POSITIVE_QUANTILE = 2 / 3  # A labelled object is represented by this quantile of its samples' log odds.
SELECTION_ROUNDS, NEWTON_STEPS = 4, 25


class Bag(NamedTuple):
    """Candidates of which at least one should be reported, if `is_positive`, and otherwise none."""

    kind: str
    is_positive: bool
    weight: float
    activations: list[np.ndarray]  # for each candidate, [sample, 1 + term]; the first column is the bias


def make_bags(examples: Sequence[Example], weight: float) -> list[Bag]:
    """Return one clip's `examples` as a bag for each label and a bag for each negative example."""
    prior, bags = make_prior_model(), dict[object, Bag]()
    for index, (kind, label_index, samples) in enumerate(examples):
        terms = getattr(prior, kind).terms.values()
        rows = [[1.0, *(-get_activation(term, features) for term in terms)] for features in samples]
        is_positive = label_index is not None
        new_bag = Bag(kind, is_positive, weight if is_positive else NEGATIVE_WEIGHT * weight, [])
        bag = bags.setdefault((is_positive, label_index if is_positive else index), new_bag)
        bag.activations.append(np.array(rows, np.float32))
    return list(bags.values())


def fit_model(bags: Sequence[Bag]) -> AlarmModel:
    """Return the model that fits `bags`. With none, it is the prior."""
    prior = make_prior_model()
    fitted = {
        name: _fit_logistic(getattr(prior, name), [bag for bag in bags if bag.kind == kind], deviation)
        for kind in ("left", "removed")
        for name, deviation in ((kind, PRIOR_DEVIATION), (f"{kind}_unclassified", UNCLASSIFIED_PRIOR_DEVIATION))
    }
    return prior.model_copy(update=fitted)


def _fit_logistic(prior: LogisticModel, bags: Sequence[Bag], deviation: float) -> LogisticModel:
    if not bags:
        return prior
    prior_weights = np.array([prior.bias, *(term.weight for term in prior.terms.values())])
    targets, row_weights = np.array([bag.is_positive for bag in bags]), np.array([bag.weight for bag in bags])
    weights = prior_weights.copy()
    for _ in range(SELECTION_ROUNDS):
        rows = np.array([_select_sample(bag, weights) for bag in bags])
        for _ in range(NEWTON_STEPS):
            probabilities = (1 + np.tanh(rows @ weights / 2)) / 2
            gradient = rows.T @ (row_weights * (probabilities - targets)) + (weights - prior_weights) / deviation**2
            hessian = rows.T * (row_weights * probabilities * (1 - probabilities)) @ rows
            hessian += np.eye(len(weights)) / deviation**2
            is_free = (weights > 0) | (gradient < 0)  # weights stay non-negative, so each term remains a penalty
            step = np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
            weights[is_free] = np.maximum(weights[is_free] - step / max(np.abs(step).max(), 1), 0)
    bias, *term_weights = weights.round(2).tolist()
    terms = zip(prior.terms.items(), term_weights, strict=True)
    return LogisticModel(bias=bias, terms={name: term.model_copy(update={"weight": w}) for (name, term), w in terms})


def _select_sample(bag: Bag, weights: np.ndarray) -> np.ndarray:
    """Return the sample that decides `bag`. A false alarm takes two samples, since its confidence must hold."""
    selected = []
    for samples in (activations[:, : len(weights)] for activations in bag.activations):
        order = np.argsort(samples @ weights)
        selected.append(samples[order[int(POSITIVE_QUANTILE * len(order)) if bag.is_positive else -2]])
    return max(selected, key=lambda sample: float(sample @ weights))
