"""Geometry of boxes (x, y, width, height) and polygons.

These functions run many times per frame, so the most frequent use conditional expressions, which are faster than `min`
and `max`.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from sammi.result import Box

Point = tuple[float, float]


def box_area(box: Box) -> int:
    """Return the area of `box` in pixels."""
    return box[2] * box[3]


def intersection_area(a: Box, b: Box) -> int:
    """Return the area in pixels of the intersection of `a` and `b`."""
    ax, ay, aw, ah = a
    bx, by, bw, bh = b
    width = (ax + aw if ax + aw < bx + bw else bx + bw) - (ax if ax > bx else bx)
    if width <= 0:
        return 0
    height = (ay + ah if ay + ah < by + bh else by + bh) - (ay if ay > by else by)
    return width * height if height > 0 else 0


def intersection_over_area(a: Box, b: Box) -> float:
    """Return the fraction of `a` that lies inside `b`."""
    return intersection_area(a, b) / (a[2] * a[3])


def overlap_coefficient(a: Box, b: Box) -> float:
    """Return the fraction of the smaller box that lies inside the other."""
    return max(intersection_over_area(a, b), intersection_over_area(b, a))


def iou(a: Box, b: Box) -> float:
    """Return the intersection over union of `a` and `b`."""
    intersection = intersection_area(a, b)
    return intersection / (a[2] * a[3] + b[2] * b[3] - intersection)


def axis_gaps(a: Box, b: Box) -> tuple[int, int]:
    """Return the horizontal and vertical gaps in pixels; a gap is negative if the boxes overlap on that axis."""
    left, right = b[0] - a[0] - a[2], a[0] - b[0] - b[2]
    above, below = b[1] - a[1] - a[3], a[1] - b[1] - b[3]
    return left if left > right else right, above if above > below else below


def box_distance(a: Box, b: Box) -> float:
    """Return the distance in pixels between the nearest points of `a` and `b`."""
    gap_x, gap_y = axis_gaps(a, b)
    return math.hypot(gap_x if gap_x > 0 else 0, gap_y if gap_y > 0 else 0)


def bounding_box(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains `boxes`, which must not be empty."""
    remaining = iter(boxes)
    left, top, width, height = next(remaining)
    right, bottom = left + width, top + height
    for x, y, width, height in remaining:
        left, top = x if x < left else left, y if y < top else top
        right, bottom = x + width if x + width > right else right, y + height if y + height > bottom else bottom
    return left, top, right - left, bottom - top


def clip_box(box: Box, outer: Box) -> Box:
    """Return the intersection of `box` and `outer`, which must overlap."""
    x, y = max(box[0], outer[0]), max(box[1], outer[1])
    return x, y, min(box[0] + box[2], outer[0] + outer[2]) - x, min(box[1] + box[3], outer[1] + outer[3]) - y


def shift_inside(box: Box, outer: Box) -> Box:
    """Return `box` moved inside `outer` by the smallest translation, and cropped if it is larger."""
    width, height = min(box[2], outer[2]), min(box[3], outer[3])
    x = min(max(box[0], outer[0]), outer[0] + outer[2] - width)
    y = min(max(box[1], outer[1]), outer[1] + outer[3] - height)
    return x, y, width, height


def box_centre(box: Box) -> Point:
    """Return the centre of `box` in pixels."""
    return box[0] + box[2] / 2, box[1] + box[3] / 2


class PolygonIndex:
    """A polygon in fractions of the frame. Its edges are indexed by horizontal band, for fast point tests."""

    BAND_COUNT = 16

    def __init__(self, points: Sequence[Point]) -> None:
        self._bands: list[list[tuple[float, float, float, float]]] = [[] for _ in range(self.BAND_COUNT + 1)]
        for (x0, y0), (x1, y1) in pairwise([*points, points[0]]):
            if y0 != y1:
                top, bottom = sorted((y0, y1))
                slope = (x1 - x0) / (y1 - y0)
                edge = (top, bottom, x0 - slope * y0, slope)
                for band in self._bands[int(top * self.BAND_COUNT) : int(bottom * self.BAND_COUNT) + 1]:
                    band.append(edge)

    def contains(self, x: float, y: float) -> bool:
        """Return whether the point, in fractions of the frame, is inside the polygon by the even-odd rule."""
        inside = False
        if 0 <= y <= 1:
            for top, bottom, offset, slope in self._bands[int(y * self.BAND_COUNT)]:
                if top <= y < bottom and x < offset + slope * y:
                    inside = not inside
        return inside
