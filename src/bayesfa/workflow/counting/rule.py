"""The rule for the number of factors, and how often it chooses each number under sampling error.

Dimensions are added while each stands clear of noise and isn't trifling. With enough rows, real data have a long tail
of these, so the count ends at the last one that is large, or that is much stronger than the next.
One noise variance for all suits measured signals, whose small components are no less real if a cliff follows them.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import ledermann_bound
from bayesfa.workflow.counting.eigenvalues import (
    critical_eigenvalue,
    log_standard_error,
    noise_eigenvalues,
    strength,
)
from bayesfa.workflow.counting.nested import NestedFits, Sample

_TRIFLING, _LARGE = 0.01, 0.025  # shares of the total variance
_GAP = 2.0  # the ratio of a dimension's strength to the next one's
_CLIFF = 10.0  # the same, for a trifling dimension over pooled noise
_REPLICATES = 2000


class Dimension(NamedTuple):
    """What one more factor would add to a fit, in each replicate of the sample."""

    clear: Bools  # of noise
    real: Bools  # clear, and not trifling
    large: Bools
    strength: Floats


def count_probabilities(samples: Sequence[Sample], pooled: bool, most: int, tick: Tick) -> Floats:
    """Return the selection probabilities of 0 to `most` factors, over samples that stand for the same data."""
    counts = np.concatenate([_replicate_counts(sample, pooled, most, tick) for sample in samples])
    return np.bincount(np.minimum(counts, most), minlength=most + 1) / len(counts)


def major_factors(sample: Sample) -> int:
    """Return a rough count, by parallel analysis."""
    return _leading(_horn_ratios(NestedFits(sample, False)))


def most_factors(variables: int, rows: int, pooled: bool) -> int:
    """Return the most factors that the variables tell apart, with rows left over to show what noise is like."""
    # Two variables that correlate get one.
    identified = variables - 1 if pooled or variables < 3 else ledermann_bound(variables)
    return max(min(identified, rows if variables <= rows else rows // 2, rows - 2), 0)


def _horn_ratios(standard: NestedFits) -> Floats:
    """Return the eigenvalues of the correlations over those of independent variables."""
    noise = noise_eigenvalues(len(standard.root), standard.rows)
    # Horn compares each with noise of its own rank, and the edge of the noise is stricter. This is halfway.
    return np.asarray(standard.eigenvalues[: len(noise)] / (0.5 * (noise + noise[0])))


def _leading(ratios: Floats) -> int:
    return int(np.cumprod(ratios > 1.0).sum())


def _replicate_counts(sample: Sample, pooled: bool, most: int, tick: Tick) -> Ints:
    """Return the number that the rule chooses in each replicate."""
    fits = NestedFits(sample, pooled)
    standard = NestedFits(sample, False) if pooled else fits
    horn, limit = _horn_ratios(standard), most_factors(len(fits.root), fits.rows, pooled)

    @cache
    def after(size: int) -> Dimension:
        tick(0)
        return _dimension(fits, standard, horn[size], size)

    # Factors that every replicate counts need no fits of their own.
    certain = min(_leading(horn), limit, most)
    while certain and not np.all(after(certain - 1).real & after(certain - 1).large):
        certain -= 1
    counts, (searching, real) = np.full(_REPLICATES, certain), np.ones((2, _REPLICATES), dtype=bool)
    for size in range(certain, limit):
        real &= after(size).real
        searching &= (counts < most) & (after(size).clear if pooled else real)
        if not searching.any():
            break
        drop = after(size).strength / after(size + 1).strength
        counts[searching & np.where(real, after(size).large | (drop > _GAP), drop > _CLIFF)] = size + 1
    return counts


def _dimension(fits: NestedFits, standard: NestedFits, horn: float, size: int) -> Dimension:
    """Return the dimension that `size` factors leave, with its eigenvalue redrawn from its sampling law."""
    total, (eigenvalue, uniquenesses) = len(fits.root), fits.leftover(size)
    variables = total - size
    # Each noise variance that is fitted takes one of the leftover covariance's entries out of play.
    free = 1.0 if fits.pooled else 1.0 - 2.0 * total / (variables * (variables + 1))
    rows = (fits.rows - size) / max(free, 0.25)
    normals = np.random.default_rng(size).standard_normal(_REPLICATES)
    error = np.exp(log_standard_error(eigenvalue, variables, rows) * normals)
    redrawn = eigenvalue * error
    # Every measure of the dimension moves with that one error.
    share = (
        standard.principal_axis(uniquenesses, size) / total * (redrawn - 1.0) / max(eigenvalue - 1.0, 1e-3)
    )
    large = (share > _LARGE) | (horn * error > 1.0)
    clear = redrawn > critical_eigenvalue(variables, rows)
    real = clear & (large | (share > _TRIFLING))
    return Dimension(clear, real, large, strength(redrawn, variables / (fits.rows - size)))
