"""`sammi train --model classifier`: fit the crop classifier's weights to labelled footage."""

import argparse
import importlib.util
from pathlib import Path

from sammi.errors import ConfigError
from sammi.evaluation.tables import format_table
lazy from sammi.classification.registry import DIRECTORY_VARIABLE
lazy from sammi.classification.weights import DEFAULT_WEIGHTS_PATH, load_weights, save_weights
lazy from sammi.training.classifier.dataset import load_dataset
lazy from sammi.training.classifier.training import build_samples, cross_validate, fit_classifier

DEFAULT_OUTPUT_PATH = Path("site.weights")


def add_classifier_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("--model classifier").add_argument
    add("--dataset", type=Path, metavar="FILE", help="lists the clips in the footage directory, with their labels")
    add("--initial", metavar="FILE", help="start from these weights, or from the built-in ones if FILE is `default`")
    add("--cross-validate", action="store_true", help="also score each fold with weights fitted to the other folds")


def train_classifier(args: argparse.Namespace) -> int:
    """Write the weights, and return the exit status. Raises `ConfigError` at once if `args` are invalid."""
    output_path = args.out or DEFAULT_OUTPUT_PATH
    if not args.dataset or len(args.footage) > 1:
        raise ConfigError("--model classifier needs --dataset FILE, and at most one footage directory")
    if output_path.suffix != ".weights":
        raise ConfigError(f"--out must end in .weights, got {output_path}")
    if not (importlib.util.find_spec("jax") and importlib.util.find_spec("optax")):
        raise ConfigError('training needs the "train" extra: run pip install ".[train]" in SAMMI\'s directory')
    clips = load_dataset(args.dataset, args.footage[0] if args.footage else args.dataset.parent)
    if args.cross_validate and len({clip.fold for clip in clips}) < 2:
        raise ConfigError(f"--cross-validate needs clips in at least two folds, and {args.dataset} has one")
    if args.cross_validate and args.initial:
        raise ConfigError("--cross-validate cannot be combined with --initial, whose weights may have seen every fold")
    initial = load_weights(DEFAULT_WEIGHTS_PATH if args.initial == "default" else args.initial) if args.initial else ()
    if output_path.exists():
        load_weights(output_path)  # Only a weights file is overwritten.
    output_path.parent.mkdir(parents=True, exist_ok=True)

    samples = build_samples(clips, args.seed, args.effort)
    save_weights(fit_classifier(samples, args.seed, args.effort, initial), output_path)
    print(f"Wrote {output_path}. To use it, set {DIRECTORY_VARIABLE} to its directory")
    print(f"and give a camera `classifier: {output_path.stem}`.")
    if args.cross_validate:
        weights, scores = cross_validate(samples, args.seed, args.effort)
        for fold, fold_weights in weights.items():
            save_weights(fold_weights, output_path.with_stem(f"{output_path.stem}-without-fold-{fold}"))
        rows = [
            [label, str(clip_count), str(sample_count), *(f"{fraction:.0%}" for fraction in fractions)]
            for label, (clip_count, sample_count, *fractions) in scores.items()
        ]
        print(format_table([["Held-out blobs", "Clips", "Crops", "Correct", "Called an object"], *rows]))
    return 0
