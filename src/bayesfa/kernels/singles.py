"""Thirty-two single-precision floats handled as one value.

A `Singles` value takes `+ - * /` and `<` with another or with a float, and compiles to whatever vector instructions
the processor has. `read` and `write` address WIDTH neighbours on an array's last axis, which must be contiguous and
hold them all, and convert from and to the array's own type.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bayesfa.kernels.lanes import add_lanes, address_of, broadcast, call_llvm

WIDTH = 32
"""More than any processor's registers hold, so that it has other work while it waits for a result."""

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(32), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)


class Singles(types.Type):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__(name="Singles")


class Mask(types.Type):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__(name="Mask")


_singles, _mask = Singles(), Mask()
register_model(Singles)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(Mask)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLAGS))


def _floats(builder: Any, value: Any) -> Any:
    return (
        value if value.type == _FLOATS else broadcast(builder, builder.fptrunc(value, _FLOATS.element), WIDTH)
    )


def _words(number: int) -> Any:
    return _WORDS([number] * WIDTH)


def _define(operation: Any, result: Any, instruction: str, *first: str) -> None:
    operands = [(_singles, _singles), (_singles, types.float64), (types.float64, _singles)]
    type_callable(operation)(lambda _: lambda left, right: result if (left, right) in operands else None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*first, *(_floats(builder, value) for value in values))

    for pair in operands:
        lower_builtin(operation, *pair)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _singles, _instruction)
    _define(getattr(operator, "i" + _name), _singles, _instruction)
_define(operator.lt, _mask, "fcmp_ordered", "<")


@intrinsic  # type: ignore[untyped-decorator]
def read(typing: Any, array: Any, index: Any) -> Any:
    """Read from `array[index]` onwards."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(address_of(context, builder, signature, values, WIDTH)[0], align=1)
        return (builder.fptrunc if isinstance(array.dtype, types.Float) else builder.uitofp)(vector, _FLOATS)

    return _singles(array, index), emit


@intrinsic  # type: ignore[untyped-decorator]
def write(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write from `array[index]` onwards."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values, WIDTH)[0]
        vector = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        builder.store(builder.fpext(values[2], vector), address, align=1)
        return context.get_dummy_value()

    return types.none(array, index, value), emit


@intrinsic  # type: ignore[untyped-decorator]
def repeat(typing: Any, value: Any) -> Any:
    """Put one float in every lane."""
    return _singles(types.float64), lambda context, builder, signature, values: _floats(builder, values[0])


@intrinsic  # type: ignore[untyped-decorator]
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Take `chosen` in the lanes of the mask, and `otherwise` in the rest. Either may be one float."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *(_floats(builder, value) for value in values[1:]))

    return _singles(mask, chosen, otherwise), emit


@intrinsic  # type: ignore[untyped-decorator]
def anywhere(typing: Any, mask: Any) -> Any:
    """Tell whether the mask holds in any lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_mask), emit


def _extreme(comparison: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (_floats(builder, value) for value in values)
        return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)

    return intrinsic(lambda typing, left, right: (_singles(left, right), emit))


def _lanewise(name: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, f"llvm.{name}.v{WIDTH}f32", _FLOATS, *values)

    return intrinsic(lambda typing, value: (_singles(_singles), emit))


minimum, maximum, absolute, root = _extreme("<"), _extreme(">"), _lanewise("fabs"), _lanewise("sqrt")


@intrinsic  # type: ignore[untyped-decorator]
def total(typing: Any, value: Any) -> Any:
    """Add up the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(add_lanes(builder, values[0]), ir.DoubleType())

    return types.float64(_singles), emit


@intrinsic  # type: ignore[untyped-decorator]
def uniforms(typing: Any, streams: Any) -> Any:
    """Draw from (-1/2, 1/2) with one xoshiro128+ generator in each lane. `streams` is (4, WIDTH) of uint32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(streams)(context, builder, values[0]).data
        words = (builder.gep(data, [ir.IntType(32)(WIDTH * i)]) for i in range(4))
        places = [builder.bitcast(word, _WORDS.as_pointer()) for word in words]
        a, b, c, d = (builder.load(place, align=4) for place in places)
        bits = builder.or_(builder.ashr(builder.add(a, d), _words(7)), _words(1))  # odd, and so symmetric
        c, d = builder.xor(c, a), builder.xor(d, b)
        turned = builder.or_(builder.shl(d, _words(11)), builder.lshr(d, _words(21)))
        state = builder.xor(a, d), builder.xor(b, c), builder.xor(c, builder.shl(b, _words(9))), turned
        for place, word in zip(places, state, strict=True):
            builder.store(word, place, align=4)
        return builder.fmul(builder.sitofp(bits, _FLOATS), _FLOATS([2.0**-25] * WIDTH))

    return _singles(streams), emit
