"""The compiled conditional of a row's factors, for any mix of cells. Each lane holds one posterior draw.

An exact cell adds a Gaussian term to the factors' density. A cell that is only known to lie in an interval is
replaced by a Gaussian site, exp(shift * u - precision * u^2 / 2) in its signal u = loadings @ factors.
Expectation propagation refits one site at a time, so that the approximation has the mean and variance that it
would have with the real cell in that site's place.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import entry, kernel
from bayesfa.kernels.lanes import LANES, load, root, spread, store, total
from bayesfa.model.rows.truncated import absolute, if_negative, log, truncated_moments

_MAX_SWEEPS = 240
# An update that widens a variance magnifies its rounding error. Past this factor the covariance is rebuilt.
_MAX_GROWTH = 100.0
# The sum over sites and lanes of a sweep's squared changes, in standard deviations.
_TOLERANCE = 1e-5
# A site that left less of its cavity's variance than this couldn't be taken out again, for rounding error.
_LEAST_LEFT = 1e-5


class Draws(NamedTuple):
    """Eight draws, on the last axis."""

    loadings: Floats  # (variables, factors, lanes)
    coefficients: Floats  # (variables, terms, lanes)
    noise: Floats  # (variables, lanes)
    precision: Floats  # (variables, lanes): 1 / noise
    normalizers: Floats  # (variables, lanes): log(2 pi noise)
    edges: Floats  # (edges, lanes)


class Intervals(NamedTuple):
    """A latent value lies between anchor + edges[lower] and anchor + edges[upper].

    It is exactly the anchor if the two indices are equal, and it is missing if they are negative.
    """

    anchor: Floats  # (rows, variables), as are the next two
    lower: NDArray[np.int32]
    upper: NDArray[np.int32]
    design: Floats
    order: Ints  # in which to visit the rows: neighbours with the same exact cells share a factorization


class Work(NamedTuple):
    """Scratch space for one row. Matrices other than the covariance use only their lower triangle."""

    exact: Ints  # the variables of each kind
    bounded: Ints
    residual: Floats  # anchor - design @ coefficients, by variable, as are the next two
    precision: Floats  # of each cell's Gaussian term
    shift: Floats
    gram: Floats  # the exact cells' part of the factors' precision
    lower: Floats
    root: Floats  # the inverse of the precision's Cholesky factor
    covariance: Floats
    mean: Floats
    gain: Floats


def make_work(variables: int, factors: int) -> Work:
    """Allocate the scratch space."""
    lists = np.zeros((2, variables), dtype=np.intp)
    cells, vectors = np.zeros((3, variables, LANES)), np.zeros((2, factors, LANES))
    return Work(*lists, *cells, *np.zeros((4, factors, factors, LANES)), *vectors)


@entry
def condition(
    draws: Draws, cells: Intervals, work: Work, flat: float, mean: Floats, roots: Floats, evidence: Floats
) -> None:
    """Write each row's mean, and its covariance root and log evidence unless their arrays are empty.

    If `flat` is positive the factors' prior is left out of the result, which is NaN where a squared pivot
    is under that share of its diagonal entry. Sites are fitted under the prior all the same: without it,
    a row with every item at its top level would have no mean.
    """
    loadings, factors = draws.loadings, draws.loadings.shape[1]
    exact, factorized = np.intp(-1), False
    for visit in range(len(cells.order)):
        row = cells.order[visit]
        exact, bounded, same = _read_row(draws, cells, work, row, exact)
        if not same:
            _add_terms(loadings, work.precision, work.exact, exact, work.gram, work.gram, 0.0)
        fitting, sweeps, change = bounded > 0, 0, 0.0
        sites: Any = np.intp(0)
        first: Any = np.intp(0)
        while True:
            if bounded > 0 or not (same and factorized):
                _add_terms(loadings, work.precision, work.bounded, sites, work.gram, work.lower, 1.0)
                _invert_root(work.lower, work.root, 0.0 if fitting else flat)
            _solve(loadings, work, exact, sites)
            if bounded > 0 and (fitting or len(evidence) > 0):
                _square(work.root, work.covariance)
            if not fitting:
                break
            sites = bounded
            while fitting:
                # Full steps can cycle if cells with little noise contradict each other, so late ones shorten.
                rate = 1.0 / math.sqrt(1.0 + 2.0 * (sweeps // 8))
                squares, first = _sweep(draws, cells, work, row, first, bounded, rate)
                change += total(squares) / (rate * rate)
                if first > 0:
                    break
                fitting, sweeps, change = change > _TOLERANCE and sweeps < _MAX_SWEEPS, sweeps + 1, 0.0
        if len(evidence) > 0:
            of_sites, _ = _sweep(draws, cells, work, row, first, bounded, 0.0)
            store(evidence, (row, 0), of_sites + _exact_evidence(draws, work, exact))
        factorized = bounded == 0
        for a in range(factors):
            store(mean, (row, a, 0), load(work.mean, (a, 0)))
            for b in range(factors if len(roots) > 0 else 0):
                store(roots, (row, a, b, 0), load(work.root, (a, b, 0)))


@kernel
def _read_row(draws: Draws, cells: Intervals, work: Work, row: int, previous: Any) -> tuple[Any, int, bool]:
    """List and count the exact and the bounded cells, and say whether the exact ones are the last row's."""
    exact = bounded = 0
    same = True
    for j in range(cells.anchor.shape[1]):
        if cells.lower[row, j] < 0:
            continue
        residual = spread(cells.anchor[row, j])
        for term in range(cells.design.shape[1]):
            residual -= cells.design[row, term] * load(draws.coefficients, (j, term, 0))
        if cells.lower[row, j] == cells.upper[row, j]:
            precision = load(draws.precision, (j, 0))
            same &= work.exact[exact] == j
            work.exact[exact] = j
            exact += 1
        else:
            precision = spread(0.0)
            work.bounded[bounded] = j
            bounded += 1
        store(work.residual, (j, 0), residual)
        store(work.precision, (j, 0), precision)
        store(work.shift, (j, 0), precision * residual)
    return exact, bounded, same and exact == previous


