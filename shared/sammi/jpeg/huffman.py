"""Builds the decoder's code tables. These are kernels, because many encoders change Huffman tables on every frame."""

from typing import Any

import numpy as np
from numba import uint64

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.jpeg.state_machine import (
    AC_SINGLE_LONG_TABLE,
    AC_SINGLE_TABLE,
    AC_SKIP_TABLE,
    AC_STORE_LONG_TABLE,
    AC_STORE_TABLE,
    CHAIN_WIDTH,
    DC_LONG_TABLE,
    DC_TABLE,
    MAX_ADVANCE,
    MAX_VALUE_BITS,
    MODE_END_OF_BLOCK,
    MODE_INVALID,
    MODE_LONG_CODE,
    MODE_RAW,
    MODE_STRIDE,
    POSITION_SHIFT,
    VALUES_PER_STEP,
)


@no_alloc_kernel
def build_codebook(
    workspaces: np.ndarray, codebook_offset: int, dc_table: bytes, ac_table: bytes, stores_ac: bool
) -> bool:
    """Build the codebook at `codebook_offset`. Return False if a Huffman table is invalid.

    `dc_table` and `ac_table` each contain 16 code counts followed by the symbols.
    """
    workspace = workspaces[0]
    for short_table, long_table in (
        (DC_TABLE, DC_LONG_TABLE),
        (AC_SINGLE_TABLE, AC_SINGLE_LONG_TABLE),
        (AC_STORE_TABLE, AC_STORE_LONG_TABLE),
    ):
        if (short_table != AC_STORE_TABLE or stores_ac) and not _fill_tables(
            workspace, codebook_offset, short_table, long_table, dc_table if short_table == DC_TABLE else ac_table
        ):
            return False
    # Each entry decodes one symbol at this point. Append the further symbols that fit in the same look-up.
    for source, target in ((AC_SINGLE_TABLE, AC_SKIP_TABLE), (AC_STORE_TABLE, AC_STORE_TABLE), (DC_TABLE, DC_TABLE)):
        stores_values = stores_ac and source != AC_SINGLE_TABLE
        if source == AC_SINGLE_TABLE or (source == AC_STORE_TABLE and stores_ac):
            _build_chains(workspace, codebook_offset + source, stores_values)
        if source != AC_STORE_TABLE or stores_ac:
            for index in range(1 << (-source & 63)):
                entry = uint64(codebook_offset + target + index)
                workspace.code[entry], workspace.value[entry] = _append_chain(
                    workspace, codebook_offset + source + index, -source & 63, index, stores_values
                )
    return True


