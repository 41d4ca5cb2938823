"""The size at which a frame is analysed. This module does not import Numba."""

from sammi.errors import FrameError

DEFAULT_ANALYSIS_WIDTH = 960  # pixels
MAX_ANALYSIS_WIDTH = 8192  # pixels; at this value no accepted frame is reduced
MAX_SCALE = 16  # The pixel sums of a larger scale would overflow 16 bits.


def get_scale(width: int, height: int, analysis_width: int = DEFAULT_ANALYSIS_WIDTH) -> int:
    """Return the integer factor by which each side of a `width` × `height` frame is divided for analysis.

    It is the smallest that leaves no more pixels than a 4:3 frame of `analysis_width` has, so that a portrait or
    panoramic frame retains as much detail as any other.
    """
    scale = 1
    while scale < MAX_SCALE and 4 * width * height > 3 * (analysis_width * scale) ** 2:
        scale += 1
    return scale


def reduce_size(width: int, height: int, scale: int) -> tuple[int, int]:
    """Return (`width`, `height`) divided by `scale` and rounded up."""
    return -(-width // scale), -(-height // scale)


def get_applied_scale(camera_size: tuple[int, int], frame_size: tuple[int, int]) -> int:
    """Return the `scale` at which `reduce_size` turns `camera_size` into `frame_size`, or raise FrameError."""
    scale = max(round(max(camera_size) / max(frame_size)), 1)
    if reduce_size(*camera_size, scale) != frame_size:
        raise FrameError(
            "the frame is {}×{}, which is not size={}×{} divided by an integer".format(*frame_size, *camera_size)
        )
    return scale
