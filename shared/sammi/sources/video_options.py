"""Which frames of a video are analysed, and at which size. This module does not import PyAV."""

from typing import NamedTuple

from sammi.scale import get_scale

# The default `max_fps` of compressed video that is analysed at a reduced size. It is every fourth frame at 25 fps.
# Each further frame per second costs about 4% of the decoding, and a lower rate misses line crossings.
REDUCED_VIDEO_FPS = 6.25


class VideoOptions(NamedTuple):
    """The default is every frame at full size."""

    max_fps: float | None = None
    analysis_width: int | None = None
    hardware_decoder: str | None = None

    def get_scale(self, width: int, height: int) -> int:
        """Returns the factor by which a video frame of this size is reduced."""
        return get_scale(width, height, self.analysis_width) if self.analysis_width else 1

    def get_max_fps(self, width: int, height: int) -> float | None:
        """Returns the frames per second to keep of compressed video of this size, or None to keep all."""
        return self.max_fps or (REDUCED_VIDEO_FPS if self.get_scale(width, height) > 1 else None)
