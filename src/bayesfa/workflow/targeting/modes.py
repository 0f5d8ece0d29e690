"""The two kinds of mode that a small outcome variance brings: the factors follow the predictors, or the outcome."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bayesfa.data.problem import Problem
from bayesfa.model.spec import Model
from bayesfa.samplers.starts import Point, orient_start, principal_components
from bayesfa.workflow.targeting.noise import unexplained_shares

_LEAST_NOISE = 1e-3  # as a share of a variable's variance


def component_start(problem: Problem, model: Model, rng: Generator) -> Point:
    """Start from the principal components of the variables, each in units of its rough noise."""
    return _start(problem.filled_in(), model, rng, through_outcome=False)


def outcome_start(problem: Problem, model: Model, rng: Generator) -> Point:
    """Pass one factor through the outcome, and take the others from the components of what is left."""
    return _start(problem.filled_in(), model, rng, through_outcome=model.n_factors > 0)


def _start(problem: Problem, model: Model, rng: Generator, through_outcome: bool) -> Point:
    lengths = np.linalg.norm(problem.data, axis=1)
    data, spread = problem.data / lengths[:, None], lengths / np.sqrt(problem.freedom)
    shares = unexplained_shares(problem)
    if shares is None:
        leading = principal_components(data, min(model.n_factors, len(data) // 3))
        shares = 1.0 - np.square(leading).sum(axis=1)
    sds = np.sqrt(np.maximum(shares, _LEAST_NOISE))[:, None]
    first = data @ data[-1:].T if through_outcome else data[:, :0]
    others = principal_components(
        (data - first @ data[-1:][: first.shape[1]]) / sds, model.n_factors - first.shape[1]
    )
    # Leave the noise out. Spare columns that began by holding it would take long to hand it back.
    others *= np.sqrt(np.maximum(1.0 - 1.0 / (np.square(others).sum(axis=0) + 1e-12), 0.01))
    loadings = np.hstack([others * sds, first])
    noise = np.maximum(1.0 - np.square(loadings).sum(axis=1), _LEAST_NOISE)
    loadings += sds * rng.normal(0.0, min(0.02, problem.freedom**-0.5), loadings.shape)
    loadings, correlations = orient_start(loadings, model)
    return Point(loadings * spread[:, None], noise * spread**2, correlations)


def fixing(model: Model, variance: float) -> Model:
    """Return the model with the outcome's noise variance fixed, in working units."""
    return replace(model, outcome_variance=float(variance))
