"""The step of a sweep that completes the rows, after which the others see complete data."""

import math

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.linalg import multiply, row_dot
from bayesfa.kernels.moves import Factors
from bayesfa.kernels.variates import normal
from bayesfa.samplers.gibbs.noise import Noise
from bayesfa.samplers.gibbs.scores import RootRows, ScoreConditional
from bayesfa.samplers.latent.completion import Completion, draw_rows, make_completion, move_means
from bayesfa.samplers.latent.thresholds import draw_thresholds, move_variable, prior_energy
from bayesfa.samplers.latent.tiles import Tiles


def _collapses(problem: Problem, size: int) -> bool:
    """Tell whether a root of the completed rows exists, and saves more than it costs."""
    variables, rows = problem.variables, len(problem.rest)
    cost, saving = variables**2 * (0.03 * rows + 0.05 * variables), rows * size * (10 + 0.3 * variables)
    return variables + 2 * size <= problem.residual_df and cost < saving + 1e3


def pass_cost(problem: Problem, size: int) -> tuple[float, int]:
    """Return the nominal seconds of a pass over the cells, and the number of rows that it hands on."""
    variables, rows, levels = problem.variables, len(problem.rest), problem.rest.levels
    collapsed = _collapses(problem, size)
    row = (
        variables * (1.5 + 0.15 * (size + problem.rank) + 0.015 * variables * collapsed) + 0.4 * levels.sum()
    )
    return 1e-9 * rows * row, variables if collapsed else problem.data.shape[1] + rows


def missing_information(problem: Problem) -> float:
    """Return roughly the largest share of a variable's information that its latent cells hide."""
    levels, inexact = problem.rest.levels, (problem.rest.missing | problem.rest.censored).sum(axis=0)
    return float(np.max(inexact / problem.rows + np.where(levels > 0, 2.0 / np.maximum(levels, 1), 0.0)))


def start_completion(problem: Problem, tiles: Tiles, size: int, rng: Generator) -> tuple[Completion, Floats]:
    """Return a chain's latent state, and its data at the rough values."""
    collapsed = _collapses(problem, size)
    data = (
        problem.filled_in.data.copy()
        if collapsed
        else np.hstack([problem.data, problem.rough_values[tiles.order].T])
    )
    return make_completion(problem, tiles, size, collapsed, rng), np.ascontiguousarray(data)


@kernel
def _draw_means(
    rng: Generator, state: Completion, given: ScoreConditional, factors: Factors, relax: float
) -> None:
    """A term's coordinates are normal about the data's, with one row's covariance, times their wide prior.

    The first part proposes, and the prior accepts. `factors.gram` holds a root of the factors' precision.
    """
    latent, step, scores = state.latent, state.step, given.lower
    fresh, size = math.sqrt(1.0 - relax * relax), len(scores)
    for term in range(step.shape[1]):
        for a in range(size - 1, -1, -1):
            score = normal(rng)
            for b in range(a + 1, size):
                score -= factors.gram[b, a] * scores[0, b]
            scores[0, a] = score / factors.gram[a, a]
        loss = 0.0
        for j in range(len(step)):
            shock = normal(rng) / math.sqrt(latent.precision[j])
            for a in range(size):
                shock += factors.loadings[a, j] * scores[0, a]
            step[j, term] = (1.0 - relax) * state.cross[j, term] + fresh * shock
            loss += step[j, term] * (latent.means[j, term] + 0.5 * step[j, term]) / latent.mean_variance[j]
        if loss > rng.standard_exponential():
            for j in range(len(step)):
                step[j, term] = 0.0


@kernel
def complete_rows(
    rng: Generator,
    state: Completion,
    rows: RootRows,
    given: ScoreConditional,
    factors: Factors,
    noise: Noise,
    relax: float,
) -> None:
    """Draw the thresholds, the cells and the mean, with the scores integrated out, and update the rows' data."""
    latent = state.latent
    multiply(given.inverse, given.weighted, latent.root, 1.0, 0.0)
    for j in range(len(noise.precision)):
        latent.precision[j] = noise.precision[j]
    draw_thresholds(rng, latent)
    draw_rows(rng, state, relax, rows.data)
    _draw_means(rng, state, given, factors, relax)
    move_means(state, rows.data)
    for j in range(len(noise.precision)):
        rows.squares[j], noise.scale_energy[j] = row_dot(rows.data, j, rows.data, j), prior_energy(latent, j)


@kernel
def absorb_scales(state: Completion, noise: Noise) -> None:
    """Let each ordinal variable's cells, thresholds and mean follow the rescaling of its data."""
    for j in range(len(noise.rescaled)):
        if noise.scale_df[j] > 0.0:
            move_variable(state.latent, j, 0.0, noise.rescaled[j])
            noise.rescaled[j] = 1.0
