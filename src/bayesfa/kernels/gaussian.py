"""The standard normal distribution on `Singles`, with no branch and no call to a library.

Each function is a polynomial in a well-chosen argument, interpolated at Chebyshev's nodes when this file loads.
"""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx, ndtri

from bayesfa.arrays import Floats
from bayesfa.kernels.elementary import interpolate, log_slope, split_logarithm, split_power
from bayesfa.kernels.jit import inlined
from bayesfa.kernels.singles import absolute, maximum, minimum, root, where

FAR_TAIL = 5.0
"""An interval that lies wholly beyond this many standard deviations is too improbable for `reflect_within`."""

_REACH = 9.0  # standard deviations; the mass beyond is under 1e-12 of that of any interval in use
_LEAST_SHARE = 2.0**-25
_BEND = 0.3  # of the argument 1 / (1 + bend * x), which brings a half-line into an interval


def _tail_over_density(y: Floats) -> Floats:
    return np.asarray(0.5 * erfcx((1.0 / (y + 0.6) - 1.0) / _BEND / math.sqrt(2.0)) / (y + 0.6))


def _quantile_over_depth(y: Floats) -> Floats:
    depth = 3.0 * (y + 1.0)
    product = np.exp(-depth * depth)
    return np.asarray(-ndtri(0.5 * product / (1.0 + np.sqrt(-np.expm1(-depth * depth)))) / depth)


_power_of_two = interpolate(np.exp2, 5, -1.0, 0.0)
_log_slope = log_slope(7)
_tail = interpolate(_tail_over_density, 7, 1.0 / (1.0 + _BEND * _REACH) - 0.6, 0.4)
_stretch = interpolate(_quantile_over_depth, 13, -1.0, 1.0)


@inlined
def cdf(x: Any) -> Any:
    """Return the distribution function, to a few parts in a million of itself as far as the lower tail reaches."""
    distance = minimum(absolute(x), _REACH)
    power, fraction = split_power(distance * distance * (-0.5 / math.log(2.0)))
    y = 1.0 / (1.0 + _BEND * distance)
    tail = power * _power_of_two(fraction) * (y * _tail(y - 0.6))
    return where(x < 0.0, tail, 1.0 - tail)


@inlined
def quantile(p: Any) -> Any:
    """Return the inverse of `cdf`, for p from 1e-16 to just under 1. It is nearly linear in sqrt(-log 4p(1 - p))."""
    whole, mantissa = split_logarithm(4.0 * p * maximum(1.0 - p, _LEAST_SHARE))
    excess, centred = mantissa - 1.0, 2.0 * p - 1.0
    excess = where(absolute(centred) < 0.5, 0.0 - centred * centred, excess)  # or rounding would be magnified
    depth = root(whole * -math.log(2.0) - excess * _log_slope(excess))
    size = depth * _stretch(depth * (1.0 / 3.0) - 1.0)
    return where(centred < 0.0, 0.0 - size, size)


@inlined
def reflect_within(x: Any, lower: Any, upper: Any, jitter: Any, one_sided: bool) -> Any:
    """Take an overrelaxed step of a standard normal between two bounds, of which one is infinite if `one_sided`.

    The value's share of the interval's mass goes from u to 1 - u + jitter, folded back at the ends. Any symmetric
    jitter leaves the distribution invariant, and one that is uniform on (-1, 1) gives a fresh draw.
    """
    # The interval is mirrored towards the lower tail, where its probabilities don't cancel.
    sign = where(lower + upper < 0.0, 1.0, -1.0)
    lower, upper = minimum(sign * lower, sign * upper), maximum(sign * lower, sign * upper)
    high = cdf(upper)
    low = 0.0 * high if one_sided else cdf(lower)
    mass = high - low
    share = absolute(high - cdf(sign * x) + jitter * mass)
    return sign * quantile(low + maximum(minimum(share, 2.0 * mass - share), _LEAST_SHARE * mass))
