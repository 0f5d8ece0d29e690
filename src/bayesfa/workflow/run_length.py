"""Sampling until the checks pass, or until that is hopeless."""

from collections.abc import Callable
from typing import TypeVar

from bayesfa.posterior.diagnostics import Diagnostics, Watched, diagnose
from bayesfa.samplers.draws import Draws
from bayesfa.samplers.method import Sampler

Result = TypeVar("Result")


def converge(
    sampler: Sampler, present: Callable[[Draws], tuple[Result, list[Watched]]], n_threads: int
) -> tuple[Result, Diagnostics]:
    """Draw and check, for longer each time. `present` gives what is to be reported, and what of it to check."""
    while True:
        draws = sampler.draw()
        result, watched = present(draws)
        diagnostics, apart = diagnose(watched, sampler.run.failures, n_threads, draws.component)
        wanting = diagnostics.listed and not diagnostics.converged
        if not (wanting and sampler.extend(diagnostics.shortfall, apart)):
            return result, diagnostics.with_rival(sampler.run.rival_odds)
        del draws, result, watched  # before more draws are allocated
