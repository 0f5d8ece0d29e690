"""The noise variances."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, choose, load, spread, store, total
from bayesfa.kernels.pool import Pool
from bayesfa.kernels.slicing import Stretch, stretch
from bayesfa.kernels.variates import gamma_step, gamma_steps
from bayesfa.model.spec import ModelSpec

ORDINAL_NOISE = 0.5
"""An ordinal variable's latent scale is arbitrary. Fixing its noise here leaves a variance near one."""


class Noise(NamedTuple):
    """Variance j has the prior density x^(-shape - 1) exp(-level * rate[j] / x - pull[j] * x)."""

    precision: Floats
    free: Floats  # one or zero
    rate: Floats
    pull: Floats
    level: Floats  # one number
    shape: float
    level_floor: float  # zero if the level is fixed at one; otherwise it is exponential above this
    pooled: bool
    scale_df: Floats  # how many thresholds and terms of the mean an ordinal variable has; zero for the others
    scale_energy: Floats  # their sum of squares, each in its prior standard deviations
    rescaled: Floats  # by how much the variable's data have been multiplied, and those are yet to be


def start_noise(problem: Problem, spec: ModelSpec, variances: Floats) -> Noise:
    """Return the noise's state, starting from some variances."""
    ordinal = problem.rest.levels > 0
    free, variances = ~ordinal, np.where(ordinal, ORDINAL_NOISE, variances)
    if spec.outcome is not None:
        free[-1], variances[-1] = False, spec.outcome.variances[0]
    if spec.noise.pooled:
        variances[free] = variances[free].sum() / max(int(free.sum()), 1)
    shape, rate, pull, floor = spec.noise.density(problem)
    level = max(0.5 * float(np.min(variances / rate)), 2.0 * floor) if floor else 1.0
    scales = (
        np.where(ordinal, problem.rest.levels - 1.0 + problem.rank, 0.0),
        np.zeros(len(free)),
        np.ones(len(free)),
    )
    return Noise(
        1.0 / variances,
        free.astype(float),
        rate,
        pull,
        np.array([level]),
        shape,
        floor,
        spec.noise.pooled,
        *scales,
    )


@kernel
def _draw_precision(
    rng: Generator, pool: Pool, noise: Noise, j: int, count: float, squares: float, relax: float
) -> float:
    """A precision is gamma under an inverse gamma prior, and generalized inverse Gaussian under a half-normal."""
    current, shape = noise.precision[j], noise.shape + 0.5 * count
    rate = noise.level[0] * noise.rate[j] + 0.5 * squares
    if noise.pull[j] == 0.0:
        return float(gamma_step(pool, current * rate, shape, relax) / rate)
    target = Stretch(2.0 * shape, rate * current, 0.0, 0.0, noise.pull[j] / current, 0.0, math.inf)
    return float(current * stretch(rng, target) ** 2)


@kernel
def draw_noise(
    rng: Generator, pool: Pool, noise: Noise, squares: Floats, residual_df: float, relax: float
) -> None:
    """Draw the precisions given each variable's residual sum of squares, then their prior's level."""
    count = weight = 0.0
    if noise.pooled:
        pooled_squares, last = 0.0, -1
        for j in range(len(squares)):
            if noise.free[j]:
                count, pooled_squares, last = count + 1.0, pooled_squares + squares[j], j
        if last >= 0:
            shared = _draw_precision(rng, pool, noise, last, count * residual_df, pooled_squares, relax)
            count, weight = 1.0, noise.rate[last] * shared
            for j in range(len(squares)):
                noise.precision[j] = shared if noise.free[j] else noise.precision[j]
    elif noise.pull[0] > 0.0:  # such a prior has no level to learn
        for j in range(len(squares)):
            if noise.free[j]:
                noise.precision[j] = _draw_precision(rng, pool, noise, j, residual_df, squares[j], relax)
    else:
        counts = weights = spread(0.0)
        for j in range(0, len(squares), LANES):
            free, own, current = load(noise.free, (j,)), load(noise.rate, (j,)), load(noise.precision, (j,))
            rate = noise.level[0] * own + 0.5 * load(squares, (j,))
            drawn = gamma_steps(pool, current * rate, noise.shape + 0.5 * residual_df, relax) / rate
            store(noise.precision, (j,), choose(free, drawn, current))
            counts, weights = counts + free, weights + choose(free, own * drawn, 0.0)
        count, weight = total(counts), total(weights)
    if noise.level_floor > 0.0:
        level = noise.level[0]
        lower = noise.level_floor / level
        target = Stretch(1.0 + count * noise.shape, 0.0, (1.0 + weight) * level, 0.0, 0.0, lower, math.inf)
        noise.level[0] *= stretch(rng, target)
