"""Complete, continuous samples that say as much about the factors as one with latent cells does.

Given a draw of the factor scores, each cell is replaced by its working response, as in a generalized linear model:
its mean, plus its expected residual over its variable's information. That has the same loadings and independent
noise, made larger by what the cells fail to tell. Unlike the cells' codes it has no factors that are due to skew or
to the pattern of gaps, and unlike imputed values it doesn't lean towards the model that was drawn from.
"""

from operator import itemgetter

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.cells import EXACT, truncated_moments
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.draws import Draws
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.latent.tiles import current_values
from bayesfa.samplers.starts import starting_points
from bayesfa.workflow.counting.nested import Sample

WARM_UP, SPACING = 40, 5  # sweeps
_POWER_STEPS = 10
_LEAST_INFORMATION = 0.05  # of the average row's; an emptier row's residuals are not blown up further


def working_samples(
    problem: Problem, spec: ModelSpec, count: int, rng: Generator, tick: Tick
) -> list[Sample]:
    """Return the working responses at some draws from a model with factors to spare."""
    start = starting_points(problem.filled_in, spec, rng, 1)[0]
    chain = Chain(problem, spec, start, rng)
    assert chain.completion is not None
    chain.warm_up(WARM_UP, tick)
    samples = []
    for _ in range(count):
        draw = chain.run(1, SPACING).map(itemgetter(0))
        samples.append(_working_sample(problem, draw, current_values(chain.completion.latent), rng))
        tick(SPACING)
    return samples


def _working_sample(problem: Problem, draw: Draws, values: Floats, rng: Generator) -> Sample:
    """`values` holds the latent values of the draw's incomplete rows."""
    assert draw.means is not None
    assert draw.thresholds is not None
    basis, loadings, spread = (
        np.hstack([problem.basis, problem.rest.design.T]),
        draw.loadings,
        np.sqrt(draw.noise)[:, None],
    )
    completed = np.hstack([problem.data, values.T]) - draw.means @ basis
    whitened, (variables, rows) = loadings / spread, completed.shape
    first = rows - len(problem.rest)
    score_root = np.linalg.cholesky(np.linalg.inv(np.eye(loadings.shape[1]) + whitened.T @ whitened))
    shocks = rng.standard_normal((len(score_root), rows))
    common = whitened @ score_root @ (score_root.T @ whitened.T @ (completed / spread) + shocks)
    residuals, information = completed / spread - common, np.ones((variables, rows))
    means, vague = (common * spread + draw.means @ basis)[:, first:], (problem.rest.codes != EXACT).T
    ends = (((end.T - means) / spread)[vague] for end in problem.rest.bounds(draw.thresholds))
    residuals[:, first:][vague], information[:, first:][vague] = truncated_moments(*ends)

    # Rows that the root stands for beyond its own have zero values, but scores and so residuals.
    zero_rows = max(problem.rows - rows, 0)
    unseen = np.sqrt(zero_rows) * whitened @ score_root
    common, residuals = np.hstack([common, unseen]), np.hstack([residuals, -unseen])
    information = np.hstack([information, np.ones_like(unseen)])
    counts = np.r_[np.ones(rows), np.full(len(score_root), zero_rows / len(score_root))]
    # Rows whose residuals differ in variance would push noise past the edge that holds for like rows.
    relative = information / np.average(information, axis=1, weights=counts)[:, None]
    evening = np.maximum(relative.mean(axis=0), _LEAST_INFORMATION) ** -0.5
    gain = np.average(information * evening, axis=1, weights=counts)
    working = spread * (common + residuals * evening / gain[:, None])
    working[:, :rows] -= working[:, :rows] @ basis.T @ basis
    crowding = _crowding(information * evening**2, counts / counts.sum())
    return Sample(working, max(round(problem.residual_df / crowding), min(problem.residual_df, 3)))


def _crowding(variances: Floats, weights: Floats) -> float:
    """Return by what factor the rows are fewer in effect, because some variables are informative in the same rows.

    The edge of the noise follows the largest eigenvalue of the matrix of the correlations' sampling variances.
    """
    variances = variances / (variances @ weights)[:, None]
    own, vector = np.square(variances) @ weights, np.ones(len(variances))
    for _ in range(_POWER_STEPS):
        vector /= np.linalg.norm(vector)
        vector = variances @ (weights * (vector @ variances)) + (1.0 - own) * vector
    return max(float(np.linalg.norm(vector)) / len(vector), 1.0)
