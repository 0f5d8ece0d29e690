"""The two kinds of mode that a small outcome variance brings: the factors follow the predictors, or the outcome."""

import numpy as np
from numpy.random import Generator

from bayesfa.data.problem import Problem
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.method import Job
from bayesfa.samplers.starts import Point, orient_start, principal_components, starting_points

_SCATTERED = 4
_LEAST_NOISE = 1e-3  # as a share of a variable's variance


def component_start(problem: Problem, spec: ModelSpec, rng: Generator) -> Point:
    """Start from the principal components of the variables, each in units of its rough noise."""
    return _start(problem.filled_in, spec, rng, through_outcome=False)


def outcome_start(problem: Problem, spec: ModelSpec, rng: Generator) -> Point:
    """Pass one factor through the outcome, and take the others from the components of what is left."""
    return _start(problem.filled_in, spec, rng, through_outcome=spec.n_factors > 0)


def _start(problem: Problem, spec: ModelSpec, rng: Generator, through_outcome: bool) -> Point:
    lengths = np.linalg.norm(problem.data, axis=1)
    data, spread = problem.data / lengths[:, None], lengths / np.sqrt(problem.residual_df)
    shares = problem.unexplained_shares
    if shares is None:
        leading = principal_components(data, min(spec.n_factors, len(data) // 3))
        shares = 1.0 - np.square(leading).sum(axis=1)
    sds = np.sqrt(np.maximum(shares, _LEAST_NOISE))[:, None]
    first = data @ data[-1:].T if through_outcome else data[:, :0]
    others = principal_components(
        (data - first @ data[-1:][: first.shape[1]]) / sds, spec.n_factors - first.shape[1]
    )
    # Leave the noise out. Spare columns that began by holding it would take long to hand it back.
    others *= np.sqrt(np.maximum(1.0 - 1.0 / (np.square(others).sum(axis=0) + 1e-12), 0.01))
    loadings = np.hstack([others * sds, first])
    noise = np.maximum(1.0 - np.square(loadings).sum(axis=1), _LEAST_NOISE)
    loadings += sds * rng.normal(0.0, min(0.02, problem.residual_df**-0.5), loadings.shape)
    loadings, correlations = orient_start(loadings, spec)
    return Point(loadings * spread[:, None], noise * spread**2, correlations)


def regression_starts(job: Job) -> list[Point]:
    """Return starts for both kinds of mode, and scattered ones for any others."""
    own = [start(job.problem, job.spec, job.rng) for start in 2 * [component_start, outcome_start]]
    return own + starting_points(job.problem.filled_in, job.spec, job.rng, _SCATTERED)
