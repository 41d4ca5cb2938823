"""Reads from H.264 and H.265 headers what FFmpeg's decoders do not report. Section numbers refer to ITU-T H.264."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_START_CODE = re.compile(b"\x00\x00\x01")
_H264_SLICE, _H264_IDR_SLICE, _H264_SPS = 1, 5, 7
_HEVC_MAX_NON_REFERENCE_TYPE, _HEVC_MAX_SLICE_TYPE = 14, 31
_H264_CHROMA_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
_MACROBLOCK_PIXELS = 16
_SLICE_HEADER_BYTES, _MAX_SPS_BYTES = 24, 1024  # enough for the fields that are read


class PacketInfo(NamedTuple):
    is_reference: bool = True  # other frames may be predicted from this one
    follows_loss: bool = False  # a reference frame is missing before this one


class _SequenceParameters(NamedTuple):
    frame_number_bits: int
    has_colour_plane_id: bool
    allows_gaps: bool
    has_fields: bool
    coded_size: tuple[int, int]  # pixels, before cropping


class BitstreamInspector:
    """Inspects the packets of one stream, in decoding order. For other codecs it reports the default PacketInfo."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._codec = codec
        self._length_bytes = 0  # of the prefix of each NAL unit; 0 with start codes
        self._parameters: _SequenceParameters | None = None
        self._reference_number: int | None = None  # PrevRefFrameNum
        self._has_incremented = False  # some encoders never change frame_num
        self._max_temporal_id = 0
        extradata = extradata or b""
        if codec == "hevc" and extradata[:1] == b"\x01" and len(extradata) > 21:  # an hvcC record
            self._length_bytes = (extradata[21] & 3) + 1
        elif codec == "h264" and extradata[:1] == b"\x01" and len(extradata) > 8:  # an avcC record
            self._length_bytes = (extradata[4] & 3) + 1
            with suppress(ValueError):
                self._parameters = _parse_sps(memoryview(extradata)[8:])
        else:
            self.inspect_packet(memoryview(extradata), is_key_frame=True)

    @property
    def h264_size(self) -> tuple[int, int] | None:
        """The coded width and height in the last H.264 parameter set, or None if there has been none."""
        return self._parameters.coded_size if self._parameters else None

    def inspect_packet(self, data: memoryview, is_key_frame: bool) -> PacketInfo:
        """Returns the properties of the first slice in `data`, or the default ones if its header is invalid."""
        try:
            if self._codec == "h264":
                return self._inspect_h264(data, is_key_frame)
            if self._codec == "hevc":
                return self._inspect_hevc(data)
        except ValueError:
            pass
        return PacketInfo()

    def _iterate_nal_units(self, data: memoryview) -> Iterator[memoryview]:
        """Yields `data` from the start of each NAL unit."""
        if not self._length_bytes:
            yield from (data[match.end() :] for match in _START_CODE.finditer(data, 0, max(len(data) - 2, 0)))
            return
        offset = 0
        while (start := offset + self._length_bytes) + 2 <= len(data):
            yield data[start:]
            offset = start + int.from_bytes(data[offset:start])

    def _inspect_hevc(self, data: memoryview) -> PacketInfo:
        for unit in self._iterate_nal_units(data):
            unit_type, temporal_id = unit[0] >> 1 & 63, unit[1] & 7
            if unit_type <= _HEVC_MAX_SLICE_TYPE:
                # A higher sub-layer may still refer to a sub-layer non-reference picture.
                self._max_temporal_id = max(self._max_temporal_id, temporal_id)
                is_non_reference = unit_type <= _HEVC_MAX_NON_REFERENCE_TYPE and unit_type % 2 == 0
                return PacketInfo(not is_non_reference or temporal_id < self._max_temporal_id)
        return PacketInfo()

    def _inspect_h264(self, data: memoryview, is_key_frame: bool) -> PacketInfo:
        for unit in self._iterate_nal_units(data):
            unit_type, is_reference = unit[0] & 31, bool(unit[0] & 0x60)
            if unit_type == _H264_SPS:
                self._parameters = _parse_sps(unit)
            elif unit_type in (_H264_SLICE, _H264_IDR_SLICE):
                is_continuous = self._check_frame_number(unit, is_reference)
                return PacketInfo(is_reference, not (is_continuous or is_key_frame or unit_type == _H264_IDR_SLICE))
        return PacketInfo()

    def _check_frame_number(self, unit: memoryview, is_reference: bool) -> bool:
        """Returns whether the slice's frame_num follows the last reference frame's (7.4.3).

        FFmpeg conceals a missing reference frame without setting an error flag.
        """
        parameters = self._parameters
        if not parameters or parameters.allows_gaps:
            return True
        reader = _BitReader(unit[1:_SLICE_HEADER_BYTES])
        first_macroblock, _slice_type, _pps_id = reader.read_golomb(), reader.read_golomb(), reader.read_golomb()
        reader.read_bits(2 * parameters.has_colour_plane_id)
        frame_number, previous = reader.read_bits(parameters.frame_number_bits), self._reference_number
        if is_reference:
            self._reference_number = frame_number
        if previous is None:
            return True
        step = (frame_number - previous) % (1 << parameters.frame_number_bits)
        self._has_incremented |= step == 1
        may_repeat = parameters.has_fields or first_macroblock > 0 or not self._has_incremented
        return step == 1 or (step == 0 and may_repeat)


