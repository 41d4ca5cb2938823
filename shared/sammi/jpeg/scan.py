"""Decodes one scan in several interleaved lanes on one core.

Each Huffman decoding step depends on the previous one, which leaves most execution units idle. The lanes therefore
start at equally spaced bit positions, speculating that an MCU starts there, and step in turn. Huffman codes
self-synchronise, so a wrong start soon converges. A lane's output is used only from an MCU that starts at the exact bit
position that sequential decoding has reached, so speculation affects the run time but not the result.
"""

from typing import Any

import numpy as np
from numba import uint16, uint32, uint64

from sammi.jit.decorators import entry_kernel, inline_kernel, no_alloc_kernel
from sammi.jpeg.intrinsics import load_word, store_four_int16
from sammi.jpeg.mcu_writer import SCAN_INCOMPLETE, SCAN_TOO_SHORT, reset_writer, write_mcus
from sammi.jpeg.state_machine import LANE_COUNT, POSITION_SHIFT, SLOT_SHIFT, SLOTS_PER_LANE
from sammi.jpeg.unstuff import MARKER_BYTES, PADDING_BYTES

# Steps do not check bounds. A step consumes at most 27 bits and one MCU, so the stream's padding and a lane's slots
# suffice for the synchronisation rounds, and afterwards for one more round and the rest of its MCU.
_STEPS_PER_ROUND = 64  # steps between bounds checks
_SYNCHRONISATION_ROUNDS = 3  # rounds after which most lanes have synchronised
_SLOTS_PER_STRIPE = LANE_COUNT * 24_000  # slots decoded per pass; small enough to stay in the CPU cache

_IDLE_SLOTS, _GAP_SLOTS = LANE_COUNT * SLOTS_PER_LANE, (LANE_COUNT + 1) * SLOTS_PER_LANE


@entry_kernel
def decode_scan(
    workspaces: np.ndarray, layouts: np.ndarray, transition_records: np.ndarray, stream: np.ndarray, grid: np.ndarray
) -> int:
    """Decode the unstuffed, padded `stream` into the flat `grid`. Return a `SCAN_*` status."""
    workspace, layout, transitions = workspaces[0], layouts[0], transition_records[0]
    byte_count = len(stream) - PADDING_BYTES
    reset_writer(workspace, layout, byte_count > MARKER_BYTES and stream[byte_count - MARKER_BYTES - 1] == 0)
    stripe_count = layout.mcu_count * layout.slots_per_mcu // _SLOTS_PER_STRIPE + 1
    position, status = 0, SCAN_INCOMPLETE
    while status == SCAN_INCOMPLETE and position < 8 * byte_count:
        _run_lanes(
            workspace,
            transitions,
            stream,
            layout.slots_per_mcu,
            position,
            position + (8 * byte_count - position) // stripe_count,
        )
        position, status = _join_lanes(workspace, layout, transitions, stream, position, 8 * byte_count, grid)
        stripe_count = max(stripe_count - 1, 1)
    return status or SCAN_TOO_SHORT


@inline_kernel
def _decode_step(workspace: Any, transitions: Any, stream: np.ndarray, cursor: int) -> int:
    position, transition = _get_bit_position(cursor), uint16(cursor)
    window = load_word(stream, position >> 3) << uint64(position & 7)
    table = uint64(transitions.table[transition])
    entry_index = table + (window >> (table & uint64(63)))
    # The store address must not depend on the look-up, or some CPUs stall the other lanes until it resolves.
    cursor, code = cursor + transitions.state_delta[transition], workspace.code[entry_index]
    store_four_int16(
        workspace.slots, uint32(_get_first_slot(cursor) + transitions.slot[transition]), workspace.value[entry_index]
    )
    return cursor + code


@inline_kernel
def _get_bit_position(cursor: int) -> int:
    return cursor >> POSITION_SHIFT & (1 << SLOT_SHIFT - POSITION_SHIFT) - 1


@inline_kernel
def _get_first_slot(cursor: int) -> int:
    return cursor >> SLOT_SHIFT & (1 << 64 - SLOT_SHIFT) - 1


