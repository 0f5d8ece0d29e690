"""The sampler shared by the priors that put each loading in a spike or a slab."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.elementary import exp, log
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.lanes import LANES, below, choose, load, root, spread, store, total
from bayesfa.kernels.linalg import mix_symmetric
from bayesfa.kernels.moves import (
    PINNED,
    Factors,
    draw_scale,
    first_free,
    may_load,
    move_pairs,
    partner_offset,
    remix,
)
from bayesfa.kernels.pool import gammas, normals, uniforms
from bayesfa.kernels.slicing import log_density, slice_step
from bayesfa.kernels.variates import gamma
from bayesfa.model.priors.base import update_prior
from bayesfa.model.priors.correlations import LKJ_SHAPE, draw_correlations

FIXED, SHARED, LOCAL = range(3)
"""Whether the slab's variance is given, learned for all loadings, or learned for each."""

_TINY = 1e-300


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
def _draw_collapsed(state: MixtureState, factors: Factors, noise_precision: Floats) -> None:
    """Draw each indicator with its loading integrated out. A loading that changes sides is drawn again."""
    loadings, gram = factors.loadings, factors.gram
    size, variables = loadings.shape
    prior_odds = state.inclusion[0] / (1.0 - state.inclusion[0])
    for a in range(size):
        for j in range(0, variables, LANES):
            loading, weight = load(loadings, (a, j)), load(noise_precision, (j,))
            residual = load(factors.cross, (a, j)) + gram[a, a] * loading
            for b in range(size):
                residual -= gram[a, b] * load(loadings, (b, j))
            pull, information, slab = weight * residual, weight * gram[a, a], load(state.slab, (a, j))
            slab_shrink = 1.0 / (1.0 + information * slab)
            spike_shrink = 1.0 / (1.0 + information * slab * state.spike)
            in_slab, in_spike = slab * slab_shrink, slab * state.spike * spike_shrink
            odds = (
                prior_odds * root(slab_shrink / spike_shrink) * exp(0.5 * pull * pull * (in_slab - in_spike))
            )
            included = may_load(factors, a, j) * (
                1.0 - below(odds - uniforms(factors.pool) * (1.0 + odds), 0.0)
            )
            changed = included - load(state.included, (a, j))
            store(state.included, (a, j), included)
            variance = choose(included, in_slab, in_spike)
            drawn = variance * pull + root(variance) * normals(factors.pool)
            store(loadings, (a, j), choose(changed, drawn, loading))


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
    variables, sums, product = target.loadings.shape[1], spread(0.0), spread(1.0)
    for j in range(0, variables, LANES):
        first, second = load(target.loadings, (target.a, j)), load(target.loadings, (target.b, j))
        first, second = bb * first - ba * second, aa * second - ab * first
        # Lanes past the end add a constant.
        first *= scale * first / (load(target.slab, (target.a, j)) + _TINY)
        second *= scale * second / (load(target.slab, (target.b, j)) + _TINY)
        sums -= first + second
        product *= 1.0 + target.spike_odds * exp(-target.sharpness * first)
        product *= 1.0 + target.spike_odds * exp(-target.sharpness * second)
        if j % (4 * LANES) == 3 * LANES:
            sums, product = sums + log(product), spread(1.0)
    return target.power * math.log(1.0 + (target.cotangent + x) ** 2) + float(total(sums + log(product)))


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
    aa, ab, ba, bb = _score_map(turn, slice_step(rng, turn, min(6.0 / math.sqrt(variables), 1.0)))
    remix(factors, a, b, aa, ab, ba, bb)
    if state.correlated:
        mix_symmetric(state.correlations, a, b, aa, ab, ba, bb)
        state.correlations[b, b] = 1.0
        mix_symmetric(factors.factor_precision, a, b, 1.0, -ba / bb, 0.0, 1.0 / bb)
    for c in (a, b):
        for j in range(0, variables, LANES):
            loading = load(loadings, (c, j))
            spike_odds = odds * exp(
                -0.5 * turn.sharpness * loading * loading / (load(state.slab, (c, j)) + _TINY)
            )
            included = 1.0 - below(1.0 - uniforms(factors.pool) * (1.0 + spike_odds), 0.0)
            store(state.included, (c, j), may_load(factors, c, j) * included)


@kernel
def _draw_variances(state: MixtureState, rng: Generator, factors: Factors) -> None:
    """Slab variances are inverse gamma, and the inclusion probability is beta."""
    size, variables = factors.loadings.shape
    over_spike = 1.0 / state.spike if state.spike > 0.0 else 0.0  # a point mass says nothing of the slab
    free = inside = energies = spread(0.0)
    for a in range(size):
        for j in range(0, variables, LANES):
            included, loading = load(state.included, (a, j)), load(factors.loadings, (a, j))
            energy = 0.5 * loading * loading * choose(included, 1.0, over_spike)
            free, inside, energies = free + may_load(factors, a, j), inside + included, energies + energy
            if state.slab_kind == LOCAL:
                drawn = (state.rate + energy) / gammas(factors.pool, state.shape + 0.5)
                store(state.slab, (a, j), choose(may_load(factors, a, j), drawn, load(state.slab, (a, j))))
    shared = (state.rate + total(energies)) / gamma(
        rng, state.shape + 0.5 * total(free if over_spike else inside)
    )
    for a in range(size):
        for j in range(0, variables, LANES):
            if state.slab_kind == SHARED:
                store(state.slab, (a, j), choose(may_load(factors, a, j), shared, load(state.slab, (a, j))))
            ratio = may_load(factors, a, j) * choose(load(state.included, (a, j)), 1.0, state.spike)
            store(factors.precision, (a, j), choose(ratio, 1.0 / (ratio * load(state.slab, (a, j))), PINNED))
    if state.learn_inclusion:
        chosen, others = gamma(rng, 1.0 + total(inside)), gamma(rng, 1.0 + total(free - inside))
        state.inclusion[0] = chosen / (chosen + others)


@implements(update_prior, MixtureState)
def _update(state: MixtureState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    size = factors.gram.shape[0]
    _draw_collapsed(state, factors, noise_precision)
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
