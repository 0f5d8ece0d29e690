"""A survey's standard errors for posterior means, by linearization.

Weighting a cluster's log likelihood a little more moves a quantity's posterior mean by its posterior covariance with
that log likelihood (the infinitesimal jackknife). So one set of draws gives every quantity its own design variance.
"""

from dataclasses import dataclass

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.data.reduction import likelihood_weights
from bayesfa.data.survey import design_df, design_root
from bayesfa.data.table import Table
from bayesfa.model import rows
from bayesfa.posterior.posterior import Posterior, flatten

_MOST_DRAWS, _FEWEST_DRAWS = 2000, 500
_VALUES = 4e7  # draws times rows, each counted by its cost
_BLOCK_VALUES = 2**22
_MOST_REPLICATES = 400  # more clusters than this are pooled, with random signs


@dataclass(frozen=True)
class Influence:
    """The `design_root` (replicate, draw) of the weighted log likelihood at some `draws`, less its mean over them."""

    draws: Ints
    root: Floats
    df: int

    def standard_errors(self, draws: Floats) -> Floats:
        """Return those of the means of draws (chain, draw, quantity)."""
        values, count = flatten(draws)[self.draws].astype(float), len(self.draws)
        variance = np.square(self.root @ (values - values.mean(axis=0)) / count).sum(axis=0)
        by_chance = values.var(axis=0) * np.square(self.root).sum() / count**2  # from having so few draws
        return np.asarray(np.sqrt(np.maximum(variance - by_chance, 0.5 * variance)))


def measure_influence(posterior: Posterior, table: Table, strata: Ints, n_threads: int) -> Influence:
    """Score the rows under evenly spaced draws."""
    assert table.clusters is not None
    cost = len(table) * table.row_cost
    count = min(int(np.clip(_VALUES / cost, _FEWEST_DRAWS, _MOST_DRAWS)), posterior.n_draws)
    draws, weights = np.arange(count) * posterior.n_draws // count, likelihood_weights(table)[:, None]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(strata), 1))
    root = np.zeros((min(len(strata), _MOST_REPLICATES), count))
    step = max(_BLOCK_VALUES // max(len(table), posterior.loadings[0, 0].size), 1)
    for block in (slice(first, first + step) for first in range(0, count, step)):
        logs = rows.log_likelihood(posterior.parameters(draws[block]), table, n_threads).T
        own = signs * design_root(weights * logs, table.clusters, strata)
        np.add.at(root[:, block], np.arange(len(strata)) % len(root), own)
    df = min(design_df(table.clusters, strata), _MOST_REPLICATES)
    return Influence(draws, root - root.mean(axis=1, keepdims=True), df)
