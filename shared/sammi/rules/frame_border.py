"""Where a track enters and leaves the frame, for lines that are too near the border to see both sides."""

import math

from sammi.result import Box
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import Point

MAX_BORDER_BLOCKS = 3  # beyond one update's travel, over which a track is extended to the border


def extend_to_border(ground_point: Point, box: Box, displacement: Point, context: FrameContext) -> Point:
    """Return the point on the frame's border through which a track passes, or `ground_point` if it is not near it.

    `displacement` is in pixels per update: forward for a track that leaves, backward for one that enters.
    """
    x = _extend_coordinate(ground_point[0], box[0], box[2], displacement[0], context.width, context.block_size)
    y = _extend_coordinate(ground_point[1], box[1], box[3], displacement[1], context.height, context.block_size)
    return x, y


def measure_border_distance(point: Point, direction: Point, context: FrameContext) -> float:
    """Return the pixels from `point` to the frame's border along the unit vector `direction`."""
    distance = math.inf
    for position, component, size in zip(point, direction, (context.width, context.height), strict=True):
        if component:
            distance = min(distance, ((size - 1 if component > 0 else 0) - position) / component)
    return max(distance, 0.0)


def _extend_coordinate(
    position: float, box_start: int, box_length: int, displacement: float, size: int, block_size: int
) -> float:
    max_distance = MAX_BORDER_BLOCKS * block_size + abs(displacement)
    if displacement < 0 and box_start + displacement <= 0 and position <= max_distance:
        return 0.0
    if displacement > 0 and box_start + box_length + displacement >= size and size - position <= max_distance:
        return size - 1.0
    return position
