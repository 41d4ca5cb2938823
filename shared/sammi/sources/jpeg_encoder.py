"""Encodes decoded video frames as JPEG, at full size or at the analysis scale."""

from typing import Any

import av
import numpy as np
import simplejpeg
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from sammi.frame_checks import TRANSCODED_SEGMENT
from sammi.jpeg.reduced import JFIF_HEADER_BYTES, build_size_segment
from sammi.scale import reduce_size
lazy from sammi.sources.plane_reduction import reduce_planes  # imports Numba

JPEG_QUALITY = 80
REDUCED_JPEG_QUALITY = 75  # a reduced frame has more detail per pixel, and this keeps it the size of a camera's JPEG
_BT709 = 1


class JpegEncoder:
    """Encodes at a fixed quality, since a change of quantisation would be detected as motion."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def encode(self, frame: av.VideoFrame, scale: int = 1) -> bytes:
        """Returns `frame` as a JPEG with each side divided by `scale`. A reduced JPEG records the frame's size."""
        planes = self._convert_planes(frame) if scale == 1 else self._reduce_planes(frame, scale)
        quality = JPEG_QUALITY if scale == 1 else REDUCED_JPEG_QUALITY
        jpeg = memoryview(simplejpeg.encode_jpeg_yuv_planes(*planes, quality=quality))
        size_segment = b"" if scale == 1 else build_size_segment(frame.width, frame.height)
        return b"".join((jpeg[:JFIF_HEADER_BYTES], TRANSCODED_SEGMENT, size_segment, jpeg[JFIF_HEADER_BYTES:]))

    def _convert_planes(self, frame: av.VideoFrame) -> list[np.ndarray]:
        # JPEG is full-range BT.601. Video is mostly limited-range, and BT.709 from 720p up.
        converted = self._reformatter.reformat(
            frame,
            format="yuvj444p" if frame.width % 2 or frame.height % 2 else "yuvj420p",  # 4:2:0 needs even sizes
            src_colorspace=Colorspace.ITU709 if frame.colorspace == _BT709 else Colorspace.ITU601,
            dst_colorspace=Colorspace.ITU601,
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )
        return [_get_lines(plane)[:, : plane.width] for plane in converted.planes]

    def _reduce_planes(self, frame: av.VideoFrame, scale: int) -> list[np.ndarray]:
        if frame.format.name not in ("yuv420p", "yuvj420p"):
            frame = self._reformatter.reformat(frame, format="yuv420p", threads=1)
        is_full_range = frame.format.name == "yuvj420p" or frame.color_range == ColorRange.JPEG
        lines = [_get_lines(plane) for plane in frame.planes]
        luma, *chroma = reduce_planes(lines, frame.width, scale, is_full_range, frame.colorspace == _BT709)
        width, height = reduce_size(frame.width, frame.height, scale)
        if width % 2 or height % 2:
            return [plane[:height, :width] for plane in (luma, *(plane.repeat(2, 0).repeat(2, 1) for plane in chroma))]
        return [luma, *chroma]


def _get_lines(plane: Any) -> np.ndarray:
    """Returns a read-only view of the plane's lines, with their padding."""
    return np.ndarray((plane.height, plane.line_size), np.uint8, memoryview(plane).toreadonly())
