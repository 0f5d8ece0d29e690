"""The mass and moments of a standard normal between two bounds, in eight lanes at once.

Everything is written in terms of the mean excess over a bound, E[x - bound | x > bound], which neither
underflows nor cancels however far out the bound is.
"""

import math
from typing import Any

import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial import chebyshev

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, spread

_PEAK = 1.0 / math.sqrt(2.0 * math.pi)
_KNEE = 4.0  # the bound that maps to the middle of the polynomial's range
_NARROWEST = 1e-10  # tied thresholds still enclose this much


@intrinsic  # type: ignore[untyped-decorator]
def if_negative(typing: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    """Take `chosen` in the lanes where `test` is negative, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", values[0], values[0].type(None)), *values[1:])

    return test(test, test, test), emit


def _lanewise(name: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = cgutils.ir.FunctionType(values[0].type, [values[0].type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, values)

    return intrinsic(lambda typing, value: (value(value), emit))


exp, log, absolute = _lanewise("exp"), _lanewise("log"), _lanewise("fabs")


def _scaled_excess(positions: Floats) -> Floats:
    """Return (bound + knee) * mean excess, for the bounds from 0 to infinity that map onto (-1, 1)."""
    bounds = _KNEE * (1.0 + positions) / (1.0 - positions)
    excess = np.zeros_like(bounds)
    for depth in range(200, 0, -1):  # Laplace's continued fraction, which is slow to converge near zero
        excess = depth / (bounds + excess)
    for i in np.flatnonzero(bounds < 1.5):
        x = bounds[i]
        excess[i] = 2.0 * _PEAK * math.exp(-0.5 * x * x) / math.erfc(x / math.sqrt(2.0)) - x
    return (bounds + _KNEE) * excess


_NODES = np.cos(np.pi * (np.arange(26) + 0.5) / 26)
_POLYNOMIAL = tuple(chebyshev.cheb2poly(chebyshev.chebfit(_NODES, _scaled_excess(_NODES), 25))[::-1].tolist())


@kernel
def _mean_excess(bound: Any) -> Any:
    """Return E[x - bound | x > bound] for a bound that isn't negative."""
    reciprocal = 1.0 / (bound + _KNEE)
    position = (bound - _KNEE) * reciprocal
    square = position * position
    odd = even = spread(0.0)
    for i in range(0, len(_POLYNOMIAL), 2):
        odd = odd * square + _POLYNOMIAL[i]
        even = even * square + _POLYNOMIAL[i + 1]
    return (odd * position + even) * reciprocal


@kernel
def truncated_moments(lower: Any, upper: Any) -> tuple[Any, Any, Any, Any]:
    """Return the mean, the variance, and the mass as two numbers: it is scale * exp(power).

    The bounds must be finite, and so must their squares.
    """
    zero, one = spread(0.0), spread(1.0)
    # Reflect the interval so that `near` is the bound with the higher density, and `far` is positive.
    middle = lower + upper
    near = if_negative(middle, 0.0 - upper, lower)
    width = upper - lower
    width = if_negative(width - _NARROWEST, spread(_NARROWEST), width)
    far = near + width

    power = -0.5 * near * near
    density = _PEAK * exp(if_negative(near, power, zero))
    excess = _mean_excess(absolute(near))
    hazard = absolute(near) + excess
    tail = density / hazard
    tail = if_negative(near, 1.0 - tail, tail)
    hazard = if_negative(near, density / tail, hazard)
    excess = if_negative(near, hazard - near, excess)

    # Take away what lies beyond the far bound.
    far_excess = _mean_excess(far)
    drop = exp(-0.5 * width * absolute(middle))
    beyond = drop * hazard / (far + far_excess)
    inflation = 1.0 / (1.0 - beyond)
    excess = (excess - beyond * (width + far_excess)) * inflation
    mean = hazard * (1.0 - drop) * inflation
    variance = 1.0 - mean * excess - hazard * drop * inflation * width
    variance = if_negative(variance, zero, if_negative(1.0 - variance, one, variance))
    return if_negative(middle, 0.0 - mean, mean), variance, tail / inflation, if_negative(near, zero, power)
