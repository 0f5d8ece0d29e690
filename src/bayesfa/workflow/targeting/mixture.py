"""Draws from a weighted mixture of the posteriors along the grid."""

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import Draws, Model
from bayesfa.samplers.gibbs.cells import Groups, group_cells
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.gibbs.driver import GibbsSampler, screen
from bayesfa.samplers.method import Job
from bayesfa.samplers.starts import Point
from bayesfa.workflow.targeting.walk import move

_STRATA = 20
_SETTLING = 0.1  # sweeps after each move, as a share of those that follow


def stratify(weights: Floats) -> Floats:
    """Round weights to whole twentieths, so that no time goes on values that hardly count."""
    picks = np.searchsorted(np.cumsum(weights), (np.arange(_STRATA) + 0.5) / _STRATA * weights.sum())
    return np.bincount(picks, minlength=len(weights)) / _STRATA


class MixtureChain(Chain):
    """Visits some outcome variances from the least to the greatest, staying at each in proportion to its weight.

    Every chain holds the same shares, shuffled together with each visit's draws kept in order. So chains, and
    halves of chains, agree if and only if they do at each variance, and R-hat keeps its meaning.
    """

    def __init__(
        self,
        problem: Problem,
        model: Model,
        start: Point,
        rng: Generator,
        groups: Groups | None,
        variances: Floats,
        weights: Floats,
    ) -> None:
        super().__init__(problem, model, start, rng, groups)
        self.variances, self.weights = variances, weights

    def warm_up(self, sweeps: int, tick: Tick) -> None:
        move(self, self.variances[0])
        super().warm_up(sweeps, tick)

    def record(self, out: Draws, thin: int, tick: Tick) -> None:
        total = len(out["noise"])
        visits = np.searchsorted(np.cumsum(self.weights), (np.arange(total) + 0.5) / total)
        self.rng.shuffle(visits)
        for visit, variance in enumerate(self.variances):
            places = np.flatnonzero(visits == visit)
            own = {name: array[places] for name, array in out.items()}
            move(self, variance)
            self.skip(int(_SETTLING * len(places) * thin), lambda steps: tick(0))
            super().record(own, thin, tick)
            for name, array in own.items():
                out[name][places] = array


def mixture_sampler(job: Job, starts: list[Point], variances: Floats, weights: Floats) -> GibbsSampler:
    """Return a sampler of the mixture. The job's model has the least of the variances."""
    points, groups = screen(job, starts), group_cells(job.problem) if job.problem.latent else None
    chains: list[Chain] = [
        MixtureChain(job.problem, job.model, points[i % len(points)], rng, groups, variances, weights)
        for i, rng in enumerate(job.rng.spawn(job.schedule.chains))
    ]
    return GibbsSampler(job, chains)
