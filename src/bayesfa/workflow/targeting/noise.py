"""Rough noise variances, and the default prior that they guide."""

from dataclasses import replace

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.model.priors import InverseGamma
from bayesfa.model.spec import Model

_GUIDED = InverseGamma(3.0, 1.5)  # for the noise as a share of its upper bound: mostly between 0.25 and 1
_RIDGE = 1e-7  # so that a duplicated column leaves the posterior proper


def unexplained_shares(problem: Problem) -> Floats | None:
    """Return the share of each variable's variance that all the others leave, or None if rows are too few."""
    if problem.freedom < 2 * problem.variables:
        return None
    data = problem.filled_in().data
    data = data / np.linalg.norm(data, axis=1, keepdims=True)
    shares = 1.0 / np.linalg.inv(data @ data.T + _RIDGE * np.eye(len(data))).diagonal()
    return np.asarray(np.minimum(shares * problem.freedom / (problem.freedom - len(data) + 1), 1.0))


def guide_noise(model: Model, problem: Problem) -> Model:
    """Give an adaptive noise prior a rate for each variable, from what the others leave of it.

    That residual variance is an upper bound on the noise. With columns to spare the data set no lower bound, as a
    column can stand in for any one variable's noise, and under a vague prior the chains wander towards zero.
    """
    shares = unexplained_shares(problem) if model.noise_prior is None else None
    if shares is None:
        return model
    return replace(model, noise_prior=_GUIDED, noise_unit=shares * problem.variance)
