"""Several chains, started in the dominant mode and run for as long as they need."""

import math
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import Draws, Model
from bayesfa.samplers.gibbs.cells import group_cells
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.method import Account, Job, Method, Sampler
from bayesfa.samplers.starts import Point, starting_points

_CANDIDATES = 8
_TRIAL_SWEEPS = 30  # to settle, and as many again to be measured
_CHEAP, _DEAR = 4e-5, 5e-4  # nominal seconds a sweep
_MOST_SECONDS = 25.0  # nominal, for one chain in one round
_ALLOWED_SWEEPS, _MOST_SWEEPS = 2000, 150_000  # however dear, and however cheap
_FAIR_RUN, _FAIR_SWEEPS = 0.2, 2500  # nominal seconds a chain, and sweeps
_DISCORD = 5.0  # a shortfall that suggests different modes: an R-hat of 1.05
_MINOR_MODE = 5.0  # a mode this far under the best, in log mass, holds under 1% of the posterior


@dataclass(frozen=True)
class Gibbs(Method):
    """Gibbs sampling, which fits every model."""

    name = "gibbs"

    def start(self, job: Job) -> Sampler:
        return GibbsSampler(job, start_chains(job))


def screen(job: Job, starts: list[Point] | None = None) -> list[Point]:
    """Run briefly from several starts, and return where those ended that may be in the best mode, best first."""
    problem = job.problem.filled_in()
    starts = starts or starting_points(problem, job.model, job.rng, _CANDIDATES)
    trials = [
        (problem, job.model, *pair, None) for pair in zip(starts, job.rng.spawn(len(starts)), strict=True)
    ]
    results = job.runner.map(_try_start, trials, "Screening starts", 2 * _TRIAL_SWEEPS * len(trials))
    results.sort(key=lambda result: -result[0])
    best = in_best_mode(np.array([mass for mass, _ in results]), problem, job.model)
    return [point for _, point in results[: best.sum()]]


def in_best_mode(log_masses: Floats, problem: Problem, model: Model) -> Bools:
    """Flag, along the first axis, the runs whose mass is within a short run's error of the greatest."""
    tolerance = 2.0 + 0.4 * math.sqrt(problem.variables * (model.n_factors + 1))
    return np.asarray(log_masses >= log_masses.max(axis=0) - tolerance)


def _try_start(arguments: tuple, tick: Tick) -> tuple[float, Point]:  # type: ignore[type-arg]
    chain = Chain(*arguments)
    chain.warm_up(_TRIAL_SWEEPS, tick)
    log_likelihood = chain.run(_TRIAL_SWEEPS)["log_likelihood"].mean()
    tick(_TRIAL_SWEEPS)
    return chain.log_mass(log_likelihood), chain.point()


def start_chains(job: Job, starts: list[Point] | None = None) -> list[Chain]:
    """Return the job's chains, spread over the starts that pass screening."""
    points = screen(job, starts)
    groups = group_cells(job.problem) if job.problem.latent else None
    streams = job.rng.spawn(job.schedule.chains)
    return [
        Chain(job.problem, job.model, points[i % len(points)], rng, groups) for i, rng in enumerate(streams)
    ]


