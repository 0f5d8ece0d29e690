"""The sampler shared by the priors that put each loading in a spike or a slab."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.linalg import mix_symmetric
from bayesfa.kernels.moves import PINNED, Factors, draw_scale, first_free, move_pairs, partner_offset, remix
from bayesfa.kernels.slicing import log_density, slice_step
from bayesfa.kernels.variates import gamma, normal
from bayesfa.model.priors.base import update_prior
from bayesfa.model.priors.correlations import LKJ_SHAPE, draw_correlations

FIXED, SHARED, LOCAL = range(3)
"""Whether the slab's variance is given, learned for all loadings, or learned for each."""


class MixtureState(NamedTuple):
    included: Floats  # (factors, variables): 1 in the slab, 0 in the spike
    slab: Floats  # (factors, variables): the slab's variance
    inclusion: Floats  # one number: the prior probability of the slab
    correlations: Floats
    work: Floats
    spike: float  # its variance over the slab's; zero for a point mass
    slab_kind: int
    shape: float  # of the slab variance's inverse gamma prior
    rate: float
    learn_inclusion: bool
    correlated: bool


@kernel
def _draw_collapsed(state: MixtureState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    """Draw each indicator with its loading integrated out. A loading that changes sides is drawn again."""
    loadings, gram = factors.loadings, factors.gram
    size, variables = loadings.shape
    prior_odds = state.inclusion[0] / (1.0 - state.inclusion[0])
    for a in range(size):
        for j in range(first_free(factors, a), variables):
            residual = factors.cross[a, j] + gram[a, a] * loadings[a, j]
            for b in range(size):
                residual -= gram[a, b] * loadings[b, j]
            pull, information = noise_precision[j] * residual, noise_precision[j] * gram[a, a]
            slab, spike = state.slab[a, j], state.slab[a, j] * state.spike
            slab_shrink, spike_shrink = 1.0 / (1.0 + information * slab), 1.0 / (1.0 + information * spike)
            evidence = 0.5 * pull * pull * (slab * slab_shrink - spike * spike_shrink)
            odds = prior_odds * math.sqrt(slab_shrink / spike_shrink) * math.exp(min(evidence, 300.0))
            included = rng.random() * (1.0 + odds) < odds
            if included != (state.included[a, j] > 0.0):
                variance = slab * slab_shrink if included else spike * spike_shrink
                state.included[a, j] = included
                loadings[a, j] = variance * pull + math.sqrt(variance) * normal(rng)


class _Turn(NamedTuple):
    """The conditional of a turn of factor b relative to factor a, with their indicators integrated out.

    Uncorrelated factors rotate together by the angle x. Otherwise b alone turns, and x is added to the
    cotangent of the angle between them.
    """

    loadings: Floats
    slab: Floats
    a: int
    b: int
    oblique: bool
    cotangent: float
    power: float  # of 1 + cotangent^2: the Jacobian and the correlations' prior
    spike_odds: float  # at a loading of zero
    sharpness: float  # the spike's precision over the slab's, less one


@kernel
def _score_map(turn: _Turn, x: float) -> tuple[float, float, float, float]:
    """Return the matrix that a turn applies to the two factors' scores."""
    if not turn.oblique:
        return math.cos(x), math.sin(x), -math.sin(x), math.cos(x)
    length = math.sqrt(1.0 + (turn.cotangent + x) ** 2)
    return 1.0, 0.0, x / length, math.sqrt(1.0 + turn.cotangent**2) / length


@implements(log_density, _Turn)
def _turn_density(target: _Turn, x: float) -> float:
    aa, ab, ba, bb = _score_map(target, x)
    scale = 0.5 / (aa * bb - ab * ba) ** 2
    result, product = target.power * math.log(1.0 + (target.cotangent + x) ** 2), 1.0
    for j in range(target.loadings.shape[1]):
        first, second = target.loadings[target.a, j], target.loadings[target.b, j]
        for energy in (
            scale * (bb * first - ba * second) ** 2 / target.slab[target.a, j],
            scale * (aa * second - ab * first) ** 2 / target.slab[target.b, j],
        ):
            result -= energy
            if energy * target.sharpness < 50.0:
                product *= 1.0 + target.spike_odds * math.exp(-energy * target.sharpness)
        if product > 1e200:
            result, product = result + math.log(product), 1.0
    return result + math.log(product)


@kernel
def _draw_turn(state: MixtureState, rng: Generator, factors: Factors, a: int, b: int) -> None:
    """Turn a pair of factors past the zeros that would otherwise hold them, then draw their indicators."""
    loadings = factors.loadings
    size, variables = loadings.shape
    cotangent = state.correlations[a, b] / math.sqrt(1.0 - state.correlations[a, b] ** 2)
    power = 0.5 * (variables - first_free(factors, b) - size + 1.0) - LKJ_SHAPE if state.correlated else 0.0
    odds = (1.0 - state.inclusion[0]) / (state.inclusion[0] * math.sqrt(state.spike))
    turn = _Turn(
        loadings, state.slab, a, b, state.correlated, cotangent, power, odds, 1.0 / state.spike - 1.0
    )
    aa, ab, ba, bb = _score_map(turn, slice_step(rng, turn, 1.0))
    remix(factors, a, b, aa, ab, ba, bb)
    if state.correlated:
        mix_symmetric(state.correlations, a, b, aa, ab, ba, bb)
        state.correlations[b, b] = 1.0
        mix_symmetric(factors.factor_precision, a, b, 1.0, -ba / bb, 0.0, 1.0 / bb)
    for c in (a, b):
        for j in range(first_free(factors, c), variables):
            spike_odds = odds * math.exp(-0.5 * turn.sharpness * loadings[c, j] ** 2 / state.slab[c, j])
            state.included[c, j] = rng.random() * (1.0 + spike_odds) < 1.0


@kernel
def _draw_variances(state: MixtureState, rng: Generator, factors: Factors) -> None:
    """Slab variances are inverse gamma, and the inclusion probability is beta."""
    size, variables = factors.loadings.shape
    inside, outside, shape, rate = 1.0, 1.0, state.shape, state.rate
    for a in range(size):
        for j in range(first_free(factors, a), variables):
            inside, outside = inside + state.included[a, j], outside + 1.0 - state.included[a, j]
            ratio = 1.0 if state.included[a, j] > 0.0 else state.spike
            if ratio > 0.0:
                energy = 0.5 * factors.loadings[a, j] ** 2 / ratio
                shape, rate = shape + 0.5, rate + energy
                if state.slab_kind == LOCAL:
                    state.slab[a, j] = (state.rate + energy) / gamma(rng, state.shape + 0.5)
    shared = rate / gamma(rng, shape)
    for a in range(size):
        for j in range(first_free(factors, a), variables):
            if state.slab_kind == SHARED:
                state.slab[a, j] = shared
            variance = state.slab[a, j] * (1.0 if state.included[a, j] > 0.0 else state.spike)
            factors.precision[a, j] = 1.0 / variance if variance > 0.0 else PINNED
    if state.learn_inclusion:
        inside, outside = gamma(rng, inside), gamma(rng, outside)
        state.inclusion[0] = inside / (inside + outside)


@implements(update_prior, MixtureState)
def _update(state: MixtureState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    size = factors.gram.shape[0]
    _draw_collapsed(state, rng, factors, noise_precision)
    if size > 1 and state.spike > 0.0:
        offset = partner_offset(rng, size)
        for a in range(size):
            b = (a + offset) % size
            # A turn costs several times a shear, so half are left out.
            if rng.random() < 0.5 and (not factors.triangular or (state.correlated and a < b)):
                _draw_turn(state, rng, factors, a, b)
    _draw_variances(state, rng, factors)
    if size > 1 and state.correlated:
        draw_correlations(rng, factors, state.correlations, state.work)
    for a in range(size):
        draw_scale(rng, factors, a)
    move_pairs(rng, factors, noise_precision, not state.correlated)
