"""The HTML report of one run: a self-contained page whose size is bounded, regardless of the run's duration."""

import base64
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import jinja2

from sammi.config.camera import CameraConfig
from sammi.config.methods import supports_stationary_objects
from sammi.errors import FrameError
from sammi.event_types import PREFIXED_INSTANT_TYPES, PROPERTIES_BY_PREFIXED_TYPE
from sammi.render.age_map import BACKGROUND_COLOUR, COLOUR_SCALE, render_age_map
from sammi.render.annotations import Annotator
from sammi.render.overlay import DrawableFrame, draw_overlay, encode_image
from sammi.render.privacy import blank_masks
from sammi.render.text import format_duration
from sammi.render.timeline import Timeline
from sammi.result import Box, FrameResult
from sammi.rules.event import Event
from sammi.stories.story import Step, Story

MAX_IMAGE_SIDE_PIXELS = 720
MAX_STEP_IMAGE_SIDE_PIXELS = 480
MAX_LISTED_INVALID_FRAMES = 20
INVALID_LANE = "invalid"  # the timeline's lane for invalid frames


# The number of events of each type that get a card with images. Higher values give a larger file.
MAX_ALARM_CARDS = 50
MAX_OTHER_CARDS = 20
_MAX_TICK_INTERVALS = 8  # on the time axis
_TICK_INTERVALS_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


@dataclass
class Snapshot:
    """A frame and its age map, as data URLs. `image` is None if the frame cannot be decoded."""

    image: str | None
    ages: str
    width: int
    height: int
    box: Box | None


@dataclass
class EventCard:
    start: Event
    snapshot: Snapshot
    end: Event | None = None
    story: Story | None = None
    step_images: dict[Step, str] = field(default_factory=dict)  # data URLs


