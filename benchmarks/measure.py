"""Effective draws per second, and plain timings, defined once for every program."""

import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from arviz_stats.base import array_stats

from bayesfa.arrays import Floats, Ints

T = TypeVar("T")

CHAINS = 2
MAX_ENTRIES = 300


@dataclass(frozen=True)
class Timing:
    """Seconds for one unit of work."""

    seconds: float
    note: str = ""

    @property
    def speed(self) -> float:
        return 1 / self.seconds

    def __str__(self) -> str:
        return f"{duration(self.seconds):>10}  {self.note}"


@dataclass(frozen=True)
class Efficiency:
    """Effective draws per second, at the 5th percentile over entries of the implied covariance."""

    bulk: float
    tail: float
    max_rhat: float
    seconds: float

    @property
    def speed(self) -> float:
        return self.bulk

    def __str__(self) -> str:
        # Chains that haven't mixed still score a few effective draws, which flatters them.
        caveat = " (not mixed)" if self.max_rhat > 1.1 else ""
        return (
            f"{figure(self.bulk):>8} bulk {figure(self.tail):>8} tail ESS/s"
            f"  in {duration(self.seconds)}, R-hat {self.max_rhat:.2f}{caveat}"
        )


def efficiency(entries: Floats, seconds: float) -> Efficiency:
    """Score kept draws (chain, draw, entry) against the time of all chains, warm-up included."""
    axes = {"chain_axis": 0, "draw_axis": 1}
    bulk = array_stats.ess(entries, method="bulk", **axes)
    tail = array_stats.ess(entries, method="tail", prob=(0.05, 0.95), **axes)
    rhat = array_stats.rhat(entries, **axes)
    return Efficiency(np.percentile(bulk, 5) / seconds, np.percentile(tail, 5) / seconds, rhat.max(), seconds)


def split_run(sweeps: int) -> tuple[int, int]:
    """Warm-up and kept sweeps: the first fifth is discarded."""
    return sweeps // 5, sweeps - sweeps // 5


def monitored(n_variables: int, *, diagonal: bool = True) -> tuple[Ints, Ints]:
    """Rows and columns of the covariance entries that are scored, the same for every program."""
    rows, columns = np.triu_indices(n_variables, 0 if diagonal else 1)
    chosen = np.random.default_rng(0).permutation(len(rows))[:MAX_ENTRIES]
    return rows[chosen], columns[chosen]


def implied_entries(
    loadings: Floats,
    noise_variance: Floats,
    factor_correlations: Floats | None = None,
    *,
    latent: bool = False,
) -> Floats:
    """Monitored entries of each draw's covariance, or correlation if the variables are `latent`."""
    structure = loadings if factor_correlations is None else loadings @ factor_correlations
    variance = np.einsum("...jh,...jh->...j", structure, loadings) + noise_variance
    entries = []
    for row, column in zip(*monitored(loadings.shape[-2], diagonal=not latent), strict=True):
        shared = np.einsum("...h,...h->...", structure[..., row, :], loadings[..., column, :])
        if latent:
            shared /= np.sqrt(variance[..., row] * variance[..., column])
        entries.append(variance[..., row] if row == column else shared)
    return np.stack(entries, axis=-1)


def timed(work: Callable[[], T], clock: Callable[[], float] = time.perf_counter) -> tuple[T, float]:
    start = clock()
    return work(), clock() - start


def best_call(work: Callable[[], object]) -> Timing:
    """The time of a quick call, as the best of three batches."""
    timer = timeit.Timer(work)
    calls, _ = timer.autorange()
    return Timing(min(timer.repeat(3, calls)) / calls)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{figure(seconds / size)} {unit}"
