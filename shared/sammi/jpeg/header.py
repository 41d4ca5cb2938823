"""Parses and validates the SOF, SOS, DQT and DHT segments of a frame."""

import functools
from typing import NamedTuple

import numpy as np

from sammi.errors import FrameError, FrameLimitError
from sammi.jpeg.markers import (
    APP0,
    APP14,
    DHT,
    DQT,
    DRI,
    FRAME_MARKERS,
    MAX_BYTES,
    SOS,
    iterate_segments,
    parse_frame_size,
)
from sammi.jpeg.scan_layout import ScanComponent, ScanLayout, build_scan_layout

# The tables of Annex K as a DHT payload. USB webcams omit them.
STANDARD_HUFFMAN = bytes.fromhex(
    "0000010501010101010100000000000000000102030405060708090a0b"
    "0100030101010101010101010000000000000102030405060708090a0b"
    "100002010303020403050504040000017d01020300041105122131410613516107227114328191a1082342b1c11552d1f0243362"
    "7282090a161718191a25262728292a3435363738393a434445464748494a535455565758595a636465666768696a737475767778"
    "797a838485868788898a92939495969798999aa2a3a4a5a6a7a8a9aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7c8c9cad2d3d4d5d6d7"
    "d8d9dae1e2e3e4e5e6e7e8e9eaf1f2f3f4f5f6f7f8f9fa"
    "1100020102040403040705040400010277000102031104052131061241510761711322328108144291a1b1c109233352f0156272"
    "d10a162434e125f11718191a262728292a35363738393a434445464748494a535455565758595a636465666768696a7374757677"
    "78797a82838485868788898a92939495969798999aa2a3a4a5a6a7a8a9aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7c8c9cad2d3d4d5"
    "d6d7d8d9dae2e3e4e5e6e7e8e9eaf2f3f4f5f6f7f8f9fa"
)
MAX_TABLE_BYTES = 8192  # limit per frame on DHT payloads and on DQT payloads; several times the size of a full set

_SEQUENTIAL, _PROGRESSIVE, _ARITHMETIC = (0xC0, 0xC1), 0xC2, (0xC9, 0xCA)
_SOS_BYTES, _MAX_CACHED_HEADER_BYTES, _MAX_CACHED_HEADERS = 14, 2048, 1024
_scan_cache: dict[tuple[bytes, int], list[Scan]] = {}


class UnsupportedCodingError(Exception):
    """The frame is progressive or arithmetic-coded, and must be transcoded to baseline."""


class UnsupportedColourSpaceError(Exception):
    """The frame has no full-resolution luma component, and must be decoded and re-encoded as YCbCr."""


class Component(NamedTuple):
    identifier: int
    h_sampling: int
    v_sampling: int
    table_id: int


class ScanHeader(NamedTuple):
    """The properties of a scan that do not depend on its Huffman tables."""

    width: int
    height: int
    scan_components: int  # bit mask of the components in this scan
    frame_components: int  # bit mask of the components in the frame
    layout: ScanLayout


class Scan(NamedTuple):
    header: ScanHeader
    dht_payload: bytes  # all preceding DHT payloads; a later table replaces an earlier one
    start: int  # byte offset of the entropy-coded data


def parse_scans(jpeg: bytes, luma_count: int) -> list[Scan]:
    """Return the scans of a sequential Huffman-coded frame; usually one, with every component.

    Raises FrameError for invalid headers, and UnsupportedCodingError or UnsupportedColourSpaceError for a frame that
    needs conversion.
    """
    # Most cameras repeat the same headers, so results are cached by prefix. The search only estimates the prefix
    # length.
    headers = jpeg[: jpeg.find(b"\xff\xda", 0, _MAX_CACHED_HEADER_BYTES) + _SOS_BYTES]
    scans = _scan_cache.get((headers, luma_count))
    if scans is None or len(jpeg) > MAX_BYTES:
        scans = _parse_segments(jpeg, luma_count)
        if scans[-1].start <= len(headers):
            if len(_scan_cache) >= _MAX_CACHED_HEADERS:
                _scan_cache.clear()
            _scan_cache[headers, luma_count] = scans
    return scans


