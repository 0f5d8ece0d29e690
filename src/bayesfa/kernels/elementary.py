"""Polynomials, exponentials and logarithms of `Lanes` and `Singles`, with no branch and no call to a library."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import inlined
from bayesfa.kernels.lanes import call_llvm, clip


def _layout(vector: Any) -> tuple[Any, Callable[[Any], Any], Any]:
    """Return the type of integers as wide as a vector's floats, a maker of such constants, and the floats' format."""
    form = np.finfo(np.float32 if vector.element == ir.FloatType() else np.float64)
    words = ir.VectorType(ir.IntType(form.bits), vector.count)
    return words, lambda number: words([int(number)] * vector.count), form


def interpolate(function: Callable[[Floats], Floats], degree: int, low: float, high: float) -> Any:
    """Return a function of vectors: the polynomial that agrees with `function` at Chebyshev's nodes."""
    coefficients = Chebyshev.interpolate(function, degree, [low, high]).convert(kind=Polynomial).coef

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        power, vector = values[0], values[0].type
        fused = f"llvm.fmuladd.v{vector.count}f{_layout(vector)[2].bits}"
        # Pairing the terms (Estrin's scheme) leaves fewer products that must wait for one another.
        terms = [vector([float(c)] * vector.count) for c in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            paired = [call_llvm(builder, fused, vector, b, power, a) for a, b in pairs]
            terms, power = paired + terms[2 * len(paired) :], builder.fmul(power, power)
        return terms[0]

    return intrinsic(lambda typing, value: (value(value), emit))


@intrinsic  # type: ignore[untyped-decorator]
def split_power(typing: Any, value: Any) -> Any:
    """Return 2^n and x - n, where n is x without its fraction. The power must be a normal float."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0].type
        words, word, form = _layout(vector)
        whole = builder.fptosi(values[0], ir.VectorType(ir.IntType(32), vector.count))
        biased = builder.add(builder.sext(whole, words), word(form.maxexp - 1))
        power = builder.bitcast(builder.shl(biased, word(form.nmant)), vector)
        fraction = builder.fsub(values[0], builder.sitofp(whole, vector))
        return context.make_tuple(builder, signature.return_type, [power, fraction])

    return UniTuple(value, 2)(value), emit


@intrinsic  # type: ignore[untyped-decorator]
def split_logarithm(typing: Any, value: Any) -> Any:
    """For a positive x, return n and x / 2^n, which lies between the square roots of 1/2 and of 2."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0].type
        words, word, form = _layout(vector)
        bits = builder.bitcast(values[0], words)
        root_of_half = word(np.array(math.sqrt(0.5), form.dtype).view(f"i{form.bits // 8}"))
        whole = builder.ashr(builder.sub(bits, root_of_half), word(form.nmant))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(whole, word(form.nmant))), vector)
        whole = builder.trunc(whole, ir.VectorType(ir.IntType(32), vector.count))
        return context.make_tuple(builder, signature.return_type, [builder.sitofp(whole, vector), mantissa])

    return UniTuple(value, 2)(value), emit


def log_slope(degree: int) -> Any:
    """Return log(1 + x) / x as a polynomial, for x one less than a mantissa from `split_logarithm`."""
    return interpolate(lambda x: np.log1p(x) / x, degree, math.sqrt(0.5) - 1.0, math.sqrt(2.0) - 1.0)


_power_of_two, _log_slope = interpolate(np.exp2, 11, -1.0, 1.0), log_slope(13)


@inlined
def exp(x: Any) -> Any:
    """Return the exponential of `Lanes`, to eleven digits. Beyond 300 either way, x counts as 300."""
    power, fraction = split_power(clip(x, -300.0, 300.0) * (1.0 / math.log(2.0)))
    return power * _power_of_two(fraction)


@inlined
def log(x: Any) -> Any:
    """Return the logarithm of positive `Lanes`, to eleven digits. It is finite for any others."""
    whole, mantissa = split_logarithm(x)
    return whole * math.log(2.0) + (mantissa - 1.0) * _log_slope(mantissa - 1.0)
