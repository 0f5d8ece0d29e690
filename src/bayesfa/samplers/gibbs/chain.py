"""One Markov chain."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bayesfa.data.problem import Problem
from bayesfa.kernels.lanes import LANES, aligned_zeros
from bayesfa.kernels.moves import PINNED, Factors
from bayesfa.kernels.pool import make_pool
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.draws import Draws, storage_type
from bayesfa.samplers.gibbs.latent import missing_information, pass_cost, start_completion
from bayesfa.samplers.gibbs.loadings import log_narrowing
from bayesfa.samplers.gibbs.marginal import Marginal
from bayesfa.samplers.gibbs.noise import start_noise
from bayesfa.samplers.gibbs.scores import make_rows
from bayesfa.samplers.gibbs.sweep import State, advance
from bayesfa.samplers.latent.tiles import Tiles, lay_out
from bayesfa.samplers.starts import Point

DEAR = 5e-4
"""Nominal seconds a sweep, past which runs are kept shorter."""

_BATCH_COST = 0.05  # nominal seconds between looks at the progress bar and at Ctrl-C
_BATCH_VALUES = 2**17
_PLAIN_SWEEPS = 20
_MOST_MARGINALS = 4.0  # in a small sweep, on average; they then cost as much as the rest of it
_CACHED = 150_000  # loadings; sweeps slow down as these outgrow the cache
_SLOW = 0.25  # an autocorrelation of plain sweeps
_MOST_REPEATS, _DENSE_REPEATS = 15, 3
_POWER_STEPS = 4
_TRACKED = 7  # always, so that the sweep compiles once


def sweep_cost(problem: Problem, size: int) -> float:
    """Return a sweep's nominal seconds. Run lengths follow this, not a clock, so that a seed fixes the draws."""
    if not problem.latent:
        return _complete_cost(problem.variables, problem.data.shape[1], size)
    seconds, rows = pass_cost(problem, size)
    return seconds + _complete_cost(problem.variables, rows, size)


def parameter_steps(problem: Problem, spec: ModelSpec) -> int:
    """Return how often the parameters are drawn for each pass over any latent cells.

    Sparse axes, and the spare columns of a targeted model, mix more slowly than the cells do.
    """
    share = 1.0 if spec.outcome is not None else 0.25 * spec.loading_prior.sparse
    if not (problem.latent and share):
        return 1
    seconds, rows = pass_cost(problem, spec.n_factors)
    return (
        min(
            int(share * (1.0 + seconds / _complete_cost(problem.variables, rows, spec.n_factors))),
            _MOST_REPEATS,
        )
        | 1
    )


def _complete_cost(variables: int, rows: int, size: int) -> float:
    nanoseconds = (
        1500 + (0.1 * variables + 8) * (rows + 2 * size) * size + variables * (60 + size * (12 + size))
    )
    return 1e-9 * nanoseconds * (1.0 + min(variables * size / _CACHED, 0.5))