@kernel
def _add_terms(
    loadings: Floats, precision: Floats, variables: Ints, count: int, start: Floats, out: Floats, keep: float
) -> None:
    """Add the precisions of some cells' Gaussian terms to `start`, or to zero if `keep` is."""
    for a in range(out.shape[0]):
        for b in range(a + 1):
            store(out, (a, b, 0), load(start, (a, b, 0)) if keep else spread(0.0))
    for i in range(count):
        j = variables[i]
        for a in range(out.shape[0]):
            weighted = load(precision, (j, 0)) * load(loadings, (j, a, 0))
            for b in range(a + 1):
                store(out, (a, b, 0), load(out, (a, b, 0)) + weighted * load(loadings, (j, b, 0)))


@kernel
def _invert_root(lower: Floats, out: Floats, flat: float) -> None:
    """Add the prior to a precision unless `flat`, factorize it in place, and write the factor's inverse."""
    for a in range(lower.shape[0]):
        diagonal = remainder = load(lower, (a, a, 0)) + (0.0 if flat else 1.0)
        for b in range(a):
            sums = load(lower, (a, b, 0))
            for c in range(b):
                sums -= load(lower, (a, c, 0)) * load(lower, (b, c, 0))
            sums *= load(out, (b, b, 0))
            store(lower, (a, b, 0), sums)
            remainder -= sums * sums
        if flat:
            remainder = if_negative(flat * diagonal - remainder, remainder, spread(np.nan))
        else:  # only rounding can take a pivot below the prior's own
            remainder = if_negative(remainder - 1.0, spread(1.0), remainder)
        reciprocal = 1.0 / root(remainder)
        store(out, (a, a, 0), reciprocal)
        for b in range(a):
            sums = spread(0.0)
            for c in range(b, a):
                sums -= load(lower, (a, c, 0)) * load(out, (c, b, 0))
            store(out, (a, b, 0), sums * reciprocal)


@kernel
def _solve(loadings: Floats, work: Work, exact: int, sites: int) -> None:
    """Write the mean: the covariance times the sum of the cells' shifts."""
    factors = loadings.shape[1]
    for a in range(factors):
        store(work.mean, (a, 0), spread(0.0))
    for i in range(exact + sites):
        j = work.exact[i] if i < exact else work.bounded[i - exact]
        shift = load(work.shift, (j, 0))
        for a in range(factors):
            store(work.mean, (a, 0), load(work.mean, (a, 0)) + shift * load(loadings, (j, a, 0)))
    for a in range(factors):
        store(work.gain, (a, 0), _dot(work.root, a, work.mean))
    for b in range(factors):
        sums = spread(0.0)
        for a in range(b, factors):
            sums += load(work.root, (a, b, 0)) * load(work.gain, (a, 0))
        store(work.mean, (b, 0), sums)


