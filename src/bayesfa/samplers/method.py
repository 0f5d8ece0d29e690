"""What a method of inference must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Runner
from bayesfa.model.priors import MatrixT, Prior
from bayesfa.model.spec import MEMORY_BUDGET, Draws, Model


@dataclass(frozen=True)
class Schedule:
    """How long to run. None leaves a length to the method; without `draws` it runs until it has converged."""

    chains: int = 4
    warmup: int | None = None
    draws: int | None = None
    thin: int | None = None

    def affordable(self, draws: int, loadings: int) -> int:
        """Return the draws a chain that were asked for, or else `draws` as far as memory allows."""
        return self.draws or max(min(draws, int(MEMORY_BUDGET / (4 * self.chains * max(loadings, 1)))), 20)


@dataclass
class Job:
    """A posterior to draw from, and the means."""

    problem: Problem
    model: Model
    schedule: Schedule
    runner: Runner
    rng: Generator


@dataclass
class Account:
    """What a sampler has to say about its run. All of it is saved with the fit."""

    facts: dict[str, Any] = field(default_factory=dict)  # plain values: "warmup", "thin", "steps"...
    traces: dict[str, Floats] = field(default_factory=dict)  # one-dimensional: "elbo"...
    notes: list[str] = field(default_factory=list)  # sentences for the user
    failures: list[str] = field(default_factory=list)  # sentences that say why not to trust the draws
    rival_modes: bool = False  # whether modes of like mass were found, and the draws kept to one


class Sampler(ABC):
    """A run in progress."""

    account: Account

    @abstractmethod
    def draw(self) -> Draws:
        """Return fresh draws, which the caller may overwrite."""

    def extend(self, shortfall: float, apart: bool) -> bool:
        """Prepare a run about `shortfall` times as informative as the last, or return False to give up.

        `apart` says that the chains seem to sit in different modes.
        """
        return False


class Method(ABC):
    """A way to draw from a posterior. A subclass is a frozen dataclass of settings."""

    name: ClassVar[str]
    default_prior: ClassVar[Prior] = MatrixT()

    @property
    def wants_rows(self) -> bool:
        """Whether complete rows should reach it one by one, and not collapsed."""
        return False

    def check(self, model: Model, problem: Problem | None = None) -> None:  # noqa: B027
        """Raise a ValueError if the method can't fit this model; with `problem`, also if it can't fit the data."""

    @abstractmethod
    def start(self, job: Job) -> Sampler:
        """Begin a run."""