class _BitReader:
    """Each method raises ValueError at the end of the data."""

    def __init__(self, payload: memoryview) -> None:
        data = bytes(payload).replace(b"\x00\x00\x03", b"\x00\x00")  # emulation prevention
        self._value, self._bit_count = int.from_bytes(data), 8 * len(data)

    def read_bits(self, count: int) -> int:
        self._bit_count -= count
        bits, self._value = self._value >> self._bit_count, self._value & ((1 << self._bit_count) - 1)
        return bits

    def read_golomb(self) -> int:
        """Returns an unsigned Exp-Golomb code (9.1)."""
        return self.read_bits(2 * (self._bit_count - self._value.bit_length()) + 1) - 1


def _parse_sps(unit: memoryview) -> _SequenceParameters:
    """Parses a sequence parameter set (7.3.2.1.1). Raises ValueError if it is truncated."""
    reader, has_colour_plane_id = _BitReader(unit[1:_MAX_SPS_BYTES]), False
    profile = reader.read_bits(24) >> 16
    reader.read_golomb()  # seq_parameter_set_id
    if profile in _H264_CHROMA_PROFILES:
        is_444 = reader.read_golomb() == 3
        has_colour_plane_id = is_444 and bool(reader.read_bits(1))
        _skip_golomb_codes(reader, 2)  # bit depths
        if reader.read_bits(2) & 1:  # seq_scaling_matrix_present_flag
            for index in range(12 if is_444 else 8):
                if reader.read_bits(1):
                    _skip_scaling_list(reader, 16 if index < 6 else 64)
    frame_number_bits, order_count_type = reader.read_golomb() + 4, reader.read_golomb()
    if order_count_type == 0:
        reader.read_golomb()
    elif order_count_type == 1:
        reader.read_bits(1)
        _skip_golomb_codes(reader, 2)
        _skip_golomb_codes(reader, reader.read_golomb())
    reader.read_golomb()  # max_num_ref_frames
    allows_gaps = bool(reader.read_bits(1))
    columns, rows, has_fields = reader.read_golomb() + 1, reader.read_golomb() + 1, not reader.read_bits(1)
    coded_size = _MACROBLOCK_PIXELS * columns, _MACROBLOCK_PIXELS * rows * (1 + has_fields)
    return _SequenceParameters(frame_number_bits, has_colour_plane_id, allows_gaps, has_fields, coded_size)


def _skip_golomb_codes(reader: _BitReader, count: int) -> None:
    for _ in range(count):
        reader.read_golomb()


def _skip_scaling_list(reader: _BitReader, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = reader.read_golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -(code // 2))) % 256
        if not scale:
            return
