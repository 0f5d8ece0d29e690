"""One pass over chunks of rows, for data larger than memory."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from bayesfa.data.partial import NO_ROWS, Partial, check_alike, check_folds, finish, join, reduce_run
from bayesfa.data.reduction import Reduced
from bayesfa.data.roles import Roles
from bayesfa.data.schema import Schema
from bayesfa.data.source import Source, as_source, listing
from bayesfa.dialect import either

# Joining copies the rows that are kept, so it waits for a few chunks.
_BATCH = 32
_BATCH_CELLS = 2_000_000


def reduce_chunks(
    chunks: Iterable[Any], roles: Roles, *, outcome: bool, folds: int = 1
) -> tuple[Schema, list[Reduced]]:
    """Reduce chunks, each X or, with an `outcome`, (X, y). Row i of the whole goes to fold i % folds."""
    check_folds(folds)
    _refuse_table(chunks)
    pending: list[Partial] = []
    for number, chunk in enumerate(chunks):
        try:
            X, y = _split(chunk, outcome)
            if len(X) == 0 and (y is None or len(y) == 0):
                continue
            source = as_source(X)
            if pending:
                _check_columns(source, pending[0].schema)
            pending.append(reduce_run(source, y, roles, folds))
            check_alike(pending[0].schema, pending[-1].schema)
        except ValueError as error:
            raise ValueError(either(f"In chunk {number} (counting from 0): {error}", str(error))) from error
        roles = replace(roles, ratings=roles.ratings or pending[-1].schema.uniform.ratings or None)
        if len(pending) > _BATCH or _is_bulky(pending):
            pending = [join(pending)]
        if roles.detects_ordinal and not pending[0].schema.ordinal_codings:
            roles = replace(roles, ordinal=None)  # later chunks can't bring any back
    return finish(join(pending) if pending else None)


def peek_chunks(chunks: Iterable[Any]) -> tuple[Any, Iterable[Any]]:
    """Return the first chunk that has rows, and all the chunks still."""
    _refuse_table(chunks)
    rest, seen = iter(chunks), []
    for chunk in rest:
        seen.append(chunk)
        if len(_split(chunk, outcome=False)[0]):
            return chunk, chain(seen, rest)
    raise ValueError(NO_ROWS)


def _refuse_table(chunks: Iterable[Any]) -> None:
    if len(getattr(chunks, "shape", ())) in (1, 2):
        raise ValueError("Expected an iterable of chunks, but got a single table. Pass it to `fit` instead.")


def _is_bulky(pending: list[Partial]) -> bool:
    cells = (run.kept_cells + sum(fold.root.size for fold in run.folds) for run in pending[1:])
    return sum(cells) > _BATCH_CELLS


def _split(chunk: Any, outcome: bool) -> tuple[Any, Any]:
    is_pair = isinstance(chunk, tuple | list) and len(chunk) == 2 and len(np.shape(chunk[0])) == 2
    is_pair = is_pair or (isinstance(chunk, tuple) and len(chunk) == 2 and len(chunk[0]) == 0)
    if outcome and (not is_pair or chunk[1] is None):
        raise ValueError("a regression needs each chunk to be a pair (X, y).")
    if is_pair and not outcome:
        raise ValueError("this model has no outcome, so each chunk must be X alone, not a pair (X, y).")
    return (chunk[0], chunk[1]) if is_pair else (chunk, None)


def _check_columns(source: Source, first: Schema) -> None:
    found, expected = source.columns, first.columns
    if found == expected and first.named == (source.names is not None):
        return
    new, lacking = sorted(set(found) - set(expected)), sorted(set(expected) - set(found))
    changes = [f"{verb} {listing(names)}" for verb, names in (("adds", new), ("lacks", lacking)) if names]
    if first.named != (source.names is not None):
        changes = ["has no column names" if first.named else "has column names"]
    moved = (name for name, other in zip(found, expected, strict=True) if name != other)
    difference = " and ".join(changes) or f"moves {listing(moved)}"
    raise ValueError(f"every chunk must have the first one's columns, but this one {difference}.")
