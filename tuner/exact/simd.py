"""Vector and bit operations that numba would not find. They are plain LLVM, not tied to one processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# How many values `above` compares at once: one per bit of its result.
WIDTH = 64


def _vector_address(context: Any, builder: Any, array: Any, arguments: Any, vector: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def _vector(builder: Any, values: Any) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, len(values)), None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


@intrinsic
def add_pair(_: Any, array: Any, offset: Any, first: Any, second: Any) -> Any:
    """`array[offset : offset + 2] += first, second`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = _vector(builder, arguments[2:])
        address = _vector_address(context, builder, array, arguments, pair.type)
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, types.uint64, types.int64, types.int64), generate


@intrinsic
def store_eight(_: Any, array: Any, offset: Any, eight_bytes: Any, base: Any) -> Any:
    """`array[offset : offset + 8] = base + eight_bytes`, for a uint32 array and the bytes of a uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        bases = _vector(builder, [arguments[3]] * 8)
        widened = builder.zext(builder.bitcast(arguments[2], ir.VectorType(ir.IntType(8), 8)), bases.type)
        address = _vector_address(context, builder, array, arguments, bases.type)
        builder.store(builder.add(bases, widened), address, align=4)

    return types.void(array, types.uint64, types.uint64, types.uint32), generate


@intrinsic
def above(_: Any, array: Any, offset: Any, threshold: Any) -> Any:
    """A mask whose bit i says whether `array[offset + i] > threshold`, for a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        thresholds = _vector(builder, [arguments[2]] * WIDTH)
        values = builder.load(_vector_address(context, builder, array, arguments, thresholds.type), align=4)
        return builder.bitcast(builder.fcmp_ordered(">", values, thresholds), ir.IntType(WIDTH))

    return types.uint64(array, types.uint64, types.float32), generate


@intrinsic
def count_ones(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate


@intrinsic
def lowest_one(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that has one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(True))

    return types.uint64(types.uint64), generate
