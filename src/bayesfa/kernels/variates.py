"""Random draws that NumPy lacks, and overrelaxed steps.

An overrelaxed step leaves a distribution invariant like a fresh draw does, but lands on the far side of the
centre: a standard normal x becomes `relax * x + sqrt(1 - relax^2) * noise` with `relax` negative. Alternating
such steps carries a chain along a narrow ridge instead of letting it diffuse. Zero gives a fresh draw.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.elementary import exp, log
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, below, choose, positions, spread, store, total
from bayesfa.kernels.pool import Pool, gammas, normals, uniforms


@kernel
def normal(rng: Generator) -> float:
    """Draw N(0, 1). Callers share this one compiled copy of NumPy's generator."""
    return rng.standard_normal()


@kernel
def gamma(rng: Generator, shape: float) -> float:
    """Draw Gamma(shape, 1)."""
    boost = 1.0
    if shape < 1.0:
        boost = (1.0 - rng.random()) ** (1.0 / shape)
        shape += 1.0
    centre = shape - 1.0 / 3.0
    while True:
        x = normal(rng)
        root = 1.0 + x / math.sqrt(9.0 * centre)
        if root > 0.0:
            chance = rng.random()
            sure = chance < 1.0 - 0.0331 * x * x * x * x
            if sure or math.log(chance) < 0.5 * x * x + centre * (1.0 - root**3 + 3.0 * math.log(root)):
                return float(boost * centre * root * root * root)


@kernel
def gamma_steps(pool: Pool, current: Any, shape: float, relax: float) -> Any:
    """Take an overrelaxed step in each of some `Lanes` that leaves Gamma(shape, 1) invariant.

    It is a normal step on the cube-root scale, where the two densities nearly agree, with Metropolis' correction.
    """
    if relax == 0.0 or shape < 2.0:
        return gammas(pool, shape)
    centre = shape - 1.0 / 3.0
    width, ratio = math.sqrt(9.0 * centre), current / centre
    old = (exp(log(ratio) / 3.0) - 1.0) * width
    new = relax * old + math.sqrt(1.0 - relax * relax) * normals(pool)
    root = 1.0 + new / width
    cube = root * root * root
    gain = 0.5 * (new * new - old * old) + centre * (ratio - cube + log(cube / ratio))
    return choose(below(log(uniforms(pool)) - gain, 0.0) * below(0.0 - cube, 0.0), centre * cube, current)


@kernel
def gamma_step(pool: Pool, current: float, shape: float, relax: float) -> float:
    """Take one such step."""
    return float(total(choose(positions(0), 0.0, gamma_steps(pool, spread(current), shape, relax))))


@kernel
def truncated_normal(rng: Generator, lower: float, upper: float) -> float:
    """Draw N(0, 1) between two bounds, by whichever rejection scheme suits them."""
    sign = 1.0
    if -lower > upper:
        lower, upper, sign = -upper, -lower, -1.0
    if not lower < upper:
        return sign * lower
    nearest = max(lower, 0.0)
    if (upper - lower) * (nearest + 0.6) < 1.5:
        while True:
            x = lower + (upper - lower) * rng.random()
            if (x - nearest) * (x + nearest) <= 2.0 * rng.standard_exponential():
                return sign * x
    if lower < 0.4:
        while True:
            x = normal(rng)
            x = abs(x) if lower >= 0.0 else x
            if lower <= x <= upper:
                return sign * x
    rate = 0.5 * (lower + math.sqrt(lower * lower + 4.0))
    while True:
        x = lower + rng.standard_exponential() / rate
        if x <= upper and (x - rate) * (x - rate) <= 2.0 * rng.standard_exponential():
            return sign * x


@kernel
def bartlett(rng: Generator, pool: Pool, df: float, out: Floats, first: int) -> None:
    """Write a lower triangular root of a Wishart(df, I) draw into the last columns of `out`, from `first` on."""
    size = out.shape[0]
    for a in range(size):
        for b in range(0, size, LANES):
            drawn = normals(pool) * below(positions(b), a) if b < a else spread(0.0)
            store(out, (a, first + b), drawn)
        out[a, first + a] = math.sqrt(2.0 * gamma(rng, 0.5 * (df - a)))
