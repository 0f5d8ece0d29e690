"""Complete, continuous samples that say as much about the factors as one with latent cells does.

Given a draw of the factor scores, each cell is replaced by its working response, as in a generalized linear model:
its mean, plus its expected residual over its variable's information. That has the same loadings and independent
noise, made larger by what the cells fail to tell. Unlike the cells' codes it has no factors that are due to skew or
to the pattern of gaps, and unlike imputed values it doesn't lean towards the model that was drawn from.
"""

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.intervals import cell_intervals, truncated_normal
from bayesfa.data.problem import Problem, prepare
from bayesfa.data.reduction import Reduced
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import Draws, Model
from bayesfa.samplers.gibbs.cells import group_cells
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.starts import starting_points
from bayesfa.workflow.counting.nested import Sample

WARM_UP, SPACING = 40, 5  # sweeps
_ENOUGH_ROWS = 20_000  # with a given pair of cells
_POWER_STEPS = 10
_LEAST_INFORMATION = 0.05  # of the average row's; an emptier row's residuals are not blown up further


def manageable(problem: Problem, pooled: bool, rng: Generator) -> Problem:
    """Return a problem with latent cells in standard units, cut to a random sample of its rows if it has plenty."""
    rest, first = problem.rest, problem.data.shape[1] - len(problem.rest)
    count = problem.freedom + len(problem.basis) - len(rest)
    root = np.vstack([problem.basis[:, :first], problem.data[:, :first]]).T
    share = (
        max(_ENOUGH_ROWS / np.quantile(_seen(problem), 0.25) ** 2, 20 * problem.variables) / problem.freedom
    )
    if share * len(rest) < len(rest) - _ENOUGH_ROWS:
        rest = rest.take(rng.random(len(rest)) < share)
        # Complete rows must lose weight alike, or cells that are missing at random would bias the sample.
        root, count = root * np.sqrt(share), max(round(count * share), first)
    ones = np.ones(problem.variables)
    return prepare(Reduced(root, count, rest, -ones, ones), "common" if pooled else "each")


def equivalent_samples(
    problem: Problem, model: Model, count: int, rng: Generator, tick: Tick
) -> list[Sample]:
    """Return the working responses at some draws from a model with factors to spare."""
    start = starting_points(problem.filled_in(), model, rng, 1)[0]
    chain = Chain(problem, model, start, rng, group_cells(problem))
    chain.warm_up(WARM_UP, tick)
    samples = []
    for _ in range(count):
        draw = {name: values[0] for name, values in chain.run(1, SPACING).items()}
        samples.append(_working_sample(problem, draw, chain.state.rows.data[:, : problem.data.shape[1]], rng))
        tick(SPACING)
    return samples


def _working_sample(problem: Problem, draw: Draws, completed: Floats, rng: Generator) -> Sample:
    """`completed` holds the draw's latent values, less their mean."""
    loadings, spread = draw["loadings"], np.sqrt(draw["noise"])[:, None]
    whitened, (variables, rows) = loadings / spread, completed.shape
    first = rows - len(problem.rest)
    score_root = np.linalg.cholesky(np.linalg.inv(np.eye(loadings.shape[1]) + whitened.T @ whitened))
    shocks = rng.standard_normal((len(score_root), rows))
    common = whitened @ score_root @ (score_root.T @ whitened.T @ (completed / spread) + shocks)
    residuals, information = completed / spread - common, np.ones((variables, rows))
    means = (common * spread + draw["coordinates"] @ problem.basis)[:, first:]
    for j, (lower, upper) in enumerate(cell_intervals(problem.rest, draw["thresholds"])):
        vague = np.flatnonzero(lower < upper)
        ends = ((end[vague] - means[j, vague]) / spread[j] for end in (lower, upper))
        residuals[j, first + vague], information[j, first + vague] = truncated_normal(*ends)

    # Rows that the root stands for beyond its own have zero values, but scores and so residuals.
    silent = max(problem.silent, 0)
    unseen = np.sqrt(silent) * whitened @ score_root
    common, residuals = np.hstack([common, unseen]), np.hstack([residuals, -unseen])
    information = np.hstack([information, np.ones_like(unseen)])
    counts = np.r_[np.ones(rows), np.full(len(score_root), silent / len(score_root))]
    # Rows whose residuals differ in variance would push noise past the edge that holds for like rows.
    relative = information / np.average(information, axis=1, weights=counts)[:, None]
    evening = np.maximum(relative.mean(axis=0), _LEAST_INFORMATION) ** -0.5
    gain = np.average(information * evening, axis=1, weights=counts)
    working = spread * (common + residuals * evening / gain[:, None])
    working[:, :rows] -= working[:, :rows] @ problem.basis.T @ problem.basis
    crowding = _crowding(information * evening**2, counts / counts.sum())
    return Sample(working, max(round(problem.freedom / crowding), min(problem.freedom, 3)))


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


def _seen(problem: Problem) -> Floats:
    """Return the share of each variable's cells that aren't missing."""
    rows = problem.freedom + len(problem.basis)
    return np.asarray(np.maximum(rows - np.isnan(problem.rest.values).sum(axis=0), 1) / rows)
