"""What a method of inference must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from bayesfa.arrays import Bools
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Runner
from bayesfa.model.priors import MatrixT, Prior
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.draws import MEMORY_BUDGET, Draws, Run
from bayesfa.samplers.starts import Point


@dataclass(frozen=True)
class Schedule:
    """How long to run. None leaves a length to the method; without `draws` it runs until it has converged."""

    chains: int = 4
    warmup: int | None = None
    draws: int | None = None
    thin: int | None = None
    solution: int = 1  # 2 asks for the rival of the best mode

    def affordable(self, draws: int, loadings: int) -> int:
        """Return the draws a chain that were asked for, or else `draws` as far as memory allows."""
        return self.draws or max(min(draws, int(MEMORY_BUDGET / (4 * self.chains * max(loadings, 1)))), 20)


@dataclass(frozen=True)
class Job:
    """A posterior to draw from, and the means."""

    groups: tuple[Problem, ...]
    spec: ModelSpec
    schedule: Schedule
    runner: Runner
    rng: Generator

    @property
    def problem(self) -> Problem:
        """The data, where they are one group."""
        (problem,) = self.groups
        return problem


class Sampler(ABC):
    """A run in progress. `kept` picks those of each chain's earlier draws that count beside the next ones."""

    run: Run
    kept: slice = slice(0)

    @abstractmethod
    def draw(self) -> Draws:
        """Sample as planned, and hand over the new draws."""

    def extend(self, shortfall: float, apart: Bools | None) -> bool:
        """Plan for draws about `shortfall` times as informative as the present ones, or return False to give up.

        If the chains seem to sit in two modes, `apart` flags those in one of them.
        """
        return False


class Method(ABC):
    """A way to draw from a posterior. A subclass is a frozen dataclass of settings."""

    name: ClassVar[str]
    default_prior: ClassVar[Prior] = MatrixT()
    fits_ordinal: ClassVar[bool] = False
    mixes_variances: ClassVar[bool] = False  # whether a run can move between several variances of an outcome

    @property
    def wants_rows(self) -> bool:
        """Whether complete rows should reach it one by one, and not collapsed."""
        return False

    def check(self, spec: ModelSpec, problem: Problem | None = None) -> None:  # noqa: B027
        """Raise a ValueError if the method can't fit this model; with `problem`, also if it can't fit the data."""

    @abstractmethod
    def start(self, job: Job, starts: list[Point] | None = None) -> Sampler:
        """Begin a run, from the best of some starts or of the usual ones."""
