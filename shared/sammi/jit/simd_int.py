"""Fixed-length int16 and int32 SIMD vectors. int16 multiplication has twice the throughput of float32.

Results are identical on every CPU. LLVM lowers each pattern to a single instruction.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

from sammi.jit.simd_float import VectorType, emit_address, emit_llvm_call, emit_shuffle

IntVector = Any  # type annotation for kernel signatures

# The int32 lanes in two SIMD registers. The network holds six accumulators, so wider ones would spill to memory.
_CPU_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
ACCUMULATOR_LANES = 32 if "+avx512bw" in _CPU_FEATURES else 8 if config.CPU_NAME == "generic" else 16


class _IntVectorType(types.Type):
    def __init__(self, lane_count: int, bits: int) -> None:
        self.lane_count, self.bits = lane_count, bits
        super().__init__(f"IntVector{lane_count}x{bits}")


@register_model(_IntVectorType)
class _IntVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _IntVectorType) -> None:
        super().__init__(manager, vector_type, ir.VectorType(ir.IntType(vector_type.bits), vector_type.lane_count))


@intrinsic(prefer_literal=True)
def load_int_vector(_typing: Any, array: Any, index: Any, lane_count: Any) -> Any:
    """Return `lane_count` items of the C-contiguous `array`, starting at the index tuple `index`, unconverted."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(emit_address(context, builder, signature.args, args, lane_count.literal_value), align=1)

    if not hasattr(lane_count, "literal_value"):
        return None
    return _IntVectorType(lane_count.literal_value, array.dtype.bitwidth)(array, index, lane_count), emit


@intrinsic
def store_int_vector(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store `vector` in `array`, starting at the index tuple `index`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], emit_address(context, builder, signature.args, args, vector.lane_count), align=1)

    return types.void(array, index, vector), emit


@intrinsic
def accumulate_pair_products(
    _typing: Any, sums: Any, values: Any, value_index: Any, weights: Any, weight_index: Any
) -> Any:
    """Return the int32 `sums` plus one dot product per lane.

    Each lane multiplies the int16 pair at `values[value_index]` by its own pair from `weights[weight_index]` onward.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pair = emit_address(context, builder, signature.args[1:], args[1:], 2)
        word = builder.load(builder.bitcast(pair, ir.VectorType(ir.IntType(32), 1).as_pointer()), align=1)
        weight_pairs = builder.load(
            emit_address(context, builder, signature.args[3:], args[3:], 2 * sums.lane_count), align=1
        )
        repeated = builder.bitcast(emit_shuffle(builder, word, [0] * sums.lane_count), weight_pairs.type)
        return builder.add(args[0], _emit_pair_products(builder, repeated, weight_pairs))

    return sums(sums, values, value_index, weights, weight_index), emit


@intrinsic
def compute_pair_distances(_typing: Any, a: Any, b: Any, weights: Any) -> Any:
    """Return |a − b| × weights for int16 vectors, with adjacent lanes summed in pairs, as a float32 vector."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        distances = emit_llvm_call(
            builder, "ssub.sat", emit_llvm_call(builder, "smax", *args[:2]), emit_llvm_call(builder, "smin", *args[:2])
        )
        return builder.sitofp(
            _emit_pair_products(builder, distances, args[2]), ir.VectorType(ir.FloatType(), a.lane_count // 2)
        )

    return VectorType(a.lane_count // 2)(a, b, weights), emit


@intrinsic
def shift_and_narrow(_typing: Any, sums: Any, shift: Any) -> Any:
    """Return the int32 `sums` shifted right by `shift` bits and saturated to int16."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector_type = args[0].type
        shifts = builder.insert_element(
            ir.Constant(vector_type, None), builder.trunc(args[1], vector_type.element), vector_type.element(0)
        )
        items = builder.ashr(args[0], emit_shuffle(builder, shifts, [0] * sums.lane_count))
        items = emit_llvm_call(
            builder, "smin", emit_llvm_call(builder, "smax", items, vector_type(-(2**15))), vector_type(2**15 - 1)
        )
        return builder.trunc(items, ir.VectorType(ir.IntType(16), sums.lane_count))

    return _IntVectorType(sums.lane_count, 16)(sums, types.int64), emit


@intrinsic
def multiply_high(_typing: Any, values: Any, factors: Any) -> Any:
    """Return floor(values × factors / 65,536) for int16 vectors."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        products = _emit_products(builder, *args)
        return builder.trunc(builder.ashr(products, products.type(16)), args[0].type)

    return values(values, factors), emit


@intrinsic
def saturating_add(_typing: Any, a: Any, b: Any) -> Any:
    """Return a + b, saturated to the lane type."""
    return a(a, b), lambda _context, builder, _signature, args: emit_llvm_call(builder, "sadd.sat", *args)


@intrinsic
def saturating_subtract(_typing: Any, a: Any, b: Any) -> Any:
    """Return a − b, saturated to the lane type."""
    return a(a, b), lambda _context, builder, _signature, args: emit_llvm_call(builder, "ssub.sat", *args)


@intrinsic
def apply_relu(_typing: Any, values: Any) -> Any:
    """Return max(values, 0)."""
    return values(values), lambda _context, builder, _signature, args: emit_llvm_call(
        builder, "smax", *args, args[0].type(0)
    )


def _emit_pair_products(builder: Any, a: Any, b: Any) -> Any:
    products = _emit_products(builder, a, b)
    return builder.add(*(emit_shuffle(builder, products, range(parity, a.type.count, 2)) for parity in (0, 1)))


def _emit_products(builder: Any, a: Any, b: Any) -> Any:
    int32_type = ir.VectorType(ir.IntType(32), a.type.count)
    return builder.mul(builder.sext(a, int32_type), builder.sext(b, int32_type))
