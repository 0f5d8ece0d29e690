"""What a prior on the loadings must provide."""

import math
from abc import ABC, abstractmethod
from enum import IntEnum
from numbers import Real
from typing import Any, ClassVar

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.moves import Factors


class Symmetry(IntEnum):
    """What can be done to the factors without changing a prior. Each includes those before it."""

    NONE = 0  # the prior is lower triangular with a positive diagonal
    SIGNS = 1
    PERMUTATIONS = (
        2  # with signs; the prior switches single loadings off, and its state has an `included` array
    )
    ROTATIONS = 3


class Prior(ABC):
    """A prior under which the loadings are independent normals given its hyperparameters.

    A subclass is a frozen dataclass of settings. Its state is a named tuple, for which it `implements`
    `update_prior`.
    """

    name: ClassVar[str]
    symmetry: ClassVar[Symmetry] = Symmetry.SIGNS
    learns_scale: ClassVar[bool] = False
    """Whether it learns the loadings' covariance, which the chain holds in `factors.factor_precision`. Such a prior
    speaks of standardized variables whatever the data's units, and can hold no zeros."""

    @property
    def sparse(self) -> bool:
        """Whether it switches single loadings off."""
        return self.symmetry is Symmetry.PERMUTATIONS

    @abstractmethod
    def start(self, factors: Factors, correlated: bool) -> Any:
        """Return a state that suits the starting loadings, and set their prior precisions."""

    def log_weight(self, state: Any, factors: Factors) -> float:
        """Return the log prior probability of the state's discrete choices, for comparing modes."""
        return 0.0


def update_prior(state: Any, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    """Draw the hyperparameters, set `factors.precision` from them, and make the moves that the prior allows."""
    raise NotImplementedError


def check_range(owner: object, *names: str, below: float = math.inf, optional: bool = False) -> None:
    """Require some of an object's settings to be positive numbers."""
    for name in names:
        value = getattr(owner, name)
        if not ((value is None and optional) or (isinstance(value, Real) and 0 < float(value) < below)):
            wanted = "a positive number" if below == math.inf else f"between 0 and {below:g}"
            raise ValueError(f"{type(owner).__name__}'s {name} must be {wanted}, not {value!r}.")
