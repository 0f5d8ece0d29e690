"""Several chains, started in the dominant mode and run for as long as they need."""

import math
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from bayesfa.arrays import Bools
from bayesfa.kernels.threads import Tick
from bayesfa.samplers.draws import Draws, Run
from bayesfa.samplers.gibbs.chain import DEAR, Chain
from bayesfa.samplers.gibbs.mixture import record_mixture
from bayesfa.samplers.gibbs.modes import mode_mass, screen
from bayesfa.samplers.latent.tiles import lay_out
from bayesfa.samplers.method import Job, Method, Sampler
from bayesfa.samplers.starts import Point

_CHEAP, _CHEAP_WITH_CELLS = 4e-5, 1.2e-4  # nominal seconds a sweep
_MOST_SECONDS = 25.0  # nominal, for one chain since its warm-up
_ALLOWED_SWEEPS, _MOST_SWEEPS = 2500, 150_000  # however dear, and however cheap
_MOST_DRAWS = 2000  # a chain; a longer run is thinned
_BRIEF = 2e-4  # nominal seconds a sweep, past which a run starts shorter
_FAIR_RUN, _FAIR_SWEEPS = 0.2, 2500  # nominal seconds a chain, and sweeps
_DISCORD = 5.0  # a shortfall that suggests different modes: an R-hat of 1.05
_HOPELESS = 3.0  # how many times the longest run the draws must be short by, for giving up early
_UNDETERMINED = 0.25  # the same, if a variable has fewer cells than parameters
_MINOR_MODE = 5.0  # a mode this far under the best, in log mass, holds under 1% of the posterior
_FULL_EFFORT = 3.0


@dataclass(frozen=True)
class Gibbs(Method):
    """Gibbs sampling, which fits every model."""

    name = "gibbs"
    fits_ordinal = True
    mixes_variances = True

    def start(self, job: Job, starts: list[Point] | None = None) -> Sampler:
        return GibbsSampler(job, screen(job, starts))


