"""The scale of an ordinal variable's latent values, which only its fixed noise ties down.

Rescaling the values together with the variable's loadings, thresholds and mean does for it what a draw of the noise
does for a continuous variable (parameter expansion; Liu and Wu 1999).
"""

import math

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import inlined, kernel
from bayesfa.kernels.linalg import add_row
from bayesfa.kernels.moves import FREE_BELOW, Factors
from bayesfa.kernels.variates import gamma_step
from bayesfa.samplers.gibbs.noise import Noise
from bayesfa.samplers.gibbs.scores import RootRows


@inlined
def scale_prior(factors: Factors, noise: Noise, j: int) -> tuple[float, float]:
    """Return how many parameters a rescaling changes, and the loadings' squares over their prior variances.

    The latter is beyond FREE_BELOW if a loading is pinned away from zero, which rules the move out.
    """
    count, energy = noise.scale_df[j], 0.0
    for a in range(len(factors.loadings)):
        count += factors.precision[a, j] < FREE_BELOW
        energy += factors.precision[a, j] * factors.loadings[a, j] ** 2
    return count, energy


@inlined
def rescale_variable(rows: RootRows, factors: Factors, noise: Noise, j: int, scale: float) -> None:
    """Multiply a variable's data and loadings, and note that its cells, thresholds and mean must follow."""
    for a in range(len(factors.loadings)):
        factors.loadings[a, j] *= scale
        factors.cross[a, j] *= scale
    add_row(rows.data, j, j, scale - 1.0)
    rows.squares[j] *= scale * scale
    noise.scale_energy[j] *= scale * scale
    noise.rescaled[j] *= scale


@kernel
def draw_scales(rows: RootRows, factors: Factors, noise: Noise, squares: Floats, relax: float) -> None:
    """The square of each ordinal variable's scale is gamma, given its residual sum of `squares`."""
    for j in range(len(squares)):
        if noise.scale_df[j] > 0.0:
            count, energy = scale_prior(factors, noise, j)
            if energy < FREE_BELOW:
                current = 0.5 * (energy + noise.scale_energy[j] + noise.precision[j] * squares[j])
                drawn = gamma_step(factors.pool, current, 0.5 * (count + factors.residual_df), relax)
                rescale_variable(rows, factors, noise, j, math.sqrt(drawn / current))
