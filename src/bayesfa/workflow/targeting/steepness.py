"""How much larger than the predictors' loadings the outcome's have to be.

The outcome's loading on a factor is the predictors' loadings times their slopes. Where predictors are nearly collinear,
as spectra are, slopes run into the hundreds. Under a prior that gives a whole column one scale the outcome's loadings
are then outliers, and each choice of the few columns that may have one is a mode of its own.
"""

from dataclasses import asdict, replace

import numpy as np

from bayesfa.data.problem import Problem
from bayesfa.model.priors.mgp import MGP, WidenedMGP
from bayesfa.model.spec import ModelSpec

_ROOM = 10.0  # so that even the largest of the outcome's loadings is well inside its prior
_PENALTIES = np.geomspace(1e-10, 1e4, 57)  # on predictors of length one


def steepness(problem: Problem) -> float:
    """Return the length of the standardized slopes, by the ridge regression with the most evidence."""
    data = problem.filled_in.data / np.linalg.norm(problem.filled_in.data, axis=1, keepdims=True)
    _, lengths, axes = np.linalg.svd(data[:-1], full_matrices=False)
    along, variances = axes @ data[-1], 1.0 + lengths**2 / _PENALTIES[:, None]
    squares = max(1.0 - along @ along, 0.0) + np.sum(along**2 / variances, axis=1)
    best = np.argmin(problem.residual_df * np.log(squares) + np.log(variances).sum(axis=1))
    return float(np.linalg.norm(along * lengths / (lengths**2 + _PENALTIES[best])))


def widen(spec: ModelSpec, problem: Problem) -> ModelSpec:
    """Return the model with room for the outcome's loadings, if it has the MGP and the slopes are longer than one."""
    if type(spec.loading_prior) is not MGP or problem.variables < 2 or (length := steepness(problem)) <= 1.0:
        return spec
    return replace(
        spec,
        loading_prior=WidenedMGP(
            **asdict(spec.loading_prior), outcome_scale=round(1.0 + _ROOM * (length - 1.0), 2)
        ),
    )
