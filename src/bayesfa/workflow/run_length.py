"""Sampling until the checks pass, or until that is hopeless."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from bayesfa.arrays import Bools
from bayesfa.posterior.diagnostics import Diagnostics, Watched, diagnose
from bayesfa.samplers.draws import Run

Result = TypeVar("Result")
Drawn = TypeVar("Drawn", covariant=True)


class Extensible(Protocol[Drawn]):
    """What a `Sampler` does, whatever its draws are of."""

    run: Run

    def draw(self) -> Drawn: ...

    def extend(self, shortfall: float, apart: Bools | None) -> bool: ...


def converge(
    sampler: Extensible[Drawn], present: Callable[[Drawn], tuple[Result, list[Watched]]], n_threads: int
) -> tuple[Result, Diagnostics]:
    """Draw and check, for longer each time. `present` gives what is to be reported, and what of it to check."""
    while True:
        result, watched = present(sampler.draw())
        diagnostics, apart = diagnose(watched, sampler.run.failures, n_threads)
        wanting = diagnostics.listed and not diagnostics.converged
        if not (wanting and sampler.extend(diagnostics.shortfall, apart)):
            return result, diagnostics.with_rival(sampler.run.rival_odds)
        del result, watched  # before more draws are allocated
