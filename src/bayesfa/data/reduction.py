"""Complete continuous rows, collapsed to a root of their scatter. The sampler needs nothing else of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.cells import EXACT, Cells
from bayesfa.data.learning import describe_columns
from bayesfa.data.moments import covariance_root, read_covariance, read_mean, screen_matrix
from bayesfa.data.roles import Roles, assign_roles, find_column
from bayesfa.data.roots import compact, tall_root
from bayesfa.data.schema import Schema
from bayesfa.data.source import Source, as_source
from bayesfa.data.table import Table

_BLOCK_CELLS = 1 << 16
_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Reduced:
    """A table in the least space that loses nothing. An absent (wholly missing) continuous variable holds zeros.

    Attributes
    ----------
    root : array of shape (at most terms + variables, terms + variables)
        R such that R'R = A'A, where A = [design, values] over the complete, uncensored, continuous rows.
    count : int
        The number of those rows.
    rest : Cells
        The other rows, less any that are wholly missing.
    low, high : arrays of shape (variables,)
        The range of each variable over all rows, or NaN if it was never observed.
    empty : int
        The number of wholly missing rows.
    """

    root: Floats
    count: int
    rest: Cells
    low: Floats
    high: Floats
    empty: int = 0

    @property
    def design(self) -> Floats:
        """A root of the design's cross-products: its part of `root`, and then the other rows'."""
        return np.vstack([self.root[:, : self.rest.design.shape[1]], self.rest.design])


def reduce_table(table: Table, absent: Bools | None = None) -> Reduced:
    """Collapse the rows that can be. Parts that will be merged must share the whole table's `absent` mask."""
    absent = absent_variables(table) if absent is None else absent
    low, high, complete, empty = _scan(table, absent)
    others, count = ~(complete | empty), int(complete.sum())
    if table.weights is None:
        rest, root = (
            Cells.from_table(table if others.all() else table.take(others)),
            _root(table, complete, absent),
        )
    else:
        rest = Cells.from_table(table.take(np.flatnonzero(others).repeat(_copies(table.weights[others]))))
        scale = np.sqrt(table.weights)[:, None]
        root = _root(
            replace(table, values=table.values * scale, design=table.design * scale), complete, absent
        )
        count = max(round(table.weights[complete].sum()), len(root))
    rest.codes[:, absent & (table.levels == 0)], rest.values[:, absent[table.levels == 0]] = EXACT, 0.0
    return Reduced(root, count, rest, low, high, int(empty.sum()))


def likelihood_weights(table: Table) -> Floats:
    """Return how many times `reduce_table` counts each of a weighted table's rows."""
    assert table.weights is not None
    weights, (_, _, complete, empty) = table.weights.copy(), _scan(table, absent_variables(table))
    weights[~(complete | empty)] = _copies(weights[~(complete | empty)])
    return weights


def _copies(weights: Floats) -> Ints:
    """Round weights systematically. Each copy of a row has latent values of its own, so none can be a fraction."""
    return np.diff(np.floor(0.5 + np.cumsum(weights)), prepend=0.0).astype(np.intp)


def reduce_groups(table: Table, count: int = 0) -> list[Reduced]:
    """Reduce each group's rows by themselves. With groups, no variable counts as absent."""
    absent = None if table.groups is None else np.zeros(len(table.levels), np.bool_)
    return [reduce_table(rows, absent) for rows in table.by_group(count)]


def absent_variables(table: Table) -> Bools:
    """Return a mask of the variables that are missing in every row."""
    absent = np.ones(table.values.shape[1], dtype=np.bool_)
    for rows in _blocks(table):
        absent &= np.isnan(table.values[rows]).all(axis=0)
        if not absent.any():
            break
    return absent


def merge(parts: Sequence[Reduced]) -> Reduced:
    """Return the reduction of all the parts' rows together."""
    low = np.fmin.reduce([part.low for part in parts])
    high = np.fmax.reduce([part.high for part in parts])
    for part in parts:
        unseen = np.isnan(part.low) & ~np.isnan(low)
        if unseen.any() and (part.count or not part.rest.missing[:, unseen].all()):
            raise ValueError("A variable is absent from only some parts. Reduce them with one `absent` mask.")
    root = compact(np.vstack([part.root for part in parts]))
    return Reduced(
        root,
        sum(part.count for part in parts),
        Cells.stack([part.rest for part in parts]),
        low,
        high,
        sum(part.empty for part in parts),
    )


