"""The predictive distribution of the last variable, given the others."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from bayesfa.arrays import Floats, Ints
from bayesfa.data.table import Table
from bayesfa.kernels.threads import split
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.complete import regression
from bayesfa.model.rows.conditional import is_complete, visit
from bayesfa.model.rows.model import Conditional, fitted_variables, run, whiten, without_outcome

_MAX_STEPS = 100  # enough for bisection alone to reach rounding error


def outcome_moments(parameters: Parameters, table: Table, n_threads: int = 1) -> tuple[Floats, Floats]:
    """Return the last variable's mean and variance, each (draws, rows). Its own cells are ignored."""
    draws, variables = parameters.noise.shape
    mean, variance = np.empty((draws, len(table))), np.empty((draws, len(table)))
    predictors = whiten(without_outcome(parameters))
    complete, loadings = is_complete(predictors, table), predictors.loadings[:, -1:]

    def use(rows: Ints, conditional: Conditional) -> None:
        signal = (conditional.mean @ loadings.mT)[:, :, 0]
        mean[:, rows] = parameters.coefficients[:, :, -1] @ table.design[rows].T + signal
        variance[:, rows] = parameters.noise[:, -1:] + conditional.project(np.arange(len(rows)), loadings)

    visit(predictors, table, use, n_threads, wanted=~complete, covariance=True)
    if complete.any():
        coef, offset, residual_variance = regression(parameters, n_threads)
        positions, fitted = np.flatnonzero(complete), fitted_variables(parameters)[:-1]

        def work(block: slice) -> None:
            rows = positions[block]
            values = np.where(fitted, table.values[rows, :-1], 0.0)
            mean[:, rows] = coef @ values.T + offset @ table.design[rows].T
            variance[:, rows] = residual_variance[:, None]

        run(work, split(len(positions), variables + draws, least=32), n_threads)
    return mean, variance


def mixture_quantiles(
    mean: Floats, variance: Floats, probabilities: Sequence[float] | Floats, n_threads: int = 1
) -> Floats:
    """Return quantiles (rows, probabilities) of the equal mixture of the normals in each column."""
    if not all(0.0 < probability < 1.0 for probability in probabilities):
        raise ValueError("Probabilities must lie strictly between 0 and 1.")
    draws, rows = mean.shape
    quantiles = np.empty((rows, len(probabilities)))

    def work(block: slice) -> None:
        centre = mean[:, block].mean(axis=0)
        means, sds = (mean[:, block] - centre).T.copy(), np.sqrt(variance[:, block].T, order="C")
        for i, probability in enumerate(probabilities):
            # Only the lower tail of the distribution function keeps its precision.
            sign, tail = (1.0, probability) if probability <= 0.5 else (-1.0, 1.0 - probability)
            quantiles[block, i] = centre + sign * _lower_quantile(sign * means, sds, ndtri(tail))

    run(work, split(rows, draws), n_threads)
    return quantiles


def _lower_quantile(means: Floats, sds: Floats, deviate: float) -> Floats:
    """Solve ndtri(cdf(x)) = deviate for centred mixtures of shape (rows, draws).

    The left side is almost linear, so Newton's method needs two or three steps. Bisection takes over whenever
    a step leaves the bracket or fails to halve.
    """
    own = means + deviate * sds
    low, high = own.min(axis=1), own.max(axis=1)
    quantile: Floats = np.clip(deviate * np.sqrt((means * means + sds * sds).mean(axis=1)), low, high)
    tolerance, last_step = 1e-6 * sds.min(axis=1), high - low
    active = np.flatnonzero(high > low)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        units = 1.0 / np.maximum(sds, 1e-150)
        for _ in range(_MAX_STEPS):
            if not len(active):
                break
            x, unit = quantile[active], units[active]
            z = (x[:, None] - means[active]) * unit
            reached = ndtri(ndtr(z).mean(axis=1))
            slope = (np.exp(0.5 * (reached[:, None] ** 2 - z * z)) * unit).mean(axis=1)
            low[active] = np.where(reached <= deviate, x, low[active])
            high[active] = np.where(reached >= deviate, x, high[active])
            step = (deviate - reached) / slope
            good = (
                (low[active] <= x + step)
                & (x + step <= high[active])
                & (2.0 * abs(step) <= last_step[active])
            )
            quantile[active] = np.where(good, x + step, 0.5 * (low[active] + high[active]))
            last_step[active] = abs(quantile[active] - x)
            active = active[last_step[active] > tolerance[active]]
    return quantile
