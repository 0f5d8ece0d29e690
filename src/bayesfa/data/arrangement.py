"""Refusing a table that doesn't have a row for each observation and a column for each variable."""

import re
from itertools import permutations

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.dialect import either, setting

_MARGINS = 6  # rows or columns of means and the like, beside a matrix
_LONG_COLUMNS = 12
_LONG_ROWS = 100_000
_ITEM = re.compile(
    r"(item|question|variable|measure|indicator|analyte|stimulus|(sub)?(test|scale)|name|key)s?"
    r"([ _.-]?(id|no|nr|num|number|name|code))?",
    re.IGNORECASE,
)
_VALUE = re.compile(r"(response|resp|answer|value|rating|score|result|correct)s?", re.IGNORECASE)


def refuse_matrix(values: Floats) -> None:
    """Refuse rows that hold a covariance or correlation matrix, or one triangle of it."""
    size = min(values.shape)
    if size < 3 or max(values.shape) > size + _MARGINS:
        return
    for top, left in np.ndindex(len(values) - size + 1, values.shape[1] - size + 1):
        square = values[top : top + size, left : left + size]
        if _is_symmetric(square[:8, :8]) and _is_symmetric(square):
            raise matrix_error("The table")


def matrix_error(name: str) -> ValueError:
    """Return the error for a matrix that was given as rows."""
    remedy = either(
        "Pass the square matrix to fit_covariance, with the number of rows that it came from.",
        f"Say how many rows it came from with {setting('n_samples')}.",
    )
    return ValueError(f"{name} is a correlation or covariance matrix, not rows of data. {remedy}")


def _is_symmetric(square: Floats) -> bool:
    both = np.where(np.isnan(square), square.T, square)
    with np.errstate(invalid="ignore", over="ignore"):
        bounds = np.sqrt(np.outer(both.diagonal(), both.diagonal()))
        is_bounded = (both.diagonal() > 0).all() and (np.abs(both) <= 1.001 * bounds).all()
        return bool(is_bounded and np.ptp(both) > 0 and (np.abs(both - both.T) <= 1e-4 * bounds).all())


def refuse_long_format(frame: pd.DataFrame) -> None:
    """Refuse a frame with a row for each person and item, which its names and its repeats both show."""
    names = [name for name in frame.columns if isinstance(name, str)]
    value = next(filter(_VALUE.fullmatch, names), None)
    if value is None or len(names) > _LONG_COLUMNS or not any(map(_ITEM.fullmatch, names)):
        return
    head = frame.iloc[:_LONG_ROWS]
    for person, item in permutations((name for name in names if name != value), 2):
        if _ITEM.fullmatch(item) and _are_crossed(head[person], head[item]):
            pivot = f"frame.pivot(index={person!r}, columns={item!r}, values={value!r})"
            remedy = either(
                f"Reshape it with {pivot}.",
                f"Save it with a column for each {item!r}: in pandas, {pivot}. To model the columns as they are, "
                "name them with --columns.",
            )
            raise ValueError(
                f"The table is in long format, with a row for each {person!r} and {item!r}. {remedy}"
            )


def _are_crossed(people: pd.Series, items: pd.Series) -> bool:
    """Tell whether most people have rows for several items, and few have two rows for one."""
    (person, known), (item, asked) = pd.factorize(people), pd.factorize(items)
    pairs = len(np.unique(person * (len(asked) + 1) + item))
    is_whole = people.dtype.kind != "f" or not (people.dropna() % 1).any()
    return (
        is_whole
        and len(asked) > 1
        and pairs >= max(0.9 * len(people), 2 * len(known), len(known) * len(asked) / 4)
    )
