"""The codes that the user says stand for a missing cell."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.data.codes import in_any_precision
from bayesfa.data.roles import Roles, find_column
from bayesfa.data.source import Label, Source, label


@dataclass(frozen=True)
class Codes:
    """Codes that are `shared` by all columns, and columns' `own`. With `keep`, any others are real values."""

    shared: list[Label] = field(default_factory=list)
    own: dict[str, list[Label]] = field(default_factory=dict)
    keep: bool = False

    def blank(self, source: Source, columns: list[str]) -> Source:
        """Return the rows with these codes missing. The caller's own are left as they are."""
        if not (self.shared or self.own):
            return source
        is_array = isinstance(source.data, np.ndarray)
        data = (
            source.data.astype(np.result_type(source.data, float))
            if is_array
            else source.data.copy(deep=False)
        )
        for position, name in enumerate(columns):
            if codes := [*self.shared, *self.own.get(name, ())]:
                column = pd.Series(source.column(position))
                if (found := column.isin(in_any_precision(codes))).any():
                    if is_array:
                        data[found, position] = np.nan
                    else:
                        data.isetitem(position, column.mask(found))
        return Source(data, source.names)


def read_codes(roles: Roles, columns: list[str], outcome: str | None) -> Codes:
    """Check an estimator's `missing` and `keep_codes` against a table's columns."""
    if not isinstance(roles.keep_codes, bool | np.bool_):
        raise ValueError(f"keep_codes must be True or False, not {roles.keep_codes!r}.")
    if not isinstance(roles.missing, Mapping):
        return Codes(_listed(roles.missing), keep=bool(roles.keep_codes))
    places = {name: position for position, name in enumerate(columns)}
    own = {
        column if column == outcome else columns[find_column(column, places, "missing")]: _listed(codes)
        for column, codes in roles.missing.items()
    }
    return Codes(own=own, keep=bool(roles.keep_codes))


def _listed(given: Any) -> list[Label]:
    if given is None:
        return []
    codes = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(code, str | Real) and not isinstance(code, bool) for code in codes):
        raise ValueError(
            f"missing takes codes such as [-999], or a mapping such as {{'age': 99}}, not {given!r}."
        )
    return list(map(label, codes))