@inline_kernel
def _fill_tables(workspace: Any, codebook_offset: int, short_table: int, long_table: int, huffman_table: bytes) -> bool:
    """Write each code's entries (T.81 Annex C) to `short_table` if it fits, else to `long_table`.

    Return False if invalid.
    """
    overflow_bits = 16 - (-short_table & 63)  # bits of a 16-bit code beyond the short table's index
    code, symbol, first_long = 0, 16, 0  # Codes are padded to 16 bits.
    for length in range(1, 17):
        table, width = (
            (codebook_offset + short_table, 16 - overflow_bits)
            if length <= 16 - overflow_bits
            else (codebook_offset + long_table, 16)
        )
        for _ in range(huffman_table[length - 1]):
            if code + (1 << 16 - length) >= 1 << 16:  # The code space overflows, or the code is all ones.
                return False
            run, size = huffman_table[symbol] >> 4, huffman_table[symbol] & 15
            start, free_bits = table + (code >> 16 - width), width - length
            value_bits, bits, action = 0, length + size, run + 1
            if size > MAX_VALUE_BITS or (run and (short_table == DC_TABLE or (not size and run < 15))):
                bits, action = 0, MODE_INVALID * MODE_STRIDE
            elif short_table != DC_TABLE and not size:
                action = MAX_ADVANCE if run else MODE_END_OF_BLOCK * MODE_STRIDE  # ZRL (sixteen zeros), or EOB
            elif short_table != AC_SINGLE_TABLE and (size > free_bits or run >= VALUES_PER_STEP):
                bits, action = length, (MODE_RAW + size) * MODE_STRIDE + run
            elif short_table != AC_SINGLE_TABLE:
                value_bits = size
            for index in range(1 << free_bits):
                raw = index >> free_bits - value_bits
                value = raw if 2 * raw >= 1 << value_bits else raw + 1 - (1 << value_bits)  # F.2.2.1
                workspace.code[uint64(start + index)] = bits << POSITION_SHIFT | action
                # AC_SINGLE_TABLE stores no coefficient, so its value field holds the code length for `_build_chains`.
                workspace.value[uint64(start + index)] = (
                    length if short_table == AC_SINGLE_TABLE else (value & 0xFFFF) << 16 * (run % VALUES_PER_STEP)
                )
            code, symbol = code + (1 << 16 - length), symbol + 1
        if length == 16 - overflow_bits:
            first_long = code >> overflow_bits
    first_unused = -(-code >> overflow_bits)
    _fill_mode(
        workspace,
        codebook_offset + short_table + first_long,
        codebook_offset + short_table + first_unused,
        MODE_LONG_CODE,
    )
    _fill_mode(
        workspace,
        codebook_offset + short_table + first_unused,
        codebook_offset + short_table + (1 << 16 - overflow_bits),
        MODE_INVALID,
    )
    _fill_mode(
        workspace,
        codebook_offset + long_table + code,
        codebook_offset + long_table + (first_unused << overflow_bits),
        MODE_INVALID,
    )
    return True


@inline_kernel
def _fill_mode(workspace: Any, start: int, end: int, mode: int) -> None:
    for index in range(end - start):
        workspace.code[uint64(start + index)], workspace.value[uint64(start + index)] = mode * MODE_STRIDE, 0


@inline_kernel
def _build_chains(workspace: Any, table: int, stores_values: bool) -> None:
    """For each bit string of up to `CHAIN_WIDTH` bits, combine all the AC symbols that it contains into one entry.

    The entry of the `width`-bit string `index` is `chains[2**width + index]`: its first symbol plus the chain of the
    remaining bits.
    """
    for width in range(1, CHAIN_WIDTH + 1):
        for index in range(1 << width):
            first_entry = table + (index << (-AC_SINGLE_TABLE & 63) - width)
            bits = workspace.code[uint64(first_entry)] >> POSITION_SHIFT
            is_complete = bits > 0 and (bits if stores_values else workspace.value[uint64(first_entry)]) <= width
            code, value = _append_chain(workspace, first_entry, width, index, stores_values)
            workspace.chains[uint64((1 << width) + index), 0] = code * is_complete
            workspace.chains[uint64((1 << width) + index), 1] = value * (is_complete and stores_values)


@inline_kernel
def _append_chain(workspace: Any, first_entry: int, width: int, index: int, stores_values: bool) -> tuple[int, int]:
    """Return the code and value of `first_entry`, plus the chain for the remaining bits of `index` if in range."""
    code, value = workspace.code[uint64(first_entry)], workspace.value[uint64(first_entry)]
    action = code & (1 << POSITION_SHIFT) - 1
    remaining_bits = max(width - (code >> POSITION_SHIFT), 0) * (action < MAX_ADVANCE)
    chain_index = uint64((1 << remaining_bits) + (index & (1 << remaining_bits) - 1))
    is_in_range = (code + workspace.chains[chain_index, 0]) & MODE_STRIDE - 1 <= (
        VALUES_PER_STEP if stores_values else MAX_ADVANCE
    )
    return code + workspace.chains[chain_index, 0] * is_in_range, value + (
        workspace.chains[chain_index, 1] * is_in_range << 16 * (action & VALUES_PER_STEP - 1)
    )
