"""Scores counts and tracks on labelled footage, beside MOG2 with ByteTrack, and fits the tracker's parameters.

    python -m benchmarks.counts DIRECTORY [--peer] [--fit]

DIRECTORY has sequences in a layout of `sammi evaluate`. A sequence's view is its name up to the first hyphen. `--fit`
prints the parameters fitted on all views, and also scores each view with parameters fitted on the other views.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
lazy import supervision
lazy import trackers

from sammi import read_frames
from sammi.config.camera import CameraSettings
from sammi.config.rules import Line
from sammi.evaluation import track_metrics
from sammi.evaluation.crossing_metrics import Crossing, find_passages, match_crossings, summarize_crossings
from sammi.evaluation.detectors import MethodSpec
from sammi.evaluation.tables import format_table, make_track_table
from sammi.evaluation.track_dataset import find_track_sequences, read_track_labels
from sammi.jpeg.markers import read_frame_size
from sammi.tracking import tracker
from sammi.tracking.parameters import TrackerParameters

RATES = {"full rate": CameraSettings(), "5 fps": CameraSettings(max_fps=5)}
PEER_MIN_AREA = 0.002  # fraction of the frame, for a box of MOG2's

# The fit scores a Latin hypercube of candidates, and averages the best. The candidates depend on no footage, so all
# folds share their scores. It uses other lines than the default ones.
CANDIDATE_COUNT, BEST_COUNT = 32, 6
FIT_RANGES = {
    "width_ratio": (0.9, 1.3),
    "colour_tolerance": (15, 60),
    "fragment_ratio": (0.4, 1.0),
    "existence_cost": (0.15, 0.4),
    "hidden_cost": (0.1, 0.4),
}
FIT_LINES = [
    Line.model_validate({"name": f"{axis}{position}", "from": start, "to": end})
    for position in (0.25, 0.4, 0.6, 0.75)
    for axis, start, end in (("x", (position, 1), (position, 0)), ("y", (0, position), (1, position)))
]


def get_view(sequence):
    return sequence.name.partition("-")[0]


def detect_sequences(sequences, settings):
    """Return each sequence's results, without their masks."""
    return {
        sequence: [type(result).unpack(result.pack()) for result in track_metrics.detect_sequence(sequence, settings)]
        for sequence in sequences
    }


def track_sequence(results, settings, overrides):
    """Return the run of the tracker on `results`, with the parameter values in `overrides`."""
    with patch.object(tracker, "PARAMETERS", TrackerParameters(**overrides)):
        return track_metrics.run_tracker(results, settings)


def generate_candidates():
    """Return `CANDIDATE_COUNT` dictionaries of values within `FIT_RANGES`."""
    rng = np.random.default_rng(0)
    columns = [rng.permutation(np.linspace(*limits, CANDIDATE_COUNT)).tolist() for limits in FIT_RANGES.values()]
    return [dict(zip(FIT_RANGES, values, strict=True)) for values in zip(*columns, strict=True)]


def score_candidates(candidates, results_by_sequence):
    """Return, for each of `candidates`, each view's found, missed and false crossings of `FIT_LINES`."""
    settings, scores = CameraSettings(lines=FIT_LINES), [defaultdict(Counter) for _ in candidates]
    for sequence, results in results_by_sequence.items():
        size = results[0].width, results[0].height
        passages = find_passages(read_track_labels(sequence.label_path), size, FIT_LINES)
        for candidate, counts_by_view in zip(candidates, scores, strict=True):
            run = track_sequence(results, settings, candidate)
            counts_by_view[get_view(sequence)].update(match_crossings(passages, run.crossings, run.fps))
    return scores


def fit_parameters(candidates, scores, views):
    """Return the mean of the `BEST_COUNT` candidates with the highest crossing F1 on `views`."""
    pooled = [sum((counts_by_view[view] for view in views), Counter()) for counts_by_view in scores]
    best = np.argsort([-summarize_crossings(counts)["f"] for counts in pooled], kind="stable")[:BEST_COUNT]
    return {name: round(float(np.mean([candidates[index][name] for index in best])), 2) for name in FIT_RANGES}


def fit_folds(results_by_sequence):
    """Print the fit on all views, and return, by view, the parameter values that are fitted without it."""
    candidates, views = generate_candidates(), set(map(get_view, results_by_sequence))
    scores = score_candidates(candidates, results_by_sequence)
    print("all views:", fit_parameters(candidates, scores, views))
    folds = {view: fit_parameters(candidates, scores, views - {view}) for view in sorted(views)}
    for view, values in folds.items():
        print(f"without {view}:", values, flush=True)
    return folds


def run_peer(sequence):
    """Return the run of OpenCV's MOG2 with ByteTrack, whose tracks are counted as labelled ones are."""
    detector, peer, run = (
        MethodSpec.parse("mog2").create_detector(),
        trackers.ByteTrackTracker(),
        track_metrics.TrackingRun(),
    )
    for number, (jpeg, timestamp) in enumerate(read_frames(sequence.source, sequence.fps), 1):
        run.size, run.fps = read_frame_size(jpeg), (number - 1) / (timestamp or 1)
        boxes = np.reshape(detector.process_frames([(jpeg, timestamp)])[0].boxes, (-1, 4)).astype(float)
        boxes = boxes[boxes[:, 2] * boxes[:, 3] >= PEER_MIN_AREA * np.prod(run.size)]
        tracked = peer.update(supervision.Detections(supervision.xywh_to_xyxy(boxes), confidence=np.ones(len(boxes))))
        run.boxes[number] = {
            track_id: (left, top, right - left, bottom - top)
            for track_id, (left, top, right, bottom) in zip(tracked.tracker_id, tracked.xyxy, strict=True)
            if track_id >= 0
        }
        run.occupancy[number] = [len(run.boxes[number])]
    passages = find_passages(run.boxes, run.size, run.lines)
    run.crossings = [Crossing(line, direction, frame) for line, direction, _, frame in passages if direction]
    return run


def summarize_runs(runs):
    """Return the scores of each view, and of all, in the form of `sammi evaluate`."""
    by_view = defaultdict(list)
    for sequence, run in runs.items():
        by_view[get_view(sequence)].append(track_metrics.measure_run(run, sequence))
    return {
        "total": track_metrics.summarize_measurements([item for items in by_view.values() for item in items]),
        "sequences": {view: track_metrics.summarize_measurements(items) for view, items in by_view.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    sequences = find_track_sequences(args.directory)
    if args.fit and len(set(map(get_view, sequences))) < 2:
        parser.error(f"--fit needs sequences of at least 2 views in {args.directory}")
    results = {rate: detect_sequences(sequences, settings) for rate, settings in RATES.items()}
    variants = {"": defaultdict(dict)} | ({", held out": fit_folds(results["full rate"])} if args.fit else {})
    report = {
        rate + suffix: summarize_runs(
            {item: track_sequence(results[rate][item], settings, overrides[get_view(item)]) for item in sequences}
        )
        for suffix, overrides in variants.items()
        for rate, settings in RATES.items()
    }
    if args.peer:
        report["MOG2 and ByteTrack"] = summarize_runs({sequence: run_peer(sequence) for sequence in sequences})
    print(format_table(make_track_table(report)))


if __name__ == "__main__":
    main()
