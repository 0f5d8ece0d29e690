"""One pass over all the conditionals, and batches of such passes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import entry, kernel
from bayesfa.kernels.linalg import copy, identity, multiply
from bayesfa.kernels.moves import Factors
from bayesfa.model.priors.base import update_prior
from bayesfa.samplers.gibbs.cells import Latent
from bayesfa.samplers.gibbs.latent import draw_latent
from bayesfa.samplers.gibbs.loadings import draw_loadings, residual_squares
from bayesfa.samplers.gibbs.marginal import Marginal, draw_marginals
from bayesfa.samplers.gibbs.noise import Noise, draw_noise
from bayesfa.samplers.gibbs.scores import Conditional, Rows, collapse, condition, draw_scores

Flag = bool | np.bool_  # a literal True or False would have a kernel compiled once for each


class State(NamedTuple):
    """All of a chain but its prior's state and its latent cells, whose types vary."""

    factors: Factors
    noise: Noise
    rows: Rows
    given: Conditional
    marginal: Marginal
    log_likelihood: Floats  # one number, as of the start of the last sweep
    residuals: Floats  # this and `lanes` are work space
    lanes: Floats


@kernel
def _sweep(
    rng: Generator,
    state: State,
    rows: Rows,
    given: Conditional,
    prior: Any,
    relax: float,
    stale: Flag,
    marginals: Flag,
) -> None:
    """Draw all but the latent cells. Scores that are `stale` are replaced outright, with no overrelaxation."""
    factors, noise = state.factors, state.noise
    state.log_likelihood[0] = condition(given, rows, factors, noise.precision)
    if marginals:
        draw_marginals(rng, state.marginal, given, rows, factors, noise)
    draw_scores(rng, given, rows, factors, 0.0 if stale else relax)
    draw_loadings(rng, factors, noise.precision, given.weighted, state.lanes, relax)
    residual_squares(factors, rows.squares, given.weighted, state.residuals)
    draw_noise(rng, noise, state.residuals, factors.freedom, relax)
    identity(factors.pending)
    update_prior(prior, rng, factors, noise.precision)
    copy(rows.scores, rows.deviation)
    multiply(factors.pending, rows.deviation, rows.scores, 1.0, 0.0)


@entry
def advance(
    rng: Generator,
    state: State,
    prior: Any,
    latent: Latent | None,
    relax: float,
    thin: int,
    tracked: tuple[Floats, ...],
    out: Floats,
) -> None:
    """Fill each row of `out` with the `tracked` arrays, after `thin` more sweeps.

    Between draws of any latent cells the rows are complete, so they can be collapsed for some cheap extra sweeps.
    """
    for draw in range(out.shape[0]):
        for _ in range(thin):
            if latent is None:
                _sweep(rng, state, state.rows, state.given, prior, relax, np.bool_(False), np.bool_(True))
            else:
                extra = latent.extra_sweeps[0]
                if extra > 0:
                    collapse(state.rows, latent.root)
                for i in range(extra):
                    _sweep(rng, state, latent.root, latent.given, prior, relax, i == 0, np.bool_(True))
                _sweep(rng, state, state.rows, state.given, prior, relax, extra > 0, extra == 0)
                draw_latent(rng, latent, state.rows, state.factors, state.noise.precision, relax)
        first = 0
        for array in tracked:
            for i in range(len(array)):
                out[draw, first + i] = array[i]
            first += len(array)
