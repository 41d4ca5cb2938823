"""`sammi train --model alarms`: fit the decision of abandoned and removed objects to labelled clips."""

import argparse
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from sammi.config.alarm_model import load_alarm_model
from sammi.errors import ConfigError
from sammi.evaluation.tables import format_table
lazy from sammi.classification import NetworkClassifier, register_classifier
lazy from sammi.detector import Detector
lazy from sammi.training.alarms.dataset import find_sources
lazy from sammi.training.alarms.examples import compute_f1
lazy from sammi.training.alarms.trainer import cross_validate, fit_runs, generate_variants, run_variant
lazy from sammi.training.classifier.dataset import load_dataset

DEFAULT_OUTPUT_PATH = Path("alarms.json")


def add_alarm_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("--model alarms").add_argument
    add("--classifier", default="default", metavar="NAME", help="the classifier that scores the clips")
    add(
        "--held-out",
        type=Path,
        metavar="FILE",
        help="with --dataset: weights from --model classifier --cross-validate, to score each fold without it",
    )


def train_alarms(args: argparse.Namespace) -> int:
    """Write the model, print its cross-validated scores, and return the exit status.

    Raises `ConfigError` or `SourceError` before any long work if `args` are invalid.
    """
    output_path = args.out or DEFAULT_OUTPUT_PATH
    if not args.footage:
        raise ConfigError("--model alarms needs at least one directory of clips")
    if args.held_out and not args.dataset:
        raise ConfigError("--held-out needs --dataset, which assigns the clips to folds")
    clips = load_dataset(args.dataset, args.footage[0].resolve().parent) if args.dataset else []
    folds = {clip.path.name if clip.path.is_dir() else clip.path.stem: clip.fold for clip in clips}
    sources = [source for directory in args.footage for source in find_sources(directory, folds)]
    if output_path.exists():
        load_alarm_model(output_path)  # Only an alarm model is overwritten.
    output_path.parent.mkdir(parents=True, exist_ok=True)
    classifiers = {}
    for fold in sorted(set(folds.values())) if args.held_out else ():
        path = args.held_out.with_stem(f"{args.held_out.stem}-without-fold-{fold}")
        register_classifier(path.stem, NetworkClassifier.load(path))
        classifiers[str(fold)] = path.stem

    runs = [
        run_variant(variant, Detector(classifier=classifiers.get(variant.clip.view, args.classifier)))
        for variant in tqdm(generate_variants(sources, args.fps, args.effort, args.seed), unit=" clips", disable=None)
    ]
    fit_runs(runs).save(output_path)
    print(f"Wrote {output_path}. To use it, give a camera `alarm_model: {output_path}`.\n")
    header = ["Held-out clips", "Found", "Missed", "False", "F1", "Minutes", "False at the default delay"]
    print(format_table([header, *([group, *_format_counts(counts)] for group, counts in cross_validate(runs).items())]))
    return 0


def _format_counts(counts: Counter[str]) -> list[str]:
    has_labels = counts["found"] + counts["missed"] > 0
    return [
        *(str(counts[outcome]) for outcome in ("found", "missed", "false")),
        f"{compute_f1(counts):.3f}" if has_labels else "-",
        f"{counts['seconds'] / 60:.1f}",
        "-" if has_labels else str(counts["false_at_default_delay"]),
    ]
