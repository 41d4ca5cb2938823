"""One run of `sammi analyze`: reads the source, passes it to the analysis, and prints the results."""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from sammi.analysis import Analysis
from sammi.config.camera import CameraConfig
from sammi.config.methods import NO_STATIONARY_OBJECTS_MESSAGE, supports_stationary_objects
from sammi.errors import SourceError
from sammi.event_types import PROPERTIES_BY_PREFIXED_TYPE
from sammi.render.report import HtmlReport
from sammi.rules import Event
from sammi.sources.recording import NumberedFrame
from sammi_services.cli.analyze_source import AnalyzeSource
from sammi_services.cli.camera_options import select_camera
from sammi_services.cli.progress import ProgressDisplay, print_line

_MAX_PRINTED_FRAME_ERRORS = 5


class AnalyzeRun:
    """Analyses `sources` as one recording or camera. Each printed line starts with `prefix`.

    Raises ConfigError or SourceError on construction if a setting or a source is missing or invalid.
    """

    def __init__(
        self, args: argparse.Namespace, sources: Sequence[str], output_directory: Path, prefix: str = ""
    ) -> None:
        self._args, self._output_directory, self._prefix = args, output_directory, prefix
        selection = argparse.Namespace(**vars(args), source=sources[0] if sources else None)
        config = select_camera(selection, method=args.method, abandoned_after=args.abandoned_after)
        self._source = AnalyzeSource(sources, args, config)
        self.stop = self._source.stop

    def run(self) -> int:
        """Write the output files, and return the exit status: 0, or 130 if stopped.

        Raises SourceError, after the files are complete, if the source failed or had no usable frame.
        """
        source = self._source
        with closing(source.iterate_batches()) as batches:
            first_batch = next(batches, None)  # before an earlier run's files are replaced
            if first_batch is None:
                raise source.error or SourceError("stopped before the first frame")
            config, report = source.config, HtmlReport(source.title, source.config, source.has_wall_clock)
            if not report.has_wall_clock and (config.schedules or config.snoozed_until):
                config = CameraConfig.from_settings(config, schedules=(), snoozed_until=None)
                report.notes.append("Schedules and snoozing were not applied. Give --start to apply them.")
            get_file_name = source.recording.get_file_name if source.recording else lambda number: None
            analysis = Analysis(
                config,
                self._output_directory,
                report,
                write_masks=self._args.masks,
                write_video=self._args.video,
                get_file_name=get_file_name,
            )
            with closing(analysis):
                self._process_batches(analysis, report, itertools.chain([first_batch], batches))
                self._add_report_notes(report)
        self._print_summary(report)
        if source.error:
            raise source.error
        if report.invalid_frame_count == report.frame_count:
            raise SourceError("none of the frames could be used")
        return 130 if source.is_stopped else 0

    def _process_batches(self, analysis: Analysis, report: HtmlReport, batches: Iterator[list[NumberedFrame]]) -> None:
        duration, recording = self._args.duration, self._source.recording
        has_total = bool(duration or (recording and recording.progress is not None))
        with closing(ProgressDisplay(has_total, self._args.quiet or bool(self._prefix))) as progress:
            for batch in batches:
                for event in analysis.process_batch(batch):
                    self._print_event(event, report)
                read_fraction = (recording and recording.progress) or 0
                progress.update(
                    report.frame_count, min(1, max(read_fraction, report.duration / duration if duration else 0))
                )

    def _print_event(self, event: Event, report: HtmlReport) -> None:
        properties = PROPERTIES_BY_PREFIXED_TYPE[event.type]
        if event.phase == "start" and (properties.is_alarm or self._source.camera) and not self._args.quiet:
            box = f", box {list(event.box)}" if event.box else ""
            self._print_line(f"{report.format_time(event.timestamp)}  {properties.label} (frame {event.frame}{box})")

    def _add_report_notes(self, report: HtmlReport) -> None:
        source, notes = self._source, report.notes
        if not supports_stationary_objects(source.config.method):
            notes.append(f"{NO_STATIONARY_OBJECTS_MESSAGE.capitalize()}.")
        notes += source.build_notes(report.format_time)
        if source.error:
            notes.append(f"The run ended early: {source.error}.")
        elif source.is_stopped:
            notes.append("The run was stopped before the end of the source.")

    def _print_summary(self, report: HtmlReport) -> None:
        for name, cause in report.invalid_frames[:_MAX_PRINTED_FRAME_ERRORS]:
            self._print_line(f"Skipped {name}: {cause}", is_warning=True)
        if (other_count := report.invalid_frame_count - _MAX_PRINTED_FRAME_ERRORS) > 0:
            self._print_line(f"Skipped {other_count:,} more; frames.jsonl names them", is_warning=True)
        if self._args.quiet:
            return
        for note in report.notes[: -1 if self._source.error else None]:  # the last note repeats the raised error
            self._print_line(note, is_warning=True)
        invalid_text = f" ({report.invalid_frame_count:,} bad)" if report.invalid_frame_count else ""
        event_text = ", ".join(
            f"{report.event_counts[name]:,} {name.removeprefix('sammi.')}"
            for name in PROPERTIES_BY_PREFIXED_TYPE
            if report.event_counts[name]
        )
        self._print_line(f"Frames: {report.frame_count:,}{invalid_text}. Events: {event_text or 'none'}.")
        self._print_line(f"Report: {self._output_directory / 'report.html'}")

    def _print_line(self, text: str, *, is_warning: bool = False) -> None:
        print_line(f"{self._prefix}{text}", sys.stderr if is_warning else sys.stdout)