class GibbsSampler(Sampler):
    """Adds to its draws until they are enough. If a chain has to be moved, all draws so far become warm-up."""

    def __init__(self, job: Job, points: list[Point]) -> None:
        problem, schedule = job.problem, job.schedule
        tiles, streams = lay_out(problem) if problem.latent else None, job.rng.spawn(schedule.chains)
        self.job = job
        self.chains = [
            Chain(problem, job.spec, points[i % len(points)], rng, tiles) for i, rng in enumerate(streams)
        ]
        cost, loadings = self.chains[0].cost, problem.variables * job.spec.n_factors
        self._longest = int(np.clip(_MOST_SECONDS / cost, _ALLOWED_SWEEPS, _MOST_SWEEPS))
        shown = problem.rows - problem.rest.missing.sum(axis=0)
        self._patience = (
            _UNDETERMINED if shown.min() < min(job.spec.n_factors + 2, problem.rows) else _HOPELESS
        )
        self._most_draws = schedule.affordable(
            _MOST_DRAWS if schedule.thin is None else self._longest, loadings
        )
        # Cheap sweeps cost less than handling their draws does, and indicators change little in one sweep.
        cheap = cost < (_CHEAP_WITH_CELLS if problem.latent else _CHEAP)
        thinned = (cheap or (job.spec.loading_prior.sparse and not problem.latent)) and schedule.draws is None
        self.run = Run(thin=schedule.thin or (3 if thinned else 1))
        if problem.latent:  # the warm-up and the draws
            usual = (150, 500) if cost > DEAR else (150, 700)
        else:
            usual = (100, 600) if cost > _BRIEF else (300, 1000)
        self._warmup = usual[0] if schedule.warmup is None else schedule.warmup
        self._more = schedule.affordable(usual[1], loadings)
        self._count = 0  # of each chain's draws so far that are kept
        self._sweeps = self._rounds = 0  # since warm-up, and in all

    def draw(self) -> Draws:
        out, thin, outcome = (
            self.chains[0].allocate(len(self.chains), self._more),
            self.run.thin,
            self.job.spec.outcome,
        )
        if outcome is not None and len(outcome.variances) > 1:
            out = replace(out, component=np.empty(out.noise.shape[:2], np.intp))
        parts = [(chain, out.map(itemgetter(i))) for i, chain in enumerate(self.chains)]
        stage, sweeps = "Sampling" + " for longer" * (self._rounds > 0), self._warmup + self._more * thin
        results = self.job.runner.map(partial(_sample, self._warmup, thin), parts, stage, len(parts) * sweeps)
        for i, (chain, own) in enumerate(results):
            if chain is not self.chains[i]:  # it ran on a copy, elsewhere
                self.chains[i] = chain
                out.put(i, own)
        self.run = replace(self.run, warmup=self.run.warmup + self._warmup)
        self._count += self._more
        self._warmup, self._sweeps, self._rounds = 0, self._count * thin, self._rounds + 1
        return out

    def extend(self, shortfall: float, apart: Bools | None) -> bool:
        if self.job.schedule.draws is not None or self._rounds > 12:
            return False
        sweeps, wanted = self._sweeps, int(np.clip(1.15 * shortfall, 1.3, 4.0) * self._sweeps)
        spent = self.run.warmup > 2 * self._longest
        moved = shortfall > _DISCORD and not spent and self._move_chains(apart)
        hopeless = self._rounds > 1 and apart is None and shortfall * sweeps > self._patience * self._longest
        if not moved and (hopeless or 1.1 * sweeps > self._longest):
            return False
        # Chains that disagree this much in their first draws may have been still on their way.
        if moved or (self._rounds == 1 and shortfall > 2 * _DISCORD):
            self.run = replace(self.run, warmup=self.run.warmup + sweeps)
            self._count, self._warmup = 0, max(sweeps // 10, 50)
            wanted = sweeps if moved else max(wanted, 2 * sweeps)
        return self._plan(min(wanted, self._longest))

    def _plan(self, sweeps: int) -> bool:
        """Plan for this many sweeps since warm-up, thinning the kept draws further if there would be too many."""
        thin = self.run.thin
        step = 3 if self._most_draws == _MOST_DRAWS else 2  # odd suits overrelaxation, but wastes more room
        while self.job.schedule.thin is None and sweeps > thin * self._most_draws:
            thin *= step
        spacing = thin // self.run.thin
        self.kept = slice((self._count - 1) % spacing, self._count, spacing)
        self._count = len(range(self._count)[self.kept])
        self.run = replace(self.run, thin=thin)
        for chain in self.chains:
            chain.set_pace(_FULL_EFFORT, thin)
        self._more = min(math.ceil(sweeps / thin), self._most_draws) - self._count
        return self._more > 0

    def _move_chains(self, apart: Bools | None) -> bool:
        """Restart the chains that are in minor modes, or else in a rival of like mass. Tell if there were any."""
        results = self.job.runner.map(mode_mass, self.chains, "Comparing modes", len(self.chains))
        masses, errors = np.array(results).T
        best = int(masses.argmax())
        lesser = masses < masses[best] - _MINOR_MODE - 2.0 * np.hypot(errors, errors[best])
        fair = min(max(_FAIR_RUN / self.chains[0].cost, _FAIR_SWEEPS), self._longest / 10)
        if lesser.any():
            self.run = replace(self.run, restarts=self.run.restarts + int(lesser.sum()))
        elif apart is not None and self._sweeps >= fair:  # chains that can pass between the modes should
            lesser = apart != apart[best]
            if self.job.schedule.solution == 2 and self.run.rival_odds is None:
                lesser, best = ~lesser, int(np.where(lesser, masses, -np.inf).argmax())
            odds = math.exp(masses[lesser].mean() - masses[~lesser].mean())
            self.run = replace(self.run, rival_odds=max(odds, self.run.rival_odds or 0.0))
        for i in np.flatnonzero(lesser):
            self.chains[i] = self.chains[best].copy(self.chains[i].rng)
        return bool(lesser.any())


def _sample(warmup: int, thin: int, part: tuple[Chain, Draws], tick: Tick) -> tuple[Chain, Draws]:
    chain, out = part
    chain.set_pace(chain.effort, thin)
    if warmup or not chain.tuned:
        chain.warm_up(warmup, tick)
    if chain.spec.outcome is not None and out.component is not None:
        record_mixture(chain, chain.spec.outcome, out, thin, tick)
    else:
        chain.record(out, thin, tick)
    return part
