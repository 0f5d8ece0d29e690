"""The No-U-Turn sampler, as nutpie implements it."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.data.problem import Problem
from bayesfa.dialect import setting
from bayesfa.kernels.threads import Tick
from bayesfa.model.priors import Normal
from bayesfa.model.priors.base import check_range
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.draws import MEMORY_BUDGET, Draws, Run
from bayesfa.samplers.gibbs.modes import screen
from bayesfa.samplers.gradient.unconstrained import Evaluator, Unconstrained, check_supported
from bayesfa.samplers.method import Job, Method, Sampler
from bayesfa.samplers.starts import Point

_WARMUP, _DRAWS = 400, 1000
_CALL_COST = 1e-5  # nominal seconds to get from nutpie to the density, through Python
_MOST_SECONDS = 75.0  # nominal, for one chain in one round
_MOST_THINNING = 16
_MOST_DIVERGENT = 0.01


@dataclass(frozen=True)
class NUTS(Method):
    """Hamiltonian Monte Carlo with the scores integrated out. It needs the `nuts` extra.

    Parameters
    ----------
    target_accept : float
        The acceptance rate that the step size is tuned to. Raise it if transitions diverge.
    """

    target_accept: float = 0.85

    name = "nuts"
    default_prior = Normal(1.0)

    def __post_init__(self) -> None:
        check_range(self, "target_accept", below=1.0)

    def check(self, spec: ModelSpec, problem: Problem | None = None) -> None:
        check_supported(self.name, spec, problem)
        if find_spec("nutpie") is None:
            raise ImportError('NUTS needs nutpie. Install it with: pip install "bayesfa[nuts]"')

    def start(self, job: Job, starts: list[Point] | None = None) -> Sampler:
        return NUTSSampler(job, self.target_accept, screen(job, starts))


class _Plan(NamedTuple):
    warmup: int
    draws: int
    thin: int
    target_accept: float


class _Trace(NamedTuple):
    vectors: Floats
    diverging: Bools  # for every transition
    gradients: float  # for each transition


class NUTSSampler(Sampler):
    """Each round tunes afresh, from where the round before it ended."""

    def __init__(self, job: Job, target_accept: float, points: list[Point]) -> None:
        self.job, self.run, schedule = job, Run(), job.schedule
        self.target = Unconstrained(job.problem, job.spec, points[0])
        self.starts = [self.target.pack(points[i % len(points)]) for i in range(schedule.chains)]
        warmup = _WARMUP if schedule.warmup is None else schedule.warmup
        self.plan = _Plan(
            warmup, schedule.affordable(_DRAWS, self.target.size), schedule.thin or 1, target_accept
        )
        self._gradients = 1.0

    def draw(self) -> Draws:
        plan, job = self.plan, self.job
        chains = list(zip(self.starts, job.rng.integers(2**63, size=len(self.starts)).tolist(), strict=True))
        # nutpie holds the GIL between gradients, so threads would only queue for it if those are cheap.
        cheap = self.target.cost(self.target.rows) < 5 * _CALL_COST
        groups = [chains] if cheap else [[chain] for chain in chains]
        steps = len(chains) * (plan.warmup + plan.draws * plan.thin)
        results = job.runner.map(partial(_run_chains, self.target, plan), groups, "Sampling", steps)
        runs = [run for group in results for run in group]
        self.starts = [run.vectors[-1].copy() for run in runs]
        self._gradients = max(run.gradients for run in runs)
        self._record(sum(int(run.diverging.sum()) for run in runs))
        diverging = np.stack([run.diverging.reshape(-1, plan.thin).any(axis=1) for run in runs])
        return replace(self.target.unpack(np.stack([run.vectors for run in runs])), diverging=diverging)

    def _record(self, divergences: int) -> None:
        plan, failures = self.plan, []
        share = divergences / (len(self.starts) * plan.draws * plan.thin)
        if share > _MOST_DIVERGENT:
            failures.append(
                f"{share:.1%} of NUTS's transitions diverged, so it may have missed part of the posterior. "
                f"Use {setting('method', 'gibbs')}, fewer factors, or NUTS(target_accept=0.99)."
            )
        self.run = Run(self.run.warmup + plan.warmup, plan.thin, divergences=divergences, failures=failures)

    def extend(self, shortfall: float, apart: Bools | None) -> bool:
        schedule, plan, size = self.job.schedule, self.plan, self.target.size
        transitions = plan.draws * plan.thin
        cost = self._gradients * (_CALL_COST + self.target.cost(self.target.rows))
        most = min(_MOST_SECONDS / cost, _DRAWS * _MOST_THINNING, MEMORY_BUDGET / (16 * size))
        wanted = int(min(np.clip(1.3 * shortfall, 2.0, 6.0) * transitions, most))
        draws = schedule.affordable(_DRAWS if schedule.thin is None else wanted // schedule.thin, size)
        thin = schedule.thin or math.ceil(wanted / draws)
        if schedule.draws is not None or draws * thin < 1.5 * transitions:
            return False
        self.run = replace(self.run, warmup=self.run.warmup + transitions)
        warmup = max(_WARMUP, draws * thin // 5) if schedule.warmup is None else schedule.warmup
        accept = max(plan.target_accept, 0.95) if self.run.divergences else plan.target_accept
        self.plan = _Plan(warmup, draws, thin, accept)
        return True


def _run_chains(
    target: Unconstrained, plan: _Plan, chains: list[tuple[Floats, int]], tick: Tick
) -> list[_Trace]:
    return [_run_chain(target, plan, start, seed, tick) for start, seed in chains]


def _run_chain(target: Unconstrained, plan: _Plan, start: Floats, seed: int, tick: Tick) -> _Trace:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    evaluator, widths, finished = Evaluator(target), target.widths(start), 0

    # nutpie sees offsets from the start, scaled so that even an untuned step is about the right size.
    def log_density(offset: Floats) -> tuple[float, Floats]:
        values, gradients = evaluator((start + widths * offset)[None])
        return values[0], gradients[0] * widths

    def keep(offset: Floats) -> dict[str, Floats]:
        nonlocal finished
        finished += 1
        return {"vector": start + widths * offset}

    model = from_pyfunc(
        target.size,
        lambda: log_density,
        lambda *seeds: keep,
        [np.dtype(np.float64)],
        [(target.size,)],
        ["vector"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).normal(0.0, 0.5, target.size),
    )
    settings: dict[str, Any] = {"tune": plan.warmup, "draws": plan.draws * plan.thin, "seed": seed}
    settings |= {"chains": 1, "cores": 1, "target_accept": plan.target_accept}
    running = nutpie.sample(model, blocking=False, progress_bar=False, save_warmup=False, **settings)
    trace, ticked = None, 0
    try:
        while trace is None:
            with suppress(TimeoutError):
                trace = running.wait(timeout=0.1)
            done = finished
            tick(done - ticked)
            ticked = done
    except KeyboardInterrupt:
        if trace is None:
            running.cancel()
        raise
    statistics = trace.sample_stats
    vectors = trace.posterior["vector"].values[0, plan.thin - 1 :: plan.thin].copy()
    return _Trace(vectors, statistics["diverging"].values[0], float(statistics["n_steps"].mean()))
