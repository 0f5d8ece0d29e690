"""How the eigenvalues of a sample behave, with and without a factor.

With `ratio` = variables / rows, whitened noise has eigenvalues up to (1 + sqrt(ratio))^2. A factor of strength
t = loadings' noise^-1 loadings shows only if t > sqrt(ratio), and then at (1 + t)(1 + ratio / t).
"""

import math

import numpy as np

from bayesfa.arrays import Floats

_TRACY_WIDOM_CRITICAL, _TRACY_WIDOM_SD = 1.45, 1.27  # that law's 97.5th percentile and standard deviation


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


def strength(eigenvalue: Floats | float, ratio: float) -> Floats:
    """Return the strength of the factor that would show at this eigenvalue, or the least that can show."""
    excess = np.maximum(eigenvalue - 1.0 - ratio, 2.0 * math.sqrt(ratio))
    return np.asarray(0.5 * (excess + np.sqrt(np.maximum(excess**2 - 4.0 * ratio, 0.0))))


def critical_eigenvalue(variables: int, rows: float) -> float:
    """Return what the largest eigenvalue of white noise passes in 2.5% of samples."""
    edge, scale = _tracy_widom(variables, rows)
    return edge + _TRACY_WIDOM_CRITICAL * scale


def log_standard_error(eigenvalue: float, variables: int, rows: float) -> float:
    """Return the standard error of the log of the largest eigenvalue, for normal rows.

    A factor's own error vanishes as it sinks into the noise, whose error then takes over.
    """
    ratio, (edge, scale) = variables / rows, _tracy_widom(variables, rows)
    t = float(strength(eigenvalue, ratio))
    own = 2.0 * (1.0 + t) ** 2 * max(1.0 - ratio / t**2, 0.0) / rows
    return math.sqrt(own + (_TRACY_WIDOM_SD * scale) ** 2) / max(eigenvalue, edge)


def _tracy_widom(variables: int, rows: float) -> tuple[float, float]:
    """Return the location and scale of the largest eigenvalue of white noise."""
    a, b = math.sqrt(rows - 0.5), math.sqrt(variables - 0.5)
    return (a + b) ** 2 / rows, (a + b) * math.cbrt(1.0 / a + 1.0 / b) / rows
