"""One pass over all the conditionals, and batches of such passes."""

from typing import Any, NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import entry, kernel
from bayesfa.kernels.linalg import copy, identity, multiply
from bayesfa.kernels.moves import Factors
from bayesfa.model.priors.base import update_prior
from bayesfa.samplers.gibbs.latent import absorb_scales, complete_rows
from bayesfa.samplers.gibbs.loadings import draw_loadings, residual_squares
from bayesfa.samplers.gibbs.marginal import Marginal, draw_marginals
from bayesfa.samplers.gibbs.noise import Noise, draw_noise
from bayesfa.samplers.gibbs.scales import draw_scales
from bayesfa.samplers.gibbs.scores import RootRows, ScoreConditional, condition, draw_scores, find_deviation
from bayesfa.samplers.latent.completion import Completion


class State(NamedTuple):
    """All of a chain but its prior's state and its latent cells, whose types vary."""

    factors: Factors
    noise: Noise
    rows: RootRows
    given: ScoreConditional
    marginal: Marginal
    log_likelihood: Floats  # one number, as of the start of the last sweep
    repeats: Ints  # one number: how often the parameters are drawn for each pass over any latent cells
    residuals: Floats  # this and `lanes` are work space
    lanes: Floats


@kernel
def _draw_parameters(rng: Generator, state: State, prior: Any, relax: float) -> None:
    """Draw all but the latent cells, once the scores' conditional and their deviation are known."""
    factors, noise, rows, given = state.factors, state.noise, state.rows, state.given
    draw_marginals(rng, state.marginal, given, rows, factors, noise)
    draw_scores(rng, given, rows, factors, relax)
    draw_loadings(factors, noise.precision, given.weighted, state.lanes, relax)
    residual_squares(factors, rows.squares, given.weighted, state.residuals)
    draw_noise(rng, factors.pool, noise, state.residuals, factors.residual_df, relax)
    draw_scales(rows, factors, noise, state.residuals, relax)
    identity(factors.pending)
    update_prior(prior, rng, factors, noise.precision)
    copy(rows.scores, rows.deviation)
    multiply(factors.pending, rows.deviation, rows.scores, 1.0, 0.0)


@entry
def advance(
    rng: Generator,
    state: State,
    prior: Any,
    completion: Completion | None,
    relax: float,
    thin: int,
    tracked: tuple[Floats, ...],
    out: Floats,
) -> None:
    """Fill each row of `out` with the `tracked` arrays, after `thin` more sweeps."""
    factors, noise, rows, given = state.factors, state.noise, state.rows, state.given
    for draw in range(out.shape[0]):
        for _ in range(thin):
            for repeat in range(state.repeats[0]):
                state.log_likelihood[0] = condition(given, rows, factors, noise.precision)
                find_deviation(given, rows)
                if completion is not None:  # noqa: SIM102, as numba drops the branch only if it stands alone
                    if repeat == 0:
                        complete_rows(rng, completion, rows, given, factors, noise, relax)
                        condition(given, rows, factors, noise.precision)
                _draw_parameters(rng, state, prior, relax)
            if completion is not None:
                absorb_scales(completion, noise)
        first = 0
        for array in tracked:
            for i in range(len(array)):
                out[draw, first + i] = array[i]
            first += len(array)
