"""Values for cells that weren't seen: imputations and new rows."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, ndtr

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.cells import cut_ranges
from bayesfa.data.table import Table
from bayesfa.kernels.threads import split
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.conditional import visit
from bayesfa.model.rows.model import Conditional, by_group, run, streams, whiten


@by_group(axis=0)
def cell_means(parameters: Parameters, table: Table, logged: Bools, n_threads: int = 1) -> Floats:
    """Return the table's values with each missing cell replaced by its posterior mean.

    An ordinal cell gets its expected level position, and a cell of a `logged` variable gets the log of the
    mean of exp(value). Censored cells keep their limit.
    """
    filled = np.array(table.values, dtype=np.float64)
    white, ordinal = whiten(parameters), table.levels > 0
    cuts, nonlinear = _Cuts(parameters.thresholds, table.levels), ordinal | logged
    covariance, factors = bool(nonlinear.any()), white.loadings.shape[2]

    def use(rows: Ints, conditional: Conditional) -> None:
        part = table.take(rows)
        for row, variable in _gaps(white, part, cuts.most + covariance * factors**2):
            latent = _signal(white, part, conditional.mean, row, variable)
            means = latent.mean(axis=0)
            if covariance:
                variance = white.noise[:, variable] + conditional.project(row, white.loadings[:, variable])
                logs, items = logged[variable], ordinal[variable]
                means[logs] = logsumexp(latent[:, logs] + 0.5 * variance[:, logs], axis=0) - np.log(
                    len(latent)
                )
                distance = latent[:, items, None] - cuts.of(variable[items])
                sd = np.sqrt(np.maximum(variance[:, items, None], 1e-300))
                means[items] = ndtr(distance / sd).sum(axis=2).mean(axis=0)
            filled[rows[row], variable] = means

    visit(
        white, table, use, n_threads, wanted=np.asarray(np.isnan(filled).any(axis=1)), covariance=covariance
    )
    return filled


@by_group(axis=1)
def cell_draws(parameters: Parameters, table: Table, rng: Generator, n_threads: int = 1) -> Floats:
    """Return one completed table for each draw, of shape (draws, rows, variables).

    Ordinal cells are level positions, and censored cells keep their limit.
    """
    filled = np.empty((len(parameters.noise), *table.values.shape))
    filled[:] = table.values
    white, cuts, stream = whiten(parameters), _Cuts(parameters.thresholds, table.levels), streams(rng)

    def use(rows: Ints, conditional: Conditional) -> None:
        part, own = table.take(rows), stream(rows[0])
        scores = conditional.sample(own)
        for row, variable in _gaps(white, part, cuts.most):
            values = _signal(white, part, scores, row, variable)
            values += np.sqrt(white.noise[:, variable]) * own.standard_normal(values.shape)
            items = table.levels[variable] > 0
            values[:, items] = (values[:, items, None] > cuts.of(variable[items])).sum(axis=2)
            filled[:, rows[row], variable] = values

    visit(
        white, table, use, n_threads, wanted=np.asarray(np.isnan(table.values).any(axis=1)), covariance=True
    )
    return filled


def simulate(
    parameters: Parameters, design: Floats, levels: Ints, rng: Generator, n_threads: int = 1
) -> Floats:
    """Return new rows, each from a randomly chosen draw. Ordinal cells are level positions."""
    white, cuts, stream = whiten(parameters), _Cuts(parameters.thresholds, levels), streams(rng)
    draws, variables, factors = white.loadings.shape
    result, items = np.empty((len(design), variables)), np.flatnonzero(levels)
    chosen = rng.integers(draws, size=len(design))
    # Rows that share a draw are made together, so that its loadings are read once.
    groups = np.split(np.argsort(chosen, kind="stable"), np.cumsum(np.bincount(chosen))[:-1])

    def work(rows: Ints) -> None:
        draw, own = chosen[rows[0]], stream(rows[0])
        values = np.sqrt(white.noise[draw]) * own.standard_normal((len(rows), variables))
        values += own.standard_normal((len(rows), factors)) @ white.loadings[draw].T
        values += design[rows] @ white.coefficients[draw]
        values[:, items] = (values[:, items, None] > cuts.of(items, draw)).sum(axis=2)
        result[rows] = values

    run(work, [rows[block] for rows in groups for block in split(len(rows), variables)], n_threads)
    return result


class _Cuts:
    """Each variable's thresholds, padded with infinity to one length."""

    def __init__(self, thresholds: Floats, levels: Ints) -> None:
        first, counts = cut_ranges(levels)
        self.most = int(counts.max(initial=0))
        steps = np.arange(self.most)
        self._index = np.where(steps < counts[:, None], first[:, None] + steps, -1)
        self._thresholds = np.column_stack([thresholds, np.full(len(thresholds), np.inf)])

    def of(self, variables: Ints, draws: int | slice = slice(None)) -> Floats:
        """Return an array of shape (draws, variables, cuts)."""
        return self._thresholds[draws][..., self._index[variables]]


def _gaps(white: Parameters, table: Table, extra: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield the missing cells' rows and variables, in blocks that allow `extra` floats a cell and draw."""
    draws, _, factors = white.loadings.shape
    row, variable = np.nonzero(np.isnan(table.values))
    for block in split(len(row), draws * (1 + factors + table.design.shape[1] + extra)):
        yield row[block], variable[block]


def _signal(white: Parameters, table: Table, scores: Floats, row: Ints, variable: Ints) -> Floats:
    """Return some cells' latent values without their noise, of shape (draws, cells)."""
    signal: Floats = np.einsum("dca,dca->dc", scores[:, row], white.loadings[:, variable])
    signal += np.einsum("ct,dtc->dc", table.design[row], white.coefficients[:, :, variable])
    return signal
