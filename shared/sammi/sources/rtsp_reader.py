"""Reads one RTSP session through FFmpeg.

One thread receives packets and another decodes them, so that a packet's arrival time is known however late it is
decoded, and the event loop is never blocked.
"""

import asyncio
import math
import queue
import re
import struct
import threading
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import NamedTuple

import av

from sammi.errors import SourceError
from sammi.jpeg.markers import FRAME_MARKERS, iterate_segments
from sammi.sources.frame import LiveFrame, UnreadableFrame
from sammi.sources.jpeg_encoder import JpegEncoder
from sammi.sources.packet_history import PacketHistory
from sammi.sources.rate_limiter import FrameRateLimiter
from sammi.sources.rtsp_proxy import RtspProxy
from sammi.sources.stream_info import StreamInfo
from sammi.sources.video import FrameRotator, open_container, select_video_stream
from sammi.sources.video_decoder import DecodedFrame, VideoDecoder
from sammi.sources.video_options import VideoOptions

MAX_DECODING_LAG_SECONDS = 3  # beyond this, decoding skips to the newest key frame that has arrived
MAX_NETWORK_DELAY_SECONDS = 5  # beyond this, the connection is closed, which empties the camera's send queue
MAX_KEY_FRAME_WAIT_SECONDS = 300
MAX_JITTER_SECONDS = 1.0  # the most by which a frame's own timestamp may date it before its arrival
CLOCK_CORRECTION_RATE = 0.02  # seconds per second by which that difference is reduced
LOSS_MARGIN_SECONDS = 0.25  # the proxy sees a loss up to this long before FFmpeg returns the affected packet
MAX_RTP_JPEG_PIXELS = 2040  # RFC 2435, 3.1.5

SLOW_DECODING_REASON = "the video arrived faster than it could be decoded"
DATA_LOSS_REASON = "video data was lost or corrupt"
WAITING_FRAME = UnreadableFrame("the camera sends video, and its next key frame is awaited")

_MAX_QUEUED_FRAMES = 4
_MAX_QUEUED_PACKET_BYTES = 32 << 20
_PACKET_OVERHEAD_BYTES = 1024
_WAIT_REPORT_SECONDS = 0.25  # between two WAITING_FRAMEs
_SDP_FRAME_SIZE = re.compile(rb"a=(?:x-dimensions:|framesize:\s*\d+)\s*(\d{1,4})\s*[,-]\s*(\d{1,4})\b")
_FFMPEG_OPTIONS = {
    "rtsp_transport": "tcp",  # the proxy receives UDP itself, where the camera offers nothing else
    "protocol_whitelist": "tcp",
    "allowed_media_types": "video",
    "user_agent": "SAMMI",
    # Minimal stream probing: by default FFmpeg buffers seconds of frames for it.
    "probesize": "32",
    "fpsprobesize": "0",
}


class _ReceivedPacket(NamedTuple):
    packet: av.Packet
    number: int
    arrived_at: float  # monotonic seconds
    captured_at: float


class CaptureClock:
    """Maps a stream's timestamps to the monotonic clock, which removes the network's jitter from their intervals."""

    def __init__(self) -> None:
        self._offset = math.inf
        self._last_arrival = 0.0

    def estimate_capture_time(self, timestamp: float | None, arrived_at: float) -> float:
        """Returns the monotonic time of a frame, which is at most MAX_JITTER_SECONDS before `arrived_at`."""
        if timestamp is None:
            return arrived_at
        corrected_offset = self._offset + CLOCK_CORRECTION_RATE * (arrived_at - self._last_arrival)
        arrival_offset, self._last_arrival = arrived_at - timestamp, arrived_at
        self._offset = max(min(corrected_offset, arrival_offset), arrival_offset - MAX_JITTER_SECONDS)
        return timestamp + self._offset


