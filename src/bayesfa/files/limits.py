"""Cells typed as "<0.5" or ">100", which are known only to lie beyond a limit."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfa.files.columns import each_column, with_columns

Limits = Mapping[str, float | str]

_CENSORED = re.compile(r"([<>≤≥])=?\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")


class Censored(NamedTuple):
    """A frame with columns of limits added at its end, and the arguments that point an estimator to them."""

    frame: pd.DataFrame
    lower_limits: dict[str, float | str]
    upper_limits: dict[str, float | str]


def parse_censored(cell: object) -> tuple[str, float] | None:
    """Return ("lower", 0.5) for "<0.5", ("upper", 100.0) for ">100", and None for any other cell."""
    match = _CENSORED.fullmatch(cell) if isinstance(cell, str) else None
    return None if match is None else ("lower" if match[1] in "<≤" else "upper", float(match[2]))


def split_limits(
    frame: pd.DataFrame,
    columns: Iterable[str],
    lower_limits: Limits | None = None,
    upper_limits: Limits | None = None,
    earlier: Collection[str] = (),
) -> Censored:
    """Replace each censored cell of `columns` by its limit, and record that in a column of limits.

    The new columns, such as "lead (lower limit)", are NaN in rows without a limit. Limits that are passed in
    are kept, and apply to the rows where none is typed. The columns of limits that `earlier` rows were
    given are added even if none of these cells is censored.
    """
    limits = {"lower": dict(lower_limits or {}), "upper": dict(upper_limits or {})}
    changed = {}
    for name, values in each_column(frame, columns):
        typed = [parse_censored(cell) for cell in values] if values.dtype == object else []
        if any(typed):
            cells = [
                cell if parsed is None else parsed[1] for cell, parsed in zip(values, typed, strict=True)
            ]
            changed[name] = pd.Series(cells, index=frame.index, dtype=float)
        elif values.dtype == object:
            changed[name] = values.astype(float)
        for side, known in limits.items():
            rows = [i for i, parsed in enumerate(typed) if parsed and parsed[0] == side]
            limit_name, given = f"{name} ({side} limit)", known.get(name, np.nan)
            if not rows and limit_name not in earlier:
                continue
            if limit_name in frame.columns and given != limit_name:
                raise ValueError(f"Column {limit_name!r} is needed for the limits of {name!r}. Rename it.")
            limit = np.full(len(frame), frame[given] if isinstance(given, str) else given, dtype=float)
            limit[rows] = changed[name].to_numpy()[rows] if rows else []
            changed[limit_name], known[name] = pd.Series(limit, index=frame.index), limit_name
    return Censored(with_columns(frame, changed), limits["lower"], limits["upper"])
