"""Estimates a camera's CPU and memory cost from a few seconds of its frames."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from sammi.config.camera import CameraConfig
from sammi.detector import Detector
from sammi.errors import FrameError, SourceError
from sammi.net.connection import UntrustedCertificateError
from sammi.rules import Rules
from sammi.sources.probe import CameraSample, sample_camera


@dataclass
class ProbeResult:
    """A camera's measurements. The field names are the keys of `sammi probe --json`."""

    kind: str
    codec: str
    authentication: str
    first_frame_seconds: float
    frames: int = 0
    fps: float | None = None  # None, like the other rates, if only one frame arrived
    longest_pause_seconds: float | None = None
    frame_bytes: int = 0  # mean size
    width: int = 0
    height: int = 0
    receive_ms: float | None = None  # CPU time per frame, including any transcoding
    analyse_ms: float | None = None  # CPU time per frame in the detector and the rules; None if no frame was valid
    model_bytes: int = 0
    faults: list[str] = field(default_factory=list)


def probe_camera(config: CameraConfig, seconds: float, on_wait: Callable[[str], None] | None = None) -> ProbeResult:
    """Samples the camera for `seconds` after its first frame, and returns the measurements.

    Raises SourceError if no frame arrives. Later errors are listed in the result's `faults`. `on_wait` is as for
    `sample_camera`.
    """
    try:
        sample = asyncio.run(
            sample_camera(
                config,
                seconds,
                filter_addresses=False,
                retain_frames=True,
                analysis_width=config.analysis_width,
                on_wait=on_wait,
            )
        )
    except UntrustedCertificateError as error:
        hint = f"\nThe camera presents:\n  tls_fingerprint: {error.fingerprint}" if error.fingerprint else ""
        raise SourceError(f"{error}{hint}") from None
    result = _summarize_sample(sample, seconds)
    _measure_analysis_cost(config, sample, result)
    return result


def _summarize_sample(sample: CameraSample, seconds: float) -> ProbeResult:
    info, frame_count = sample.info, len(sample.frames)
    result = ProbeResult(info.kind, info.codec, info.authentication, sample.arrival_seconds[0], frame_count, sample.fps)
    result.frame_bytes = sum(map(len, sample.frames)) // frame_count
    if frame_count > 1:
        result.longest_pause_seconds = max(later - earlier for earlier, later in pairwise(sample.arrival_seconds))
        result.receive_ms = 1000 * sample.receive_cpu_seconds / (frame_count - 1)
    if sample.error:
        result.faults.append(str(sample.error))
    elif frame_count == 1:
        result.faults.append(f"no second frame arrived within {seconds:g} s")
    if info.missed_count:
        description = "polls returned no frame" if info.kind == "snapshots" else "frames were corrupt"
        result.faults.append(f"{info.missed_count} {description}")
    return result


def _measure_analysis_cost(config: CameraConfig, sample: CameraSample, result: ProbeResult) -> None:
    for _ in range(2):  # the first pass loads the kernels, and only the second is reported
        detector, rules, errors, initial_cpu_seconds = Detector(config), Rules(config), [], time.thread_time()
        for jpeg, timestamp in zip(sample.frames, sample.arrival_seconds, strict=True):
            try:
                frame_result = detector.process(jpeg, timestamp)
            except FrameError as error:
                errors.append(error)
                continue
            rules.update(frame_result)
            result.width, result.height = frame_result.width, frame_result.height
    if errors:
        result.faults.append(f"{len(errors)} of {result.frames} frames cannot be used: {errors[0]}")
    if len(errors) < result.frames:
        result.analyse_ms = 1000 * (time.thread_time() - initial_cpu_seconds) / result.frames
        result.model_bytes = detector.nbytes
