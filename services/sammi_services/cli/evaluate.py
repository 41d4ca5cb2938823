"""`sammi evaluate`: score methods against labelled masks, events and tracks."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from sammi.config.camera import CameraSettings
from sammi.config.file import load_config
from sammi.config.methods import NO_STATIONARY_OBJECTS_MESSAGE, supports_stationary_objects
from sammi.errors import ConfigError
from sammi.evaluation import event_metrics, track_metrics
from sammi.evaluation.dataset import DEFAULT_FPS, find_sequences
from sammi.evaluation.detectors import MethodSpec, list_installed_methods
from sammi.evaluation.mask_metrics import score_sequences
from sammi.evaluation.parallel import ProgressCallback, map_in_threads
from sammi.evaluation.tables import (
    format_table,
    list_event_errors,
    make_event_table,
    make_mask_tables,
    make_track_table,
)
from sammi.evaluation.track_dataset import TrackSequence, find_track_sequences, name_uniquely, read_track_labels
from sammi_services.cli.argument_types import parse_frame_rate, parse_job_count

REPORT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "labelled",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a sequence in CDnet's or MOTChallenge's layout, a directory of them, or a JSON file of events in clips",
    )
    add(
        "--method",
        action="append",
        metavar="NAME[:SETTING=VALUE,...]",
        help=f"such as sammi:iterations=0; repeat to compare (default: {', '.join(list_installed_methods())})",
    )
    add("--config", type=Path, metavar="FILE", help="take settings from this config file's defaults")
    add("--fps", type=parse_frame_rate, help="the footage's frame rate (default: a clip's own, else 25)")
    add("--json", nargs="?", const="-", metavar="FILE", help="write every figure to FILE, or in place of the tables")
    add(
        "--jobs",
        type=parse_job_count,
        default=os.cpu_count(),
        metavar="N",
        help="sequences at once (default: one for each core)",
    )


def run(args: argparse.Namespace) -> int:
    if args.json not in (None, "-") and not Path(args.json).parent.is_dir():
        raise ConfigError(f"--json: the directory {Path(args.json).parent} does not exist")
    base_settings = load_config(args.config).defaults if args.config else None
    method_specs = [
        MethodSpec.parse(text, base_settings) for text in dict.fromkeys(args.method or list_installed_methods())
    ]
    tracks_by_path = {path: find_track_sequences(path) for path in args.labelled}
    track_sequences = name_uniquely(sequence for found in tracks_by_path.values() for sequence in found)
    other_paths = [path for path, found in tracks_by_path.items() if not found]
    label_files = [path for path in other_paths if path.is_file()]
    track_files = [sequence.label_path for sequence in track_sequences]
    if any(args.json and path.resolve() == Path(args.json).resolve() for path in label_files + track_files):
        raise ConfigError(f"--json would overwrite the labels in {args.json}")
    sequences = find_sequences([path for path in other_paths if path not in label_files], args.fps or DEFAULT_FPS)
    clips = {
        path.parent / clip: labels for path in label_files for clip, labels in event_metrics.read_labels(path).items()
    }
    event_method_specs = [
        spec for spec in method_specs if spec.settings and supports_stationary_objects(spec.settings.method)
    ]
    if clips and not event_method_specs:
        raise ConfigError(
            NO_STATIONARY_OBJECTS_MESSAGE if any(spec.settings for spec in method_specs) else "OpenCV raises no events"
        )
    if track_sequences and not any(spec.settings for spec in method_specs):
        raise ConfigError("OpenCV's methods have no tracker")
    for path in track_files:
        read_track_labels(path)  # fail before the long run

    report: dict[str, Any] = {"version": REPORT_VERSION}
    if sequences:
        report["masks"] = score_sequences(sequences, lambda sequence: method_specs, args.jobs)
    if clips:
        report["events"] = _score_events(clips, event_method_specs, args.fps, args.jobs)
    if track_sequences:
        report["tracks"] = _score_tracks(track_sequences, method_specs, args.fps, args.jobs)
    if args.json == "-":
        print(json.dumps(report, indent=2))
        return 0
    sections = [format_table(table) for table in make_mask_tables(report["masks"])] if sequences else []
    if clips:
        sections += [format_table(make_event_table(report["events"])), "\n".join(list_event_errors(report["events"]))]
    if track_sequences:
        sections.append(format_table(make_track_table(report["tracks"])))
        sections.append("" if track_metrics.has_trackeval() else track_metrics.NO_TRACKEVAL_MESSAGE)
    print("\n\n".join(filter(None, sections)))
    if clips and any(spec.settings and spec not in event_method_specs for spec in method_specs):
        print(f"\nNot scored on events: {NO_STATIONARY_OBJECTS_MESSAGE}.")
    if args.json:
        Path(args.json).write_text(json.dumps(report, indent=2) + "\n")
    return 0


def _score_tracks(
    sequences: list[TrackSequence], method_specs: list[MethodSpec], fps: float | None, jobs: int
) -> dict[str, Any]:
    def measure_sequence(item: tuple[CameraSettings, TrackSequence], progress: ProgressCallback) -> dict[str, Any]:
        settings, sequence = item
        results = track_metrics.detect_sequence(sequence._replace(fps=fps or sequence.fps), settings, progress)
        return track_metrics.measure_run(track_metrics.run_tracker(results, settings), sequence)

    report = {}
    for name, settings in method_specs:
        if settings:
            measurements = map_in_threads(measure_sequence, [(settings, sequence) for sequence in sequences], jobs)
            scores = {
                sequence.name: track_metrics.summarize_measurements([measurement])
                for sequence, measurement in zip(sequences, measurements, strict=True)
            }
            report[name] = {"total": track_metrics.summarize_measurements(measurements), "sequences": scores}
    return report


def _score_events(
    clips: dict[Path, list[event_metrics.EventLabel]], method_specs: list[MethodSpec], fps: float | None, jobs: int
) -> dict[str, Any]:
    camera_settings = [method_spec.settings for method_spec in method_specs if method_spec.settings]
    alarms_by_clip = map_in_threads(
        lambda clip, progress: event_metrics.detect_alarms(clip, camera_settings, fps, progress), clips, jobs
    )
    report = {}
    for method_spec, *method_alarms in zip(method_specs, *alarms_by_clip, strict=True):
        matches = {
            str(clip): event_metrics.match_alarms(clips[clip], events)
            for clip, events in zip(clips, method_alarms, strict=True)
        }
        report[method_spec.name] = {"total": event_metrics.summarize_matches(list(matches.values())), "clips": matches}
    return report