class GibbsSampler(Sampler):
    """Each round keeps its own draws only, so that the rounds before it serve as warm-up."""

    def __init__(self, job: Job, chains: list[Chain]) -> None:
        self.job, self.chains, self.account = job, chains, Account({"warmup": 0})
        schedule, cost = job.schedule, chains[0].cost
        self.loadings = job.problem.variables * job.model.n_factors
        self.warmup = (150 if cost > _DEAR else 300) if schedule.warmup is None else schedule.warmup
        self.draws = schedule.affordable(500 if cost > _DEAR else 1000, self.loadings)
        # Cheap sweeps cost less than handling their draws does.
        self.thin = schedule.thin or (3 if cost < _CHEAP and schedule.draws is None else 1)
        self._kept_sweeps, self._gathered = 0, False

    def draw(self) -> Draws:
        out = self.chains[0].allocate(len(self.chains), self.draws)
        parts = [
            (chain, {name: array[i] for name, array in out.items()}) for i, chain in enumerate(self.chains)
        ]
        sweeps = len(parts) * (self.warmup + self.draws * self.thin)
        stage = "Sampling for longer" if self._kept_sweeps else "Sampling"
        results = self.job.runner.map(partial(_sample, self.warmup, self.thin), parts, stage, sweeps)
        for i, (chain, own) in enumerate(results):
            if chain is not self.chains[i]:
                self.chains[i] = chain
                for name, array in own.items():
                    out[name][i] = array
        warmup = self.account.facts["warmup"] + self._kept_sweeps + self.warmup
        self.account.facts |= {"warmup": warmup, "thin": self.thin}
        self._kept_sweeps = self.draws * self.thin
        self.warmup = self._kept_sweeps // 10
        return out

    def extend(self, shortfall: float, apart: bool) -> bool:
        if self.job.schedule.draws is not None:
            return False
        most = float(np.clip(_MOST_SECONDS / self.chains[0].cost, _ALLOWED_SWEEPS, _MOST_SWEEPS))
        last = 1.5 * self._kept_sweeps > most
        gathered = apart and not (last and self._gathered) and self._gather(most)
        if not (gathered or last) and shortfall > _DISCORD:
            self._join_best(_MINOR_MODE)
        self._gathered |= gathered
        return (not last and self._lengthen(shortfall, most)) or (gathered and last)

    def _lengthen(self, shortfall: float, most: float) -> bool:
        schedule, sweeps = self.job.schedule, self._kept_sweeps
        wanted = int(np.clip(1.2 * shortfall, 2.0, 5.0) * sweeps)
        if 2.5 * wanted > most:  # too little would be left for a useful round after this one
            wanted = int(min(max(1.2 * shortfall * sweeps, wanted), most))
        draws = schedule.affordable(1000 if schedule.thin is None else wanted // schedule.thin, self.loadings)
        self.draws = draws
        self.thin = schedule.thin or math.ceil(wanted / draws) | 1  # odd suits overrelaxation
        for chain in self.chains:
            chain.effort = 3.0
        return self.draws * self.thin > sweeps

    def _gather(self, most: float) -> bool:
        """Bring chains that sit in different modes to the best. Tell if that was done."""
        if self._join_best(_MINOR_MODE):
            return True
        # Modes of like mass. Chains that can pass between them should, so they get a fair run first.
        if self._kept_sweeps < min(max(_FAIR_RUN / self.chains[0].cost, _FAIR_SWEEPS), most / 10):
            return False
        self._join_best(0.0)
        self.account.rival_modes = True
        return True

    def _join_best(self, gap: float) -> bool:
        """Restart from the best chain those whose log mass is clearly less by `gap`. Tell if there were any."""
        results = self.job.runner.map(_mode_mass, self.chains, "Comparing modes", len(self.chains))
        masses, errors = np.array(results).T
        best, problem = self.chains[masses.argmax()], self.job.problem
        margins = gap + 2.0 * np.hypot(errors, errors[masses.argmax()]) if gap else 0.0
        lesser = np.flatnonzero(masses < masses.max() - margins)
        for i in lesser:
            rng = self.chains[i].rng
            self.chains[i] = deepcopy(best, {id(problem): problem})
            self.chains[i].rng = rng
        return len(lesser) > 0


def _mode_mass(chain: Chain, tick: Tick) -> tuple[float, float]:
    """Return the rough log mass of a chain's present mode, and its Monte Carlo error."""
    if chain.latent is not None:  # the likelihood of latent values doesn't compare modes
        chain = Chain(chain.problem.filled_in(), chain.model, chain.point(), chain.rng, None)
        chain.warm_up(_TRIAL_SWEEPS, tick)
    masses = []
    for _ in range(20):
        masses.append(chain.log_mass(chain.run(5 if chain.cost > _DEAR else 25)["log_likelihood"].mean()))
        tick(0)
    return float(np.mean(masses)), float(np.std(masses)) / 3.0  # the batches are not quite independent


def _sample(warmup: int, thin: int, part: tuple[Chain, Draws], tick: Tick) -> tuple[Chain, Draws]:
    chain, out = part
    chain.thin = thin
    chain.warm_up(warmup, tick)
    chain.record(out, thin, tick)
    return part
