"""What a fit remembers about its columns, so that every later table is read the same way."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.completion import fill_missing
from bayesfa.data.covariates import Covariate, design_matrix, learn_covariate
from bayesfa.data.limits import Limit, censor, logarithm
from bayesfa.data.ordinals import Ordinal, detect_ordinals, learn_ordinal
from bayesfa.data.outcome import check_outcome, outcome_name, read_outcome
from bayesfa.data.roles import Roles, assign_roles
from bayesfa.data.source import Label, Source, as_source, listing
from bayesfa.data.table import Table

__all__ = ["Roles", "Schema", "check_row_count", "describe_columns", "learn_schema"]


@dataclass(frozen=True)
class Schema:
    """The columns of a fit and their coding. It holds no data rows.

    Attributes
    ----------
    columns : list of str
        All of X's columns, which are x0, x1 and so on unless `named`.
    named : bool
        Whether X was a frame with text for its column names.
    positions : list of int
        Where the modelled variables are in X.
    outcome : str or None
        The name of a regression's outcome, which follows the variables in every `Table`.
    center : bool
        Whether the design starts with an intercept.
    """

    columns: list[str]
    named: bool
    positions: list[int]
    outcome: str | None = None
    center: bool = True
    covariate_codings: list[Covariate] = field(default_factory=list)
    ordinal_codings: list[Ordinal] = field(default_factory=list)
    log_positions: list[int] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.positions) + (self.outcome is not None) < 2:
            raise ValueError(
                f"A factor model needs at least two variables, but X has n_features={len(self.positions)}, "
                "not counting covariates and columns of limits."
            )
        if repeated := [term for term, count in Counter(self.terms).items() if count > 1]:
            raise ValueError(
                f"Two terms of the mean would be named {listing(repeated)}. Rename the covariate."
            )

    @cached_property
    def variables(self) -> list[str]:
        """The names of X's modelled columns. The outcome is not among them."""
        return [self.columns[position] for position in self.positions]

    @property
    def covariates(self) -> list[str]:
        """The names of the columns that are adjusted for."""
        return [covariate.name for covariate in self.covariate_codings]

    @property
    def terms(self) -> list[str]:
        """The names of the design's columns."""
        coded = [term for covariate in self.covariate_codings for term in covariate.terms]
        return ["intercept", *coded] if self.center else coded

    @property
    def ordinal(self) -> dict[str, list[Label]]:
        """Each ordinal variable's labels, lowest first. A column with one level is just a constant."""
        codings = (coding for coding in self.ordinal_codings if len(coding.labels) > 1)
        return {self.columns[coding.position]: coding.labels for coding in codings}

    @cached_property
    def levels(self) -> Ints:
        """The number of levels of each variable and the outcome, and zero for those that are continuous."""
        ordinal = self.ordinal
        counts = [len(ordinal.get(name, ())) for name in self.variables]
        return np.array(counts + [0] * (self.outcome is not None), dtype=np.intp)

    @property
    def logged(self) -> list[str]:
        """The variables that are modelled on the log scale. A logged covariate shows in `terms` instead."""
        return [self.columns[position] for position in self.log_positions]

    @property
    def lower_limits(self) -> dict[str, float | str]:
        """Each variable's lower limit, or the name of the column that holds it."""
        return self._limits_by_name(-1)

    @property
    def upper_limits(self) -> dict[str, float | str]:
        """Each variable's upper limit, or the name of the column that holds it."""
        return self._limits_by_name(1)

    def plain_values(self, X: Any) -> Floats | None:
        """Return X as it is, unscanned and with no outcome, if none of its columns has a role."""
        return self._read(X).floats() if self._is_plain else None

    def encode(self, X: Any, y: Any = None) -> Table:
        """Check some rows and put them in the model's form. The outcome is missing if `y` is None."""
        source = self._read(X)
        if self._is_plain and self.outcome is None:
            return Table(source.numbers(), design_matrix(source, [], self.center), self.levels)
        values = self._numbers(source)
        if self.outcome is not None:
            values[:, -1] = np.nan if y is None else read_outcome(y, source, self.outcome)
        side = censor(values, source, self.limits, self._places)
        for position in self.log_positions:
            place = self._places[position]
            values[:, place] = logarithm(values[:, place], source, position)
        return Table(values, design_matrix(source, self.covariate_codings, self.center), self.levels, side)

    def fill(self, X: Any, values: Floats) -> Any:
        """Return a copy of X whose missing cells come from `values`, which is on the scale of a `Table`."""

        def filler(position: int, rows: Bools, rounded: bool) -> Any:
            return self._restore(position, values[rows, self._places[position]], rounded)

        return fill_missing(X, self._read(X), self.positions, filler)

    def decode(self, values: Floats) -> Any:
        """Return the values of a `Table` as a pandas frame in the data's own units and labels."""
        columns = {
            self.columns[position]: self._restore(position, values[:, place])
            for position, place in self._places.items()
        }
        if self.outcome is not None:
            columns[self.outcome] = values[:, len(self.positions)]
        return pd.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as plain values that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Schema":
        """Rebuild a schema from the result of `to_dict`."""
        parts = {"covariate_codings": Covariate, "ordinal_codings": Ordinal, "limits": Limit}
        rebuilt: dict[str, Any] = {
            name: [kind(**part) for part in fields[name]] for name, kind in parts.items()
        }
        return cls(**(fields | rebuilt))

    @cached_property
    def _is_plain(self) -> bool:
        return not (self.covariate_codings or self.ordinal_codings or self.log_positions or self.limits)

    @cached_property
    def _places(self) -> dict[int, int]:
        """From a position in X to one among the variables."""
        return {position: place for place, position in enumerate(self.positions)}

    @cached_property
    def _ordinals(self) -> dict[int, Ordinal]:
        return {coding.position: coding for coding in self.ordinal_codings}

    def _read(self, X: Any) -> Source:
        source = as_source(X)
        source.check_columns(self.columns, self.named)
        return source

    def _numbers(self, source: Source) -> Floats:
        """Return a new array of the variables, with room for the outcome."""
        values = np.empty((len(source), len(self.levels)))
        labelled = {
            j for j, coding in self._ordinals.items() if coding.scale is not None or not coding.labels
        }
        numeric = [position for position in self.positions if position not in labelled]
        places = [self._places[position] for position in numeric] if labelled else slice(len(numeric))
        values[:, places] = source.numbers(None if len(numeric) == len(self.columns) else numeric)
        for position, coding in self._ordinals.items():
            cells = values[:, self._places[position]]
            cells[:] = coding.encode(source) if position in labelled else coding.encode_numbers(cells)
        return values

    def _restore(self, position: int, cells: Floats, rounded: bool = False) -> Any:
        if position in self._ordinals:
            return self._ordinals[position].decode(cells, rounded=rounded)
        return np.exp(cells) if position in self.log_positions else cells

    def _limits_by_name(self, side: int) -> dict[str, float | str]:
        return {
            self.columns[limit.position]: limit.value if limit.holder is None else self.columns[limit.holder]
            for limit in self.limits
            if limit.side == side
        }


