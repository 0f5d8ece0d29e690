"""The loadings, eight variables at a time."""

import math
from typing import Any

from bayesfa.arrays import Floats
from bayesfa.kernels.elementary import log
from bayesfa.kernels.jit import entry, inlined, kernel
from bayesfa.kernels.lanes import (
    LANES,
    below,
    choose,
    load,
    load_whole,
    root,
    spread,
    store,
    store_whole,
    total,
)
from bayesfa.kernels.linalg import multiply
from bayesfa.kernels.moves import FREE_BELOW, Factors
from bayesfa.kernels.pool import normals


@kernel
def _factorize(work: Floats) -> None:
    """Take eight Cholesky factorizations at once, with inverted diagonals, and forward-solve for the last row."""
    size = work.shape[1]
    for b in range(size):
        scale = spread(0.0)
        for a in range(b, size + 1, 4):
            # Four rows at once hide the latency of each sum. The last row is repeated to make up four.
            second, third, fourth = min(a + 1, size), min(a + 2, size), min(a + 3, size)
            sum_a, sum_b = load_whole(work, (a, b, 0)), load_whole(work, (second, b, 0))
            sum_c, sum_d = load_whole(work, (third, b, 0)), load_whole(work, (fourth, b, 0))
            for c in range(b):
                shared = load_whole(work, (b, c, 0))
                sum_a -= load_whole(work, (a, c, 0)) * shared
                sum_b -= load_whole(work, (second, c, 0)) * shared
                sum_c -= load_whole(work, (third, c, 0)) * shared
                sum_d -= load_whole(work, (fourth, c, 0)) * shared
            if a == b:
                scale, sum_a = 1.0 / root(sum_a), spread(1.0)
            store_whole(work, (a, b, 0), scale * sum_a)
            store_whole(work, (second, b, 0), scale * sum_b)
            store_whole(work, (third, b, 0), scale * sum_c)
            store_whole(work, (fourth, b, 0), scale * sum_d)


@inlined
def _set_precision(factors: Factors, gram: Floats, weight: Any, j: int, work: Floats) -> None:
    """Write the lower triangle of the precision of the loadings of eight variables."""
    for a in range(len(gram)):
        for b in range(a):
            store_whole(work, (a, b, 0), weight * gram[a, b])
        # The small extras keep the pivot positive despite rounding, and in the lanes past the end.
        own = weight * gram[a, a] * (1.0 + 1e-14) + load(factors.precision, (a, j)) + 1e-300
        store_whole(work, (a, a, 0), own)


@entry
def log_narrowing(factors: Factors, gram: Floats, noise_precision: Floats, work: Floats) -> float:
    """Return the log of the loadings' conditional volume over their prior's, given the scores' `gram`."""
    sums = spread(0.0)
    for j in range(0, len(noise_precision), LANES):
        _set_precision(factors, gram, load(noise_precision, (j,)), j, work)
        _factorize(work)
        for a in range(len(gram)):
            prior = load(factors.precision, (a, j))
            sums += choose(prior, log(root(prior) * load_whole(work, (a, a, 0))), 0.0)
    return float(total(sums))


@kernel
def draw_loadings(
    factors: Factors, noise_precision: Floats, fitted: Floats, work: Floats, relax: float
) -> None:
    """Variable j's loadings are normal, with precision noise_precision[j] * gram plus the prior's diagonal.

    The draw is made as a step from the current loadings, so that pinned ones stay where they are. `fitted`,
    shaped like the loadings, and `work`, (factors + 1, factors, LANES), are work space.
    """
    loadings, gram = factors.loadings, factors.gram
    size, variables = loadings.shape
    fresh = math.sqrt(1.0 - relax * relax)
    multiply(gram, loadings, fitted, 1.0, 0.0)
    for j in range(0, variables, LANES):
        weight = load(noise_precision, (j,))
        _set_precision(factors, gram, weight, j, work)
        for a in range(size):
            prior = load(factors.precision, (a, j))
            slope = weight * (load(factors.cross, (a, j)) - load(fitted, (a, j)))
            store_whole(work, (size, a, 0), slope - below(prior, FREE_BELOW) * prior * load(loadings, (a, j)))
        _factorize(work)
        for a in range(size):
            store_whole(
                work,
                (size, a, 0),
                (1.0 - relax) * load_whole(work, (size, a, 0)) + fresh * normals(factors.pool),
            )
        for a in range(size - 1, -1, -1):
            step = load_whole(work, (size, a, 0))
            for b in range(size - 1, a, -1):
                step -= load_whole(work, (b, a, 0)) * load_whole(work, (size, b, 0))
            step *= load_whole(work, (a, a, 0)) * below(load(factors.precision, (a, j)), FREE_BELOW)
            store_whole(work, (size, a, 0), step)
            store(loadings, (a, j), load(loadings, (a, j)) + step)


@kernel
def residual_squares(factors: Factors, squares: Floats, fitted: Floats, out: Floats) -> None:
    """Write each variable's sum of squares once the factors are taken out. `fitted` is work space."""
    size, variables = factors.loadings.shape
    multiply(factors.gram, factors.loadings, fitted, 1.0, 0.0)
    for j in range(0, variables, LANES):
        result = load(squares, (j,))
        for a in range(size):
            excess = load(fitted, (a, j)) - 2.0 * load(factors.cross, (a, j))
            result += load(factors.loadings, (a, j)) * excess
        store(out, (j,), result - below(result, 0.0) * result)
