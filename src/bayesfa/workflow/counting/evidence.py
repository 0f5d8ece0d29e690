"""The evidence for one more factor, from the largest eigenvalue that a fit leaves over.

With `ratio` = variables / rows, whitened noise has eigenvalues up to (1 + sqrt(ratio))^2. A factor of strength
t = loadings' noise^-1 loadings shows only if t > sqrt(ratio), and then at (1 + t)(1 + ratio / t).
"""

import math

import numpy as np

from bayesfa.arrays import Floats

_OFFSETS = np.geomspace(1e-6, 8.0, 80)  # in log strength: fine at the peak, however narrow that is


def noise_eigenvalues(variables: int, rows: int) -> Floats:
    """Return about the most that each eigenvalue of white noise reaches, by the Marchenko-Pastur law."""
    ratio, count, angles = (
        variables / rows,
        min(variables, rows),
        np.linspace(0.0, np.pi, 512, endpoint=False),
    )
    values = 1.0 + ratio + 2.0 * math.sqrt(ratio) * np.cos(angles)
    above = np.cumsum(np.sin(angles) ** 2 / values)
    return np.asarray(np.interp(np.arange(count) / count, above / above[-1], values))


def strength(eigenvalue: float, ratio: float) -> float:
    """Return the strength of the factor that would show at this eigenvalue, or the least that can show."""
    excess = max(eigenvalue - 1.0 - ratio, 2.0 * math.sqrt(ratio))
    return 0.5 * (excess + math.sqrt(max(excess**2 - 4.0 * ratio, 0.0)))


def log_bayes_factor(eigenvalue: float, variables: int, rows: float) -> float:
    """Return the log Bayes factor of one factor against whitened noise, in the limit of a large table.

    The factor's direction is uniform, and its strength t has the density sqrt(ratio) / t^2 above sqrt(ratio).
    The direction is integrated out by Laplace's method, and the strength numerically.
    """
    ratio = variables / rows
    best, least = strength(eigenvalue, ratio), math.sqrt(ratio)
    peak = best - ratio / best - (1.0 + ratio) * math.log(best) + ratio * math.log(ratio)
    peak += (ratio - 1.0) * (math.log1p(best) - math.log(best + ratio))
    t = np.maximum(best * np.exp(np.r_[-_OFFSETS[::-1], _OFFSETS]), least)
    fall = eigenvalue * (t - best) / ((1.0 + t) * (1.0 + best)) - ratio * np.log(t / best)
    fall += (ratio - 1.0) * (np.log1p(t) - math.log1p(best))
    mass = np.trapezoid(np.exp(np.minimum(0.5 * rows * fall, 0.0)) * least / t, np.log(t))
    return 0.5 * rows * peak + math.log(max(mass, 1e-300))
