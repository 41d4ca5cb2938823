"""Reads one video file: its frames, its own timestamps and its start time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import av

from sammi.errors import FrameError, SourceError
from sammi.jpeg.markers import read_frame_size
from sammi.sources.frame_clock import MIN_STEP_SECONDS
from sammi.sources.video import select_video_stream
from sammi.sources.video_decoder import DecodedFrame, VideoDecoder
from sammi.sources.video_options import VideoOptions

type TimedImage = tuple[bytes | av.VideoFrame | None, float | None]

MAX_MISSING_SECONDS = 1.0  # a file that ends earlier than its header says, by more than this and 3 frames, is truncated
_MIN_START_YEAR = 1990  # an unset clock gives 1904 or 1970
_START_TIME_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
_UNKNOWN_AVI_LENGTH = 2**30  # frames; the value in a header that was written to a pipe
_FORMATS_WITHOUT_PRESENTATION_TIMES = ("avi", "asf")
_NO_TIMESTAMPS_FLAG = 0x80  # AVFMT_NOTIMESTAMPS


class VideoFile:
    """Raises SourceError on construction if `container` has no video that can be decoded."""

    def __init__(self, container: av.container.InputContainer, options: VideoOptions) -> None:
        self._options = options
        self._container, self._stream = container, select_video_stream(container)
        context = self._stream.codec_context
        self.size, self.is_mjpeg = (context.width, context.height), context.name == "mjpeg"
        self._is_raw = bool(container.format.flags & _NO_TIMESTAMPS_FLAG)
        # For a raw stream, FFmpeg's guess is 25 unless the bitstream gives a rate.
        fps = float((context.framerate if self._is_raw else self._stream.guessed_rate) or 0)
        self.nominal_fps = fps if 0 < fps <= 1 / MIN_STEP_SECONDS else None
        self._uses_decoding_times = container.format.name in _FORMATS_WITHOUT_PRESENTATION_TIMES
        self._last_times, self._excess_fault_count, self._frame_count = (-math.inf, -math.inf), 0, 0
        self._end_seconds = 0.0  # of the last packet of any stream

    @property
    def start_time(self) -> float | None:
        """The Unix time at which the recording started, if the file gives one."""
        for text in filter(None, map(self._container.metadata.get, _START_TIME_TAGS)):
            with suppress(ValueError):
                start_time = datetime.fromisoformat(text)
                if _MIN_START_YEAR <= start_time.year < 9000:
                    return (start_time if start_time.tzinfo else start_time.replace(tzinfo=UTC)).timestamp()
        return None

    def read_frames(self, max_fps: float | None = None) -> Iterator[TimedImage]:
        """Yields each frame with its timestamp in seconds, if it has one.

        A frame is a JPEG for MJPEG, and otherwise a decoded frame, an UnreadableFrame, or None if `max_fps` does not
        need it. Raises av.FFmpegError if demuxing fails, and SourceError after a truncated file's last frame.
        """
        decoder, time_base = VideoDecoder(self._stream.codec_context, self._options), float(self._stream.time_base or 0)
        is_passed_through: bool | None = None if self.is_mjpeg else False
        for packet in self._read_packets():
            ticks = packet.dts if self._uses_decoding_times or packet.pts is None else packet.pts
            timestamp = None if ticks is None else ticks * time_base
            if is_passed_through is None:
                is_passed_through = self._is_displayed_as_stored(packet)
            if is_passed_through:
                yield bytes(packet), timestamp
            else:
                decoder.max_fps = None if self._uses_decoding_times else max_fps
                yield from (self._select_timestamp(frame, time_base) for frame in decoder.decode(packet, timestamp))
        yield from (self._select_timestamp(frame, time_base) for frame in decoder.flush())
        self._check_duration()

    def _select_timestamp(self, frame: DecodedFrame, time_base: float) -> TimedImage:
        """Returns `frame` with its presentation time, or with the decoding time if that goes back less often.

        Presentation times are in decoding order in a container that stores none, and in a copy of such a file.
        """
        image, timestamp, _ = frame
        self._frame_count += 1
        if self._is_raw:
            return image, (self._frame_count - 1) / self.nominal_fps if self.nominal_fps else None
        if not isinstance(image, av.VideoFrame):
            return image, timestamp
        decoding_time = None if image.dts is None else image.dts * time_base
        if not self._uses_decoding_times and timestamp is not None and decoding_time is not None:
            last_timestamp, last_decoding_time = self._last_times
            self._excess_fault_count += (timestamp < last_timestamp) - (decoding_time < last_decoding_time)
            self._last_times = timestamp, decoding_time
            self._uses_decoding_times = self._excess_fault_count > 0
        return image, decoding_time if self._uses_decoding_times else timestamp

    def _read_packets(self) -> Iterator[av.Packet]:
        time_bases = [float(stream.time_base or 0) for stream in self._container.streams]
        for packet in self._container.demux():
            if not packet.size:
                continue
            ticks = packet.dts if packet.pts is None else packet.pts
            if ticks is not None:
                end_seconds = (ticks + (packet.duration or 0)) * time_bases[packet.stream_index]
                self._end_seconds = max(self._end_seconds, end_seconds)
            if packet.stream_index == self._stream.index:
                yield packet

    def _is_displayed_as_stored(self, packet: av.Packet) -> bool:
        """Returns false for MJPEG that the container rotates, or whose frames FFmpeg weaves from two fields."""
        try:
            images = self._stream.codec_context.decode(packet)
            size = read_frame_size(bytes(packet))
        except av.FFmpegError, FrameError:
            return True
        return not any(image.rotation or (image.width, image.height) != size for image in images)

    def _check_duration(self) -> None:
        declared_seconds = self._get_declared_duration()
        tolerance = MAX_MISSING_SECONDS + 3 / (self.nominal_fps or 1)
        if self._end_seconds < declared_seconds - tolerance:
            raise SourceError(
                f"the video is truncated: it ends at {_format_seconds(self._end_seconds)} of the "
                f"{_format_seconds(declared_seconds)} that its header gives"
            )

    def _get_declared_duration(self) -> float:
        """Returns the duration in the header, in seconds, or 0. For other formats, FFmpeg's is an estimate."""
        stream, demuxer = self._stream, self._container.format.name.partition(",")[0]
        if demuxer == "avi":  # FFmpeg scales a truncated AVI's duration to its size
            return float(stream.frames * (stream.time_base or 0)) if stream.frames < _UNKNOWN_AVI_LENGTH else 0
        if demuxer == "mov":
            return float((stream.duration or 0) * (stream.time_base or 0))
        return (self._container.duration or 0) / av.time_base if demuxer == "matroska" else 0


def _format_seconds(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}:{seconds:02}"
