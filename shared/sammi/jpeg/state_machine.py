"""The entropy decoder's state machine. One step is two table look-ups and no branch.

1. The next bits of the stream index a code table. The entry gives the bit count, a value and an action.
2. State plus action indexes the transitions. A transition gives the next state, its code table and an output slot.

A state is a block of the MCU and a coefficient index. An action is a mode and a number of coefficients to advance.
Code tables depend only on the Huffman tables (`huffman.py`), and transitions only on the MCU's layout.
"""

import functools
import itertools

import numpy as np

LANE_COUNT = 6  # Fewer lanes leave execution units idle; more add synchronisation overhead.
MAX_MCU_BLOCKS = 10  # T.81 B.2.3

# A lane's state is one 64-bit cursor, so that each lane occupies one register. From the least significant bit:
# transition index, bit position in the stream, first slot of the MCU. Table entries are added to it.
POSITION_SHIFT, SLOT_SHIFT = 16, 44
# Not a power of two, so that lanes map to different cache sets.
SLOTS_PER_LANE = (1 << 64 - SLOT_SHIFT) // (LANE_COUNT + 2) - 160

# One look-up advances at most MAX_ADVANCE coefficients. A block with all 64 coefficients has no end-of-block code, so
# from index MAX_LUMA_COUNT a look-up decodes one symbol only, and cannot run into the next block.
MAX_ADVANCE = 16
MAX_LUMA_COUNT = 64 - MAX_ADVANCE
VALUES_PER_STEP = 4  # maximum advance while coefficients are stored; a table value packs four int16

# An action is mode × MODE_STRIDE + coefficients advanced. MODE_LONG_CODE repeats the look-up in a 16-bit table.
# MODE_RAW + size reads `size` value bits that did not fit in the look-up, in a separate step.
MAX_VALUE_BITS = 11
MODE_NORMAL, MODE_END_OF_BLOCK, MODE_LONG_CODE, MODE_INVALID = range(4)
MODE_RAW = MODE_INVALID
MODE_STRIDE = 128
_STATES_PER_BLOCK = (MODE_RAW + MAX_VALUE_BITS + 1) * MODE_STRIDE

# Each restart marker, and the end of the scan, is unstuffed as 63 ones and a zero. No Huffman code is all ones, so the
# decoder enters an error state, skips to the next zero and starts a new MCU. It writes one of these sentinels to the
# first slot of the interrupted MCU.
ERROR_SENTINEL = -30000  # a short run of ones: corrupt data, or a lane that is not synchronised
MISPLACED_MARKER_SENTINEL = ERROR_SENTINEL - 1  # a marker inside an MCU
MARKER_SENTINEL = ERROR_SENTINEL - 2  # a marker between MCUs
# Ones are read ten per look-up. Three full look-ups identify a marker, even if a symbol consumed its first 26 bits.
_ONES_WIDTH, _MARKER_LOOKUPS = 10, 3


def _allocate_tables(start: int, *widths: int) -> list[int]:
    """Return the offsets of tables with index `widths` in bits, followed by the next free offset.

    The low six bits of an offset are also the shift that converts a 64-bit window to an index into that table, so a
    table's width is `-offset & 63`.
    """
    starts = itertools.accumulate((max(1 << width, 64) + 64 for width in widths), initial=start)
    return [start + (-width & 63) for start, width in zip(starts, (*widths, 0), strict=True)]


*_RAW_TABLES, _next_offset = _allocate_tables(0, *range(1, MAX_VALUE_BITS + 1))
*_ONES_TABLES, _FIRST_CODEBOOK_OFFSET = _allocate_tables(_next_offset, *[_ONES_WIDTH] * 3)
# A codebook is the set of tables for one pair of DC and AC Huffman tables. AC_STORE_TABLE decodes stored coefficients,
# AC_SKIP_TABLE skips several and AC_SINGLE_TABLE skips one; all three have the same width. Longer codes use the 16-bit
# tables, which are rarely read.
(
    DC_TABLE,
    AC_STORE_TABLE,
    AC_SINGLE_TABLE,
    AC_SKIP_TABLE,
    DC_LONG_TABLE,
    AC_STORE_LONG_TABLE,
    AC_SINGLE_LONG_TABLE,
    _CODEBOOK_SIZE,
) = _allocate_tables(0, 9, 10, 10, 10, 16, 16, 16)
CHAIN_WIDTH = 8  # maximum bits left in a look-up after its first symbol: a DC code has at least one bit, an AC two
_ENTRY_COUNT = _FIRST_CODEBOOK_OFFSET + 3 * _CODEBOOK_SIZE

_FIRST_ERROR_STATE = MAX_MCU_BLOCKS * _STATES_PER_BLOCK
_STATE_COUNT = _FIRST_ERROR_STATE + 4 * (_MARKER_LOOKUPS + 1)

# Kernels receive these as one-record arrays, so that the inner loop addresses every field from one register.
_TRANSITIONS_DTYPE = np.dtype(
    [("state_delta", "i8", _STATE_COUNT), ("table", "u4", _STATE_COUNT), ("slot", "u4", _STATE_COUNT)]
)
_WORKSPACE_DTYPE = np.dtype(
    [
        ("cursors", "i8", LANE_COUNT),
        ("synchronised_cursors", "i8", LANE_COUNT + 1),  # each lane's cursor after the synchronisation rounds
        ("final_cursors", "i8", LANE_COUNT),  # each lane's cursor when it reached the next lane
        ("writer_state", "i8", 8),  # see mcu_writer.py
        ("dc_values", "i8", (128, MAX_MCU_BLOCKS + 1)),  # [MCU of the current run, block]
        # A buffer per lane, one for idle lanes, and one for gaps between lanes.
        ("slots", "i2", (LANE_COUNT + 2) * SLOTS_PER_LANE),
        ("code", "u4", _ENTRY_COUNT),  # bit count << POSITION_SHIFT | action
        ("value", "i8", _ENTRY_COUNT),
        ("chains", "i8", (2 << CHAIN_WIDTH, 2)),
    ],
    align=True,
)


