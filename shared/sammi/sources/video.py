"""Opens video through PyAV, and rotates its frames."""

from typing import IO, Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel, HWDevice, hwdevices_available
from av.filter import Graph

from sammi.errors import SourceError
from sammi.jpeg.markers import MAX_PIXELS

DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}

# Playlist and script demuxers are excluded, since they can open other files and hosts.
_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,h264,hevc,m4v,asf,flv,ogg,mxf,nut,ivf,dhav,gif,yuv4mpegpipe"
# FFmpeg's transpose directions, by whether the transposed image is flipped (horizontally, vertically).
_TRANSPOSE_DIRECTIONS = {
    (False, False): "cclock_flip",
    (True, False): "clock",
    (False, True): "cclock",
    (True, True): "clock_flip",
}


def open_video(file: IO[bytes], hardware_decoder: str | None = None) -> av.container.InputContainer:
    """Opens `file` with one of the allowed demuxers. Raises as `open_container` does."""
    return open_container(file, None, {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}, hardware_decoder)


def open_container(
    source: Any, demuxer: str | None, options: dict[str, str], hardware_decoder: str | None
) -> av.container.InputContainer:
    """Opens `source`. Raises av.FFmpegError if it cannot be read, and SourceError if `hardware_decoder` is unusable."""
    accelerator = _create_accelerator(hardware_decoder) if hardware_decoder else None
    try:
        return av.open(source, "r", demuxer, options | DECODER_OPTIONS, hwaccel=accelerator)
    except RuntimeError, NotImplementedError:
        if not accelerator:
            raise
        raise SourceError(f"hardware_decoder {hardware_decoder} does not support this video's codec") from None


def select_video_stream(container: av.container.InputContainer) -> av.VideoStream:
    """Returns the best video stream of `container`. Raises SourceError if none can be decoded."""
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or not stream.codec_context:
        raise SourceError("no decodable video stream found")
    return stream


def _create_accelerator(device_type: str) -> HWAccel:
    if device_type not in (available := hwdevices_available()):
        raise SourceError(
            f"hardware_decoder {device_type} is not in this build of PyAV, which has: {', '.join(available) or 'none'}"
        )
    try:
        HWDevice(device_type)
    except av.FFmpegError as error:
        raise SourceError(
            f"hardware_decoder {device_type} cannot be opened ({error.strerror}); check its device and driver, or "
            "remove the setting"
        ) from None
    return HWAccel(device_type, allow_software_fallback=False)


class FrameRotator:
    """Applies a frame's display matrix, as players do."""

    def __init__(self) -> None:
        self._graph: Graph | None = None
        self._graph_input: tuple[int, int, str, int] | None = None

    def rotate(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Returns `frame` upright, to the nearest right angle."""
        if abs(rotation := frame.rotation) < 45:
            return frame
        graph_input = frame.width, frame.height, frame.format.name, rotation
        if not self._graph or graph_input != self._graph_input:
            self._graph, self._graph_input = _build_rotation_graph(frame), graph_input
        self._graph.vpush(frame)
        return self._graph.vpull()


def _build_rotation_graph(frame: av.VideoFrame) -> Graph:
    # The matrix maps (x, y) to (a·x + c·y, b·x + d·y).
    a, b, _, c, d, *_ = np.frombuffer(bytes(frame.side_data["DISPLAYMATRIX"]), np.int32).tolist()
    graph = Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1/1",
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    if abs(b) >= abs(a):
        filters = [graph.add("transpose", _TRANSPOSE_DIRECTIONS[c < 0, b < 0])]
    else:  # vflip only negates the line stride, and hflip then copies the frame
        filters = [graph.add(name) for name, is_needed in (("vflip", d < 0), ("hflip", a < 0)) if is_needed]
    graph.link_nodes(source, *filters, graph.add("buffersink")).configure()
    return graph
