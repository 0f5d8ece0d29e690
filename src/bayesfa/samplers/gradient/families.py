"""Normal approximations, and their natural-gradient steps.

A step takes draws, as the standard normal `noise` behind them, and the target's gradients there. It works from the
gap between those gradients and the approximation's own, which is an unbiased estimate of the ELBO's gradient and
has no variance where the two agree. Multiplying by the covariance makes a step's size independent of the units
and of the number of rows.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats


class Family(ABC):
    """A normal distribution. Its `state` arrays, the mean first, may be averaged over steps."""

    state: list[Floats]
    noise_size: int

    @property
    def mean(self) -> Floats:
        return self.state[0]

    @abstractmethod
    def offsets(self, noise: Floats) -> Floats:
        """Turn rows of standard normal noise into draws, less the mean."""

    @abstractmethod
    def deviations(self) -> Floats:
        """Return the marginal standard deviations."""

    @abstractmethod
    def corrections(self, noise: Floats, gradients: Floats) -> Floats:
        """Return the gaps times the covariance: how far the target pulls each draw from where it lies."""

    @abstractmethod
    def step(self, noise: Floats, gradients: Floats, rate: float) -> tuple[Floats, float]:
        """Move uphill. Returns the draws' log density before the move, and the rate that was safe to use."""


def _safe_rate(rate: float, gram: Floats, columns: int) -> float:
    """Limit a rate so that no variance changes by much. `gram` holds the whitened gaps' inner products."""
    count = len(gram)
    change = np.vdot(gram, gram) ** 0.25 * (math.sqrt(columns) + math.sqrt(count)) / count
    return float(rate / max(1.0, rate * change))


class FullRank(Family):
    """The covariance is root @ root.T, for a lower triangular root."""

    def __init__(self, mean: Floats, widths: Floats) -> None:
        self.state, self.noise_size = [mean.copy(), np.diag(widths)], len(mean)
        self._lower = np.tri(len(mean), k=-1)

    def offsets(self, noise: Floats) -> Floats:
        return noise @ self.state[1].T

    def deviations(self) -> Floats:
        return np.asarray(np.sqrt(np.square(self.state[1]).sum(axis=1)))

    def _whiten(self, noise: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        root = self.state[1]
        log_density = -0.5 * np.vecdot(noise, noise) - np.log(root.diagonal()).sum()
        return log_density, gradients @ root + noise

    def corrections(self, noise: Floats, gradients: Floats) -> Floats:
        return self.offsets(self._whiten(noise, gradients)[1])

    def step(self, noise: Floats, gradients: Floats, rate: float) -> tuple[Floats, float]:
        (mean, root), (log_density, gaps) = self.state, self._whiten(noise, gradients)
        rate = _safe_rate(rate, gaps @ gaps.T, len(mean))
        mean += root @ gaps.sum(axis=0) * (rate / len(noise))
        change = gaps.T @ noise * (0.5 * rate / len(noise))
        factor = (change + change.T) * self._lower
        np.fill_diagonal(factor, np.exp(change.diagonal()))
        root[:] = root @ factor
        return log_density, rate


class LowRank(Family):
    """The covariance is diag(widths^2) + directions.T @ directions."""

    def __init__(self, mean: Floats, widths: Floats, rank: int, rng: Generator) -> None:
        directions = widths * rng.standard_normal((rank, len(mean))) / math.sqrt(len(mean))
        self.state, self.noise_size = [mean.copy(), widths.copy(), directions], len(mean) + rank

    def offsets(self, noise: Floats) -> Floats:
        _, widths, directions = self.state
        return noise[:, : len(widths)] * widths + noise[:, len(widths) :] @ directions

    def deviations(self) -> Floats:
        return np.asarray(
            np.hypot(self.state[1], np.sqrt(np.square(self.state[2]).sum(axis=0)), dtype=np.float64)
        )

    def _gaps(self, noise: Floats, gradients: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the log density, the gaps, and the gaps times the covariance."""
        _, widths, directions = self.state
        offsets, scaled = self.offsets(noise), directions / widths
        inner, unit = np.eye(len(scaled)) + scaled @ scaled.T, offsets / widths
        pull = (unit - np.linalg.solve(inner, scaled @ unit.T).T @ scaled) / widths
        log_density = -0.5 * (np.vecdot(offsets, pull) + np.linalg.slogdet(inner)[1]) - np.log(widths).sum()
        gaps = gradients + pull
        return log_density, gaps, gaps * widths**2 + gaps @ directions.T @ directions

    def corrections(self, noise: Floats, gradients: Floats) -> Floats:
        return self._gaps(noise, gradients)[2]

    def step(self, noise: Floats, gradients: Floats, rate: float) -> tuple[Floats, float]:
        (mean, widths, directions), (log_density, gaps, moves) = self.state, self._gaps(noise, gradients)
        rate = _safe_rate(rate, gaps @ moves.T, len(directions))
        mean += rate * moves.mean(axis=0)
        directions += noise[:, len(mean) :].T @ moves * (0.5 * rate / len(noise))
        widths *= np.exp(0.5 * rate * widths * np.mean(gaps * noise[:, : len(mean)], axis=0))
        return log_density, rate
