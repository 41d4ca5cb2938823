"""Scores the default classifier and alarm model on seeded perturbations of labelled clips, and lists each error.

    python -m benchmarks.alarms FOOTAGE/events [--first-seed 10] [--count 10] [--only aboda7,aboda8]

A perturbation changes the start frame, the frame rate, the scale, the JPEG quality and the mirroring. The default
alarm model was fitted on seeds 0 to 9. The exit status is 1 if the F1 over all seeds is below `MIN_F1`.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

from sammi import Detector, Rules
from sammi.training.alarms.dataset import find_sources
from sammi.training.alarms.examples import compute_f1, match_alarms
from sammi.training.alarms.trainer import PERTURBATION_COUNT, generate_perturbations

MIN_F1 = 0.92
SEQUENCE_FPS = 25


def score_variant(variant):
    """Print the errors of `variant`, and return its counts of found, missed and false alarms."""
    clip = variant.clip
    matches = match_alarms(clip.process_frames(Detector()), clip.labels, Rules(abandoned_after=clip.delay))
    for label in matches.missed:
        print(f"{clip.name}, {variant.name}: missed {label.type} at {label.box}", flush=True)
    for alarm in matches.false:
        print(f"{clip.name}, {variant.name}: false {alarm.type} at {alarm.box}, {alarm.timestamp:.0f} s", flush=True)
    return matches.count_outcomes()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--first-seed", type=int, default=PERTURBATION_COUNT)
    parser.add_argument("--count", type=int, default=PERTURBATION_COUNT, help="the number of seeds")
    parser.add_argument("--only", type=lambda text: text.split(","), help="names of clips")
    args = parser.parse_args()
    seeds, counts = range(args.first_seed, args.first_seed + args.count), defaultdict(Counter)
    for source in find_sources(args.directory, {}):
        if not args.only or source.name in args.only:
            for variant in generate_perturbations(source.load_clip(SEQUENCE_FPS), source.directory_name, seeds):
                counts[variant.name.removesuffix(", reversed")].update(score_variant(variant))
    total = sum(counts.values(), Counter())
    for name, row in (counts | {"all": total}).items():
        print(f"{name:8} F1 {compute_f1(row):.3f}: {row['found']} found, {row['missed']} missed, {row['false']} false")
    sys.exit(compute_f1(total) < MIN_F1)


if __name__ == "__main__":
    main()
