"""Groups foreground blocks into blobs: connected components, split by age."""

import struct
from typing import NamedTuple

import numpy as np

from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.jit.nonzero import list_nonzero
from sammi.jit.row_length import assert_row_length
from sammi.jit.thread_buffers import cache_per_thread
from sammi.result import STATIONARY_AFTER_SECONDS, Blob
from sammi.scene.blob_features import BACKGROUND, MOVING, STATIONARY, UNCOVERED, compute_blob_features, compute_contrast
from sammi.scene.constants import FEATURE_COUNT, TICKS_PER_SECOND
from sammi.scene.modes import Modes, get_clipped_value, get_matched_ticks, get_occluded_slot

UNCOVERED_SECONDS = 15  # New background is reported as uncovered until it has been matched for this long.
_MIN_UNCOVERED_CONTRAST = 0.35  # fraction of luminance; new background with less contrast is an illumination change
_MAX_AGE_RATIO = 2  # Adjacent stationary blocks whose ages differ by a larger factor form separate blobs.
_STATIONARY_TICKS = round(STATIONARY_AFTER_SECONDS * TICKS_PER_SECOND)
# A record has the measured `Blob` fields, the block class, the range of its members, and a marker for
# `_sum_adjacent_area`.
_FLOAT_FIELDS = Blob._fields[Blob._fields.index("age") : Blob._fields.index("scores")]
_FIELDS = dict.fromkeys(("x", "y", "width", "height", "area"), "q") | dict.fromkeys(_FLOAT_FIELDS, "d")
_INTERNAL_FIELDS = ("block_class", "member_start", "member_end", "last_adjacent_label")
_RECORD_DTYPE = np.dtype([*_FIELDS.items(), *((name, "q") for name in _INTERNAL_FIELDS)], align=True)
_unpack_records = struct.Struct(
    "".join(_FIELDS.values()) + f"{8 * len(_INTERNAL_FIELDS)}x"
).iter_unpack  # much faster than `ndarray.tolist`


class BlobLabelling(NamedTuple):
    """The output of `find_blobs`. The arrays are thread-local buffers, valid until the thread's next call."""

    blobs: list[Blob]
    uncovered: list[Blob]
    has_stationary: bool  # whether any of `blobs` is stationary
    table: np.ndarray  # one `_RECORD_DTYPE` record per component
    members: np.ndarray  # (row, column) of each component's blocks
    block_classes: np.ndarray  # grid with a one-block margin
    labels: np.ndarray  # component index of each block, with the same margin


class _Buffers(NamedTuple):
    raw_output: memoryview
    output: np.ndarray  # the records of `table` that become `Blob`s: the foreground, then the uncovered regions
    table: np.ndarray
    members: np.ndarray
    flags: np.ndarray
    indices: np.ndarray
    # These grids have a one-block margin, so that neighbour access needs no bounds check.
    block_classes: np.ndarray
    unlabelled: np.ndarray
    labels: np.ndarray


@cache_per_thread
def _get_buffers(rows: int, columns: int) -> _Buffers:
    size, grid = rows * columns, (rows + 2, columns + 2)
    output, table = np.empty(size, _RECORD_DTYPE), np.empty(size, _RECORD_DTYPE)
    members = np.empty((size + 1, 2), np.uint16)
    grids = np.zeros(grid, np.int8), np.zeros(grid, np.int8), np.empty(grid, np.int32)
    flags, indices = np.empty(size, np.int8), np.empty(size, np.uint32)
    return _Buffers(output.view(np.uint8).data, output, table, members, flags, indices, *grids)


def find_blobs(
    modes: Modes, foreground: np.ndarray, now: int, width: int, height: int, find_uncovered: bool = False
) -> BlobLabelling:
    """Return the blobs of the boolean grid `foreground` at tick `now`, for a frame of `width` × `height` pixels.

    With `find_uncovered`, also return the regions of recently uncovered background.
    """
    buffers = _get_buffers(*foreground.shape)
    blob_count, foreground_count, output_count, has_stationary = _label_blobs(
        modes, foreground, now, width, height, find_uncovered, *buffers[1:]
    )
    blobs = [
        tuple.__new__(Blob, (record[:4],) + record[4:] + (None, None))  # noqa: RUF005  # the fastest construction
        for record in _unpack_records(buffers.raw_output[: output_count * _RECORD_DTYPE.itemsize])
    ]
    return BlobLabelling(
        blobs[:foreground_count],
        blobs[foreground_count:],
        has_stationary,
        buffers.table[:blob_count],
        buffers.members,
        buffers.block_classes,
        buffers.labels,
    )


