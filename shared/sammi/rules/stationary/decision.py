"""Evaluates the fitted alarm model. Its terms are penalties, so the largest one explains a rejection."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from sammi.config.alarm_model import AlarmModel, LogisticModel, Term, load_alarm_model

DEFAULT_MODEL_PATH = Path(__file__).with_name("model.json")
MAX_ACTIVATION = 1.5  # A term's penalty is at most this many times its weight.


@cache
def load_default_model() -> AlarmModel:
    """Return the model that is distributed with the package."""
    return load_alarm_model(DEFAULT_MODEL_PATH)


def get_activation(term: Term, features: Mapping[str, float]) -> float:
    """Return the penalty of `term` as a multiple of its weight. It is 0 if the feature is absent."""
    activation = (features.get(term.feature, term.start) - term.start) / (term.end - term.start)
    return 0.0 if activation <= 0 else min(activation, MAX_ACTIVATION)


def evaluate_features(model: LogisticModel, features: Mapping[str, float]) -> tuple[float, str]:
    """Return the confidence, from 0 to 1, and the name of the term that lowers it most."""
    penalties = {
        name: term.weight * activation
        for name, term in model.terms.items()
        if (activation := get_activation(term, features))
    }
    log_odds = model.bias - sum(penalties.values())
    return (1 + math.tanh(log_odds / 2)) / 2, max(penalties, key=penalties.__getitem__, default="low_confidence")