def _parse_segments(jpeg: bytes, luma_count: int) -> list[Scan]:
    scans = []
    sof_payload = dht_payload = dqt_payload = b""
    restart_interval = parsed_components = 0
    is_jfif, is_adobe_ycbcr = False, None
    for marker, start, end in iterate_segments(jpeg):
        if max(len(dht_payload), len(dqt_payload)) > MAX_TABLE_BYTES:
            raise FrameLimitError(f"the frame's tables are over the limit of {MAX_TABLE_BYTES >> 10} KiB")
        if marker == DHT:
            dht_payload += jpeg[start:end]
        elif marker == DQT:
            dqt_payload += jpeg[start:end]
        elif marker == SOS:
            if not sof_payload:
                raise FrameError("the frame is corrupt: it has no frame header (SOF)")
            header = _parse_scan_header(
                sof_payload,
                jpeg[start:end],
                dqt_payload,
                restart_interval,
                True if is_jfif else is_adobe_ycbcr,
                luma_count,
            )
            if parsed_components & header.scan_components:
                raise FrameError("the frame is corrupt: two scans contain the same component")
            scans.append(Scan(header, dht_payload, end))
            parsed_components |= header.scan_components
            if parsed_components == header.frame_components:
                return scans
        elif marker in FRAME_MARKERS:
            if sof_payload:
                raise FrameError("the frame is corrupt: it has two frame headers (SOF)")
            sof_payload = jpeg[start:end]
            _check_frame_header(marker, sof_payload, len(jpeg))
        elif marker == DRI:
            restart_interval = int.from_bytes(jpeg[start : start + 2])
        elif marker == APP0:
            is_jfif |= jpeg[start : start + 5] == b"JFIF\0"
        elif marker == APP14 and jpeg[start : start + 5] == b"Adobe" and end - start >= 12:
            is_adobe_ycbcr = jpeg[start + 11] != 0
    raise FrameError(f"the frame is truncated: it ends before its {'last' if scans else 'first'} scan")


def _check_frame_header(marker: int, sof_payload: bytes, byte_count: int) -> None:
    width, height = parse_frame_size(sof_payload)
    if marker not in (*_SEQUENTIAL, _PROGRESSIVE, *_ARITHMETIC):
        description = "lossless" if marker & 3 == 3 else "hierarchical"
        raise FrameError(f"the frame is {description} JPEG, which is not supported")
    if sof_payload[0] != 8:
        raise FrameError(f"the frame has {sof_payload[0]}-bit samples, and only 8-bit JPEG is supported")
    if sof_payload[5] not in (1, 3):
        description = "is CMYK" if sof_payload[5] == 4 else f"has {sof_payload[5]} components"
        raise FrameError(f"the frame {description}, and only grey, YCbCr and RGB JPEG are supported")
    # A Huffman-coded block needs at least one bit.
    if marker not in _ARITHMETIC and 8 * byte_count < width * height // 64:
        raise FrameError(f"the frame is truncated: it is too short for {width}×{height} pixels")
    if marker not in _SEQUENTIAL:
        raise UnsupportedCodingError


