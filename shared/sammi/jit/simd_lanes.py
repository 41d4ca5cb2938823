"""Joins and reduces float32 SIMD vectors, so that several short vectors share one full-width operation."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from sammi.jit.simd_float import VectorType, emit_shuffle


@intrinsic
def concatenate_vectors(_typing: Any, vectors: Any) -> Any:
    """Return one vector with the lanes of the tuple `vectors`, which has a power of two of equally long items."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        parts = [builder.extract_value(args[0], position) for position in range(len(vectors))]
        while len(parts) > 1:
            lanes = list(range(2 * parts[0].type.count))
            indices = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
            parts = [builder.shuffle_vector(*pair, indices) for pair in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    return VectorType(vectors.dtype.lane_count * len(vectors))(vectors), emit


@intrinsic
def sum_each_vector(_typing: Any, vectors: Any) -> Any:
    """Return a vector whose lane i is the sum of item i of the tuple `vectors`, as `concatenate_vectors` takes it."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        parts = [builder.extract_value(args[0], position) for position in range(len(vectors))]
        # Each round adds adjacent lanes, and packs two vectors into one while there are several.
        while len(parts) > 1:
            count = parts[0].type.count
            halves = [
                ir.Constant(ir.VectorType(ir.IntType(32), count), list(range(parity, 2 * count, 2)))
                for parity in (0, 1)
            ]
            parts = [
                builder.fadd(*(builder.shuffle_vector(*pair, half) for half in halves))
                for pair in zip(parts[::2], parts[1::2], strict=True)
            ]
        sums = parts[0]
        while sums.type.count > len(vectors):
            sums = builder.fadd(*(emit_shuffle(builder, sums, range(parity, sums.type.count, 2)) for parity in (0, 1)))
        return sums

    return VectorType(len(vectors))(vectors), emit
