"""Checks the alarms on real footage and its variants, and times the rules.

    python -m benchmarks.events FOOTAGE [--method sammi] [--only pets2006,office] [--variants "plain,5 fps"]
                                        [--fps 5] [--delay 7]

FOOTAGE contains `clips/`, with videos and their `events.json`, and `masks/`, with sequences in CDnet's layout that
must raise no alarm. The exit status is 1 if any run differs from its labels.
"""

import argparse
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from sammi import read_frames
from sammi.evaluation.event_metrics import SCORED_EVENT_TYPES, EventLabel, read_labels
from sammi.jpeg.markers import read_frame_size
from testkit.footage_variants import VARIANTS, EffectOverlay, downsample_frames, find_label_mismatches, run_pipeline

COLLECTED_CLIPS = {"avss2007"}  # The owner collects the object; events.json labels only the starts of alarms.
SEQUENCE_VARIANTS = ("plain", "5 fps")  # for the sequences in masks/
SEQUENCE_FPS = 25


class Case(NamedTuple):
    name: str
    path: Path
    fps: float | None  # None for a video, which has its own timestamps
    labels: list[EventLabel]
    variants: list[str]


def list_cases(footage_directory, variants):
    """Return a `Case` for each labelled clip and each sequence in `footage_directory`."""
    clips_directory = footage_directory / "clips"
    sequence_variants = [variant for variant in SEQUENCE_VARIANTS if variant in variants]
    return [
        Case(Path(name).stem, clips_directory / name, None, labels, variants)
        for name, labels in read_labels(clips_directory / "events.json").items()
    ] + [
        Case(directory.name, directory / "input", SEQUENCE_FPS, [], sequence_variants)
        for directory in sorted((footage_directory / "masks").iterdir())
    ]


def run_case(case, args):
    """Print a row for each variant of `case`, and yield whether its events match the labels."""
    frames = list(read_frames(case.path, case.fps))
    size, fps = read_frame_size(frames[0][0]), (len(frames) - 1) / frames[-1][1]
    if args.fps:
        frames = list(downsample_frames(frames, args.fps))
    for variant in case.variants:
        transform = VARIANTS[variant]
        altered = transform(frames, args.delay) if isinstance(transform, EffectOverlay) else transform(frames)
        events, cpu_times = run_pipeline(altered, **({"method": args.method} if args.method else {}))
        mismatches = find_label_mismatches(events, case.labels, size, fps, variant)
        if case.name in COLLECTED_CLIPS and not any(event.reason == "collected" for event in events):
            mismatches.append("no alarm ended with reason 'collected'")
        alarms = ", ".join(
            f"{event.type.removeprefix('sammi.object.')} {event.reason or event.phase} {event.timestamp:.1f}"
            for event in events
            if event.type in SCORED_EVENT_TYPES
        )
        mean, p99 = statistics.fmean(cpu_times), sorted(cpu_times)[int(0.99 * len(cpu_times))]
        print(f"{case.name:18} {variant:13} {mean:14.1f} {p99:5.0f}  {alarms or 'none'}", flush=True)
        for mismatch in mismatches:
            print(f"    FAILED: {mismatch}")
        yield not mismatches


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--method")
    parser.add_argument("--only", type=lambda text: text.split(","), help="names of clips and sequences")
    parser.add_argument("--variants", type=lambda text: text.split(","), default=list(VARIANTS))
    parser.add_argument("--fps", type=float, help="downsample the footage to this frame rate first, for a faster run")
    parser.add_argument("--delay", type=float, default=0, help="seconds by which the synthetic effects are delayed")
    args = parser.parse_args()
    if unknown_variants := set(args.variants) - VARIANTS.keys():
        parser.error(f"unknown variant {min(unknown_variants)!r}; choose from {', '.join(VARIANTS)}")
    cases = [case for case in list_cases(args.footage, args.variants) if not args.only or case.name in args.only]
    print(f"{'footage':18} {'variant':13} {'rules µs: mean':>14} {'p99':>5}  alarms, in seconds")
    outcomes = [passed for case in cases for passed in run_case(case, args)]
    print(f"{sum(outcomes)} of {len(outcomes)} runs passed")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