@functools.lru_cache(1024)
def _parse_scan_header(
    sof_payload: bytes,
    sos_payload: bytes,
    dqt_payload: bytes,
    restart_interval: int,
    is_ycbcr: bool | None,
    luma_count: int,
) -> ScanHeader:
    width, height = parse_frame_size(sof_payload)
    components = _parse_frame_components(sof_payload)
    if is_ycbcr is None:
        is_ycbcr = bytes(component.identifier for component in components) != b"RGB"
    h_sampling, v_sampling = components[0].h_sampling, components[0].v_sampling
    if len(components) == 3 and not is_ycbcr:
        raise UnsupportedColourSpaceError
    if any(h_sampling % component.h_sampling or v_sampling % component.v_sampling for component in components):
        raise UnsupportedColourSpaceError

    tables = _parse_quantisation_tables(dqt_payload)
    selected = []
    for index, dc, ac in _parse_scan_components(sos_payload, components):
        component = components[index]
        if component.table_id not in tables:
            raise FrameError("the frame is corrupt: a quantisation table (DQT) is missing")
        subsampling = h_sampling // component.h_sampling, v_sampling // component.v_sampling
        selected.append(ScanComponent(index, *subsampling, (dc, 0x10 + ac), tables[component.table_id]))
    if len(selected) == 1:  # A non-interleaved scan has one block per MCU (A.2.2).
        h_sampling, v_sampling = selected[0].h_subsampling, selected[0].v_subsampling
    layout = build_scan_layout(
        -(-width // 8), -(-height // 8), h_sampling, v_sampling, selected, restart_interval, luma_count
    )
    scan_components = sum(1 << selection.component for selection in selected)
    return ScanHeader(width, height, scan_components, (1 << len(components)) - 1, layout)


def _parse_frame_components(sof_payload: bytes) -> list[Component]:
    if len(sof_payload) != 6 + 3 * sof_payload[5]:
        raise FrameError("the frame is corrupt: its frame header (SOF) has the wrong length")
    components = [
        Component(sof_payload[i], sof_payload[i + 1] >> 4, sof_payload[i + 1] & 15, sof_payload[i + 2])
        for i in range(6, len(sof_payload), 3)
    ]
    if not all(1 <= component.h_sampling <= 4 and 1 <= component.v_sampling <= 4 for component in components):
        raise FrameError("the frame is corrupt: a sampling factor is outside 1 to 4")
    return components


def _parse_scan_components(sos_payload: bytes, components: list[Component]) -> list[tuple[int, int, int]]:
    """Return the component index, DC table ID and AC table ID of each component in an SOS payload (B.2.3)."""
    if len(sos_payload) < 6 or len(sos_payload) != 4 + 2 * sos_payload[0]:
        raise FrameError("the frame is corrupt: its scan header (SOS) has the wrong length")
    unmatched = dict(enumerate(components))  # Some encoders give every component the same identifier.
    selectors = []
    for identifier, table_ids in zip(sos_payload[1:-3:2], sos_payload[2:-3:2], strict=True):
        index = next((index for index, component in unmatched.items() if component.identifier == identifier), None)
        if index is None or table_ids & 0xCC:
            raise FrameError("the frame is corrupt: its scan header (SOS) names an unknown component or table")
        del unmatched[index]
        selectors.append((index, table_ids >> 4, table_ids & 15))
    return selectors


@functools.lru_cache(16)
def parse_huffman_tables(payload: bytes) -> dict[int, bytes]:
    """Return the 16 code counts and the symbols of each table in a DHT `payload` (B.2.4.2), by class and ID.

    Missing tables default to those of Annex K. Raises FrameError if a table is malformed.
    """
    tables = {} if payload == STANDARD_HUFFMAN else parse_huffman_tables(STANDARD_HUFFMAN).copy()
    start = 0
    while start < len(payload):
        symbol_count = sum(payload[start + 1 : start + 17])
        end = start + 17 + symbol_count
        if payload[start] & 0xEC or symbol_count > 256 or end > len(payload):
            raise FrameError("the frame is corrupt: a Huffman table (DHT) is malformed")
        tables[payload[start]] = payload[start + 1 : end]
        start = end
    return tables


def _parse_quantisation_tables(payload: bytes) -> dict[int, np.ndarray]:
    tables = {}
    start = 0
    while start < len(payload):
        precision, table_id = divmod(payload[start], 16)
        end = start + 1 + 64 * (precision + 1)
        if precision > 1 or table_id > 3 or end > len(payload):
            raise FrameError("the frame is corrupt: a quantisation table (DQT) is malformed")
        tables[table_id] = (
            np.frombuffer(payload[start + 1 : end], ">u2" if precision else "u1").astype(int).clip(1, 2**15 - 1)
        )
        start = end
    return tables
