"""Sends each block of rows down the quickest route to its conditional."""

from collections.abc import Callable

import numpy as np

from bayesfa.arrays import Bools, Ints
from bayesfa.data.table import Table
from bayesfa.kernels.threads import split
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.complete import CompleteRows
from bayesfa.model.rows.incomplete import IncompleteRows
from bayesfa.model.rows.model import Conditional, fitted_variables, run


def is_complete(parameters: Parameters, table: Table) -> Bools:
    """Flag the rows that hold an exact value of every variable in the fit."""
    fitted = fitted_variables(parameters)
    complete = np.zeros(len(table), dtype=bool)
    if not table.levels[fitted].any():
        for block in split(*table.values.shape):
            inexact = np.isnan(table.values[block])
            if table.side is not None:
                inexact |= table.side[block] != 0
            complete[block] = ~(inexact & fitted).any(axis=1)
    return complete


def visit(
    white: Parameters,
    table: Table,
    use: Callable[[Ints, Conditional], None],
    n_threads: int,
    *,
    wanted: Bools | bool = True,
    prior: bool = True,
    covariance: bool = False,
    evidence: bool = False,
) -> None:
    """Call `use` with the positions and the conditional of each block of wanted rows.

    The draws' factors must be independent. `covariance` and `evidence` ask for those parts of the
    conditional, and `prior=False` leaves the factors' prior out of it.
    """
    draws, variables, factors = white.loadings.shape
    complete = is_complete(white, table)

    def follow(route: CompleteRows | IncompleteRows, rows: Ints, blocks: list[slice]) -> None:
        run(lambda block: use(rows[block], route.condition(table.take(rows[block]))), blocks, n_threads)

    width = variables + draws * (factors + 1)
    if len(rows := np.flatnonzero(complete & wanted)):
        follow(CompleteRows(white, prior, evidence), rows, split(len(rows), width, least=32))
    if len(rows := np.flatnonzero(~complete & wanted)):
        blocks = split(len(rows), width + covariance * draws * factors**2, least=8, most=512)
        follow(IncompleteRows(white, prior, covariance, evidence), rows, blocks)
