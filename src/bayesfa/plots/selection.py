"""A bounded share of the rows, so that a picture of a large table is quick and small."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing  # documented and public, despite its name

from bayesfa.data.inclusion import counted_rows
from bayesfa.data.schema import Schema
from bayesfa.data.source import is_dask

MOST_POINTS = 2000


def some_rows(X: Any, y: Any = None, *, schema: Schema) -> tuple[Any, Any, str]:
    """Return the rows that count, or the same random sample of them each time, and a phrase that says which."""
    if X is None:
        raise ValueError("This picture needs rows: pass the data as X.")
    phrase = ""
    if is_dask(X):
        X, y, phrase = _first_rows(X), None if y is None else _first_rows(y), "The first rows"
    if not hasattr(X, "__len__") or isinstance(X, str):
        raise TypeError(f"X must be an array or a frame, not {type(X).__name__}.")
    if y is not None and len(y) != len(X):
        raise ValueError(f"X has {len(X):,} rows, but y has {len(y):,}.")
    chosen = np.flatnonzero(counted_rows(schema, schema.read(X)))
    if len(chosen) > MOST_POINTS:
        phrase = f"A random {MOST_POINTS:,} of {len(chosen):,} rows"
        chosen = np.sort(np.random.default_rng(0).choice(chosen, MOST_POINTS, replace=False))
    return _safe_indexing(X, chosen), None if y is None else _safe_indexing(y, chosen), phrase


def _first_rows(data: Any) -> Any:
    if not is_dask(data):
        return _safe_indexing(data, slice(0, MOST_POINTS))
    return data.head(MOST_POINTS, npartitions=-1) if hasattr(data, "head") else data[:MOST_POINTS].compute()
