"""The loadings that a target rotation aims at: read from what the user gave, and checked."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Bools, Floats
from bayesfa.data.roles import find_column
from bayesfa.data.schema import Schema
from bayesfa.data.source import listing


@dataclass(frozen=True, eq=False)
class RotationTarget:
    """Values (row, factor) that are NaN where a loading is free.

    `rows` are columns of the data, by name or position, or None for the modelled variables in their order. If the
    target is `partial`, any other variable aims at zero on every factor. `factors` is empty if they have no names.
    """

    values: Floats
    factors: tuple[str, ...] = ()
    rows: tuple[Any, ...] | None = None
    partial: bool = False

    @property
    def n_factors(self) -> int:
        return int(self.values.shape[1])

    @property
    def specified(self) -> Bools:
        return np.asarray(~np.isnan(self.values))

    @property
    def general(self) -> int | None:
        """The position of a factor whose loadings are all free. Only an orthogonal rotation can determine it."""
        free = np.flatnonzero(~self.specified.any(axis=0))
        return int(free[0]) if len(free) and self.n_factors > 1 else None

    def arranged(self, schema: Schema) -> "RotationTarget":
        """Return the target with a row for each variable in the data's order, and a free one for any outcome."""
        values = self.values if self.rows is None else self._by_variable(self.rows, schema)
        if len(values) != len(schema.variables):
            raise ValueError(
                f"The rotation's target has {len(values)} rows, for {len(schema.variables)} variables."
            )
        if schema.outcome is not None:
            values = np.vstack([values, np.full(self.n_factors, np.nan)])
        arranged = replace(self, values=values, rows=None, partial=False)
        arranged._check_determined()
        return arranged

    def _by_variable(self, rows: tuple[Any, ...], schema: Schema) -> Floats:
        places = {name: position for position, name in enumerate(schema.columns)}
        names = [schema.columns[find_column(row, places, "The rotation's target")] for row in rows]
        table, variables = pd.DataFrame(self.values, names), pd.Index(schema.variables)
        if len(unmodelled := table.index.difference(variables)):
            raise ValueError(
                f"The rotation's target has columns that are not modelled: {listing(unmodelled)}."
            )
        if self.partial:  # it has a row for each time that an item is listed
            free = table.isna().groupby(level=0).any().reindex(variables, fill_value=False)
            return np.where(free, np.nan, 0.0)
        if table.index.has_duplicates:
            raise ValueError(f"The rotation's target has several rows for {listing(_repeated(names))}.")
        if len(absent := variables.difference(table.index, sort=False)):
            raise ValueError(
                f"The rotation's target has no row for {listing(absent)}. Give each a row, or leave it out of the data."
            )
        return np.asarray(table.loc[variables])

    def _check_determined(self) -> None:
        """Refuse a target that many rotations meet equally well, by Howe's and Anderson and Rubin's counts."""
        size, counts = self.n_factors, self.specified.sum(axis=0)
        names = [repr(name) for name in self.factors] or [f"column {h + 1}" for h in range(size)]
        zero = self.values == 0.0
        for name in np.array(names)[zero.all(axis=0)]:
            raise ValueError(
                f"The rotation's target has only zeros for {name}. Leave its items' loadings free."
            )
        for a, b in permutations(range(size), 2):
            if np.array_equal(self.values[:, a], self.values[:, b], equal_nan=True):
                raise ValueError(f"The rotation's target is the same for {names[a]} and {names[b]}.")
        order = np.argsort(counts, kind="stable")
        for rank, h in enumerate(order):
            if counts[h] < (needed := size - 1 if self.general is None else rank):
                raise ValueError(
                    f"The rotation's target sets {counts[h]} of the loadings on {names[h]}, and with {size} factors "
                    f"it takes {needed} to determine them."
                )
        for a, b in permutations(range(size if self.general is None else 0), 2):
            if zero[self.specified[:, a]][:, [a, b]].all():
                raise ValueError(
                    f"In the rotation's target every item of {names[b]} is also one of {names[a]}, so the two can't "
                    "be told apart. A general factor needs all of its loadings free."
                )


def is_target(rotation: Any) -> bool:
    """Tell a target, good or bad, from the name of a rotation."""
    return isinstance(rotation, Mapping | pd.DataFrame | np.ndarray | list)


def read_target(given: Any) -> RotationTarget:
    """Read a mapping from factors to their items, or a frame or an array of variables by factors."""
    target = _from_mapping(given) if isinstance(given, Mapping) else _from_table(given)
    if not target.values.size:
        raise ValueError("The rotation's target is empty.")
    check_factor_names(target.factors)
    return target


def check_factor_names(names: Iterable[Any]) -> None:
    """Refuse names that couldn't label the factors."""
    names = list(names)
    for name in names:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise ValueError(f"A factor's name must be one line of text, not {name!r}.")
    if repeated := _repeated(names):
        raise ValueError(f"Several factors would be named {listing(repeated)}.")


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _from_mapping(given: Mapping[Any, Any]) -> RotationTarget:
    rows, owners = [], []
    for position, (factor, items) in enumerate(given.items()):
        own = [] if isinstance(items, str | Mapping) or not isinstance(items, Iterable) else list(items)
        if not own:
            raise ValueError(f"In the rotation's target, {factor!r} needs a list of items, not {items!r}.")
        rows += own
        owners += [position] * len(own)
    values = np.zeros((len(rows), len(given)))
    values[np.arange(len(rows)), owners] = np.nan
    return RotationTarget(values, tuple(given), tuple(rows), partial=True)


def _from_table(given: Any) -> RotationTarget:
    framed = isinstance(given, pd.DataFrame)
    try:
        cells = given.astype(object).where(given.notna(), np.nan) if framed else given
        values = np.array(cells, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The rotation's target must hold numbers, with NaN for a free loading ({error})."
        ) from None
    if values.ndim != 2:
        raise ValueError(f"The rotation's target must be variables by factors, not of shape {values.shape}.")
    if np.isinf(values).any():
        raise ValueError("The rotation's target holds infinity. Use NaN for a free loading.")
    if not framed:
        return RotationTarget(values)
    numbered = [axis.equals(pd.RangeIndex(len(axis))) for axis in given.axes]
    return RotationTarget(
        values, () if numbered[1] else tuple(given.columns), None if numbered[0] else tuple(given.index)
    )
