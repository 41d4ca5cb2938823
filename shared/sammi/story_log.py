"""Writes stories.jsonl, and gives the report each story with pictures of its main steps."""

import json
from collections import deque
from collections.abc import Iterable, Sequence
from typing import TextIO

from sammi.render.overlay import DrawableFrame
from sammi.render.report import MAX_IMAGE_SIDE_PIXELS, HtmlReport
from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi.stories import Story, StoryRecorder
from sammi.stories.story import DEPARTURE_PICTURE_DELAY_SECONDS, Step

FRAME_INTERVAL_SECONDS = 1.0  # between the retained frames; a step's picture is at most this far from it
RETAINED_FRAME_COUNT = 15  # an object is noticed some seconds after it is put down
MAX_STORY_FRAMES = 8  # of one story


class StoryLog:
    """Writes a story's line to `file` once it can no longer change."""

    def __init__(self, file: TextIO, report: HtmlReport) -> None:
        self._file, self._report, self._recorder = file, report, StoryRecorder()
        self._recent_frames: deque[tuple[float, DrawableFrame]] = deque(maxlen=RETAINED_FRAME_COUNT)
        self._next_timestamp = 0.0
        self._stories: dict[str, Story] = {}  # by subject
        self._frames: dict[str, dict[float, DrawableFrame]] = {}  # by subject, then by timestamp

    def record_frame(self, frame: DrawableFrame, result: FrameResult, rules: Rules, events: Sequence[Event]) -> None:
        """Call it after each `rules.update`, with its `events`."""
        stories = self._recorder.update(result, rules, events)
        if not stories and result.timestamp < self._next_timestamp:
            return
        self._next_timestamp = result.timestamp + FRAME_INTERVAL_SECONDS
        if stories or rules.tracks:
            self._recent_frames.append((result.timestamp, _reduce_frame(frame)))
        self._stories |= {story.subject: story for story in stories}
        for subject, story in self._stories.items():
            self._retain_frames(subject, (step.picture_timestamp for step in story.list_pictured_steps()))
        for candidate in rules.candidates:
            if not candidate.reported:
                departure_time = self._recorder.find_departure_time(candidate.subject)
                later_times = [departure_time + DEPARTURE_PICTURE_DELAY_SECONDS] if departure_time else []
                self._retain_frames(candidate.subject, [candidate.since, *later_times])
        self._write_stories([subject for subject in self._frames if not self._recorder.is_following(subject)])

    def flush(self, rules: Rules) -> None:
        """Write the stories that could still change."""
        self._stories |= {story.subject: story for story in self._recorder.flush(rules)}
        self._write_stories(list(self._frames))

    def _retain_frames(self, subject: str, timestamps: Iterable[float]) -> None:
        frames = self._frames.setdefault(subject, {})
        for timestamp in timestamps:
            if nearest := _find_nearest(self._recent_frames, timestamp):
                frames[nearest[0]] = nearest[1]
        if len(frames) > MAX_STORY_FRAMES:
            del frames[sorted(frames)[1]]  # the first shows the cause

    def _write_stories(self, subjects: list[str]) -> None:
        for subject in subjects:
            frames = self._frames.pop(subject)
            if story := self._stories.pop(subject, None):
                self._file.write(json.dumps(story.to_dict(), separators=(",", ":")) + "\n")
                self._file.flush()
                pictures: dict[Step, tuple[float, DrawableFrame]] = {}
                for step in story.list_pictured_steps():
                    if nearest := _find_nearest(frames.items(), step.picture_timestamp):
                        pictures[step] = nearest
                self._report.add_story(story, pictures)


def _find_nearest(
    frames: Iterable[tuple[float, DrawableFrame]], timestamp: float
) -> tuple[float, DrawableFrame] | None:
    nearby = [item for item in frames if abs(item[0] - timestamp) <= FRAME_INTERVAL_SECONDS]
    return min(nearby, key=lambda item: abs(item[0] - timestamp), default=None)


def _reduce_frame(frame: DrawableFrame) -> DrawableFrame:
    """Return a large decoded frame at the report's size, so that the retained ones take little memory."""
    if isinstance(frame, bytes) or (divisor := max(frame.width, frame.height) // MAX_IMAGE_SIDE_PIXELS) < 2:
        return frame
    return frame.reformat(frame.width // divisor, frame.height // divisor, interpolation="FAST_BILINEAR", threads=1)
