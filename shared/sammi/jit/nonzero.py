"""Lists the non-zero items of a sparse array without a branch per item."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import emit_address

_CHUNK_SIZE = 64  # flags tested per SIMD comparison


@inline_kernel
def list_nonzero(flags: np.ndarray, indices: np.ndarray) -> int:
    """Write the indices of the non-zero int8 `flags` to `indices` in order, and return their count."""
    count, tail_start = 0, len(flags) - len(flags) % _CHUNK_SIZE
    for start in range(0, tail_start, _CHUNK_SIZE):
        mask = _load_nonzero_mask(flags, (start,))
        while mask:
            indices[np.uint64(count)] = start + trailing_zeros(mask)
            count, mask = count + 1, mask & mask - 1
    for index in range(tail_start, len(flags)):
        indices[np.uint64(count)] = index
        count += flags[np.uint64(index)] != 0
    return count


@intrinsic
def _load_nonzero_mask(_typing: Any, flags: Any, index: Any) -> Any:
    """Return an int64 with one bit for each non-zero item of `flags`, starting at the index tuple `index`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = builder.load(emit_address(context, builder, signature.args, args, _CHUNK_SIZE), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", items, items.type(0)), ir.IntType(_CHUNK_SIZE))

    return types.int64(flags, index), emit
