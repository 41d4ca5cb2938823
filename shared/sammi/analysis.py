"""Runs the detector and the rules over one source, and writes the results to a directory."""

import json
import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from sammi.candidate_log import CandidateLog
from sammi.config.camera import CameraConfig
from sammi.detector import Detector
from sammi.errors import FrameError
from sammi.idle_skipper import IdleSkipper, Outcome
from sammi.render.clip import ClipWriter
from sammi.render.overlay import DrawableFrame
from sammi.render.privacy import Masks, blank_masks
from sammi.render.report import HtmlReport
from sammi.render.rules_view import RulesView
from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi.sources.frame import UnreadableFrame
from sammi.sources.recording import NumberedFrame
from sammi.story_log import StoryLog

VIDEO_FILE = "annotated.mp4"


class Analysis:
    """Writes the frames, events, candidates and stories as JSON Lines, report.html, and optionally masks and a video.

    They replace those of an earlier run, and are complete when `close` returns. `get_file_name` maps a frame number to
    its source file, for error messages. Every method raises OSError if `output_directory` cannot be written.
    """

    def __init__(
        self,
        config: CameraConfig,
        output_directory: Path,
        report: HtmlReport,
        *,
        write_masks: bool = False,
        write_video: bool = False,
        get_file_name: Callable[[int], str | None] = lambda number: None,
    ) -> None:
        self._skipper, self._rules = IdleSkipper[NumberedFrame](Detector(config)), Rules(config, camera=config.id)
        self._output_directory, self._report, self._get_file_name = output_directory, report, get_file_name
        self._mask_directory = output_directory / "masks" if write_masks else None
        self._last_timestamp, self._privacy_masks = 0.0, config.privacy_masks
        (self._mask_directory or output_directory).mkdir(parents=True, exist_ok=True)
        for old_path in self._mask_directory.iterdir() if self._mask_directory else ():
            if re.fullmatch(r"bin\d{6,}\.png", old_path.name):
                old_path.unlink()
        for name in ("report.html", VIDEO_FILE):
            (output_directory / name).unlink(missing_ok=True)
        self._open_files = ExitStack()
        self._frames_file, self._events_file, candidates_file, stories_file = (
            self._open_files.enter_context(
                (output_directory / f"{name}.jsonl").open("w", encoding="utf-8", newline="\n")
            )
            for name in ("frames", "events", "candidates", "stories")
        )
        self._candidate_log, self._story_log = CandidateLog(candidates_file), StoryLog(stories_file, report)
        self._video, self._rules_view = None, RulesView(self._rules)
        if write_video:
            video = ClipWriter(
                output_directory / VIDEO_FILE,
                config.name or config.id,
                settings=config,
                masks=config.privacy_masks,
                format_time=report.format_time,
            )
            self._video = self._open_files.enter_context(video)

    def process_batch(self, batch: Sequence[NumberedFrame]) -> list[Event]:
        """Process the consecutive frames of a non-empty `batch`, write their results, and return their events.

        The results of an idle scene's last frames may be written by the next call.
        """
        self._last_timestamp = batch[-1][2]
        return self._record_outcomes(
            [outcome for frame in batch for outcome in self._skipper.submit(frame, *frame[1:])]
        )

    def close(self) -> None:
        """End the open events with the reason `source_ended`, close the files and write the report."""
        with self._open_files:
            self._record_outcomes(self._skipper.flush())
            self._story_log.flush(self._rules)
            self._candidate_log.flush()
            self._record_events(self._rules.close(self._last_timestamp, "source_ended"))
        (self._output_directory / "report.html").write_text(self._report.render_html(), "utf-8", errors="replace")

    def _record_outcomes(self, outcomes: list[Outcome[NumberedFrame]]) -> list[Event]:
        lines, events = [], []
        for (number, image, timestamp), result in outcomes:
            if result is None:
                lines.append(f'{{"frame":{number},"timestamp":{timestamp:.3f},"blobs":[],"skipped":true}}\n')
                self._report.add_skipped_frame(timestamp)
                if self._video:
                    self._video.add_frame(image, timestamp, self._rules_view.draw)
                continue
            if isinstance(result, FrameError):
                lines.append(
                    self._record_invalid_frame(
                        number, timestamp, image.cause if isinstance(image, UnreadableFrame) else result
                    )
                )
                continue
            if result.skip_reason:
                lines.append(self._record_invalid_frame(number, timestamp, result.skip_reason))
                continue
            result.frame = number  # the detector counts only valid frames
            lines.append(self._record_frame(image, result))
            if frame_events := self._rules.update(result):
                events += self._record_events(frame_events)
            self._candidate_log.record_frame(self._rules.all_candidates, result)
            self._story_log.record_frame(image, result, self._rules, frame_events)
            if self._video:
                self._rules_view.update(result, frame_events)
                self._video.add_frame(image, timestamp, self._rules_view.draw)
            if self._mask_directory:
                _save_mask(result, self._privacy_masks, self._mask_directory / f"bin{number:06}.png")
        self._frames_file.write("".join(lines))
        return events

    def _record_frame(self, image: DrawableFrame, result: FrameResult) -> str:
        # Formatted directly, since json.dumps would add 10% to the detection time.
        blobs, foreground_area = [], 0
        for blob in result.blobs:
            x, y, width, height = blob.box
            foreground_area += blob.area
            blobs.append(f'{{"box":[{x},{y},{width},{height}],"area":{blob.area},"age":{blob.age:.2f}}}')
        self._report.add_frame(image, result, foreground_area)
        return f'{{"frame":{result.frame},"timestamp":{result.timestamp:.3f},"blobs":[{",".join(blobs)}]}}\n'

    def _record_invalid_frame(self, number: int, timestamp: float, cause: object) -> str:
        line = {"frame": number, "timestamp": round(timestamp, 3), "blobs": [], "error": str(cause)}
        if file_name := self._get_file_name(number):
            line["file"] = file_name
        self._report.add_invalid_frame(
            f"frame {number}" + (f" ({file_name})" if file_name else ""), timestamp, str(cause)
        )
        return json.dumps(line, separators=(",", ":")) + "\n"

    def _record_events(self, events: list[Event]) -> list[Event]:
        for event in events:
            self._events_file.write(json.dumps(event.to_dict()) + "\n")
            self._report.add_event(event)
        self._events_file.flush()  # so that `tail -f` follows a live camera
        return events


def _save_mask(result: FrameResult, privacy_masks: Masks, path: Path) -> None:
    image = blank_masks(Image.fromarray(result.mask().astype(np.uint8) * 255), privacy_masks)
    image.save(path, compress_level=1, compress_type=zlib.Z_RLE)
