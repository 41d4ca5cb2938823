"""Trains a method, scores it beside the shipped parameters, and renders the report."""

import contextlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
from tqdm import tqdm

from sammi.config.camera import CameraSettings
from sammi.config.methods import Parameters
from sammi.errors import ConfigError, SourceError
from sammi.evaluation.dataset import LabelledSequence
from sammi.evaluation.detectors import MethodSpec
from sammi.evaluation.mask_metrics import score_sequences
from sammi.evaluation.parallel import map_in_threads
from sammi.evaluation.tables import make_mask_tables
from sammi.training.baseline_fit import ITERATIONS, BaselineFit, RocCurve, fit_baseline
from sammi.training.baseline_samples import collect_samples

MAX_FOLDS = 12
_FEATURE_NAMES = ("Y DC", "Y 1", "Y 2", "Y 3", "Y 4", "Y 5", "I DC", "Q DC")


class TrainingResult(NamedTuple):
    """Trained parameters, with the data that cross-validation and the report need."""

    parameters: Parameters
    sequences: Sequence[LabelledSequence]  # the training set
    held_out_parameters: Mapping[LabelledSequence, Parameters]  # parameters trained without each sequence
    fit: BaselineFit | None = None  # method `sammi` only


def train_baseline(sequences: Sequence[LabelledSequence], jobs: int = 1) -> TrainingResult:
    """Return parameters for method `sammi`, cross-validated in up to `MAX_FOLDS` folds.

    Raises ConfigError if `sequences` is empty, and SourceError if they cannot be fitted.
    """
    if not sequences:
        raise ConfigError("method sammi needs labelled footage: specify a directory")
    samples = map_in_threads(collect_samples, sequences, jobs, sum(map(len, sequences)))
    full_fit = fit_baseline(samples)
    fold_count = min(len(sequences), MAX_FOLDS)
    held_out: dict[LabelledSequence, Parameters] = {}
    for fold in range(fold_count):
        with contextlib.suppress(SourceError):  # the other folds lack one of the classes
            fold_fit = fit_baseline(
                [sequence_samples for index, sequence_samples in enumerate(samples) if index % fold_count != fold]
            )
            held_out |= dict.fromkeys(sequences[fold::fold_count], fold_fit.parameters)
    return TrainingResult(full_fit.parameters, sequences, held_out, full_fit)


def train_refined(sequences: Sequence[LabelledSequence], seed: int = 0, training_scale: float = 1.0) -> TrainingResult:
    """Return weights for method `refined`. `training_scale` multiplies the clip count and the step count."""
    from sammi.training.network.trainer import train_network

    with tqdm(disable=None, leave=False) as bar:

        def report_progress(stage: str, done: int, total: int) -> None:
            if done == 1:
                bar.set_description_str(stage)
                bar.reset(total)
            bar.update(done - bar.n)

        return TrainingResult(train_network(sequences, seed, training_scale, report_progress), sequences, {})


def validate_training(
    training: TrainingResult, sequences: Sequence[LabelledSequence], jobs: int = 1
) -> tuple[dict[str, Any], str]:
    """Return scores in the format of `score_sequences`, and a caption that states any overlap with the training set."""
    if not sequences:
        return {}, "Nothing was scored: name some labelled footage with --check."
    method = training.parameters.method
    held_out = {sequence.directory: parameters for sequence, parameters in training.held_out_parameters.items()}

    def make_method_specs(sequence: LabelledSequence) -> list[MethodSpec]:
        trained = CameraSettings.from_settings(
            method=method, parameters=held_out.get(sequence.directory, training.parameters)
        )
        default_spec = MethodSpec("shipped", CameraSettings.from_settings(method=method))
        if method != "sammi":
            return [MethodSpec("trained", trained), default_spec]
        counts = range(ITERATIONS + 1)
        return [
            *(MethodSpec(f"iterations={n}", CameraSettings.from_settings(trained, iterations=n)) for n in counts),
            default_spec,
        ]

    training_directories = {sequence.directory for sequence in training.sequences} - held_out.keys()
    caption = "No sequence is scored with new parameters that were trained on it."
    if overlapping_names := [sequence.name for sequence in sequences if sequence.directory in training_directories]:
        caption = f"The new parameters were trained on {', '.join(overlapping_names)}, so those scores are optimistic."
    return score_sequences(sequences, make_method_specs, jobs), caption


def render_training_report(training: TrainingResult, scores: dict[str, Any], caption: str) -> str:
    """Return the report as one self-contained HTML page."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["points"] = _format_svg_points
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    tables = make_mask_tables(scores)
    return template.render(training=training, fit=training.fit, caption=caption, tables=tables, names=_FEATURE_NAMES)


def _format_svg_points(roc: RocCurve) -> str:
    """Return the curve as SVG polyline points in a 100×100 box, without duplicates."""
    points = np.stack([100 * roc.false_positive_rate, 100 - 100 * roc.true_positive_rate], axis=1).round(1)
    return " ".join(dict.fromkeys(f"{x:g},{y:g}" for x, y in points))