def get_codebook_offset(index: int) -> int:
    """Return the table offset of codebook `index`, from 0 to 2."""
    return _FIRST_CODEBOOK_OFFSET + index * _CODEBOOK_SIZE


def allocate_workspace() -> np.ndarray:
    """Return one thread's tables and scratch buffers as a one-record array, with the constant tables filled in."""
    workspace = np.zeros(1, _WORKSPACE_DTYPE)

    def fill_table(table: int, code: np.ndarray | int, value: np.ndarray | int) -> None:
        entries = slice(table, table + (1 << (-table & 63)))
        workspace["code"][0, entries], workspace["value"][0, entries] = code, value & 0xFFFF

    for size, table in enumerate(_RAW_TABLES, 1):
        raw = np.arange(1 << size)
        fill_table(table, code=size << POSITION_SHIFT | 1, value=np.where(raw >> size - 1, raw, raw + 1 - (1 << size)))
    leading_ones = _ONES_WIDTH - np.frexp(np.arange(1 << _ONES_WIDTH)[::-1])[1]
    for sentinel, table in zip((ERROR_SENTINEL, MISPLACED_MARKER_SENTINEL, MARKER_SENTINEL), _ONES_TABLES, strict=True):
        fill_table(
            table,
            code=np.minimum(leading_ones + 1, _ONES_WIDTH) << POSITION_SHIFT | (leading_ones == _ONES_WIDTH),
            value=sentinel,
        )
    return workspace


@functools.lru_cache(16)
def build_transitions(blocks: tuple[tuple[int, int, int], ...], slots_per_mcu: int) -> np.ndarray:
    """Return the transition tables for an MCU as a one-record array.

    Each of `blocks` is (codebook index, first slot, number of stored coefficients). Transition 0 starts an MCU.
    Discarded values are written to the MCU's last slots.
    """
    discard_slot = slots_per_mcu - VALUES_PER_STEP
    # Columns: next table, next state, output slot, slot offset of the next MCU.
    transitions = np.zeros((_STATE_COUNT, 4), int)

    def make_read_transition(block: int, coefficient: int, table: int) -> tuple[int, int, int, int]:
        _, first_slot, stored_count = blocks[block]
        return (
            table,
            block * _STATES_PER_BLOCK + coefficient,
            first_slot + coefficient if coefficient < stored_count else discard_slot,
            0,
        )

    def make_error_transition(is_between_mcus: bool, lookup_count: int) -> tuple[int, int, int, int]:
        table = _ONES_TABLES[1 + is_between_mcus if lookup_count >= _MARKER_LOOKUPS else 0]
        return table, _FIRST_ERROR_STATE + 4 * min(lookup_count, _MARKER_LOOKUPS) + 2 * is_between_mcus, 0, 0

    starts = [
        make_read_transition(block, 0, get_codebook_offset(codebook) + DC_TABLE)
        for block, (codebook, _, _) in enumerate(blocks)
    ]
    starts.append((*starts[0][:3], slots_per_mcu))
    for block, (codebook, _, stored_count) in enumerate(blocks):
        rows = transitions[block * _STATES_PER_BLOCK :][:_STATES_PER_BLOCK].reshape(-1, MODE_STRIDE, 4)
        rows[:] = make_error_transition(False, 0)  # The default is an error, for example coefficient index 64 or above.
        rows[MODE_INVALID, 0] = make_error_transition(block == 0, 0)
        rows[MODE_END_OF_BLOCK, :64] = rows[MODE_NORMAL, 64] = starts[block + 1]
        for coefficient in range(64):
            short_table = (
                DC_TABLE
                if not coefficient
                else AC_STORE_TABLE
                if coefficient < stored_count
                else AC_SKIP_TABLE
                if coefficient < MAX_LUMA_COUNT
                else AC_SINGLE_TABLE
            )
            long_table = (
                DC_LONG_TABLE
                if not coefficient
                else AC_STORE_LONG_TABLE
                if coefficient < stored_count
                else AC_SINGLE_LONG_TABLE
            )
            rows[MODE_NORMAL, coefficient] = make_read_transition(
                block, coefficient, get_codebook_offset(codebook) + short_table
            )
            rows[MODE_LONG_CODE, coefficient] = make_read_transition(
                block, coefficient, get_codebook_offset(codebook) + long_table
            )
            rows[MODE_RAW + 1 :, coefficient] = [
                make_read_transition(block, coefficient, table) for table in _RAW_TABLES
            ]
    for is_between_mcus, lookup_count in itertools.product((False, True), range(_MARKER_LOOKUPS + 1)):
        state = make_error_transition(is_between_mcus, lookup_count)[1]
        # Next bit is a zero; all bits are ones.
        transitions[state], transitions[state + 1] = (
            starts[-1],
            make_error_transition(is_between_mcus, lookup_count + 1),
        )
    record = np.zeros(1, _TRANSITIONS_DTYPE)
    record["table"], states, record["slot"], strides = transitions.T
    record["state_delta"] = states - np.arange(_STATE_COUNT) + (strides << SLOT_SHIFT)
    return record
