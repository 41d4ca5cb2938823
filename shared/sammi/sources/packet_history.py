"""Retains a live stream's compressed packets, so that a frame can be decoded again at full size."""

from dataclasses import dataclass, field
from typing import NamedTuple

import av

from sammi.sources.jpeg_encoder import JpegEncoder
from sammi.sources.video import DECODER_OPTIONS, FrameRotator

MAX_GROUP_BYTES = 32 << 20  # later frames of a larger group of pictures have no full-size still


@dataclass(eq=False)
class GroupOfPictures:
    """The packets from one key frame to the next."""

    codec: str
    extradata: bytes | None
    first_index: int  # of its key frame among the stream's packets
    packets: list[bytes] = field(default_factory=list)
    byte_count: int = 0


class FrameSource(NamedTuple):
    """The packets that decode to one frame. They stay in memory for as long as this is referenced."""

    group: GroupOfPictures
    position: int  # of the frame's packet in `group`


class PacketHistory:
    """Groups the packets of one stream. It references only the two latest groups."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._codec, self._extradata = codec, extradata
        self._groups: list[GroupOfPictures] = []

    def add_packet(self, packet: av.Packet, index: int) -> None:
        """Records the stream's packet number `index`."""
        if packet.is_keyframe:
            self._groups = [GroupOfPictures(self._codec, self._extradata, index), *self._groups[:1]]
        if self._groups and (group := self._groups[0]).byte_count < MAX_GROUP_BYTES:
            group.packets.append(bytes(packet))
            group.byte_count += packet.size

    def find_source(self, index: int) -> FrameSource | None:
        """Returns the source of the frame in packet number `index`, or None if it was not retained."""
        for group in self._groups:
            if 0 <= index - group.first_index < len(group.packets):
                return FrameSource(group, index - group.first_index)
        return None


class StillDecoder:
    """Decodes single frames. Successive frames of one group continue from the previous one."""

    def __init__(self) -> None:
        self._encoder, self._rotator = JpegEncoder(), FrameRotator()
        self._group: GroupOfPictures | None = None
        self._context: av.VideoCodecContext | None = None
        self._next_position = 0
        self._decoded_positions: set[int | None] = set()

    def decode_still(self, source: FrameSource) -> bytes | None:
        """Returns the frame as a full-size JPEG, or None if its group alone does not decode to it."""
        group = source.group
        if not self._context or group is not self._group or source.position in self._decoded_positions:
            self._context = _create_context(group)
            self._group, self._next_position, self._decoded_positions = group, 0, set()
        context, images = self._context, list[av.VideoFrame]()
        try:
            while source.position not in self._decoded_positions and self._context:
                if self._next_position < len(group.packets):
                    packet = av.Packet(group.packets[self._next_position])
                    packet.pts, self._next_position = self._next_position, self._next_position + 1
                    images = context.decode(packet)
                else:  # the frame is still in the reorder buffer
                    images, self._context = context.decode(None), None
                self._decoded_positions.update(image.pts for image in images)
        except av.FFmpegError:
            self._context = None
        image = next((image for image in images if image.pts == source.position and not image.is_corrupt), None)
        return self._encoder.encode(self._rotator.rotate(image)) if image else None


def _create_context(group: GroupOfPictures) -> av.VideoCodecContext:
    context = av.CodecContext.create(group.codec, "r")
    assert isinstance(context, av.VideoCodecContext)
    context.extradata, context.thread_count, context.options = group.extradata, 1, {**DECODER_OPTIONS}
    return context
