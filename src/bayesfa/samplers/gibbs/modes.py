"""Finding the posterior's modes, and comparing their masses. All of this belongs to warm-up."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Bools, Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.gibbs.chain import DEAR, Chain
from bayesfa.samplers.method import Job
from bayesfa.samplers.starts import Point, starting_points

_CANDIDATES = 8
_RIVAL = 4.0  # in log mass: a start this far behind may lead to a mode that matters
_TRIAL_SWEEPS = 30  # to settle, and as many again to be measured


def screen(job: Job, starts: list[Point] | None = None) -> list[Point]:
    """Run briefly from several starts, and return where those ended that may be in the best mode.

    The best comes first, and then the one least like it, so that a rival mode gets a chain however few reached it.
    """
    problem = job.problem.filled_in
    starts = starts or starting_points(problem, job.spec, job.rng, _CANDIDATES)
    trials = list(zip(starts, job.rng.spawn(len(starts)), strict=True))
    work = partial(_try_start, problem, job.spec)
    results = job.runner.map(work, trials, "Screening starts", 2 * _TRIAL_SWEEPS * len(trials))
    results.sort(key=lambda result: -result[0])
    best = in_best_mode(np.array([mass for mass, _ in results]), problem, job.spec, _RIVAL)
    first, *others = (point for _, point in results[: best.sum()])
    if others:
        distances = [np.abs(np.log(point.noise / first.noise)).sum() for point in others]
        others.insert(0, others.pop(int(np.argmax(distances))))
    return [first, *others]


def in_best_mode(log_masses: Floats, problem: Problem, spec: ModelSpec, slack: float = 0.0) -> Bools:
    """Flag, along the first axis, the runs whose mass is within a short run's error, and `slack`, of the greatest."""
    tolerance = slack + 2.0 + 0.4 * math.sqrt(problem.variables * (spec.n_factors + 1))
    return np.asarray(log_masses >= log_masses.max(axis=0) - tolerance)


def _try_start(
    problem: Problem, spec: ModelSpec, trial: tuple[Point, Generator], tick: Tick
) -> tuple[float, Point]:
    chain = Chain(problem, spec, *trial)
    chain.warm_up(_TRIAL_SWEEPS, tick)
    mass = chain.log_mass(chain.run(_TRIAL_SWEEPS))
    tick(_TRIAL_SWEEPS)
    return mass, chain.point()


def mode_mass(chain: Chain, tick: Tick) -> tuple[float, float]:
    """Return the rough log mass of a chain's present mode, and its Monte Carlo error. The chain is left as it is."""
    chain = chain.copy(np.random.default_rng(0))
    if chain.completion is not None:  # the likelihood of latent values doesn't compare modes
        chain = Chain(chain.problem.filled_in, chain.spec, chain.point(), chain.rng)
        chain.warm_up(_TRIAL_SWEEPS, tick)
    masses = []
    for _ in range(20):
        masses.append(chain.log_mass(chain.run(5 if chain.cost > DEAR else 25)))
        tick(0)
    return float(np.mean(masses)), float(np.std(masses)) / 3.0  # the batches are not quite independent