def learn_schema(X: Any, roles: Roles, y: Any = None) -> Schema:
    """Learn the coding of the training rows. `Schema.encode` checks their cells."""
    source = as_source(X)
    check_row_count(len(source))
    schema = describe_columns(source, roles, None if y is None else outcome_name(y, source.columns))
    if schema.outcome is not None:
        check_outcome(read_outcome(y, source, schema.outcome), schema.outcome)
    return schema


def check_row_count(rows: int) -> None:
    """Refuse too few rows to have any spread."""
    if rows < 2:
        raise ValueError(f"A fit needs at least two rows, but X has {rows} sample.")


def describe_columns(source: Source, roles: Roles, outcome: str | None) -> Schema:
    """Return the schema of some rows, which need not be enough for a fit."""
    columns = source.columns
    assigned = assign_roles(roles, columns)
    ordinals = [learn_ordinal(source, position) for position in assigned.ordinal]
    if roles.detects_ordinal:
        ordinals += detect_ordinals(source, assigned.unassigned, roles.detected_levels)
    return Schema(
        columns=[str(name) for name in columns],
        named=source.names is not None,
        positions=assigned.variables,
        outcome=outcome,
        center=bool(roles.center),
        covariate_codings=[learn_covariate(source, j, j in assigned.logged) for j in assigned.covariates],
        ordinal_codings=sorted(ordinals, key=lambda coding: coding.position),
        log_positions=[position for position in assigned.logged if position not in assigned.covariates],
        limits=assigned.limits,
    )
