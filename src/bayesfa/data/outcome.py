"""The outcome of a regression."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from bayesfa.arrays import Floats
from bayesfa.data.categories import (
    declared_categories,
    find_categories,
    in_order,
    match_categories,
    place_cells,
)
from bayesfa.data.source import Source, is_reordering, label, listing
from bayesfa.dialect import setting


def outcome_name(y: Any, columns: list[str]) -> str:
    """Return the outcome's own name or "y", lengthened if a column of X has taken it."""
    name = next(iter(y.columns), None) if hasattr(y, "columns") else getattr(y, "name", None)
    name = name if isinstance(name, str) and name else "y"
    while name in columns:
        name += "_"
    return name


def outcome_cells(y: Any, source: Source, name: str) -> Source:
    """Return the outcome as a column with a cell for each of the source's rows."""
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.nan, y.data)
    labelled = isinstance(y, pd.Series | pd.DataFrame)
    cells = y if labelled else np.asarray(y)
    if cells.ndim == 2 and cells.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. It is read as a vector."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    elif cells.ndim != 1:
        raise ValueError(f"y should be a 1d array holding one outcome, but its shape is {cells.shape}.")
    if len(cells) != len(source):
        raise ValueError(f"X and y have inconsistent numbers of samples: {len(source)} and {len(cells)}.")
    if labelled and isinstance(source.data, pd.DataFrame) and is_reordering(source.data.index, y.index):
        raise ValueError(
            "X and y have the same index labels in different orders, so their rows may not match. "
            "Pass y.loc[X.index] to match them by label, or y.to_numpy() to match them by position."
        )
    return Source(pd.DataFrame(cells) if labelled else cells.reshape(-1, 1), [name])


def learn_classes(cells: Source, pos_label: Any) -> list[Any]:
    """Return an outcome's two classes. The second is `pos_label`, or the later of an ordered pair, or when sorted."""
    column, name = cells.column(0), cells.columns[0]
    is_float = column.dtype.kind == "f"
    is_continuous = is_float and bool((cells.number_column(0) % 1 > 0).any())  # which refuses infinity
    seen = find_categories(cells, 0)
    if len(seen) > 2:
        raise ValueError(
            f"Only binary classification is supported, but the outcome {name!r} is "
            f"{'continuous' if is_continuous else 'multiclass'}: it has {len(seen):,} values. Group them into two, "
            "or use FactorRegression for a number."
        )
    if len(seen) < 2:
        raise ValueError(
            f"The outcome {name!r} has {'one class' if len(seen) else 'no class'}, and needs two."
        )
    classes = in_order(seen, declared_categories(column) if getattr(column.dtype, "ordered", False) else None)
    if pos_label is not None:
        place = (
            classes.index(pos_label)
            if pos_label in classes
            else match_categories([label(pos_label)], classes)[0]
        )
        if place < 0:
            raise ValueError(
                f"{setting('pos_label', pos_label)} is neither of the classes {listing(classes)}."
            )
        classes.append(classes.pop(place))
    return [float(one) for one in classes] if is_float else classes


def encode_classes(cells: Source, classes: list[Any]) -> Floats:
    """Return 0 for the first class, 1 for the second, and NaN for a missing cell."""
    places = place_cells(cells, 0, list(map(label, classes)), "which is neither of the classes")
    return np.where(places < 0, np.nan, places)


def outcome_levels(values: Floats) -> Floats:
    """Return up to three distinct observed values, which is enough to tell a constant or binary outcome."""
    values = values[~np.isnan(values)]
    if not len(values):
        return values
    low, high = values.min(), values.max()
    return np.unique([low, high, values[((values > low) & (values < high)).argmax()]])


def check_outcome(values: Floats, name: str) -> None:
    """Refuse an outcome that holds no information, and warn about a binary one."""
    levels = outcome_levels(values)
    if len(levels) == 0:
        raise ValueError(f"The outcome {name!r} is missing (NaN) in every row.")
    if len(levels) == 1:
        raise ValueError(f"The outcome {name!r} is constant: every observed value is {levels[0]:g}.")
    if len(levels) == 2:
        warnings.warn(
            f"The outcome {name!r} is binary, so this is a linear probability model: predictions can fall "
            "outside its two values, and prediction intervals treat it as continuous. See FactorClassifier.",
            stacklevel=4,
        )
