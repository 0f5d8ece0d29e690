"""The variables' covariance with no model for it, which is what a factor model is judged against.

For complete rows that is the sample's. With latent cells it is estimated from all that the rows say, by a chain that
alternates between the cells and an unrestricted covariance. The fitted model's own latent values would not do: they
lean towards it, and would hide its misfit. The chain has a seed of its own, so the same rows give the same result.

Where much is hidden, an unrestricted covariance follows the noise further than its own spread admits, and can drift
to a singular one. So the chain is steadied by a few imaginary rows, at most one a variable, which have the data's
leading factors.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.linalg import lapack

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.jit import entry
from bayesfa.kernels.threads import Tick
from bayesfa.samplers.latent.completion import Completion, draw_rows, make_completion
from bayesfa.samplers.latent.tiles import Latent, lay_out

MOST_VARIABLES = 1000

_BATCH, _SETTLING, _FEWEST, _MOST = 25, 2, 6, 80  # sweeps; and then batches
_ENOUGH = 150.0  # effective draws of the average entry
_FACTOR_STEPS = 8
_SECONDS = 3.0  # nominal
_MOST_ERRORS, _ERROR_VALUES = 300, 3e6


@dataclass(frozen=True)
class Saturated:
    """The covariance of the variables that took part in a fit, given any covariates.

    Attributes
    ----------
    eigenvalues : array
        Of the correlations, in decreasing order.
    correlation : array of shape (variables, variables), or None if the data are wide
    spread : array of shape (variables,), or None
        The standard deviations in the data's units; one for an ordinal variable.
    errors : array of shape (replicates, entries), or None
        Replicates of the estimate's error, for the lower triangle of the covariance over `spread`. Complete rows
        need none, since theirs follow from the correlations.
    caveat : str
        Why the correlations can't be relied on, if they can't.
    """

    eigenvalues: Floats
    correlation: Floats | None = None
    spread: Floats | None = None
    errors: NDArray[np.float32] | None = None
    caveat: str = ""


def saturate(problem: Problem, tick: Tick) -> Saturated:
    """Estimate the covariance."""
    if problem.variables >= problem.residual_df or problem.variables > MOST_VARIABLES:
        data = problem.filled_in.data / np.linalg.norm(problem.filled_in.data, axis=1, keepdims=True)
        return Saturated(
            np.linalg.eigvalsh(data.T @ data if len(data) > data.shape[1] else data @ data.T)[::-1].copy()
        )
    covariance, errors, caveat = problem.data @ problem.data.T / problem.residual_df, None, ""
    if problem.latent:
        sample = problem.subsample("given")
        covariance, errors = _run_chain(sample if sample.variables == problem.variables else problem, tick)
        seen = (~problem.rest.missing).astype(np.float32)
        if unseen := int(np.sum(seen.T @ seen + problem.data.shape[1] == 0)) // 2:
            caveat = f"{unseen:,} pairs of variables share no row, so their correlations are unknown."
    spread = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(spread, spread)
    return Saturated(
        np.linalg.eigvalsh(correlation)[::-1].copy(), correlation, spread * problem.unit, errors, caveat
    )


@entry
def _complete(rng: Generator, state: Completion, relax: float) -> None:
    draw_rows(rng, state, relax, state.scatter)


def set_covariance(latent: Latent, covariance: Floats) -> None:
    """Let the cells be drawn under any covariance, given a root with a row for each variable."""
    precision = np.linalg.inv(covariance)
    latent.precision[:] = 1.001 * np.abs(precision).sum(axis=1)
    latent.root[:] = lapack.dpotrf(np.diag(latent.precision) - precision)[0]


def draw_covariance_root(rng: Generator, scatter: Floats, rows: float) -> Floats:
    """Return a root of an inverse Wishart draw whose mean is scatter / rows."""
    size = len(scatter)
    bartlett = np.tril(rng.standard_normal((size, size)), -1)
    bartlett[np.diag_indices(size)] = np.sqrt(rng.chisquare(rows + size + 1 - np.arange(size)))
    return np.asarray(lapack.dpotrf(scatter, lower=1)[0] @ lapack.dtrtri(bartlett, lower=1)[0].T)


def _step(
    rng: Generator, state: Completion, problem: Problem, prior: Floats, prior_rows: float
) -> tuple[Floats, Floats]:
    """Draw the cells, and then an inverse Wishart covariance and the means.

    Returns the mean of that covariance and the draw, both on the scale of the completed rows' own. `prior` is the
    covariance of the imaginary rows.
    """
    latent, size, levels = state.latent, problem.variables, problem.rest.levels
    _complete(rng, state, -1.0)
    scatter = np.tril(state.scatter) + np.tril(state.scatter, -1).T - state.cross @ state.cross.T
    units = np.sqrt(scatter.diagonal() / prior.diagonal() / problem.residual_df)
    scatter += prior_rows * prior * np.outer(units, units) + np.diag(1e-9 * scatter.diagonal())
    rows = problem.residual_df + prior_rows
    excess = max(rows - size - 1, 3.0)
    root = draw_covariance_root(rng, scatter, excess)
    latent.means[:] += state.cross + root @ rng.standard_normal(state.cross.shape)

    # Nothing fixes a binary item's scale. The thresholds of other items stay where their own shares put them.
    scale = np.where(levels == 2, 1.0 / np.linalg.norm(root, axis=1), 1.0)
    latent.slope[:], latent.thresholds[:] = (
        scale[:, None],
        latent.thresholds * scale.repeat(np.maximum(levels - 1, 0)),
    )
    latent.means[:] *= scale[:, None]
    covariance = root @ root.T
    set_covariance(state.latent, covariance * np.outer(scale, scale))
    return _standardized(scatter / rows, levels > 0), _standardized(covariance * excess / rows, levels > 0)


def _leading_factors(covariance: Floats, count: int) -> Floats:
    """Return a covariance with the same variances, and the correlations that some factors give."""
    variances = noise = covariance.diagonal()
    for _ in range(_FACTOR_STEPS):
        values, vectors = np.linalg.eigh(covariance / np.sqrt(np.outer(noise, noise)))
        loadings = (
            np.sqrt(noise)[:, None]
            * (vectors * np.sqrt(np.maximum(values - 1.0, 0.0)))[:, len(values) - count :]
        )
        noise = np.maximum(variances - np.square(loadings).sum(axis=1), 1e-9 * variances)
    return np.asarray(loadings @ loadings.T + np.diag(noise))


def _standardized(covariance: Floats, ordinal: NDArray[np.bool_]) -> Floats:
    spread = np.where(ordinal, np.sqrt(covariance.diagonal()), 1.0)
    return np.asarray(covariance / spread / spread[:, None])


def _run_chain(problem: Problem, tick: Tick) -> tuple[Floats, NDArray[np.float32]]:
    """Return the mean covariance, and replicates of its error. The run goes on until its own error is slight."""
    rng, size = np.random.default_rng(0), problem.variables
    state, lower = make_completion(problem, lay_out(problem), size, True, rng), np.tril_indices(size)
    covariance = problem.filled_in.data @ problem.filled_in.data.T / problem.residual_df
    shown, spread = np.minimum(covariance.diagonal() / problem.variance, 1.0), np.sqrt(covariance.diagonal())
    factors = min(int(np.sum(np.linalg.eigvalsh(covariance / np.outer(spread, spread)) > 1.0)), size // 3)
    prior_rows = size * (1.0 - shown.mean() ** 2)
    covariance += np.diag(problem.variance * np.maximum(1.0 - shown, 1e-6))
    set_covariance(state.latent, covariance)
    cost = 1e-9 * size * (len(problem.rest) * (3.0 + 0.2 * size) + 0.2 * size**2)
    most = int(np.clip(_SECONDS / (_BATCH * cost), _FEWEST, _MOST))
    wanted = int(np.clip(_ERROR_VALUES / len(lower[0]), 24, _MOST_ERRORS))
    means: list[Floats] = []
    draws, spacing, effective = [], max(_FEWEST * _BATCH // wanted, 1), 0.0
    while len(means) < _FEWEST or (len(means) < most and effective < _ENOUGH):
        total, own, prior = np.zeros((size, size)), [], _leading_factors(covariance, factors)
        for sweep in range(_BATCH):
            completed, drawn = _step(rng, state, problem, prior, prior_rows)
            total += completed / _BATCH
            own += [drawn[lower].astype(np.float32)] * (sweep % spacing == 0)
            tick(0)
        means.append(total)
        draws.append(own)
        first = max(min(_SETTLING, len(means) - 1), len(means) // 5)
        covariance = np.mean(means[first:], axis=0)
        if len(means) >= _FEWEST:
            errors = np.concatenate(draws[first:])
            error_of_mean = np.var(means[first:], axis=0, ddof=1)[lower] / (len(means) - first)
            effective = errors.var(axis=0, dtype=np.float64).sum() / max(error_of_mean.sum(), 1e-300)
    errors, spread = errors - errors.mean(axis=0), np.sqrt(covariance.diagonal())
    # The draws' spread about their own mean lacks that mean's error, which the estimate has on top of the sample's.
    # And for the pairs of cells that are shown, an inverse Wishart is wider than the sampling error.
    inflation = (1.0 + 2.0 / effective) * max(1.0 - (size - prior_rows) / problem.residual_df, 0.05)
    errors = errors[np.linspace(0, len(errors) - 1, min(wanted, len(errors))).astype(int)] * np.sqrt(
        inflation
    )
    return covariance, (errors / np.outer(spread, spread)[lower]).astype(np.float32)
