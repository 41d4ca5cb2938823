"""Decodes video packets, and withholds every frame that depends on lost or corrupt data."""

import heapq
from collections import deque
from typing import NamedTuple

import av
from av.codec.context import Flags
from av.video.frame import PictureType

from sammi.sources.bitstream import BitstreamInspector
from sammi.sources.frame import UnreadableFrame
from sammi.sources.video_options import VideoOptions

DAMAGED_FRAME = UnreadableFrame("video data was lost or corrupt, and no key frame has followed yet")
LEADING_FRAME = UnreadableFrame("the video starts without a key frame")

_MAX_PENDING_PACKETS = 64  # a packet that has produced no frame after this many others never will
_MAX_REORDER_FRAMES = 16
_TIMESTAMP_TOLERANCE_SECONDS = 0.005


class DecodedFrame(NamedTuple):
    image: av.VideoFrame | UnreadableFrame | None  # None if decoding was skipped
    timestamp: float | None  # as given with its packet
    packet_index: int


class _PendingPacket(NamedTuple):
    timestamp: float | None
    key_frame_index: int  # of the packet that starts its group of pictures
    is_reference: bool


class VideoDecoder:
    """Turns packets in decoding order into frames in presentation order.

    It uses one thread: frame threads cost more CPU time, and report an error for a later packet than its own.
    """

    def __init__(self, context: av.VideoCodecContext, options: VideoOptions) -> None:
        self._options = options
        self.max_fps: float | None = None  # if set, B-frames that this rate does not need are not decoded
        self.packet_count = 0
        self._context, self._inspector = context, BitstreamInspector(context.name, context.extradata)
        context.thread_count = 1
        if context.name == "hevc":  # otherwise it drops frames with a missing reference without a report
            context.flags |= Flags.output_corrupt
        self._key_frame_index = -1
        self._first_damaged: dict[int, int] = {-1: 0}  # key frame index -> the first damaged packet of its group
        self._pending: dict[int, _PendingPacket] = {}
        self._held_frames: list[av.VideoFrame] = []  # B-frames whose later reference frame may yet prove corrupt
        self._skipped: list[tuple[float, int]] = []  # a heap of timestamps and packet indexes
        self._placeholders: list[tuple[float, int, DecodedFrame]] = []  # likewise
        self._decoded_timestamps: deque[float] = deque(maxlen=_MAX_REORDER_FRAMES)

    @property
    def needs_key_frame(self) -> bool:
        """Whether no frame can be produced before the next key frame."""
        return self._key_frame_index in self._first_damaged

    def decode(self, packet: av.Packet, timestamp: float | None) -> list[DecodedFrame]:
        """Returns the frames that `packet` completes. `timestamp` is its presentation time in seconds.

        `packet.pts` is overwritten with the packet's index.
        """
        index = packet.pts = self.packet_count
        self.packet_count += 1
        info = self._inspector.inspect_packet(memoryview(packet), packet.is_keyframe)
        if packet.is_keyframe:
            self._key_frame_index = index
        if packet.is_corrupt or info.follows_loss:
            self._mark_damaged(self._key_frame_index, index)
        if self.needs_key_frame:
            return self._replace_packet(timestamp, index)
        placeholders = self._pop_placeholders(0) if self._placeholders else []
        if timestamp is not None:
            if not info.is_reference and not packet.is_discard and self._can_skip(timestamp):
                heapq.heappush(self._skipped, (timestamp, index))
                return placeholders
            self._decoded_timestamps.append(timestamp)
        if not self._context.is_open:
            self._configure_loop_filter()
        self._pending[index] = _PendingPacket(timestamp, self._key_frame_index, info.is_reference)
        self._pending.pop(index - _MAX_PENDING_PACKETS, None)
        try:
            return placeholders + self._collect_frames(self._context.decode(packet))
        except av.FFmpegError:
            if not info.is_reference:
                return [*placeholders, DecodedFrame(DAMAGED_FRAME, timestamp, index)]
            self._mark_damaged(self._key_frame_index, index)
            del self._pending[index]
            return placeholders + self._replace_packet(timestamp, index)

    def flush(self) -> list[DecodedFrame]:
        """Returns the frames that the decoder still holds. The next packet to decode must be a key frame."""
        return self._drain_decoder() + self._pop_placeholders(0)

    def discard_frames(self) -> None:
        """Drops the frames that the decoder holds, and requires a key frame next."""
        self.flush()
        self._mark_damaged(self._key_frame_index, self.packet_count)

    def _configure_loop_filter(self) -> None:
        """Skips the deblocking of H.264 that is analysed at a reduced size, which is a fifth of its decoding.

        The edges that remain are averaged away, and change a mask about as much as JPEG encoding does. H.265 keeps
        its filters, since one of them also corrects brightness.
        """
        if (size := self._inspector.h264_size) and self._options.get_scale(*size) > 1:
            self._context.options = {**self._context.options, "skip_loop_filter": "all"}

    def _replace_packet(self, timestamp: float | None, index: int) -> list[DecodedFrame]:
        """Records a packet that cannot be decoded. Placeholders are reordered by timestamp, as frames would be."""
        image = LEADING_FRAME if self._key_frame_index < 0 else DAMAGED_FRAME
        heapq.heappush(self._placeholders, (timestamp or 0, index, DecodedFrame(image, timestamp, index)))
        return self._drain_decoder() + self._pop_placeholders(_MAX_REORDER_FRAMES)

    def _pop_placeholders(self, retained_count: int) -> list[DecodedFrame]:
        return [heapq.heappop(self._placeholders)[2] for _ in range(len(self._placeholders) - retained_count)]

    def _drain_decoder(self) -> list[DecodedFrame]:
        frames = []
        if self._pending:
            try:
                frames = self._collect_frames(self._context.decode(None))
            except av.FFmpegError:
                frames = []
            self._context.flush_buffers()
        frames += self._release_frames() + self._pop_skipped_frames(float("inf"))
        self._pending.clear()
        return frames

    def _mark_damaged(self, key_frame_index: int, packet_index: int) -> None:
        self._first_damaged[key_frame_index] = min(self._first_damaged.get(key_frame_index, packet_index), packet_index)
        if len(self._first_damaged) > _MAX_PENDING_PACKETS:
            del self._first_damaged[min(self._first_damaged)]

    def _can_skip(self, timestamp: float) -> bool:
        """Returns whether the decoded frames before and after `timestamp` are close enough for `max_fps`."""
        if not self.max_fps:
            return False
        earlier = max((other for other in self._decoded_timestamps if other < timestamp), default=float("-inf"))
        later = min((other for other in self._decoded_timestamps if other > timestamp), default=float("inf"))
        return later - earlier <= 1 / self.max_fps + _TIMESTAMP_TOLERANCE_SECONDS

    def _collect_frames(self, images: list[av.VideoFrame]) -> list[DecodedFrame]:
        frames = []
        for image in images:
            pending = self._pending.get(image.pts or 0)
            if image.is_corrupt and pending and pending.is_reference:
                self._mark_damaged(pending.key_frame_index, image.pts or 0)
            self._held_frames.append(image)
            if image.pict_type != PictureType.B or len(self._held_frames) > _MAX_REORDER_FRAMES:
                frames += self._release_frames()
        return frames

    def _release_frames(self) -> list[DecodedFrame]:
        frames = []
        for image in self._held_frames:
            index = image.pts or 0
            timestamp, key_frame_index, _ = self._pending.pop(index, None) or (None, self._key_frame_index, True)
            if self._skipped and timestamp is not None:
                frames += self._pop_skipped_frames(timestamp)
            is_damaged = image.is_corrupt or index >= self._first_damaged.get(key_frame_index, self.packet_count)
            frames.append(DecodedFrame(DAMAGED_FRAME if is_damaged else image, timestamp, index))
        self._held_frames.clear()
        return frames

    def _pop_skipped_frames(self, max_timestamp: float) -> list[DecodedFrame]:
        frames = []
        while self._skipped and (self._skipped[0][0] < max_timestamp or len(self._skipped) > _MAX_PENDING_PACKETS):
            frames.append(DecodedFrame(None, *heapq.heappop(self._skipped)))
        return frames
