"""`read_features`: JPEG bytes to DCT coefficients on the block grid."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sammi.errors import FrameError
from sammi.jpeg.header import (
    Scan,
    UnsupportedCodingError,
    UnsupportedColourSpaceError,
    parse_huffman_tables,
    parse_scans,
)
from sammi.jpeg.huffman import build_codebook
from sammi.jpeg.markers import EOI, RST0
from sammi.jpeg.mcu_writer import SCAN_COMPLETE, SCAN_INVALID_CODE, SCAN_INVALID_DC, SCAN_TOO_LONG, SCAN_TOO_SHORT
from sammi.jpeg.scan import decode_scan
from sammi.jpeg.scan_layout import ScanLayout
from sammi.jpeg.state_machine import MAX_LUMA_COUNT, allocate_workspace, build_transitions, get_codebook_offset
from sammi.jpeg.unstuff import PADDING_BYTES, get_stream_capacity, unstuff_scan
lazy from sammi.jpeg.turbojpeg_adapter import convert_to_ycbcr, transcode_to_baseline  # rarely needed

_MIN_LUMA_COUNT = 6  # The kernels process eight features per store, two of them chroma.
_STATUS_MESSAGES = {
    SCAN_TOO_SHORT: "a part of its scan is missing",
    SCAN_TOO_LONG: "its scan has more blocks than the image",
    SCAN_INVALID_CODE: "its scan contains an invalid Huffman code",
    SCAN_INVALID_DC: "its scan has a DC coefficient out of range",
}


class Features(NamedTuple):
    """The DCT features of each 8×8 block of one frame."""

    width: int
    height: int
    blocks: np.ndarray
    """int16 [rows, columns, luma + 2]: dequantised luma coefficients in zigzag order, then the I and Q DC."""
    steps: np.ndarray
    """int16 [luma + 2]: the quantisation step of each feature. It is read-only, because frames share it."""


def read_features(jpegs: Sequence[bytes], luma: int = 6) -> list[Features | FrameError]:
    """Return the `Features` of each of `jpegs`, or a `FrameError` at the index of an invalid frame.

    `luma` is the number of luma coefficients per block; outside 1 to 48 it raises ValueError. Thread-safe.
    """
    if not 1 <= luma <= MAX_LUMA_COUNT:
        raise ValueError(f"luma must be from 1 to {MAX_LUMA_COUNT}, not {luma}")
    results: list[Features | FrameError] = []
    for jpeg in jpegs:
        try:
            results.append(_read_frame(jpeg if type(jpeg) is bytes else bytes(memoryview(jpeg)), luma))
        except FrameError as error:
            results.append(error.with_traceback(None))  # A traceback would retain every frame of the batch.
    return results


def _read_frame(jpeg: bytes, luma_count: int) -> Features:
    if luma_count < _MIN_LUMA_COUNT:
        width, height, blocks, steps = _read_frame(jpeg, _MIN_LUMA_COUNT)
        selected = [*range(luma_count), -2, -1]
        return Features(width, height, blocks.take(selected, axis=2), steps[selected])
    try:
        first_scan, *other_scans = parse_scans(jpeg, luma_count)
    except UnsupportedCodingError, UnsupportedColourSpaceError:
        jpeg, (first_scan, *other_scans) = _convert_to_baseline(jpeg, luma_count)
    blocks, steps = _reader.read_blocks(jpeg, first_scan), first_scan.header.layout.steps
    for scan in other_scans:  # A scan yields zeros for the components that it does not contain.
        blocks += _reader.read_blocks(jpeg, scan)
        steps = np.maximum(steps, scan.header.layout.steps)
        steps.flags.writeable = False  # A writable array has another Numba type, and would trigger a compilation.
    return Features(first_scan.header.width, first_scan.header.height, blocks, steps)


def _convert_to_baseline(jpeg: bytes, luma_count: int) -> tuple[bytes, list[Scan]]:
    for _ in range(3):  # A progressive RGB frame needs both conversions.
        try:
            return jpeg, parse_scans(jpeg, luma_count)
        except UnsupportedCodingError:
            jpeg = transcode_to_baseline(jpeg)
        except UnsupportedColourSpaceError:
            jpeg = convert_to_ycbcr(jpeg)
    raise FrameError("the frame has a coding that this version of libjpeg-turbo cannot transcode to baseline")


def _make_scan_error(status: int, marker: int, has_all_restarts: bool) -> FrameError:
    if status != SCAN_TOO_SHORT or RST0 <= marker < RST0 + 8 or (marker == EOI and has_all_restarts):
        return FrameError(f"the frame is corrupt: {_STATUS_MESSAGES[status]}")
    cause = "truncated or corrupt" if marker == EOI else "truncated"
    return FrameError(f"the frame is {cause}: its scan ends before the last block")


class _ScanReader(threading.local):
    """Thread-local scratch buffers, and the Huffman tables currently loaded into them."""

    def __init__(self) -> None:
        self.workspace = allocate_workspace()
        self.stream = np.empty(0, np.uint8)
        self.loaded_tables: tuple | None = None

    def read_blocks(self, jpeg: bytes, scan: Scan) -> np.ndarray:
        """Return the int16 [row, column, feature] array of `scan`. Raises FrameError if it is corrupt."""
        header, dht_payload, start = scan
        layout = header.layout
        if self.loaded_tables != (dht_payload, layout.codebooks):
            self._load_tables(dht_payload, layout)
        if len(self.stream) < (capacity := get_stream_capacity(jpeg, layout.restart_count)):
            self.stream = np.empty(capacity + capacity // 4, np.uint8)
        size, marker = unstuff_scan(jpeg, start, layout.restart_count, self.stream[:capacity])
        blocks = np.empty(((header.height + 7) // 8, (header.width + 7) // 8, len(layout.steps)), np.int16)
        transitions = build_transitions(layout.blocks, layout.slots_per_mcu)
        status = decode_scan(
            self.workspace, layout.record, transitions, self.stream[: size + PADDING_BYTES], blocks.ravel()
        )
        if status != SCAN_COMPLETE:
            raise _make_scan_error(status, marker, bool(size and layout.restart_count))
        return blocks

    def _load_tables(self, dht_payload: bytes, layout: ScanLayout) -> None:
        self.loaded_tables = None
        tables = parse_huffman_tables(dht_payload)
        for index, (dc, ac, stores_ac) in enumerate(layout.codebooks):
            if dc not in tables or ac not in tables:
                raise FrameError("the frame is corrupt: a Huffman table (DHT) is missing")
            if not build_codebook(self.workspace, get_codebook_offset(index), tables[dc], tables[ac], stores_ac):
                raise FrameError("the frame is corrupt: a Huffman table (DHT) is malformed")
        self.loaded_tables = dht_payload, layout.codebooks


_reader = _ScanReader()
