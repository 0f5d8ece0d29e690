"""What a sampler gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesfa.arrays import Bools, Floats, Ints

MEMORY_BUDGET = 1.6e9
"""Bytes for the stored loadings. Runs of automatic length stay under it."""


@dataclass(frozen=True)
class Draws:
    """Arrays in the problem's working units, whose first axes are (chain, draw), or (draw) for one chain."""

    loadings: Floats  # (variable, factor)
    noise: Floats  # (variable,): variances
    correlations: Floats | None = None  # (factor, factor), if the factors are correlated
    included: Bools | None = None  # (variable, factor), under a sparse prior
    means: Floats | None = (
        None  # (variable, rank): coordinates in the problem's basis, if it has latent cells
    )
    thresholds: Floats | None = None  # (cut,)
    log_likelihood: Floats | None = None  # of the completed rows, up to a constant
    diverging: Bools | None = None
    component: Ints | None = None  # which of the outcome's variances was held, if there are several

    def map(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Draws":
        """Apply a function to every array."""
        return Draws.join([self], lambda arrays: change(arrays[0]))

    @staticmethod
    def join(parts: Sequence["Draws"], combine: Callable[[list[NDArray[Any]]], NDArray[Any]]) -> "Draws":
        """Apply a function to the parts' arrays, field by field."""
        present = [name for name, array in vars(parts[0]).items() if array is not None]
        return Draws(**{name: combine([getattr(part, name) for part in parts]) for name in present})

    def put(self, where: Any, other: "Draws") -> None:
        """Copy other draws into some of these."""
        for name, array in vars(other).items():
            if array is not None:
                getattr(self, name)[where] = array


@dataclass(frozen=True)
class Run:
    """What a sampler has to say about its run.

    Attributes
    ----------
    warmup, thin : int
        The steps of a chain that came before its first draw, and those from one draw to the next.
    restarts : int
        How many times, in warm-up, a chain was restarted from another because its own mode had little mass.
    rival_odds : float or None
        Roughly the mass of a rival mode over that of the one sampled, if warm-up found one and left it out.
    steps, batch_size, misfit, elbo
        Of ADVI.
    failures : list of str
        Sentences that say why not to rely on the draws.
    """

    warmup: int = 0
    thin: int = 1
    restarts: int = 0
    rival_odds: float | None = None
    divergences: int = 0
    steps: int | None = None
    batch_size: int | None = None
    misfit: float | None = None
    elbo: Floats | None = None
    failures: list[str] = field(default_factory=list)


def storage_type(count: int) -> type[np.floating[Any]]:
    """Return the type in which to keep this many loadings; Monte Carlo error dwarfs single precision's."""
    return np.float32 if count > 2e6 else np.float64
