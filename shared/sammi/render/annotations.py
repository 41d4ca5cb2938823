"""Draws tracks, their paths and labels on an image of a frame."""

from collections.abc import Iterable
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

from sammi.result import Box
from sammi.stories.story import Role, Step, Story

type Colour = tuple[int, int, int]

ROLE_COLOURS: dict[Role, Colour] = {"owner": (34, 211, 238), "taker": (244, 114, 182), "subject": (34, 211, 238)}
ALARM_COLOUR = (255, 80, 70)
_MIN_FONT_PIXELS = 11
_FONT_SIZE_DIVISOR = 48  # the font size is the image's width divided by this
_LINE_WIDTH_DIVISOR = 320  # the line width is the image's width divided by this
_LABEL_BACKGROUND = (0, 0, 0, 160)

_load_font = lru_cache(4)(ImageFont.load_default)


class Annotator:
    """Draws on `image` in place. Boxes and points are in the pixels of a frame that is `frame_width` wide."""

    def __init__(self, image: Image.Image, frame_width: int | None = None) -> None:
        self._draw, self._size = ImageDraw.Draw(image, "RGBA"), image.size
        self._scale = image.width / (frame_width or image.width)
        self._font = _load_font(max(_MIN_FONT_PIXELS, image.width // _FONT_SIZE_DIVISOR))
        self._line_width = max(1, round(image.width / _LINE_WIDTH_DIVISOR))

    def draw_box(self, box: Box, colour: Colour, label: str = "") -> None:
        """Draw the outline of `box`, with `label` above it."""
        x, y, width, height = (value * self._scale for value in box)
        self._draw.rectangle((x, y, x + width, y + height), outline=colour, width=self._line_width)
        if label:
            self._draw_text(label, x, y, colour)

    def draw_path(self, points: Iterable[tuple[float, float]], colour: Colour) -> None:
        """Draw a line through `points`."""
        if scaled_points := [(x * self._scale, y * self._scale) for x, y in points]:
            self._draw.line(scaled_points, colour, self._line_width, "curve")

    def draw_caption(self, text: str) -> None:
        """Draw `text` in the top left corner."""
        self._draw_text(text, 0, 0, (255, 255, 255))

    def draw_story(self, story: Story, timestamp: float, *, whole_paths: bool = False) -> None:
        """Draw each person in view at `timestamp`, with their path so far. `whole_paths` draws every path in full."""
        for path in story.paths:
            box, colour = path.interpolate_box(timestamp), ROLE_COLOURS[path.role]
            boxes = [sample.box for sample in path.samples if whole_paths or (box and sample.timestamp <= timestamp)]
            self.draw_path(((x + width / 2, y + height) for x, y, width, height in boxes), colour)
            if box:
                self.draw_box(box, colour, "" if path.role == "subject" else path.role)

    def draw_step(self, story: Story, step: Step, timestamp: float) -> None:
        """Draw the alarm's box and the people on the frame at `timestamp`. The alarm's own step has every path."""
        self.draw_story(story, timestamp, whole_paths=step.action == "alarm")
        if story.box:
            self.draw_box(story.box, ALARM_COLOUR)

    def _draw_text(self, text: str, left: float, bottom: float, colour: Colour) -> None:
        _, _, text_width, text_height = self._draw.textbbox((0, 0), text, self._font)
        width, height = text_width + 8, text_height + 5
        left, top = max(min(left, self._size[0] - width), 0), max(bottom - height, 0)
        self._draw.rectangle((left, top, left + width, top + height), _LABEL_BACKGROUND)
        self._draw.text((left + 4, top + 2), text, colour, self._font)
