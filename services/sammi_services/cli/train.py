"""`sammi train`: fit a method's parameters, the crop classifier or the alarm model to labelled footage."""

import argparse
import os
from pathlib import Path

from sammi.config.methods import load_parameters
from sammi.errors import ConfigError
from sammi.evaluation.dataset import DEFAULT_FPS, find_sequences
from sammi.evaluation.tables import format_table, make_mask_tables
from sammi.training.runner import render_training_report, train_baseline, train_refined, validate_training
from sammi_services.cli.argument_types import make_range_parser, parse_frame_rate, parse_job_count
from sammi_services.cli.train_alarms import add_alarm_arguments, train_alarms
from sammi_services.cli.train_classifier import add_classifier_arguments, train_classifier


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("footage", nargs="*", type=Path, metavar="DIR", help="a sequence in CDnet's layout, or a directory of them")
    add(
        "--model",
        choices=("segmentation", "classifier", "alarms"),
        default="segmentation",
        help="default: segmentation",
    )
    add(
        "--method",
        choices=("sammi", "refined"),
        default="sammi",
        type=str.lower,
        help="the method to train (default: sammi)",
    )
    add("--out", type=Path, metavar="FILE", help="default: parameters.json, site.weights or alarms.json, by model")
    add("--report", type=Path, metavar="FILE", help="the report's page (default: beside --out, ending in .html)")
    add("--check", nargs="+", type=Path, metavar="DIR", help="footage to score (default: that trained on)")
    add(
        "--seed",
        type=make_range_parser(int, 0),
        default=0,
        help="of a network's training data and first weights (default: 0)",
    )
    add(
        "--effort",
        type=make_range_parser(float, 0, 100, exclude_minimum=True),
        default=1,
        help="scales a network's training data, steps and time (default: 1)",
    )
    add("--fps", type=parse_frame_rate, default=DEFAULT_FPS, help="the footage's frame rate (default: 25)")
    add(
        "--jobs",
        type=parse_job_count,
        default=os.cpu_count(),
        metavar="N",
        help="sequences at once (default: one for each core)",
    )
    add_classifier_arguments(parser)
    add_alarm_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.model == "classifier":
        return train_classifier(args)
    if args.model == "alarms":
        return train_alarms(args)
    args.out = args.out or Path("parameters.json")
    sequences = find_sequences(args.footage, args.fps)
    validation_sequences = find_sequences(args.check, args.fps) if args.check else sequences
    if args.out.exists():
        try:
            load_parameters(args.out)
        except ConfigError:
            raise ConfigError(f"{args.out} exists and is not a parameter file: name another with --out") from None
    report_path = args.report or args.out.with_suffix(".html")
    if report_path.resolve() == args.out.resolve():
        raise ConfigError("the parameters and the report need different names")
    for path in (args.out, report_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    if args.method == "refined":
        training = train_refined(sequences, args.seed, args.effort)
    else:
        training = train_baseline(sequences, args.jobs)
    training.parameters.save(args.out)
    print(f"Wrote {args.out}. To use it, give a camera `method: {args.method}` and `parameters: {args.out}`.\n")
    scores, caption = validate_training(training, validation_sequences, args.jobs)
    report_path.write_text(render_training_report(training, scores, caption), "utf-8")
    print(*map(format_table, make_mask_tables(scores)), f"{caption} The report is {report_path}.", sep="\n\n")
    return 0