class HtmlReport:
    """Accumulates a run's frames and events. `has_wall_clock` is whether timestamps are Unix times."""

    def __init__(self, source: str, config: CameraConfig, has_wall_clock: bool) -> None:
        self.source, self.config, self.has_wall_clock = source, config, has_wall_clock
        self.frame_count = self.invalid_frame_count = 0
        self.invalid_frames: list[tuple[str, str]] = []  # (name, cause) of the first ones
        self.event_counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self.start_timestamp = self.duration = 0.0
        self._timeline = Timeline()
        self._cards: list[EventCard] = []
        self._open_events: dict[tuple[str, str], tuple[Event, EventCard | None]] = {}
        self._last_frame: tuple[DrawableFrame, FrameResult] | None = None

    def add_frame(self, frame: DrawableFrame, result: FrameResult, foreground_area: int) -> None:
        """Record a valid frame whose blobs cover `foreground_area` pixels."""
        self._timeline.record_activity(
            self._count_frame(result.timestamp), foreground_area / (result.width * result.height)
        )
        self._last_frame = frame, result

    def add_skipped_frame(self, timestamp: float) -> None:
        """Record a frame of an idle scene that was not analysed."""
        self._count_frame(timestamp)

    def add_invalid_frame(self, name: str, timestamp: float, cause: str) -> None:
        """Record a frame that could not be processed."""
        seconds = self._count_frame(timestamp)
        self._timeline.mark_span(INVALID_LANE, seconds, seconds)
        self.invalid_frame_count += 1
        if self.invalid_frame_count <= MAX_LISTED_INVALID_FRAMES:
            self.invalid_frames.append((name, cause))

    def add_event(self, event: Event) -> None:
        """Record an event of the most recently added frame."""
        key, seconds = (event.type, event.subject), event.timestamp - self.start_timestamp
        if event.phase == "start":
            self.event_counts[event.type] += 1
            card = None
            if self.event_counts[event.type] <= _get_max_cards(event.type):
                self._cards.append(card := EventCard(event, self._create_snapshot(event.box)))
            self._timeline.mark_span(event.type, seconds, seconds)
            if event.type not in PREFIXED_INSTANT_TYPES:
                self._open_events[key] = event, card
        elif event.phase == "end" and key in self._open_events:
            start, card = self._open_events.pop(key)
            self._timeline.mark_span(event.type, start.timestamp - self.start_timestamp, seconds)
            if card:
                card.end = event

    def add_story(self, story: Story, pictures: Mapping[Step, tuple[float, DrawableFrame]]) -> None:
        """Add `story` to its alarm's card, if it has one. `pictures` has a timestamp and a frame for some steps."""
        for card in (card for card in self._cards if card.start.subject == story.subject):
            card.story = story
            for step, (timestamp, frame) in pictures.items():
                with suppress(FrameError):
                    image = draw_overlay(frame, max_size=MAX_STEP_IMAGE_SIDE_PIXELS, masks=self.config.privacy_masks)
                    Annotator(image, story.width).draw_step(story, step, timestamp)
                    card.step_images[step] = _make_data_url("jpeg", encode_image(image))

    def render_html(self) -> str:
        """Return the report as an HTML document."""
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {"format_time": self.format_time, "format_duration": format_duration}
        template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
        span_seconds = max(self.duration, self._timeline.column_seconds)
        tick = next(
            (tick for tick in _TICK_INTERVALS_SECONDS if span_seconds / tick <= _MAX_TICK_INTERVALS),
            86400 * (span_seconds // (_MAX_TICK_INTERVALS * 86400) + 1),
        )
        first_tick = -self.start_timestamp % tick if self.has_wall_clock else 0
        return template.render(
            report=self,
            event_types={
                name: properties for name, properties in PROPERTIES_BY_PREFIXED_TYPE.items() if self.event_counts[name]
            },
            cards=self._cards,
            last_snapshot=self._create_snapshot(None) if self._last_frame else None,
            timeline=self._timeline,
            span_seconds=span_seconds,
            ticks=[first_tick + tick * index for index in range(int((span_seconds - first_tick) // tick) + 1)],
            start_time=self._get_local_time(self.start_timestamp).strftime("%Y-%m-%d %H:%M:%S %Z")
            if self.has_wall_clock
            else None,
            scale=COLOUR_SCALE[:-1],
            background=BACKGROUND_COLOUR,
            invalid_lane=INVALID_LANE,
            get_max_cards=_get_max_cards,
            supports_stationary_objects=supports_stationary_objects(self.config.method),
        )

    def format_time(self, timestamp: float) -> str:
        """Return `timestamp` as a local time of day, or as [h:]m:ss from the start if there is no wall clock."""
        if self.has_wall_clock:
            return self._get_local_time(timestamp).strftime("%b %d %H:%M" if self.duration > 86400 else "%H:%M:%S")
        minutes, seconds = divmod(int(timestamp - self.start_timestamp + 1e-6), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"

    def _get_local_time(self, timestamp: float) -> datetime:
        return datetime.fromtimestamp(timestamp, ZoneInfo(self.config.timezone))

    def _count_frame(self, timestamp: float) -> float:
        """Count a frame, and return its seconds from the start of the run."""
        if not self.frame_count:
            self.start_timestamp = timestamp
        self.frame_count += 1
        self.duration = timestamp - self.start_timestamp
        return self.duration

    def _create_snapshot(self, box: Box | None) -> Snapshot:
        assert self._last_frame
        (frame, result), masks = self._last_frame, self.config.privacy_masks
        try:
            image = _make_data_url(
                "jpeg",
                encode_image(draw_overlay(frame, [box] if box else [], self.config, MAX_IMAGE_SIDE_PIXELS, masks)),
            )
        except FrameError:
            image = None
        ages = blank_masks(render_age_map(result.ages), masks)
        ages.thumbnail((MAX_IMAGE_SIDE_PIXELS // 2, MAX_IMAGE_SIDE_PIXELS // 2))
        return Snapshot(image, _make_data_url("png", encode_image(ages, "PNG")), result.width, result.height, box)


def _get_max_cards(event_type: str) -> int:
    return MAX_ALARM_CARDS if PROPERTIES_BY_PREFIXED_TYPE[event_type].is_alarm else MAX_OTHER_CARDS


def _make_data_url(image_format: str, data: bytes) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(data).decode()}"
