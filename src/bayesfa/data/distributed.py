"""Dask arrays and frames, worked on where they live. Dask is imported only once one has been passed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.partial import Partial, check_folds, finish, join, reduce_run
from bayesfa.data.reduction import Reduced
from bayesfa.data.roles import Roles
from bayesfa.data.schema import Schema
from bayesfa.data.source import is_dask

_FAN_IN = 8


def reduce_dask(X: Any, y: Any, roles: Roles, folds: int = 1) -> tuple[Schema, list[Reduced]]:
    """Reduce each block of rows, then join them in a tree. Row i of the whole goes to fold i % folds."""
    import dask

    check_folds(folds)
    X = _whole_rows(X)
    blocks = _blocks(X)
    outcomes = [None] * len(blocks) if y is None else _outcome_blocks(y, X)
    run = dask.delayed(partial(_reduce_block, roles=roles, folds=folds))
    nodes = [run(number, *pair) for number, pair in enumerate(zip(blocks, outcomes, strict=True))]
    while len(nodes) > 1:
        nodes = [
            dask.delayed(_join_blocks)(*nodes[at : at + _FAN_IN]) for at in range(0, len(nodes), _FAN_IN)
        ]
    return finish(nodes[0].compute())


def map_rows(function: Callable[[Any], Floats], X: Any, columns: list[str] | None) -> Any:
    """Lazily apply a function that gives a row of `columns` for each row, or one number if that is None.

    An array gives an array. A frame gives a frame or a series, with its index.
    """
    X = _whole_rows(X)
    width = () if columns is None else (len(columns),)
    if _is_frame(X):
        apply = partial(_apply_to_frame, function, columns)
        return X.map_partitions(apply, meta=apply(X._meta))
    shape = {"drop_axis": 1} if columns is None else {"chunks": (X.chunks[0], width)}
    return X.map_blocks(partial(_apply, function, width), meta=np.empty((0, *width)), **shape)


def _is_frame(X: Any) -> bool:
    return hasattr(X, "map_partitions")


def _whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got {X.ndim}D. Reshape your data to rows and columns.")
    return X if _is_frame(X) or X.numblocks[1] == 1 else X.rechunk({1: -1})


def _blocks(collection: Any) -> list[Any]:
    # Optimizing X and y apart would fuse their shared steps into each, and so read the data twice.
    return list(np.ravel(collection.to_delayed(optimize_graph=False)))


def _outcome_blocks(y: Any, X: Any) -> list[Any]:
    """Split y where X is split."""
    import dask.array

    sizes = None if _is_frame(X) or np.isnan(X.shape[0]) else X.chunks[0]
    if is_dask(y) and (sizes is None or _is_frame(y) or np.isnan(y.shape[0])):
        if len(blocks := _blocks(y)) != X.npartitions:
            raise ValueError(
                f"X has {X.npartitions} partitions and y has {len(blocks)}, and their sizes are unknown. "
                "Take both from one Dask collection, so that they are split at the same rows."
            )
        return blocks
    if sizes is None:
        raise ValueError("The sizes of X's partitions are unknown, so y must be a Dask collection like it.")
    if len(y) != sum(sizes):
        raise ValueError(f"X and y have inconsistent numbers of samples: {sum(sizes)} and {len(y)}.")
    y = y if is_dask(y) else dask.array.from_array(np.asarray(y))
    return _blocks(y.rechunk((sizes, *y.shape[1:])))


def _reduce_block(number: int, X: Any, y: Any, *, roles: Roles, folds: int) -> Partial | None:
    if len(X) == 0 and (y is None or len(y) == 0):
        return None
    try:
        return reduce_run(X, y, roles, folds)
    except ValueError as error:
        raise ValueError(f"In partition {number} (counting from 0): {error}") from error


def _join_blocks(*runs: Partial | None) -> Partial | None:
    filled = [run for run in runs if run is not None]
    return join(filled) if filled else None


def _apply(function: Callable[[Any], Floats], width: tuple[int, ...], block: Any) -> Floats:
    return np.asarray(function(block)) if len(block) else np.empty((0, *width))


def _apply_to_frame(function: Callable[[Any], Floats], columns: list[str] | None, block: Any) -> Any:
    if columns is None:
        return pd.Series(_apply(function, (), block), index=block.index)
    return pd.DataFrame(_apply(function, (len(columns),), block), index=block.index, columns=columns)
