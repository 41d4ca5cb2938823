"""Fixed-length float32 SIMD vectors for kernels.

`+`, `-`, `*`, `/`, `abs`, `min` and `max` operate lane by lane, on vectors and scalars. LLVM selects the instructions,
so the code runs on any CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, models, register_model

Vector = Any  # type annotation for kernel signatures
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        super().__init__(f"Vector{lane_count}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, value_type: VectorType) -> None:
        super().__init__(manager, value_type, ir.VectorType(_FLOAT, value_type.lane_count))


@intrinsic(prefer_literal=True)
def load_vector(_typing: Any, array: Any, index: Any, lane_count: Any) -> Any:
    """Return `lane_count` items of the C-contiguous `array`, starting at the index tuple `index`, as float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = builder.load(emit_address(context, builder, signature.args, args, lane_count.literal_value), align=1)
        floats = ir.VectorType(_FLOAT, lane_count.literal_value)
        return builder.sitofp(items, floats) if isinstance(array.dtype, types.Integer) else items

    return (
        (VectorType(lane_count.literal_value)(array, index, lane_count), emit)
        if hasattr(lane_count, "literal_value")
        else None
    )


@intrinsic
def store_vector(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store `vector` in `array` at the index tuple `index`. For a signed integer array, round and saturate."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, items = emit_address(context, builder, signature.args, args, vector.lane_count), args[2]
        if isinstance(array.dtype, types.Integer):
            limit = ir.Constant(items.type, float(array.dtype.maxval))
            items = emit_llvm_call(
                builder, "rint", _emit_min(builder, _emit_max(builder, items, builder.fneg(limit)), limit)
            )
            items = builder.fptosi(items, pointer.type.pointee)
        builder.store(items, pointer, align=1)

    return types.void(array, index, vector), emit


@intrinsic
def prefetch_row(_typing: Any, array: Any, row: Any) -> Any:
    """Prefetch the start of `array[row]` into the CPU cache. It does not dereference, so any `row` is safe."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        items = context.make_array(array)(context, builder, args[0])
        offset = builder.mul(args[1], builder.extract_value(items.strides, 0))
        pointer = cgutils.pointer_add(builder, items.data, offset, cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INDEX(0), _INDEX(3), _INDEX(1)])  # read access, highest locality, data cache

    return types.void(array, types.intp), emit


@intrinsic
def reduce_sum(_typing: Any, vector: Any) -> Any:
    """Return the sum of the lanes. The order of addition is the same on every CPU."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        items = args[0]
        while (half := items.type.count // 2) > 0:
            items = builder.fadd(
                emit_shuffle(builder, items, range(half)), emit_shuffle(builder, items, range(half, 2 * half))
            )
        return builder.extract_element(items, _INDEX(0))

    return types.float32(vector), emit


@intrinsic
def sum_quads(_typing: Any, vector: Any) -> Any:
    """Return a vector of a quarter of the length, with the sum of each four adjacent lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        items = args[0]
        for _ in range(2):
            items = builder.fadd(
                *(emit_shuffle(builder, items, range(parity, items.type.count, 2)) for parity in (0, 1))
            )
        return items

    return VectorType(vector.lane_count // 4)(vector), emit


@intrinsic
def extract_lane(_typing: Any, vector: Any, lane_index: Any) -> Any:
    """Return lane `lane_index` of `vector`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float32(vector, types.intp), emit


@intrinsic
def make_vector(_typing: Any, numbers: Any) -> Any:
    """Return a vector with one lane for each item of the tuple `numbers`."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        items = ir.Constant(ir.VectorType(_FLOAT, len(numbers)), None)
        for position, value_type in enumerate(numbers):
            number = context.cast(builder, builder.extract_value(args[0], position), value_type, types.float32)
            items = builder.insert_element(items, number, _INDEX(position))
        return items

    return VectorType(len(numbers))(numbers), emit


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a × b + c, using a fused instruction if the CPU has one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_llvm_call(builder, "fmuladd", *_emit_broadcast(context, builder, signature, args))

    return c(a, b, c), emit


def emit_address(context: Any, builder: Any, argument_types: Any, args: Any, lane_count: int) -> Any:
    """Return an LLVM pointer to `lane_count` items. `args` starts with an array and an index tuple."""
    value_type, index_types = argument_types[:2]
    assert value_type.layout == "C", "vector access requires a C-contiguous array"
    array = context.make_array(value_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, index_type, types.intp)
        for value, index_type in zip(cgutils.unpack_tuple(builder, args[1]), index_types, strict=True)
    ]
    pointer = cgutils.get_item_pointer(
        context, builder, value_type, array, index, boundscheck=context.enable_boundscheck
    )
    if context.enable_boundscheck:
        start, offset = (builder.ptrtoint(item_pointer, array.nitems.type) for item_pointer in (array.data, pointer))
        last = builder.add(builder.sdiv(builder.sub(offset, start), array.itemsize), array.nitems.type(lane_count - 1))
        cgutils.do_boundscheck(context, builder, last, array.nitems)
    return builder.bitcast(pointer, ir.VectorType(context.get_data_type(value_type.dtype), lane_count).as_pointer())


def emit_llvm_call(builder: Any, name: str, *vectors: Any) -> Any:
    """Return the result of the LLVM intrinsic `name` applied to `vectors`."""
    value_type = vectors[0].type
    function = ir.FunctionType(value_type, [value_type] * len(vectors))
    name = f"llvm.{name}.v{value_type.count}{value_type.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, function, name), vectors)


def emit_shuffle(builder: Any, items: Any, lane_indices: Any) -> Any:
    """Return an LLVM vector of the lanes of `items` at `lane_indices`."""
    return builder.shuffle_vector(
        items, items, ir.Constant(ir.VectorType(_INDEX, len(lane_indices)), list(lane_indices))
    )


def _emit_min(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _emit_max(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_broadcast(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return `args` as LLVM vectors, with each scalar broadcast to every lane."""
    vectors = []
    for value, value_type in zip(args, signature.args, strict=True):
        if not isinstance(value_type, VectorType):
            number = context.cast(builder, value, value_type, types.float32)
            single = builder.insert_element(ir.Constant(ir.VectorType(_FLOAT, 1), None), number, _INDEX(0))
            value = emit_shuffle(builder, single, [0] * signature.return_type.lane_count)
        vectors.append(value)
    return vectors


def _register_operator(function: Callable, operand_count: int, emit: Callable) -> None:
    """Register the typing and lowering of `function` for vector operands."""

    class Typing(AbstractTemplate):
        def generic(self, args: Any, _keywords: Any) -> Any:
            vectors = {value_type for value_type in args if isinstance(value_type, VectorType)}
            return vectors.pop()(*args) if len(vectors) == 1 and len(args) == operand_count else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_emit_broadcast(context, builder, signature, args))

    infer_global(function)(Typing)
    pairs = [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]
    for argument_types in pairs if operand_count == 2 else [(VectorType,)]:
        lower_builtin(function, *argument_types)(lower)


for _functions, _emit in (
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
    ((operator.truediv,), ir.IRBuilder.fdiv),
    ((min,), _emit_min),
    ((max,), _emit_max),
):
    for _function in _functions:
        _register_operator(_function, 2, _emit)
_register_operator(abs, 1, lambda builder, items: emit_llvm_call(builder, "fabs", items))
