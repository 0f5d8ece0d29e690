"""Variational inference: the normal distribution nearest to the posterior, found from minibatches."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.dialect import setting
from bayesfa.kernels.threads import Tick
from bayesfa.model.priors import Normal
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.draws import Draws, Run
from bayesfa.samplers.gibbs.modes import screen
from bayesfa.samplers.gradient.ascent import GROUP, MODE_PASSES, Ascent, Estimator, ascend, find_mode
from bayesfa.samplers.gradient.families import Family, FullRank, LowRank
from bayesfa.samplers.gradient.unconstrained import Unconstrained, check_supported
from bayesfa.samplers.method import Job, Method, Sampler
from bayesfa.samplers.starts import Point

_BATCH = 256
_MOST_FULL_RANK = 500  # parameters
_MOST_STEPS, _FEWEST_STEPS = 200_000, 10_000
_MOST_SECONDS = 120.0  # nominal
_CHECK_BATCH, _CHECK_GROUPS = 1024, 16
_POOR = 0.4  # about where some standard deviations come out a quarter too small


@dataclass(frozen=True)
class ADVI(Method):
    """A normal approximation to the posterior, for tables too long to sample.

    Parameters
    ----------
    batch_size : int or None
        The rows that a step reads. None reads the complete rows' scatter matrix, which is exact and cheaper
        than any batch, and chooses batches of the incomplete rows.
    rank : int or None
        The covariance is diagonal plus a matrix of this rank. None is full rank for up to 500 parameters, and
        beyond that enough for the uncertainty that the variables share.
    max_steps : int or None
        The most steps to take, if the approximation hasn't settled sooner. None allows up to 200,000.
    """

    batch_size: int | None = None
    rank: int | None = None
    max_steps: int | None = None

    name = "advi"
    default_prior = Normal(1.0)

    def __post_init__(self) -> None:
        for name, least in {"batch_size": 1, "rank": 0, "max_steps": 1}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise ValueError(f"ADVI's {name} must be a whole number, at least {least}, not {value!r}.")

    @property
    def wants_rows(self) -> bool:
        return self.batch_size is not None

    def check(self, spec: ModelSpec, problem: Problem | None = None) -> None:
        check_supported(self.name, spec, problem)

    def start(self, job: Job, starts: list[Point] | None = None) -> Sampler:
        return ADVISampler(job, self, screen(job, starts))


class ADVISampler(Sampler):
    """Fits the approximation once. Its draws are independent."""

    def __init__(self, job: Job, settings: ADVI, points: list[Point]) -> None:
        self.job, self.target = job, Unconstrained(job.problem, job.spec, points[0])
        target, rng = self.target, job.rng.spawn(1)[0]
        starts = [target.pack(point) for point in points[: 1 if target.cost(target.rows) > 1e-3 else 3]]
        modes = job.runner.map(
            partial(find_mode, target), starts, "Finding the mode", MODE_PASSES * len(starts)
        )
        family = _choose_family(target, max(modes, key=lambda mode: mode[0])[1], settings.rank, rng)

        batch = settings.batch_size or _BATCH
        affordable = _MOST_SECONDS / (3.0 * target.cost(min(batch, target.rows)))
        most = settings.max_steps or int(np.clip(affordable, _FEWEST_STEPS, _MOST_STEPS))
        work = partial(_fit, target, int(batch), settings.batch_size is None, int(most), rng)
        ((ascent, misfit),) = job.runner.map(work, [family], "Fitting the approximation", most)
        self.family, self.run = ascent.family, _describe(ascent, misfit)

    def draw(self) -> Draws:
        schedule, family = self.job.schedule, self.family
        shape = schedule.affordable(1000, self.target.size), family.noise_size
        chains = [
            self.target.unpack(family.mean + family.offsets(self.job.rng.standard_normal(shape)))
            for _ in range(schedule.chains)
        ]
        return Draws.join(chains, np.stack)


def _choose_family(target: Unconstrained, mode: Floats, rank: int | None, rng: Generator) -> Family:
    if rank is None and target.size > _MOST_FULL_RANK:
        # Were the scores known, the variables would be independent. What they share is the uncertainty in the
        # scores' covariance and orientation, and in their regression on the design.
        size = target.spec.n_factors
        rank = size * (size + target.rank) + 2
    if rank is None or rank >= target.size:
        return FullRank(mode, target.widths(mode))
    return LowRank(mode, target.widths(mode), int(rank), rng)


def _fit(
    target: Unconstrained, batch: int, growing: bool, most: int, rng: Generator, family: Family, tick: Tick
) -> tuple[Ascent, float]:
    ascent = ascend(target, family, batch, growing, most, rng, tick)
    return ascent, _misfit(target, family, rng, tick)


def _misfit(target: Unconstrained, family: Family, rng: Generator, tick: Tick) -> float:
    """Return how far the posterior is from the approximation, in the approximation's own variances.

    A parameter's figure is the mean square of the correction that the true gradient asks of its draws. Unlike
    importance weights, it doesn't worsen merely because parameters are many. The worst noise variance counts,
    since that is where surplus factors and scant data show. Of the rest only the median counts: a few often
    misfit in the orientation of the triangular form, which changes no result.
    """
    estimator, squares = (
        Estimator(target, max(_CHECK_BATCH, target.size), family.mean, rng),
        np.zeros(target.size),
    )
    for _ in range(_CHECK_GROUPS):
        half = rng.standard_normal((GROUP, family.noise_size))
        # The errors of two independent batches average out of their product.
        first, second = (family.corrections(*estimator(family, half)[::2]) for _ in range(2))
        squares += np.mean(first * second, axis=0) / _CHECK_GROUPS
        tick(0)
    shares, places = squares / family.deviations() ** 2, target.layout.noise_places
    return float(shares[places[places >= 0]].max(initial=np.median(shares)))


def _describe(ascent: Ascent, misfit: float) -> Run:
    steps, failures = len(ascent.elbo), []
    if not ascent.converged:
        failures.append(
            f"ADVI had not settled after {steps:,} steps. Raise max_steps or batch_size, or use "
            f"{setting('method', 'gibbs')}."
        )
    elif not misfit < _POOR:
        failures.append(
            "The posterior is far from normal, so ADVI's intervals are unreliable. "
            f"Use {setting('method', 'gibbs')}, or fewer factors."
        )
    return Run(steps=steps, batch_size=ascent.batch, misfit=misfit, elbo=ascent.elbo, failures=failures)