@no_alloc_kernel  # Not inlined, because its loop needs every register.
def _run_lanes(workspace: Any, transitions: Any, stream: np.ndarray, slots_per_mcu: int, start: int, end: int) -> None:
    """Step all lanes until each reaches the next lane's synchronised position or fills its slots."""
    cursors = workspace.cursors
    for lane in range(LANE_COUNT):
        cursors[lane] = (
            start + (end - start) * lane // LANE_COUNT << POSITION_SHIFT | lane * SLOTS_PER_LANE << SLOT_SHIFT
        )
    # The first lane starts at a true MCU boundary.
    workspace.synchronised_cursors[0], workspace.synchronised_cursors[LANE_COUNT] = cursors[0], end << POSITION_SHIFT
    running_mask, round_count = (1 << LANE_COUNT) - 1, 0
    while running_mask:
        for _ in range(_STEPS_PER_ROUND):
            for lane in range(LANE_COUNT):
                cursors[lane] = _decode_step(workspace, transitions, stream, cursors[lane])
        round_count += 1
        if round_count == _SYNCHRONISATION_ROUNDS:
            for lane in range(1, LANE_COUNT):
                workspace.synchronised_cursors[lane] = cursors[lane]
        for lane in range(LANE_COUNT if round_count >= _SYNCHRONISATION_ROUNDS else 0):
            is_full = (
                _get_first_slot(cursors[lane]) + (_STEPS_PER_ROUND + 2) * slots_per_mcu > (lane + 1) * SLOTS_PER_LANE
            )
            if running_mask >> lane & 1 and (
                is_full
                or _get_bit_position(cursors[lane]) >= _get_bit_position(workspace.synchronised_cursors[lane + 1])
            ):
                workspace.final_cursors[lane] = cursors[lane]
                running_mask ^= 1 << lane
            if not running_mask >> lane & 1:  # Redundant work costs less than a branch in the inner loop.
                cursors[lane] = start << POSITION_SHIFT | _IDLE_SLOTS << SLOT_SHIFT


@inline_kernel
def _join_lanes(
    workspace: Any, layout: Any, transitions: Any, stream: np.ndarray, position: int, end: int, grid: np.ndarray
) -> tuple[int, int]:
    """Write the lanes' valid MCUs from bit `position` onward, and decode gaps between lanes sequentially.

    Return the new bit position and a `SCAN_*` status.
    """
    status = SCAN_INCOMPLETE
    for lane in range(LANE_COUNT):
        speculative = workspace.synchronised_cursors[lane]
        final = _finish_mcu(workspace, transitions, stream, workspace.final_cursors[lane])
        while status == SCAN_INCOMPLETE and position < min(_get_bit_position(final), end):
            while uint16(speculative) or _get_bit_position(speculative) < position:
                speculative = _finish_mcu(workspace, transitions, stream, speculative)
            first_slot, end_cursor = _get_first_slot(speculative), final
            if _get_bit_position(speculative) != position:
                first_slot = _GAP_SLOTS
                _clear_slots(workspace, first_slot, first_slot + layout.slots_per_mcu)
                end_cursor = _finish_mcu(
                    workspace, transitions, stream, position << POSITION_SHIFT | first_slot << SLOT_SHIFT
                )
            position = _get_bit_position(end_cursor)
            status = write_mcus(workspace, layout, first_slot, _get_first_slot(end_cursor), grid)
        _clear_slots(workspace, lane * SLOTS_PER_LANE, _get_first_slot(final))
    return position, status


@inline_kernel
def _finish_mcu(workspace: Any, transitions: Any, stream: np.ndarray, cursor: int) -> int:
    """Return the cursor at the start of the next MCU, where the transition index is 0."""
    while not _is_mcu_end(transitions, cursor):
        cursor = _decode_step(workspace, transitions, stream, cursor)
    return cursor + transitions.state_delta[uint16(cursor)]


@inline_kernel
def _is_mcu_end(transitions: Any, cursor: int) -> bool:
    """Return whether the next transition ends an MCU. No other transition changes the cursor's upper fields."""
    return transitions.state_delta[uint16(cursor)] > 1 << POSITION_SHIFT


@inline_kernel
def _clear_slots(workspace: Any, start: int, end: int) -> None:
    """Zero the slots from `start` to `end`. The decoder does not write runs of zero coefficients."""
    for index in range(end - start):
        workspace.slots[uint64(start + index)] = 0
