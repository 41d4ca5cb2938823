"""Scores tracks, crossings and occupancy against labelled tracks. HOTA and IDF1 come from TrackEval."""

import importlib.util
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import trackeval

from sammi.config.camera import CameraSettings
from sammi.config.rules import Line, Zone
from sammi.detector import Detector
from sammi.errors import FrameError, SourceError
from sammi.evaluation.crossing_metrics import (
    DEFAULT_LINES,
    Crossing,
    find_passages,
    match_crossings,
    summarize_crossings,
)
from sammi.evaluation.mask_metrics import compute_iou_matrix, divide_or_none
from sammi.evaluation.parallel import ProgressCallback
from sammi.evaluation.track_dataset import BoxesByFrame, TrackSequence, read_track_labels
from sammi.result import FrameResult
from sammi.rules import Rules
from sammi.sources.recording import Recording
from sammi.sources.video_options import VideoOptions
from sammi.tracking.geometry import PolygonIndex

WHOLE_FRAME_ZONE = Zone(name="frame", polygon=((0, 0), (1, 0), (1, 1), (0, 1)), occupied_after=0)
NO_TRACKEVAL_MESSAGE = "HOTA and IDF1 need TrackEval: pip install trackeval"


@dataclass
class TrackingRun:
    """What a tracker reported for one sequence."""

    lines: Sequence[Line] = DEFAULT_LINES
    zones: Sequence[Zone] = (WHOLE_FRAME_ZONE,)
    size: tuple[int, int] = (0, 0)  # pixels
    fps: float = 0.0  # of the frame numbers
    boxes: BoxesByFrame = field(default_factory=dict)  # has every analysed frame
    crossings: list[Crossing] = field(default_factory=list)
    occupancy: dict[int, list[int]] = field(default_factory=dict)  # by frame number, in the order of `zones`


def has_trackeval() -> bool:
    """Return whether the optional library for HOTA and IDF1 is installed."""
    return importlib.util.find_spec("trackeval") is not None


def detect_sequence(
    sequence: TrackSequence, settings: CameraSettings, progress: ProgressCallback = lambda frames: None
) -> Iterator[FrameResult]:
    """Yield the results of the frames that `settings.max_fps` keeps, numbered as in the source. Raises SourceError."""
    detector = Detector(settings)
    options = VideoOptions(settings.max_fps, settings.analysis_width)
    for number, image, timestamp in Recording(sequence.source, sequence.fps, options).read_frames():
        try:
            result = detector.process(image, timestamp)
        except FrameError as error:
            raise SourceError(f"{sequence.source}, frame {number}: {error}") from None
        result.frame = number
        progress(1)
        yield result


def run_tracker(results: Iterable[FrameResult], settings: CameraSettings) -> TrackingRun:
    """Run the rules with the lines and zones of `settings`. It has default ones where `settings` has none."""
    lines = [line.model_copy(update={"direction": "both"}) for line in settings.lines or DEFAULT_LINES]
    run = TrackingRun(lines, settings.zones or [WHOLE_FRAME_ZONE])
    rules = Rules(settings, lines=run.lines, zones=run.zones, disabled=(), schedules=())
    for result in results:
        for event in rules.update(result):
            if event.type == "sammi.line.crossed":
                run.crossings.append(Crossing(event.details["line"], event.details["direction"], result.frame))
        run.boxes[result.frame] = {track.id: track.box for track in rules.tracks if track.until == result.timestamp}
        run.occupancy[result.frame] = list(rules.occupancy.values())
        run.size, run.fps = (result.width, result.height), divide_or_none(result.frame - 1, result.timestamp) or 0.0
    return run


def count_crossings(run: TrackingRun, labels: BoxesByFrame) -> Counter[str]:
    """Return the `found`, `missed` and `false` crossings of `run`."""
    return match_crossings(find_passages(labels, run.size, run.lines), run.crossings, run.fps)


def measure_run(run: TrackingRun, sequence: TrackSequence) -> dict[str, Any]:
    """Return the sums from which `summarize_measurements` computes scores. Raises SourceError for invalid labels."""
    labels, (width, height) = read_track_labels(sequence.label_path), run.size
    counts, polygons = count_crossings(run, labels), [PolygonIndex(zone.polygon) for zone in run.zones]
    for frame, occupancies in run.occupancy.items():
        # A labelled box can extend beyond the frame, and a track's cannot.
        points = [
            (min(max(x + box_width / 2, 0), width - 1) / width, min(max(y + box_height, 0), height - 1) / height)
            for x, y, box_width, box_height in labels.get(frame, {}).values()
        ]
        for polygon, occupancy in zip(polygons, occupancies, strict=True):
            expected = sum(polygon.contains(*point) for point in points)
            counts.update(samples=1, occupancy=expected, occupancy_error=abs(occupancy - expected))
    if not has_trackeval():
        return {"counts": counts}
    data = _build_trackeval_data(run.boxes, labels)
    return {"counts": counts} | {name: metric.eval_sequence(data) for name, metric in _create_metrics().items()}


def summarize_measurements(measurements: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    """Return the pooled scores of results of `measure_run`. Occupancy is in tracks per zone and frame."""
    counts: Counter[str] = sum((measurement["counts"] for measurement in measurements), Counter())
    scores = summarize_crossings(counts) | {
        "occupancy": divide_or_none(counts["occupancy"], counts["samples"]),
        "occupancy_error": divide_or_none(counts["occupancy_error"], counts["samples"]),
    }
    scores |= {"hota": None, "idf1": None}
    for name, metric in _create_metrics().items() if has_trackeval() else ():
        combined = metric.combine_sequences({index: item[name] for index, item in enumerate(measurements)})
        scores[name] = float(np.mean(combined[name.upper()]))  # HOTA is the mean over its overlap thresholds
    return scores


def _create_metrics() -> dict[str, Any]:
    return {"hota": trackeval.metrics.HOTA(), "idf1": trackeval.metrics.Identity({"PRINT_CONFIG": False})}


def _build_trackeval_data(boxes: BoxesByFrame, labels: BoxesByFrame) -> dict[str, Any]:
    """Return TrackEval's input for the frames of `boxes`. It requires IDs that are consecutive from 0."""
    data: dict[str, Any] = {"num_timesteps": len(boxes)}
    labelled = [labels.get(frame, {}) for frame in boxes]
    for name, frames in (("gt", labelled), ("tracker", list(boxes.values()))):
        indices: dict[int, int] = {}
        data[f"{name}_ids"] = [
            np.array([indices.setdefault(track_id, len(indices)) for track_id in frame], int) for frame in frames
        ]
        data[f"num_{name}_ids"], data[f"num_{name}_dets"] = len(indices), sum(map(len, frames))
    data["similarity_scores"] = [
        compute_iou_matrix([*expected.values()], [*actual.values()])  # type: ignore[list-item]
        for expected, actual in zip(labelled, boxes.values(), strict=True)
    ]
    return data