@entry_kernel
def _label_blobs(
    modes: Modes,
    foreground: np.ndarray,
    now: int,
    width: int,
    height: int,
    find_uncovered: bool,
    output: np.ndarray,
    table: np.ndarray,
    members: np.ndarray,
    flags: np.ndarray,
    indices: np.ndarray,
    block_classes: np.ndarray,
    unlabelled: np.ndarray,
    labels: np.ndarray,
) -> tuple[int, int, int, bool]:
    """Fill `output`, `table`, `members`, `block_classes` and `labels`. `unlabelled` is zero on entry and exit.

    Return the record counts of `table`, of the foreground and of `output`, and whether any blob is stationary.
    """
    assert_row_length(modes.values, FEATURE_COUNT)
    assert_row_length(members, 2)
    rows, columns = foreground.shape
    block_classes.reshape(-1)[:] = BACKGROUND
    for block in range(rows * columns):
        matched_ticks = get_matched_ticks(modes, 0, block)
        is_recent = (modes.current_slot[block] > 0) | (
            (matched_ticks >= _STATIONARY_TICKS) & (matched_ticks < UNCOVERED_SECONDS * TICKS_PER_SECOND)
        )
        flags[block] = foreground.flat[block] | (find_uncovered & is_recent & (modes.current_created_at[block] > 0))
    candidates = indices[: list_nonzero(flags, indices)]
    for block in candidates:
        row, column = divmod(block, np.uint32(columns))
        block_classes[row + 1, column + 1] = unlabelled[row + 1, column + 1] = _classify_block(
            modes, block, foreground[row, column]
        )

    blob_count = member_count = 0
    for block in candidates:
        row, column = divmod(block, np.uint32(columns))
        if unlabelled[row + 1, column + 1]:
            blob = table[blob_count]
            blob.block_class = block_classes[row + 1, column + 1]
            blob.member_start = member_count
            blob.last_adjacent_label = -1
            member_count += _flood_fill(modes, unlabelled, labels, members[member_count:], row, column, blob_count, now)
            blob.member_end = member_count
            blob_count += 1
    for own_label in range(blob_count):
        blob = table[own_label]
        compute_blob_features(
            modes, block_classes, labels, members[blob.member_start : blob.member_end], now, width, height, blob
        )
    foreground_count, has_stationary = 0, False
    for own_label in range(blob_count):
        blob = table[own_label]
        if blob.block_class == STATIONARY or blob.outline < 0:
            blob.adjacent_area = _sum_adjacent_area(
                block_classes, labels, members[blob.member_start : blob.member_end], table
            )
        if blob.block_class != UNCOVERED:
            output[foreground_count] = blob
            foreground_count += 1
            has_stationary |= blob.block_class == STATIONARY
    output_count = foreground_count
    for own_label in range(blob_count):
        if table[own_label].block_class == UNCOVERED and table[own_label].outline < 0:
            output[output_count] = table[own_label]
            output_count += 1
    return blob_count, foreground_count, output_count, has_stationary


@inline_kernel
def _classify_block(modes: Modes, block: int, is_foreground: bool) -> int:
    matched_ticks = get_matched_ticks(modes, modes.current_slot[block], block)
    if is_foreground:
        return STATIONARY if matched_ticks >= _STATIONARY_TICKS else MOVING
    if not _STATIONARY_TICKS <= matched_ticks < UNCOVERED_SECONDS * TICKS_PER_SECOND:
        return BACKGROUND
    new = get_clipped_value(modes, modes.current_slot[block], block)
    old = get_clipped_value(modes, get_occluded_slot(modes, block), block)
    difference, luminance = compute_contrast(new, old)
    return UNCOVERED if difference >= _MIN_UNCOVERED_CONTRAST * luminance else BACKGROUND


@inline_kernel
def _flood_fill(
    modes: Modes,
    unlabelled: np.ndarray,
    labels: np.ndarray,
    members: np.ndarray,
    row: int,
    column: int,
    label: int,
    now: int,
) -> int:
    """Label the connected blocks of one class, write them to `members`, and return their count."""
    columns = unlabelled.shape[1] - 2
    block_class, unlabelled[row + 1, column + 1] = unlabelled[row + 1, column + 1], BACKGROUND
    members[0, 0], members[0, 1] = row, column
    visited_count, size = np.uint32(0), np.uint32(1)
    while visited_count < size:
        row, column = members[visited_count, 0], members[visited_count, 1]
        visited_count += np.uint32(1)
        labels[row + 1, column + 1] = label
        age = now - modes.current_created_at[row * columns + column]
        for dy in range(3):
            for dx in range(0, 3, 2 if dy == 1 else 1):
                y, x = row + dy, column + dx
                neighbour_class = unlabelled[y, x]
                is_connected = neighbour_class == block_class
                # Stationary blocks split by age, which separates a bag from a person who stops beside it. They use
                # 4-connectivity, so that isolated noise blocks do not link separate stationary objects.
                if block_class == STATIONARY:
                    if dy != 1 and dx != 1:
                        continue
                    neighbour = np.uint64(((y - 1) * columns + x - 1) * is_connected)  # the margin has no age
                    neighbour_age = now - modes.current_created_at[neighbour]
                    is_connected &= max(age, neighbour_age) <= _MAX_AGE_RATIO * min(age, neighbour_age)
                # Written unconditionally, because a branch here is unpredictable.
                members[size, 0], members[size, 1] = y - 1, x - 1
                unlabelled[y, x] = neighbour_class * (not is_connected)
                size += np.uint32(is_connected)
    return int(size)


@inline_kernel
def _sum_adjacent_area(block_classes: np.ndarray, labels: np.ndarray, members: np.ndarray, table: np.ndarray) -> float:
    """Return the area, in pixels, of the foreground blobs adjacent to this one.

    It distinguishes an object from a body part.
    """
    own_label = labels[members[0, 0] + 1, members[0, 1] + 1]
    table[own_label].last_adjacent_label, area = own_label, 0.0
    for member in range(len(members)):
        for dy in range(3):
            for dx in range(3):
                y, x = members[member, 0] + dy, members[member, 1] + dx
                is_adjacent = block_classes[y, x] == MOVING or (
                    block_classes[y, x] == STATIONARY and (dy == 1 or dx == 1)
                )
                label = labels[y, x] if is_adjacent else own_label
                if table[label].last_adjacent_label != own_label:
                    table[label].last_adjacent_label = own_label
                    area += table[label].area
    return area
