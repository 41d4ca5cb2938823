"""LLVM intrinsics of the decoder. They check bounds only under NUMBA_BOUNDSCHECK=1."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

COPY_CHUNK_BYTES = 64
MAX_FEATURE = 2047  # twice the largest coefficient of a valid image
_WORD = ir.IntType(64)
_BYTES = ir.VectorType(ir.IntType(8), COPY_CHUNK_BYTES)
_SHORTS = ir.VectorType(ir.IntType(16), 8)


@intrinsic
def load_word(_typing: Any, data: Any, index: Any) -> Any:
    """Return the eight bytes of `data` that start at `index`, as a big-endian uint64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bswap(builder.load(_emit_pointer(context, builder, data, args, _WORD, 8), align=1))

    return types.uint64(data, types.intp), emit


@intrinsic
def store_four_int16(_typing: Any, target: Any, index: Any, values: Any) -> Any:
    """Store the four int16 packed in `values` in `target` at `index`, least significant first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _emit_pointer(context, builder, target, args, _WORD, 4), align=2)

    return types.void(target, types.intp, types.int64), emit


@intrinsic
def copy_until_ff(_typing: Any, source: Any, source_index: Any, target: Any, target_index: Any) -> Any:
    """Copy `COPY_CHUNK_BYTES` bytes from `source` to `target`. Return the number of bytes before the first 0xFF."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chunk = builder.load(_emit_pointer(context, builder, source, args[:2], _BYTES, COPY_CHUNK_BYTES), align=1)
        builder.store(chunk, _emit_pointer(context, builder, target, args[2:], _BYTES, COPY_CHUNK_BYTES), align=1)
        ff_mask = builder.bitcast(builder.icmp_unsigned("==", chunk, ir.Constant(_BYTES, -1)), _WORD)
        return builder.cttz(ff_mask, cgutils.false_bit)

    return types.intp(source, types.intp, target, types.intp), emit


@intrinsic
def dequantise(
    _typing: Any,
    source: Any,
    source_index: Any,
    steps: Any,
    step_index: Any,
    dc: Any,
    iq: Any,
    target: Any,
    target_index: Any,
) -> Any:
    """Store the products of eight int16 of `source` and eight `steps` in `target`, clipped to ±`MAX_FEATURE`.

    `dc` is added to the first product. The integer parts of `iq`, two 16.16 fixed-point numbers, are added to the last
    two.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source_pointer, step_pointer, target_pointer = (
            _emit_pointer(context, builder, signature.args[i], args[i:], _SHORTS, 8) for i in (0, 2, 6)
        )
        dc, iq = (builder.bitcast(word, ir.VectorType(_SHORTS.element, 4)) for word in args[4:6])
        dc_terms = _emit_shuffle(
            builder, _emit_shuffle(builder, dc, iq, [0, 0, 0, 0, 0, 0, 5, 7]), _SHORTS(0), [0, 9, 10, 11, 12, 13, 6, 7]
        )
        features = builder.add(
            builder.mul(builder.load(source_pointer, align=2), builder.load(step_pointer, align=2)), dc_terms
        )
        for comparison, bound in ((">", _SHORTS(MAX_FEATURE)), ("<", _SHORTS(-MAX_FEATURE))):
            features = builder.select(builder.icmp_signed(comparison, features, bound), bound, features)
        builder.store(features, target_pointer, align=2)

    return types.void(source, types.intp, steps, types.intp, types.int64, types.int64, target, types.intp), emit


def _emit_shuffle(builder: Any, first: Any, second: Any, lane_indices: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lane_indices))(lane_indices))


def _emit_pointer(context: Any, builder: Any, array_type: Any, args: Any, pointee: Any, size: int) -> Any:
    """Return an LLVM pointer to `size` items. `args` starts with an array and an index."""
    value, index = args[:2]
    array = context.make_array(array_type)(context, builder, value)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(size - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())
