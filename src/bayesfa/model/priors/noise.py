"""Priors on the noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.priors.base import check_range


@dataclass(frozen=True)
class InverseGamma:
    """Each noise variance is InverseGamma(shape, rate)."""

    shape: float = 1.0
    rate: float = 0.3

    def __post_init__(self) -> None:
        check_range(self, "shape", "rate")


@dataclass(frozen=True)
class HalfNormal:
    """Each noise standard deviation is HalfNormal(scale)."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        check_range(self, "scale")


NoisePrior = InverseGamma | HalfNormal

ADAPTIVE_SHAPE = 0.5
"""Small, so that one variable may be far less noisy than the rest."""

LEAST_RATE = 1e-7
"""As a share of a variable's variance. The model doesn't resolve what is finer."""


class NoiseDensity(NamedTuple):
    shape: float
    rate: Floats
    pull: Floats
    level_floor: float


def noise_density(
    prior: NoisePrior | None, unit: Floats | float, variance: Floats, rows: int
) -> NoiseDensity:
    """Write a prior on the variances as x^(-shape - 1) exp(-level * rate / x - pull * x).

    The level is one, and its floor zero,
    unless `prior` is None: the rates then follow each variable's `variance`, and the level is learned from a
    unit exponential prior above its floor. Every rate has that floor, as a share of the variance: without it a
    duplicated column makes the posterior improper, or too sharp for floating point.
    """
    zeros, floor = np.zeros_like(variance), LEAST_RATE + 1e-11 * rows
    if prior is None:
        return NoiseDensity(ADAPTIVE_SHAPE, variance.copy(), zeros, floor)
    if isinstance(prior, InverseGamma):
        return NoiseDensity(float(prior.shape), np.maximum(prior.rate * unit, floor * variance), zeros, 0.0)
    pull = zeros + 0.5 / (prior.scale**2 * unit)
    return NoiseDensity(-0.5, floor * np.minimum(variance, 1.0 / pull), pull, 0.0)
