"""Eight floats handled as one value.

The sampler's inner loops run over as few as nine variables, too short for the compiler's own vectorizer to pay.
A `Lanes` value takes `+ - * /` with another or with a float, and compiles to whatever vector instructions the
processor has. `load` and `store` address eight neighbours on an array's last axis, which must be contiguous,
and stop at its end. `load_whole` and `store_whole` are quicker where all eight are known to exist.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(64), LANES)
_CHEAP_MASKS = "+avx2" in get_host_cpu_features()  # a masked load then costs less than a branch around it


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return zeros that begin at a cache line, so that fewer loads straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    first = -spare.ctypes.data % 64
    return spare[first : first + size].view(dtype).reshape(shape)


class Lanes(types.Type):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def broadcast(builder: Any, value: Any, width: int = LANES) -> Any:
    """Emit a vector with one value in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    vector = ir.VectorType(value.type, width)(ir.Undefined)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), width)(None))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _define_arithmetic(operation: Any, instruction: str) -> None:
    operands = [(_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]
    type_callable(operation)(lambda _: lambda left, right: _lanes if (left, right) in operands else None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*(broadcast(builder, value) for value in values))

    for pair in operands:
        lower_builtin(operation, *pair)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, "i" + _name), _instruction)


def address_of(
    context: Any, builder: Any, signature: Any, values: Any, width: int = LANES
) -> tuple[Any, Any]:
    """Emit a pointer to the vector at an array's index, and the number of elements from there to the row's end."""
    array_type, index_type = signature.args[:2]
    if array_type.layout == "F" and array_type.ndim > 1:
        raise TypeError("Lanes lie along the last axis, so a Fortran-ordered array can't be used.")
    array = context.make_array(array_type)(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1])
    index = [context.cast(builder, i, kind, types.intp) for i, kind in zip(index, index_type, strict=True)]
    address = cgutils.get_item_pointer(context, builder, array_type, array, index)
    left = builder.sub(builder.extract_value(array.shape, array_type.ndim - 1), index[-1])
    return builder.bitcast(
        address, ir.VectorType(context.get_data_type(array_type.dtype), width).as_pointer()
    ), left


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """Return the first element's address, whether all eight exist, and a mask of those that do."""
    address, left = address_of(context, builder, signature, values)
    mask = builder.icmp_signed("<", _INDICES(list(range(LANES))), broadcast(builder, left))
    whole = builder.icmp_signed(">=", left, left.type(LANES))
    return address, whole, mask


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read from `array[index]` onwards, with zeros past the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, whole, mask = _locate(context, builder, signature, values)
        arguments = address, ir.IntType(32)(8), mask, _VECTOR(None)
        if _CHEAP_MASKS:
            return call_llvm(builder, "llvm.masked.load.v8f64.p0", _VECTOR, *arguments)
        result = cgutils.alloca_once(builder, _VECTOR)
        with builder.if_else(whole, likely=True) as (inside, at_end):
            with inside:
                builder.store(builder.load(address, align=8), result)
            with at_end:
                builder.store(call_llvm(builder, "llvm.masked.load.v8f64.p0", _VECTOR, *arguments), result)
        return builder.load(result)

    return _lanes(array, index), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write from `array[index]` onwards, and nothing past the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, whole, mask = _locate(context, builder, signature, values)
        with builder.if_else(whole, likely=True) as (inside, at_end):
            with inside:
                builder.store(values[2], address, align=8)
            with at_end:
                arguments = values[2], address, ir.IntType(32)(8), mask
                call_llvm(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), *arguments)
        return context.get_dummy_value()

    return types.none(array, index, value), emit


@intrinsic  # type: ignore[untyped-decorator]
def load_whole(typing: Any, array: Any, index: Any) -> Any:
    """Read from `array[index]` onwards."""
    return _lanes(array, index), lambda *site: site[1].load(address_of(*site)[0], align=8)


@intrinsic  # type: ignore[untyped-decorator]
def store_whole(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write from `array[index]` onwards."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], address_of(context, builder, signature, values)[0], align=8)
        return context.get_dummy_value()

    return types.none(array, index, value), emit


def add_lanes(builder: Any, sums: Any) -> Any:
    """Emit the sum of a vector's lanes, half onto half."""
    while (half := sums.type.count // 2) > 0:
        picks = (ir.VectorType(ir.IntType(32), half)(list(range(i, i + half))) for i in (0, half))
        sums = builder.fadd(*(builder.shuffle_vector(sums, sums, pick) for pick in picks))
    return builder.extract_element(sums, ir.IntType(32)(0))


@intrinsic  # type: ignore[untyped-decorator]
def spread(typing: Any, value: Any) -> Any:
    """Put one float in every lane."""
    return _lanes(types.float64), lambda context, builder, signature, values: broadcast(builder, values[0])


@intrinsic  # type: ignore[untyped-decorator]
def total(typing: Any, value: Any) -> Any:
    """Add up the lanes."""
    return types.float64(_lanes), lambda context, builder, signature, values: add_lanes(builder, values[0])


@intrinsic  # type: ignore[untyped-decorator]
def root(typing: Any, value: Any) -> Any:
    """Take each lane's square root."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "llvm.sqrt.v8f64", _VECTOR, *values)

    return _lanes(_lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def below(typing: Any, value: Any, limit: Any) -> Any:
    """Give 1 in the lanes that are under a limit, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered("<", values[0], broadcast(builder, values[1])), _VECTOR)

    return _lanes(_lanes, types.float64), emit


@intrinsic  # type: ignore[untyped-decorator]
def clip(typing: Any, value: Any, low: Any, high: Any) -> Any:
    """Bring each lane between two floats. A NaN stays."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = values[0]
        for comparison, limit in zip("<>", (broadcast(builder, own) for own in values[1:]), strict=True):
            result = builder.select(builder.fcmp_ordered(comparison, result, limit), limit, result)
        return result

    return _lanes(_lanes, types.float64, types.float64), emit


@intrinsic  # type: ignore[untyped-decorator]
def choose(typing: Any, flags: Any, chosen: Any, otherwise: Any) -> Any:
    """Take `chosen` in the lanes whose flag is not zero, and `otherwise` in the rest. Either may be one float."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.fcmp_ordered("!=", values[0], _VECTOR(None))
        return builder.select(mask, *(broadcast(builder, value) for value in values[1:]))

    return _lanes(flags, chosen, otherwise), emit


@intrinsic  # type: ignore[untyped-decorator]
def positions(typing: Any, first: Any) -> Any:
    """Count from `first` through the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(broadcast(builder, values[0]), _VECTOR([float(i) for i in range(LANES)]))

    return _lanes(types.float64), emit
