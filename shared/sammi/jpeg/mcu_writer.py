"""Applies DC prediction to decoded MCUs, validates them, and dequantises them onto the block grid."""

from typing import Any

import numpy as np
from numba import uint64

from sammi.jit.decorators import inline_kernel
from sammi.jpeg.intrinsics import dequantise
from sammi.jpeg.state_machine import ERROR_SENTINEL, MARKER_SENTINEL

SCAN_INCOMPLETE, SCAN_COMPLETE, SCAN_TOO_SHORT, SCAN_TOO_LONG, SCAN_INVALID_CODE, SCAN_INVALID_DC = range(6)
_IQ_ROUNDING = 1 << 47 | 1 << 15  # 0.5 in both 16.16 fixed-point numbers

# Indices into `writer_state`. Items 0 to 2 are the DC predictors. `_NEXT_MARKER_AT` is the MCU count at which a marker
# is expected, and `_SURPLUS_COUNT` the number of MCUs decoded instead of that marker.
_WRITTEN_COUNT, _NEXT_MARKER_AT, _SURPLUS_COUNT, _STRAY_MCUS_LEFT, _IS_ZERO_PADDED = range(3, 8)
_INVALID_SURPLUS = -(1 << 40)  # added to the surplus count when the surplus data is not valid MCUs


@inline_kernel
def reset_writer(workspace: Any, layout: Any, is_zero_padded: bool) -> None:
    """Initialise `workspace.writer_state` for a new scan."""
    state = workspace.writer_state
    state[0] = state[1] = state[2] = state[_WRITTEN_COUNT] = state[_SURPLUS_COUNT] = 0
    state[_NEXT_MARKER_AT] = min(layout.restart_interval, layout.mcu_count)
    state[_STRAY_MCUS_LEFT] = 4 * layout.mcu_count + 1024
    state[_IS_ZERO_PADDED] = is_zero_padded


@inline_kernel
def write_mcus(workspace: Any, layout: Any, first_slot: int, end_slot: int, grid: np.ndarray) -> int:
    """Write the MCUs in the slots from `first_slot` to `end_slot` to `grid`. Return a `SCAN_*` status."""
    state = workspace.writer_state
    status, pending_count = SCAN_INCOMPLETE, (end_slot - first_slot) // layout.slots_per_mcu
    while pending_count and status == SCAN_INCOMPLETE:
        if state[_WRITTEN_COUNT] < state[_NEXT_MARKER_AT]:
            row, column = divmod(state[_WRITTEN_COUNT], layout.mcus_per_row)
            count = min(
                pending_count,
                state[_NEXT_MARKER_AT] - state[_WRITTEN_COUNT],
                layout.mcus_per_row - column,
                len(workspace.dc_values),
            )
            status = _apply_dc_prediction(workspace, layout, first_slot, count)
            _dequantise_mcus(
                workspace, layout, first_slot, count, row * layout.mcu_height, column * layout.mcu_width, grid
            )
            state[_WRITTEN_COUNT] += count
        else:
            count, status = 1, _expect_marker(state, layout, workspace.slots[first_slot])
        first_slot, pending_count = first_slot + count * layout.slots_per_mcu, pending_count - count
    return status


@inline_kernel
def _expect_marker(state: np.ndarray, layout: Any, first_value: int) -> int:
    """Consume one MCU where a marker is expected, and return a `SCAN_*` status.

    Stray bytes before a marker are accepted. Valid surplus MCUs that end exactly at the marker mean that the image is
    misaligned.
    """
    is_last_mcu = state[_WRITTEN_COUNT] == layout.mcu_count
    if is_last_mcu and (first_value == ERROR_SENTINEL or state[_IS_ZERO_PADDED]):
        return SCAN_COMPLETE
    if first_value >= ERROR_SENTINEL:
        state[_SURPLUS_COUNT] += _INVALID_SURPLUS if first_value == ERROR_SENTINEL else 1
        state[_STRAY_MCUS_LEFT] -= 1
        return SCAN_INCOMPLETE if state[_STRAY_MCUS_LEFT] else SCAN_TOO_LONG
    if first_value == MARKER_SENTINEL and state[_SURPLUS_COUNT] > 0:
        return SCAN_TOO_LONG
    state[0] = state[1] = state[2] = state[_SURPLUS_COUNT] = 0
    state[_NEXT_MARKER_AT] = min(state[_NEXT_MARKER_AT] + layout.restart_interval, layout.mcu_count)
    return SCAN_COMPLETE if is_last_mcu else SCAN_INCOMPLETE


@inline_kernel
def _apply_dc_prediction(workspace: Any, layout: Any, first_slot: int, count: int) -> int:
    """Accumulate DC differences (T.81 F.2.1.3) into `dc_values`, as luma or as I and Q terms.

    Return a `SCAN_*` status.
    """
    slots_per_mcu = layout.slots_per_mcu
    for component in range(layout.component_count):
        dc_value = workspace.writer_state[component]
        limit = layout.dc_limit[component]
        factor = layout.dc_factor[component]
        first_block, end_block = layout.first_block[component], layout.first_block[component + 1]
        start = first_slot + layout.slot[first_block]
        block_stride = layout.slot[first_block + 1] - layout.slot[first_block]
        for mcu in range(count):
            slot = start + mcu * slots_per_mcu
            for block in range(first_block, end_block):
                difference = workspace.slots[uint64(slot)]
                dc_value, slot = dc_value + difference, slot + block_stride
                if uint64(dc_value + limit) > uint64(2 * limit):
                    return (
                        SCAN_INVALID_DC
                        if difference > ERROR_SENTINEL
                        else SCAN_INVALID_CODE
                        if difference == ERROR_SENTINEL
                        else SCAN_TOO_SHORT
                    )
                workspace.dc_values[mcu, uint64(block)] = dc_value * factor
        workspace.writer_state[component] = dc_value
    return SCAN_INCOMPLETE


@inline_kernel
def _dequantise_mcus(
    workspace: Any, layout: Any, first_slot: int, count: int, top: int, left: int, grid: np.ndarray
) -> None:
    """Dequantise `count` MCUs of one row onto `grid`, omitting blocks outside the image."""
    # `tail` is the index of a block's last eight features.
    slots_per_mcu, mcu_width, tail = layout.slots_per_mcu, layout.mcu_width, layout.luma_count - 6
    for y in range(min(layout.mcu_height, layout.rows - top)):
        for x in range(mcu_width):
            luma_block, cb_block, cr_block = layout.sources[y, x, 0], layout.sources[y, x, 1], layout.sources[y, x, 2]
            slot, block = first_slot + layout.slot[luma_block], ((top + y) * layout.columns + left + x) * (tail + 8)
            for mcu in range(count - (left + x + (count - 1) * mcu_width >= layout.columns)):
                dc = workspace.dc_values[mcu, luma_block]
                iq = workspace.dc_values[mcu, cb_block] + workspace.dc_values[mcu, cr_block] + _IQ_ROUNDING
                offset = 0
                while offset < tail:
                    dequantise(workspace.slots, slot + offset, layout.steps, offset, dc, 0, grid, block + offset)
                    dc, offset = 0, offset + 8
                dequantise(workspace.slots, slot + tail, layout.steps, tail, dc, iq, grid, block + tail)
                slot, block = slot + slots_per_mcu, block + mcu_width * (tail + 8)