@kernel
def _square(lower: Floats, out: Floats) -> None:
    """out = lower' lower."""
    for a in range(out.shape[0]):
        for b in range(out.shape[0]):
            sums = spread(0.0)
            for c in range(max(a, b), out.shape[0]):
                sums += load(lower, (c, a, 0)) * load(lower, (c, b, 0))
            store(out, (a, b, 0), sums)


@kernel
def _dot(matrix: Floats, a: int, vector: Floats) -> Any:
    """Return matrix[a] @ vector."""
    sums = spread(0.0)
    for b in range(vector.shape[0]):
        sums += load(matrix, (a, b, 0)) * load(vector, (b, 0))
    return sums


@kernel
def _sweep(
    draws: Draws, cells: Intervals, work: Work, row: int, first: Any, bounded: int, rate: float
) -> tuple[Any, int]:
    """Move each site from `first` on `rate` of the way to its refit.

    Return the squared change or, if `rate` is zero, the sites' part of the log evidence. Then return zero, or
    the site to resume from if the covariance must first be factorized afresh.
    """
    factors, result = work.mean.shape[0], spread(0.0)
    for i in range(first, bounded):
        j = work.bounded[i]
        loadings = draws.loadings[j]
        for a in range(factors):
            store(work.gain, (a, 0), _dot(work.covariance, a, loadings))
        mean, variance = _dot(draws.loadings, j, work.mean), absolute(_dot(draws.loadings, j, work.gain))

        # The cavity is the signal's distribution without this site.
        precision, shift = load(work.precision, (j, 0)), load(work.shift, (j, 0))
        share = 1.0 - precision * variance
        share = if_negative(share - 1e-12, spread(1e-12), share)
        slope = shift - precision * mean
        cavity_variance = variance / share
        cavity_mean = mean - cavity_variance * slope

        noise = load(draws.noise, (j, 0))
        unit = 1.0 / root(cavity_variance + noise)
        offset = load(work.residual, (j, 0)) - cavity_mean
        lower = (offset + load(draws.edges, (cells.lower[row, j], 0))) * unit
        upper = (offset + load(draws.edges, (cells.upper[row, j], 0))) * unit
        pull, left, mass, power = truncated_moments(lower, upper)
        if rate == 0.0:
            result += log(mass / root(share)) + power + 0.5 * cavity_variance * slope * slope
            continue

        left = if_negative(left - _LEAST_LEFT, spread(_LEAST_LEFT), left)
        new_precision = (1.0 - left) / (noise + cavity_variance * left)
        new_shift = pull * unit + new_precision * (cavity_mean + cavity_variance * pull * unit)
        new_precision = rate * new_precision + (1.0 - rate) * precision
        new_shift = rate * new_shift + (1.0 - rate) * shift
        store(work.precision, (j, 0), new_precision)
        store(work.shift, (j, 0), new_shift)

        scale = 1.0 / (share + new_precision * variance)
        step = (new_shift - new_precision * mean - slope) * scale
        shrink = (new_precision - precision) * scale
        result += variance * (step * step + shrink * shrink * variance)
        if total(scale) > _MAX_GROWTH:
            return result, i + 1
        for a in range(factors):
            gain = load(work.gain, (a, 0))
            store(work.mean, (a, 0), load(work.mean, (a, 0)) + step * gain)
            for b in range(factors):
                updated = load(work.covariance, (a, b, 0)) - shrink * gain * load(work.gain, (b, 0))
                store(work.covariance, (a, b, 0), updated)
    return result, 0


@kernel
def _exact_evidence(draws: Draws, work: Work, exact: int) -> Any:
    """Return log(prior * exact cells' likelihood / conditional), all taken at the conditional's mean."""
    result = spread(0.0)
    for a in range(work.mean.shape[0]):
        mean = load(work.mean, (a, 0))
        result += log(load(work.root, (a, a, 0))) - 0.5 * mean * mean
    for i in range(exact):
        j = work.exact[i]
        error = load(work.residual, (j, 0)) - _dot(draws.loadings, j, work.mean)
        result -= 0.5 * (load(draws.normalizers, (j, 0)) + error * error * load(draws.precision, (j, 0)))
    return result