def reduce_covariance(
    matrix: Any, n_samples: int, mean: Any, roles: Roles, outcome: str | int | None = None
) -> tuple[Schema, Reduced]:
    """Return what rows with this mean (zero if None) and covariance (with denominator n - 1) would give.

    `outcome` names a column of the matrix to be the outcome. Positions in `roles` then count the others.
    """
    if not isinstance(n_samples, Real) or not float(n_samples).is_integer() or n_samples < 2:
        raise ValueError(f"n_samples must be a whole number of rows, at least 2, not {n_samples!r}.")
    n_samples = int(n_samples)
    source = as_source(matrix)
    covariance, means = read_covariance(source), read_mean(mean, source)
    schema, variables, covariates = _moment_schema(source, roles, outcome)
    covariance, schema = screen_matrix(
        covariance, n_samples, schema, variables[: len(schema.variables)], roles.drops_derived
    )
    # The first row carries the means, and the others the scatter about them.
    rows = np.vstack([np.sqrt(n_samples) * means, covariance_root(covariance, n_samples)])
    intercept = np.sqrt(n_samples) * np.eye(len(rows), int(schema.center))
    root = compact(np.hstack([intercept, rows[:, covariates + variables]]))
    rest = Cells.from_table(
        Table(np.empty((0, len(variables))), np.empty((0, len(schema.terms))), schema.levels)
    )
    # The true range is unknown. This one tells constant variables from others, which is its purpose.
    spread = np.sqrt(covariance.diagonal())
    if schema.outcome is not None and spread[variables[-1]] == 0:
        raise ValueError(f"The outcome {schema.outcome!r} is constant: its variance is zero.")
    return schema, Reduced(root, n_samples, rest, (means - spread)[variables], (means + spread)[variables])


def _moment_schema(
    source: Source, roles: Roles, outcome: str | int | None
) -> tuple[Schema, list[int], list[int]]:
    """Return the schema, and where its variables (the outcome last) and covariates are in the matrix."""
    columns = source.columns
    places = {name: position for position, name in enumerate(columns)}
    last = [] if outcome is None else [find_column(outcome, places, "outcome")]
    kept = [position for position in range(len(columns)) if position not in last]
    predictors = Source(np.empty((0, len(kept))), source.names and [columns[j] for j in kept])
    assigned = assign_roles(roles, predictors.columns)
    needing_rows = {"ordinal": assigned.ordinal, "log_transform": assigned.logged, "limits": assigned.limits}
    needing_rows["a survey design"] = assigned.survey.positions if assigned.survey else []
    needing_rows["drop_uniform_rows"] = [0] if roles.drop_uniform_rows else []
    if named := [role for role, given in needing_rows.items() if given]:
        raise ValueError(f"A covariance matrix is not enough for {' or '.join(named)}. Fit the rows instead.")
    name = None if not last else columns[last[0]] if source.names else "y"
    schema = describe_columns(predictors, replace(roles, ordinal=None), name)
    return schema, [kept[j] for j in assigned.variables] + last, [kept[j] for j in assigned.covariates]


def _blocks(table: Table) -> Iterator[slice]:
    """Split the rows into runs that fit the cache."""
    step = max(_BLOCK_ROWS, _BLOCK_CELLS // (table.values.shape[1] + table.design.shape[1]))
    return (slice(start, start + step) for start in range(0, len(table), step))


def _scan(table: Table, absent: Bools) -> tuple[Floats, Floats, Bools, Bools]:
    """Return each variable's range, and masks of the rows that can be collapsed and of the empty ones."""
    present = np.flatnonzero(~absent) if absent.any() else slice(None)
    low, high = np.full((2, len(absent)), np.nan)
    complete = np.full(len(table), not (absent.all() or table.levels[present].any()))
    empty = np.full(len(table), absent.all())
    for rows in _blocks(table):
        block = table.values[rows][:, present]
        low[present] = np.fmin(low[present], np.fmin.reduce(block))
        high[present] = np.fmax(high[present], np.fmax.reduce(block))
        missing = np.isnan(block)
        if missing.any():
            complete[rows] &= ~missing.any(axis=1)
            empty[rows] = missing.all(axis=1)
        if table.side is not None:
            complete[rows] &= ~table.side[rows][:, present].any(axis=1)
    return low, high, complete, empty


def _root(table: Table, complete: Bools, absent: Bools) -> Floats:
    terms = table.design.shape[1]

    def joined(rows: Any) -> Floats:
        return np.hstack([table.design[rows], np.where(absent, 0.0, table.values[rows])])

    if complete.sum() <= terms + len(absent):
        return joined(complete)
    origin = joined([complete.argmax()])[0]
    zeros = 1 + terms + np.flatnonzero(absent)

    def shifted() -> Iterator[Floats]:
        for rows in _blocks(table):
            design, values, kept = table.design[rows], table.values[rows], complete[rows]
            if not kept.all():
                design, values = design[kept], values[kept]
            by_column = values.strides[0] < values.strides[1]
            block = np.empty((len(values), 1 + len(origin)), order="F" if by_column else "C")
            block[:, 0] = 1.0
            np.subtract(design, origin[:terms], out=block[:, 1 : 1 + terms])
            np.subtract(values, origin[terms:], out=block[:, 1 + terms :])
            block[:, zeros] = 0.0
            yield block

    return tall_root(shifted, origin)
