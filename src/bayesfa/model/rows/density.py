"""The likelihood of rows: a density in their exact cells, and a probability in the others."""

import numpy as np
from scipy.special import logsumexp

from bayesfa.arrays import Floats, Ints
from bayesfa.data.table import Table
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.conditional import visit
from bayesfa.model.rows.model import Conditional, by_group, whiten


@by_group(axis=1)
def log_likelihood(parameters: Parameters, table: Table, n_threads: int = 1) -> Floats:
    """Return each row's log likelihood, with its scores integrated out, of shape (draws, rows)."""
    result = np.empty((len(parameters.noise), len(table)))

    def use(rows: Ints, conditional: Conditional) -> None:
        result[:, rows] = conditional.evidence

    visit(whiten(parameters), table, use, n_threads, evidence=True)
    return result


@by_group(axis=0)
def log_predictive(parameters: Parameters, table: Table, n_threads: int = 1) -> Floats:
    """Return the log of each row's likelihood averaged over the draws, of shape (rows,)."""
    result = np.empty(len(table))

    def use(rows: Ints, conditional: Conditional) -> None:
        result[rows] = logsumexp(conditional.evidence, axis=0) - np.log(len(parameters.noise))

    visit(whiten(parameters), table, use, n_threads, evidence=True)
    return result
