"""One fold's errors along the grid. Two chains walk it from opposite ends, in place of one chain a value."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from bayesfa.arrays import Floats
from bayesfa.data.problem import Units, prepare
from bayesfa.data.table import Table
from bayesfa.kernels.threads import Tick
from bayesfa.model import rows
from bayesfa.model.spec import ModelSpec
from bayesfa.posterior.assembly import assemble
from bayesfa.posterior.equation import implied_equation
from bayesfa.posterior.posterior import Posterior
from bayesfa.samplers.draws import Draws
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.gibbs.modes import in_best_mode
from bayesfa.samplers.latent.tiles import lay_out
from bayesfa.workflow.targeting.folds import Fold, training_data
from bayesfa.workflow.targeting.grid import VarianceGrid, neighbours
from bayesfa.workflow.targeting.starts import component_start, outcome_start

_SECONDS = 0.3  # nominal, for one walk
# Steps of the parameters in a walk, if they are cheap. Many rows leave the draws less to disagree on.
_SWEEPS, _MANY_ROWS = (1000, 600), 1000
_LEAST_SWEEPS = 6  # at a grid value
_MOST_DRAWS = 16  # kept at a grid value
_WARMUP = 40
_COMPLETING = 8  # draws, for the held-out rows' inexact cells
_BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Walk:
    """What all the folds share."""

    spec: ModelSpec
    grid: VarianceGrid
    units: Units
    cost: float  # nominal seconds a sweep
    steps: int = 1  # of the parameters, in a sweep
    rows: int = 0

    @property
    def pace(self) -> tuple[int, int, int]:
        """The sweeps that settle a chain at each value, the draws that it keeps there, and their spacing."""
        sweeps = min(_SWEEPS[self.rows > _MANY_ROWS] / self.steps, _SECONDS / self.cost) / len(
            self.grid.values
        )
        sweeps = max(int(sweeps), _LEAST_SWEEPS)
        thin = max(3 * sweeps // (4 * _MOST_DRAWS), 2 if self.steps == 1 else 1)
        draws = min(3 * sweeps // (4 * thin), _MOST_DRAWS)
        return sweeps - draws * thin, draws, thin

    @property
    def warmup(self) -> int:
        return _WARMUP if self.steps == 1 else _WARMUP // 2

    @property
    def sweeps(self) -> int:
        """The number for one fold."""
        settle, draws, thin = self.pace
        return 2 * (self.warmup + len(self.grid.values) * (settle + draws * thin))


class Errors(NamedTuple):
    squares: Floats  # (grid, held-out rows): the squared errors
    expected: Floats  # (grid,): what the model expects them to add up to, were the predictors exact
    latent_variance: float  # what it expects the predictors' latent cells to add


class _Path(NamedTuple):
    """A chain's regressions, each (grid, draw, ...), and its mode's log mass at each grid value."""

    coef: Floats
    offset: Floats
    variance: Floats
    log_mass: Floats


def fold_errors(walk: Walk, task: tuple[Fold, Generator], tick: Tick) -> Errors | None:
    """Return the held-out errors, or None if the training rows are too few or too alike to fit."""
    (fold, rng), reduced = task, training_data(task[0])
    try:
        problem = prepare(reduced, walk.units)
    except ValueError:
        return None
    if not problem.kept[-1]:
        return None
    spec = walk.spec.with_factors(min(walk.spec.n_factors, problem.variables - 1))
    spec = replace(spec, noise=spec.noise.guided(problem))
    variances, tiles = walk.grid.working(problem), lay_out(problem) if problem.latent else None
    falling, rising = (
        Chain(problem, spec.with_outcome_variance(variance), start(problem, spec, rng), rng, tiles)
        for variance, start in ((variances[-1], component_start), (variances[0], outcome_start))
    )
    down, reference = _follow(falling, variances[::-1], walk, tick)
    paths = [_Path(*(part[::-1] for part in down)), _follow(rising, variances, walk, tick)[0]]

    table = fold.held_out
    draws = reference.spaced(_COMPLETING)
    values, added, _ = rows.expected_predictors(draws, table)
    weights = np.ones(len(table)) if table.weights is None else table.weights / table.weights.mean()
    latent_variance = float(weights @ added * rows.regression(draws)[2].mean())
    pooling, masses = (
        neighbours(variances / problem.variance[-1]),
        np.array([path.log_mass for path in paths]),
    )
    # A few sweeps measure a mass poorly, so a walk is passed over only if the values nearby agree.
    chosen = in_best_mode(masses, problem, spec) | in_best_mode(masses @ pooling.T, problem, spec)
    shares = chosen / chosen.sum(axis=0)
    means, expected = np.zeros((len(variances), len(table))), np.zeros(len(variances))
    for path, share in zip(paths, shares, strict=True):
        centre, spread = _predict(path, values, table, added, pooling)
        means += share[:, None] * centre
        expected += share * (spread + fold.count * pooling @ path.variance.mean(axis=1))
    return Errors(weights * np.square(table.values[:, -1] - means), expected, latent_variance)


def _predict(
    path: _Path, values: Floats, table: Table, added: Floats, pooling: Floats
) -> tuple[Floats, Floats]:
    """Return the rows' mean predictions (grid, rows), and the total of their posterior variances (grid,).

    A binary outcome's prediction is its probability.
    """
    means, spread = np.empty((len(pooling), len(values))), np.empty(len(pooling))
    for step, (coef, offset) in enumerate(zip(path.coef, path.offset, strict=True)):
        draws = coef @ values.T + offset @ table.design.T
        if table.levels[-1]:
            draws = ndtr(draws / np.sqrt(1.0 + added))
        means[step], spread[step] = draws.mean(axis=0), draws.var(axis=0).sum()
    pooled = pooling @ means
    return pooled, pooling @ spread + np.square(means - pooled).sum(axis=1)


def _follow(chain: Chain, variances: Floats, walk: Walk, tick: Tick) -> tuple[_Path, Posterior]:
    """Visit the variances in order. The last few visits' draws are returned too."""
    settle, count, thin = walk.pace
    block = max(_BLOCK_VALUES // (count * chain.problem.variables * (chain.spec.n_factors + 1)), 1)
    chain.thin = thin
    chain.warm_up(walk.warmup, tick)
    chain.state.repeats[0] = walk.steps  # a short visit has time for only a few passes over the cells
    parts, masses = [], []
    for first in range(0, len(variances), block):
        visits = []
        for variance in variances[first : first + block]:
            chain.hold_outcome(variance)
            chain.run(1, settle)
            visits.append(chain.run(count, thin))
            masses.append(chain.log_mass(visits[-1]))
            tick(settle + count * thin)
        draws = Draws.join(visits, lambda arrays: np.concatenate(arrays)[None])
        posterior = assemble(draws, chain.problem, chain.spec, False, chain.rng)
        parts.append([own[0] for own in implied_equation(posterior, bool(chain.problem.all_levels[-1]))])
    arrays = (np.concatenate(own) for own in zip(*parts, strict=True))
    coef, offset, residual = (own.reshape(len(variances), count, *own.shape[1:]) for own in arrays)
    return _Path(coef, offset, residual, np.array(masses)), posterior
