"""The posterior of the number of factors.

Bayes factors between nested fits give a posterior for the number of dimensions that stand clear of noise. With
enough rows, real data have many trifling ones, so each such number is mapped to how many of them are factors.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from bayesfa.arrays import Floats
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import ledermann_bound
from bayesfa.workflow.counting.evidence import log_bayes_factor, noise_eigenvalues, strength
from bayesfa.workflow.counting.nested import NestedFits, Sample

_PRIOR_ODDS = 0.5  # of each further dimension
_DECISIVE = 5.0  # log odds; the search goes no further in a direction that has lost this much
_SALIENT = 0.3  # a standardized loading that is worth reading
_SHARED = 0.25  # the same, for what a variable has from all the minor factors together
_TRIFLING = 0.15  # the search ends at a minor factor without two loadings this large
_GAP = 3.0  # between the strengths of the last minor factor and of what follows
_LOOKAHEAD = 20  # dimensions past `most`, where the gap that ends a run of minor factors may lie


def count_probabilities(samples: Sequence[Sample], pooled: bool, most: int, tick: Tick) -> Floats:
    """Return the probabilities of 0 to `most` factors, averaged over samples that stand for the same data."""
    return np.asarray(np.mean([_posterior(NestedFits(own, pooled), most, tick) for own in samples], axis=0))


def major_factors(sample: Sample) -> int:
    """Return a rough count, by a bar like that of parallel analysis."""
    return _major(NestedFits(sample, False))


def _identified(variables: int, pooled: bool) -> int:
    """Return the most factors that the variables can tell apart. Two variables that correlate get one."""
    return variables - 1 if pooled or variables < 3 else ledermann_bound(variables)


def most_factors(variables: int, rows: int, pooled: bool) -> int:
    """Return the most factors to look for: enough rows must be left over to show what noise is like."""
    return max(min(_identified(variables, pooled), rows if variables <= rows else rows // 2, rows - 2), 0)


def _major(fits: NestedFits) -> int:
    """Return how many leading eigenvalues of the correlations pass those of independent variables."""
    values = (NestedFits(Sample(fits.root, fits.rows), False) if fits.pooled else fits).eigenvalues
    noise = noise_eigenvalues(len(fits.root), fits.rows)
    # Horn compares each with noise of its own rank, and the edge of the noise is stricter. This is halfway.
    pairs = zip(values, 0.5 * (noise + noise[0]), strict=False)
    return next((index for index, (value, bar) in enumerate(pairs) if value <= bar), len(values))


def _posterior(fits: NestedFits, most: int, tick: Tick) -> Floats:
    """Return the probabilities of 0 to `most` factors in a complete sample."""
    limit = min(most_factors(len(fits.root), fits.rows, fits.pooled), most + _LOOKAHEAD)
    major = min(_major(fits), limit)
    weights, ended = _search(fits, major, limit, tick)
    chances = np.zeros(most + 1)
    for size, chance in zip(weights, softmax(list(weights.values())), strict=True):
        chances[min(_factors_among(fits, size, major, ended or size < max(weights)), most)] += chance
    return chances


def _search(fits: NestedFits, major: int, limit: int, tick: Tick) -> tuple[dict[int, float], bool]:
    """Return the log posterior of the numbers of dimensions, outwards from `major` for as far as it matters.

    Also returns whether the search reached noise, or a model that leaves nothing to explain.
    """
    weights = {major: 0.0}
    for size in range(major - 1, -1, -1):
        weights[size] = weights[size + 1] - _log_odds(fits, size)
        tick(0)
        if weights[size] < max(weights.values()) - _DECISIVE:
            break
    for size in range(major + 1, limit + 1):
        weights[size] = weights[size - 1] + _log_odds(fits, size - 1)
        tick(0)
        if weights[size] < max(weights.values()) - _DECISIVE:
            return weights, True
        if _second_loading(fits, size) < _TRIFLING:
            return weights, False
    return weights, limit == _identified(len(fits.root), fits.pooled)


def _leftover(fits: NestedFits, size: int) -> tuple[float, int, float]:
    """Return the largest eigenvalue that a fit leaves, and the variables and rows of noise that it is like."""
    variables, rows = len(fits.root) - size, fits.rows - size
    # Each noise variance that is fitted takes one of the leftover covariance's entries out of play.
    free = 1.0 if fits.pooled else 1.0 - 2.0 * len(fits.root) / (variables * (variables + 1))
    return float(fits[size].values[-1]), variables, rows / max(free, 0.25)


def _log_odds(fits: NestedFits, size: int) -> float:
    """Return the log posterior odds of size + 1 dimensions against `size`."""
    return log_bayes_factor(*_leftover(fits, size)) + math.log(_PRIOR_ODDS)


def _next_strength(fits: NestedFits, size: int) -> float:
    return strength(float(fits[size].values[-1]), (len(fits.root) - size) / (fits.rows - size))


def _second_loading(fits: NestedFits, size: int) -> float:
    """Return the second largest loading of a fit's weakest factor."""
    return float(np.sort(np.abs(fits.standardized(size)[:, -1]))[-2])


def _factors_among(fits: NestedFits, dimensions: int, major: int, then_noise: bool) -> int:
    """Return how many of the dimensions are factors: the major ones, and minor ones up to a clear end.

    Minor factors must have two variables each. They end clearly at a gap, or with a salient one followed by noise.
    """
    for size in range(dimensions, major, -1):
        shared = np.linalg.norm(fits.standardized(size)[:, major:], axis=1)
        last = then_noise and size == dimensions and _second_loading(fits, size) > _SALIENT
        gap = _next_strength(fits, size - 1) > _GAP * _next_strength(fits, size)
        if np.sum(shared > _SHARED) >= 2 * (size - major) and (last or gap):
            return size
    return min(dimensions, major)