class RtspReader:
    """Reads `url`, which points at `proxy`. Unless `is_live`, a slow consumer delays the stream and loses nothing."""

    def __init__(self, url: str, proxy: RtspProxy, options: VideoOptions, info: StreamInfo, is_live: bool) -> None:
        self._url, self._proxy, self._options, self._info, self._is_live = url, proxy, options, info, is_live
        self._loop = asyncio.get_running_loop()
        self._frames: asyncio.Queue[bytes | Exception | None] = asyncio.Queue()
        self._free_slots = threading.Semaphore(_MAX_QUEUED_FRAMES)
        self._packets: queue.SimpleQueue[_ReceivedPacket | None] = queue.SimpleQueue()
        self._enqueued_bytes = self._dequeued_bytes = 0  # each is written by one thread, so no lock is needed
        self._last_key_frame_number = -1
        self._is_closed = False
        self._encoder, self._rotator = JpegEncoder(), FrameRotator()
        self._rate_limiter = FrameRateLimiter(options.max_fps)
        self._gap_reason: str | None = None
        self._last_frame_at = self._wait_reported_at = time.monotonic()
        self._has_frames = False

    async def read_frames(self) -> AsyncGenerator[bytes]:
        """Yields LiveFrames, and WAITING_FRAME while packets arrive that cannot be decoded yet, until FFmpeg stops.

        The caller diagnoses the cause from the proxy's handshake.
        """
        threading.Thread(target=self._read_stream, name="rtsp", daemon=True).start()
        try:
            while (item := await self._frames.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                self._free_slots.release()
                yield item
        finally:
            self._is_closed = True
            self._free_slots.release()

    def _read_stream(self) -> None:
        try:
            container = open_container(self._url, "rtsp", _FFMPEG_OPTIONS, self._options.hardware_decoder)
        except Exception as error:
            self._send_item(None if isinstance(error, av.FFmpegError) else error)  # FFmpeg's message quotes the URL
            return
        with container:
            receiver = None
            try:
                stream = select_video_stream(container)
                self._info.codec = stream.codec_context.name
                receiver = threading.Thread(
                    target=self._receive_packets, args=(container, stream), name="rtsp", daemon=True
                )
                receiver.start()
                self._process_packets(stream.codec_context)
                self._send_item(None)
            except Exception as error:
                self._send_item(error)
            if receiver and receiver.is_alive():
                receiver.join()  # it ends when the proxy closes

    def _receive_packets(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        clock, monitor, time_base = CaptureClock(), self._proxy.monitor, float(stream.time_base or 0)
        loss_count, corrupt_until = 0, 0.0
        try:
            for number, packet in enumerate(container.demux(stream)):
                while self._enqueued_bytes - self._dequeued_bytes > _MAX_QUEUED_PACKET_BYTES and not self._is_closed:
                    time.sleep(0.05)
                if self._is_closed or not packet.size:
                    break
                now = time.monotonic()
                if monitor.loss_count != loss_count:
                    loss_count, corrupt_until = monitor.loss_count, now + LOSS_MARGIN_SECONDS
                if now < corrupt_until:
                    packet.is_corrupt = True
                elif packet.is_keyframe:
                    self._last_key_frame_number = number
                captured_at = clock.estimate_capture_time(None if packet.pts is None else packet.pts * time_base, now)
                self._enqueued_bytes += packet.size + _PACKET_OVERHEAD_BYTES
                self._packets.put(_ReceivedPacket(packet, number, now, captured_at))
        except av.FFmpegError:
            pass
        finally:
            self._packets.put(None)

    def _process_packets(self, context: av.VideoCodecContext) -> None:
        decoder, history = VideoDecoder(context, self._options), PacketHistory(context.name, context.extradata)
        is_jpeg, first_needed_number = context.name == "mjpeg", 0
        while (received := self._packets.get()) and not self._is_closed:
            packet, number, arrived_at, captured_at = received
            self._dequeued_bytes += packet.size + _PACKET_OVERHEAD_BYTES
            if self._is_live:
                self._check_network_delay()
                if time.monotonic() - arrived_at > MAX_DECODING_LAG_SECONDS:
                    first_needed_number = self._last_key_frame_number
            if number < first_needed_number:
                self._gap_reason = self._gap_reason or SLOW_DECODING_REASON
                self._info.skipped_count += 1
                decoder.discard_frames()
            elif is_jpeg:
                if self._accept_frame(captured_at):
                    self._send_frame(LiveFrame(self._restore_jpeg_size(bytes(packet))), captured_at)
            else:
                history.add_packet(packet, decoder.packet_count)
                for frame in decoder.decode(packet, captured_at):
                    self._process_frame(frame, decoder, history)
                if decoder.needs_key_frame:
                    self._report_wait()

    def _process_frame(self, frame: DecodedFrame, decoder: VideoDecoder, history: PacketHistory) -> None:
        image, captured_at = frame.image, frame.timestamp or time.monotonic()
        if image is None:
            self._info.dropped_count += 1
        elif isinstance(image, UnreadableFrame):
            if self._has_frames:
                self._info.missed_count += 1
                self._gap_reason = self._gap_reason or DATA_LOSS_REASON
        else:
            max_fps = self._options.get_max_fps(image.width, image.height) if self._is_live else self._options.max_fps
            if max_fps != decoder.max_fps:
                decoder.max_fps, self._rate_limiter = max_fps, FrameRateLimiter(max_fps)
            if self._accept_frame(captured_at):
                scale = self._options.get_scale(image.width, image.height)
                jpeg = LiveFrame(self._encoder.encode(self._rotator.rotate(image), scale))
                jpeg.source = history.find_source(frame.packet_index) if scale > 1 else None
                self._send_frame(jpeg, captured_at)

    def _accept_frame(self, captured_at: float) -> bool:
        is_accepted = self._rate_limiter.accept_frame(captured_at)
        self._info.dropped_count += not is_accepted
        self._last_frame_at, self._has_frames = time.monotonic(), True
        return is_accepted

    def _check_network_delay(self) -> None:
        delay_seconds = self._info.network_delay = self._proxy.monitor.delay_seconds
        if delay_seconds > MAX_NETWORK_DELAY_SECONDS:
            raise SourceError(
                f"the stream is {delay_seconds:.0f} s behind the camera; the network or this machine cannot carry its "
                "bit rate"
            )

    def _report_wait(self) -> None:
        now = time.monotonic()
        if now - self._last_frame_at > MAX_KEY_FRAME_WAIT_SECONDS:
            raise SourceError(f"the camera sends video, but no intact key frame for {MAX_KEY_FRAME_WAIT_SECONDS} s")
        if now - self._wait_reported_at > _WAIT_REPORT_SECONDS:
            self._wait_reported_at = now
            self._send_when_ready(WAITING_FRAME)

    def _restore_jpeg_size(self, jpeg: bytes) -> bytes:
        """Returns `jpeg` with the size from the session description, if RTP's header is too small to hold it."""
        match = _SDP_FRAME_SIZE.search(self._proxy.handshake)
        width, height = map(int, match.groups()) if match else (0, 0)
        offset = next(start + 1 for marker, start, _ in iterate_segments(jpeg) if marker in FRAME_MARKERS)
        if max(width, height) > MAX_RTP_JPEG_PIXELS:
            return jpeg[:offset] + struct.pack(">HH", height, width) + jpeg[offset + 4 :]
        if 0 in struct.unpack_from(">HH", jpeg, offset):
            raise SourceError(
                f"MJPEG over RTSP cannot give a width or height above {MAX_RTP_JPEG_PIXELS} pixels; use the camera's "
                "H.264 stream, its MJPEG stream over HTTP, or a smaller size"
            )
        return jpeg

    def _send_frame(self, frame: LiveFrame, captured_at: float) -> None:
        frame.captured_at, frame.gap_reason, self._gap_reason = captured_at, self._gap_reason, None
        self._send_when_ready(frame)

    def _send_when_ready(self, frame: bytes) -> None:
        if not self._is_closed:
            self._free_slots.acquire()
            self._send_item(frame)

    def _send_item(self, item: bytes | Exception | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._frames.put_nowait, item)