class Chain:
    """A chain's state, and the means to advance it and to read it."""

    def __init__(
        self, problem: Problem, spec: ModelSpec, start: Point, rng: Generator, tiles: Tiles | None = None
    ) -> None:
        size, variables = spec.n_factors, problem.variables
        self.problem, self.spec, self.rng = problem, spec, rng
        self.cost = sweep_cost(problem, size)
        self.relax = -0.8  # how far past its conditional mean each nearly normal block is thrown
        self.effort, self.thin = 3.0 if problem.latent else 0.3, 3
        self.tuned, self._leverage, self._slow = False, np.zeros(variables), True
        self._least_relax = 0.5 + missing_information(problem) if problem.latent else 0.0
        self.completion, data = None, problem.data
        if problem.latent:
            self.completion, data = start_completion(problem, tiles or lay_out(problem), size, rng)
        rows, given = make_rows(data, problem.rows, size)
        loadings, precision, cross = aligned_zeros(3, size, variables)
        gram, factor_precision, pending = aligned_zeros(3, size, size)
        loadings[:], factor_precision[:] = start.loadings.T, np.linalg.inv(start.correlations)
        # Where the data dominate a sweep's cost, more moves come almost free. Tall data have less need of them.
        explicit = rows.data.shape[1]
        rounds = int(np.clip(explicit // (96 if rows.zero_rows > explicit else 24), 1, max(size // 2, 1)))
        triangular, prior = spec.pattern.triangular, spec.loading_prior
        form = triangular, spec.correlated or prior.learns_scale, triangular or prior.sparse
        arrays = loadings, precision, cross, gram, factor_precision, pending, aligned_zeros(2, size)
        factors = Factors(*arrays, make_pool(rng), float(problem.rows), *form, rounds)
        self.prior = spec.loading_prior.start(factors, spec.correlated)
        if spec.pattern.triangular:
            zeros = np.tril_indices(size, -1)
            loadings[zeros], precision[zeros] = 0.0, PINNED
        marginal = Marginal(
            np.zeros(variables), np.zeros((3, size)), np.zeros((3, size)), *np.zeros((2, 3, 3))
        )
        noise, lanes = start_noise(problem, spec, start.noise), aligned_zeros(size + 1, size, LANES)
        self.state = State(
            factors,
            noise,
            rows,
            given,
            marginal,
            np.zeros(1),
            np.ones(1, np.intp),
            np.zeros(variables),
            lanes,
        )
        self._tracked = {"loadings": loadings, "noise": noise.precision, "factor_precision": factor_precision}
        self._tracked["log_likelihood"] = self.state.log_likelihood
        if spec.loading_prior.sparse:
            self._tracked["included"] = self.prior.included
        if self.completion is not None:
            self._tracked |= {
                "means": self.completion.latent.means,
                "thresholds": self.completion.latent.thresholds,
            }

    def copy(self, rng: Generator) -> "Chain":
        """Return a chain at the same point that goes its own way."""
        shared = (
            [self.problem, self.state.rows.data]
            if self.completion is None
            else [self.problem, *self.completion.latent.tiles]
        )
        twin = deepcopy(self, {id(part): part for part in shared} | {id(self.rng): rng})
        pool = twin.state.factors.pool
        pool.streams[:], pool.values[:] = make_pool(rng)
        if twin.completion is not None:
            twin.completion.latent.streams[:] = rng.integers(2**32, size=twin.completion.latent.streams.shape)
        return twin

    def run(self, draws: int, thin: int = 1, relax: float | None = None) -> Draws:
        """Return more draws."""
        views = [array.reshape(-1) for array in self._tracked.values()]
        ends = np.cumsum([view.size for view in views])
        out, padding = np.empty((draws, ends[-1])), [np.zeros(0)] * (_TRACKED - len(views))
        relax = self.relax if relax is None else relax
        if draws:
            advance(self.rng, self.state, self.prior, self.completion, relax, thin, (*views, *padding), out)
        if not np.isfinite(out[-1:]).all():
            raise ValueError(
                "The sampler overflowed. The priors are probably far from the data's scale; try scale=True."
            )
        result = {
            name: out[:, end - array.size : end].reshape(draws, *array.shape)
            for (name, array), end in zip(self._tracked.items(), ends, strict=True)
        }
        loadings, correlations = result["loadings"], None
        if self.spec.correlated:
            correlations = np.linalg.inv(result["factor_precision"])
        elif self.spec.loading_prior.learns_scale:
            loadings = np.linalg.inv(np.linalg.cholesky(result["factor_precision"])) @ loadings
        included = result["included"].mT > 0.0 if "included" in result else None
        latent = result.get("means"), result.get("thresholds")
        return Draws(
            loadings.mT,
            1.0 / result["noise"],
            correlations,
            included,
            *latent,
            result["log_likelihood"][:, 0],
        )

    def allocate(self, chains: int, draws: int) -> Draws:
        """Return empty arrays for the draws of chains like this one."""
        out = self.run(0).map(lambda array: np.empty((chains, draws, *array.shape[1:]), array.dtype))
        stored = storage_type(out.loadings.size)
        return replace(
            out, loadings=np.empty_like(out.loadings, stored), noise=np.empty_like(out.noise, stored)
        )

    def skip(self, sweeps: int, tick: Tick, relax: float | None = None) -> None:
        """Advance without keeping anything."""
        batch = max(int(_BATCH_COST / self.cost), 1)
        for first in range(0, sweeps, batch):
            self.run(1, min(batch, sweeps - first), relax)
            tick(min(batch, sweeps - first))

    def record(self, out: Draws, thin: int, tick: Tick) -> None:
        """Fill one chain's part of the arrays from `allocate`."""
        draws, width = len(out.noise), sum(array.size for array in self._tracked.values())
        batch = max(min(int(_BATCH_COST / (self.cost * thin)), _BATCH_VALUES // width), 1)
        at_once = thin if thin * self.cost < _BATCH_COST else 1
        for first in range(0, draws, batch):
            count = min(batch, draws - first)
            self.skip(thin - at_once, tick)
            out.put(slice(first, first + count), self.run(count, at_once))
            tick(count * at_once)

    def warm_up(self, sweeps: int, tick: Tick) -> None:
        """Settle with plain draws, which forget a poor start fastest, and then tune the steps."""
        plain = min(sweeps // 3, _PLAIN_SWEEPS)
        self.skip(plain, tick, relax=0.0)
        for share in ((sweeps - plain) // 2, (sweeps - plain + 1) // 2):
            self.tune()
            self.skip(share, tick)

    def hold_outcome(self, variance: float) -> None:
        """Fix the outcome's noise variance at a new value."""
        self.state.noise.precision[-1] = 1.0 / variance

    def log_mass(self, recent: Draws) -> float:
        """Return the rough log mass of the chain's present mode, given some draws from it."""
        assert recent.log_likelihood is not None
        factors, result = self.state.factors, float(recent.log_likelihood.mean())
        gram = factors.residual_df * np.linalg.inv(factors.factor_precision)
        result += log_narrowing(factors, gram, self.state.noise.precision, self.state.lanes)
        return result + self.spec.loading_prior.log_weight(self.prior, factors)

    def point(self) -> Point:
        """Take one more sweep, and return where it leads."""
        draw = self.run(1)
        correlations = np.eye(self.spec.n_factors) if draw.correlations is None else draw.correlations[0]
        return Point(draw.loadings[0], draw.noise[0], correlations)

    def tune(self) -> None:
        """Suit the steps to how tightly loadings and scores hold one another at the present point."""
        factors, noise = self.state.factors, self.state.noise
        weighted = factors.loadings * noise.precision
        covariance = np.linalg.inv(factors.factor_precision + weighted @ factors.loadings.T)
        self._leverage = np.clip(np.sum(weighted * (covariance @ factors.loadings), axis=0), 0.0, 1.0)
        unsure = np.linalg.eigvals(covariance @ factors.factor_precision).real.max(initial=0.0)
        self._slow = max(self._leverage.max(), unsure) > _SLOW or unsure * self._rival() > _SLOW
        self.tuned = True
        self.set_pace(self.effort, self.thin)

    def set_pace(self, effort: float, thin: int) -> None:
        """Suit the steps to the thinning, by what warm-up measured. `effort` multiplies the marginal updates."""
        self.effort, self.thin, noise, size = effort, thin, self.state.noise, self.spec.n_factors
        if size and not noise.pooled:
            # Marginal updates go to variables that determine their own scores, and a few to any that might.
            need = self._leverage**3 + 0.1 / len(self._leverage)
            chances = (noise.free + noise.scale_df > 0) * np.minimum(effort * need, 1.0)
            affordable = max(_MOST_MARGINALS, len(chances) / 25)
            self.state.marginal.chances[:] = chances / max(chances.sum() / affordable, 1.0)
        # Overrelaxing speeds up slow quantities, but leaves the squares of quick ones correlated. So it is mild
        # where nothing is slow, and stronger the more sweeps lie between kept draws. After an even number of them,
        # the draws themselves are correlated too.
        strength = ((0.7 if thin % 2 else 0.2) if self._slow else 0.1) ** (1.0 / thin)
        self.relax = -min(max(strength, self._least_relax), 0.95)
        # In a long run, dense loadings soon catch up, and the most censored variable's cells set the pace.
        steps = parameter_steps(self.problem, self.spec)
        self.state.repeats[0] = steps if self.spec.loading_prior.sparse else min(steps, _DENSE_REPEATS)

    def _rival(self) -> float:
        """Return roughly the largest variance that the factors leave in any direction, in units of the noise.

        Sweeps are a power iteration, so the weakest factor settles at the ratio of this to its own variance.
        """
        factors, data = self.state.factors, self.state.rows.data
        weights = np.sqrt(self.state.noise.precision)
        taken = np.linalg.qr((factors.loadings * weights).T).Q
        direction = self.rng.standard_normal(len(weights))
        for _ in range(_POWER_STEPS):
            direction -= taken @ (direction @ taken)
            direction /= np.linalg.norm(direction) + 1e-300
            direction = weights * (data @ ((weights * direction) @ data))
        return float(np.linalg.norm(direction) / factors.residual_df)
