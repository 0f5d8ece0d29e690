"""The reduction of a run of consecutive rows, which can be joined to that of the next run.

A run is reduced with no knowledge of the others. So every category has an indicator until the end, when the
references are chosen. A column is held as ordinal, in bytes, for as long as it may yet turn out to be. And a
variable counts as absent only once the rows that lack it are too many to keep.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.categories import declared_categories, in_order, match_categories, one_spelling
from bayesfa.data.cells import ABOVE, AT_LOWER, AT_UPPER, BELOW, EXACT
from bayesfa.data.covariates import Covariate
from bayesfa.data.grouping import Grouping
from bayesfa.data.inclusion import uniform_rows
from bayesfa.data.learning import check_row_count, describe_columns, refuse_coded_categories, screen_rows
from bayesfa.data.limits import fills_beyond, learn_limit
from bayesfa.data.ordinals import MAX_LEVELS, Ordinal, detect_ordinals
from bayesfa.data.outcome import check_outcome, outcome_levels, outcome_name
from bayesfa.data.ranges import pooled
from bayesfa.data.reduction import Reduced, merge, reduce_groups, reduce_table
from bayesfa.data.roles import Roles, assign_roles
from bayesfa.data.roots import compact
from bayesfa.data.schema import Schema
from bayesfa.data.source import Label, as_source, is_number, listing
from bayesfa.data.table import Table
from bayesfa.dialect import either, setting

# Rows with latent cells stay in memory. This many cells take 180 MB, and twice that while joining. Eight ordinal
# cells count as one.
MAX_KEPT_CELLS = 20_000_000
_TELLING_ROWS = 100
_BLOCK_CELLS = 2**21
NO_ROWS = "There are no rows to fit: the data are empty, or an iterator was already used up."


@dataclass(frozen=True)
class Partial:
    """Row i of the run is in `folds[i % len(folds)]`, or in its group's. The `absent` variables hold zeros there."""

    schema: Schema
    rows: int
    folds: list[Reduced]
    absent: Bools
    outcome_levels: Floats
    declared_order: dict[str, list[Label]]
    fills: list[Floats]  # for each limit, the least and the greatest of the cells beyond it
    detected_levels: (
        int  # the most that an ordinal column may have, if they are being detected; otherwise zero
    )
    overflowed: bool = False  # whether detected ordinal columns were given up for their size

    @property
    def kept_cells(self) -> int:
        """The size of the rows that are not collapsed."""
        return sum(
            fold.rest.values.size
            + fold.rest.design.size
            + int(np.count_nonzero(fold.rest.levels)) * len(fold.rest) // 8
            for fold in self.folds
        )

    @property
    def unseen(self) -> Bools:
        """A mask of the variables that have been missing in every row so far."""
        return np.asarray(np.isnan([fold.low for fold in self.folds]).all(axis=0))


def check_folds(folds: int) -> None:
    """Refuse folds that cannot be dealt out row by row."""
    if not isinstance(folds, Integral) or folds < 1:
        raise ValueError(f"Streamed data need a positive whole number of folds, not {folds!r}.")


def reduce_run(X: Any, y: Any, roles: Roles, folds: int) -> Partial:
    """Reduce rows that are in memory."""
    source = as_source(X)
    name = None if y is None else outcome_name(y, source.columns)
    schema = describe_columns(source, replace(roles, ordinal=None) if roles.detects_ordinal else roles, name)
    most = roles.detected_levels * roles.detects_ordinal
    if most:
        found = detect_ordinals(source, assign_roles(roles, source.columns).unassigned, most, fewest=0)
        schema = replace(schema, ordinal_codings=sorted(found, key=lambda coding: coding.position))
    codings = [replace(coding, reference=None) for coding in schema.covariate_codings]
    limits = [replace(limit, strict=None) if limit.holder is None else limit for limit in schema.limits]
    schema = replace(schema, covariate_codings=codings, limits=limits)
    # What this finds derived may not be so in all runs, so the rows are encoded without it.
    screened, source = screen_rows(schema, source, y, roles, whole=False), schema.read(source)
    table = replace(schema.encode(source, y, screened=True), levels=_held_levels(schema))
    if roles.drop_uniform_rows:
        table = table.take(~uniform_rows(screened, source))
        screened = replace(screened, uniform=replace(screened.uniform, dropped=True))
    absent = np.zeros(len(table.levels), dtype=np.bool_)
    if schema.grouping is None:
        parts = [reduce_table(table.take(slice(fold, None, folds)), absent) for fold in range(folds)]
    else:
        parts = reduce_groups(table, len(schema.grouping.labels))
    levels = np.empty(0) if y is None else outcome_levels(table.values[:, -1])
    orders = {
        name: declared_categories(source.column(schema.columns.index(name))) or []
        for name in schema.categories
    }
    fills = [_ends(fills_beyond(limit, source)) for limit in limits]
    # Merging copies the kept rows, so the caller is free to reuse its buffer.
    return _within_limit(
        Partial(screened, len(table), [merge([p]) for p in parts], absent, levels, orders, fills, most)
    )


def join(runs: Sequence[Partial]) -> Partial:
    """Return the run of consecutive runs."""
    first = runs[0]
    for run in runs[1:]:
        check_alike(first.schema, run.schema)
    by_covariate = zip(*(run.schema.covariate_codings for run in runs), strict=True)
    schema = replace(first.schema, covariate_codings=[_pooled(codings) for codings in by_covariate])
    schema = replace(schema, ordinal_codings=_pooled_ordinals(runs), derived=_pooled_derived(runs))
    schema = replace(schema, ranges=pooled([run.schema.ranges for run in runs]))
    found = [run.schema.uniform for run in runs]
    uniform = replace(max(found, key=lambda one: len(one.ratings)), count=sum(one.count for one in found))
    notes = list(dict.fromkeys(note for run in runs for note in run.schema.notes))
    schema = replace(schema, uniform=uniform, notes=notes)
    absent = np.logical_or.reduce([run.absent for run in runs])
    orders = {
        name: _pooled_order([run.declared_order[name] for run in runs]) for name in first.declared_order
    }
    if (grouping := first.schema.grouping) is not None:
        groupings = filter(None, (run.schema.grouping for run in runs))
        seen = (label for other in groupings for label in other.appearance or other.labels)
        schema = replace(
            schema, grouping=Grouping.of(grouping.name, grouping.position, seen, orders[grouping.name])
        )
    rows, aligned = 0, dict[int, list[Reduced]]()
    for run in runs:
        folds = _recode(_collapse(_relabel(run, schema.ordinal_codings), absent), schema)
        for place, fold in zip(_places(run, schema, rows), folds, strict=True):
            aligned.setdefault(place, []).append(fold)
        rows += run.rows
    merged = [merge(aligned[place]) for place in sorted(aligned)]
    levels = outcome_levels(np.concatenate([run.outcome_levels for run in runs]))
    fills = [_ends(np.concatenate(cells)) for cells in zip(*(run.fills for run in runs), strict=True)]
    overflowed = any(run.overflowed for run in runs)
    return _within_limit(
        Partial(schema, rows, merged, absent, levels, orders, fills, first.detected_levels, overflowed)
    )


def finish(run: Partial | None) -> tuple[Schema, list[Reduced]]:
    """Return what the same rows would have given in memory."""
    if run is None:
        raise ValueError(NO_ROWS)
    check_row_count(run.rows)
    if run.overflowed:
        warnings.warn(
            "There are too many rows to keep for modelling items as ordinal, so they are modelled as continuous. "
            f"Say so with {setting('ordinal', None)}, or fit a sample of the rows.",
            stacklevel=4,
        )
    kept = [
        own
        for own in run.schema.ordinal_codings
        if len(own.labels) > 1 or own.scale or not run.detected_levels
    ]
    kept = [own for own in kept if run.schema.columns[own.position] not in run.schema.derived]
    run = _settle_limits(_relabel(run, kept, final=True))
    if run.schema.outcome is not None:
        check_outcome(run.outcome_levels, run.schema.outcome)
    codings = [
        _ordered(coding, run.declared_order.get(coding.name)) for coding in run.schema.covariate_codings
    ]
    schema = replace(run.schema, covariate_codings=codings)
    refuse_coded_categories(schema, {})
    folds = _recode(_collapse(run, run.unseen), schema)
    # A variable without a range takes no part.
    is_derived = np.isin([*schema.variables, ""][: len(schema.levels)], list(schema.derived))
    return schema, [
        replace(fold, low=np.where(is_derived, 0.0, fold.low), high=np.where(is_derived, 0.0, fold.high))
        for fold in folds
    ]


def check_alike(first: Schema, other: Schema) -> None:
    """Refuse a run whose covariates are not of the same kinds as the first run's."""
    for ours, theirs in zip(first.covariate_codings, other.covariate_codings, strict=True):
        if (ours.categories is None) != (theirs.categories is None):
            raise ValueError(
                f"Covariate {ours.name!r} holds numbers in some chunks, and in others categories such as "
                f"{listing(ours.categories or theirs.categories or ())}. Give it one type throughout."
            )


def _places(run: Partial, schema: Schema, earlier_rows: int) -> list[int]:
    """Return which of the joined folds, or groups, each of a run's belongs to."""
    if run.schema.grouping is None or schema.grouping is None:
        return [(fold + earlier_rows) % len(run.folds) for fold in range(len(run.folds))]
    return list(match_categories(run.schema.grouping.labels, schema.grouping.labels))


def _held_levels(schema: Schema) -> Ints:
    """Return the variables' numbers of levels, with one for an ordinal column that has shown no more so far."""
    levels = schema.levels
    held = np.isin(
        [*schema.positions, -1][: len(levels)], [coding.position for coding in schema.ordinal_codings]
    )
    return np.maximum(levels, held)


def _pooled_ordinals(runs: Sequence[Partial]) -> list[Ordinal]:
    """Return the columns that every run holds as ordinal and that still may be, with the levels of all."""
    result, most = [], runs[0].detected_levels
    by_position = [{coding.position: coding for coding in run.schema.ordinal_codings} for run in runs]
    for position, first in by_position[0].items():
        if all(position in own for own in by_position):
            name, scales = runs[0].schema.columns[position], [own[position].scale for own in by_position]
            if any(scale != first.scale for scale in scales):
                raise ValueError(
                    f"Ordinal column {name!r} must have the same ordered categories in every chunk."
                )
            seen = {label for own in by_position for label in own[position].labels}
            labels = (
                sorted(seen, key=float)
                if first.scale is None
                else [own for own in first.scale if own in seen]
            )
            if most and len(labels) > most and first.scale is None:
                continue
            if len(labels) > MAX_LEVELS:
                raise ValueError(
                    f"Ordinal column {name!r} has more than {MAX_LEVELS} levels, which is the limit."
                )
            result.append(Ordinal(position, labels, first.scale))
    return result


def _pooled_derived(runs: Sequence[Partial]) -> dict[str, list[str]]:
    """Return the columns that are derived in every run that is long enough to tell."""
    found = [run.schema.derived for run in runs if run.rows >= _TELLING_ROWS] or [{}]
    return {name: parts for name, parts in found[0].items() if all(name in other for other in found)}


def _relabel(run: Partial, codings: list[Ordinal], final: bool = False) -> Partial:
    """Give the ordinal columns other levels. Those that have no coding any more go back to their own numbers."""
    schema, new = (
        replace(run.schema, ordinal_codings=codings),
        {coding.position: coding for coding in codings},
    )
    levels = schema.levels if final else _held_levels(schema)
    if codings == run.schema.ordinal_codings and (levels == run.folds[0].rest.levels).all():
        return run

    def converted(table: Table) -> Reduced:
        for old in run.schema.ordinal_codings:
            cells, own = table.values[:, schema.positions.index(old.position)], new.get(old.position)
            numbers = np.array(
                [*(old.labels if own is None else map(own.labels.index, old.labels)), np.nan], float
            )
            cells[:] = numbers[np.nan_to_num(cells, nan=-1).astype(np.intp)]
        return reduce_table(replace(table, levels=levels), run.absent)

    step, folds = max(_BLOCK_CELLS // len(levels), 1), []
    for fold in run.folds:  # none of whose rows is collapsed, as they have ordinal cells
        blocks = (
            fold.rest.take(slice(first, first + step)) for first in range(0, max(len(fold.rest), 1), step)
        )
        folds.append(replace(merge([converted(block.table()) for block in blocks]), empty=fold.empty))
    return replace(run, schema=schema, folds=folds)


def _pooled(codings: Sequence[Covariate]) -> Covariate:
    if codings[0].categories is None:
        return codings[0]
    seen = (category for coding in codings for category in coding.categories or ())
    return replace(codings[0], categories=one_spelling(seen))


def _pooled_order(orders: Sequence[list[Label]]) -> list[Label]:
    """Return the declared order that has every run's categories. Where each run declares only its own, they sort."""
    longest, seen = max(orders, key=len), one_spelling(category for order in orders for category in order)
    return longest if len(longest) >= len(seen) else in_order(seen)


def _ordered(coding: Covariate, declared: list[Label] | None) -> Covariate:
    if coding.categories is None:
        return coding
    categories = in_order(coding.categories, declared)
    return replace(coding, categories=categories, reference=categories[0])


def _ends(cells: Floats) -> Floats:
    return cells if len(cells) < 2 else np.array([cells.min(), cells.max()])


def _settle_limits(run: Partial) -> Partial:
    """Decide, from all the rows, whether the cells that equal a limit were measured or censored."""
    limits = [learn_limit(limit, fills) for limit, fills in zip(run.schema.limits, run.fills, strict=True)]
    folds = []
    for fold in run.folds:
        measured = False
        for limit in limits:
            codes = fold.rest.codes[:, run.schema.positions.index(limit.position)]
            undecided, censored = (AT_LOWER, BELOW) if limit.side < 0 else (AT_UPPER, ABOVE)
            measured |= bool(limit.strict and undecided in codes)
            codes[codes == undecided] = EXACT if limit.strict else censored
        if measured and not fold.rest.levels.any():  # some rows may now be complete
            others = replace(fold, rest=fold.rest.take(slice(0)))
            folds.append(merge([others, reduce_table(fold.rest.table(), run.absent)]))
        else:
            folds.append(fold)
    return replace(run, schema=replace(run.schema, limits=limits), folds=folds)


def _recode(run: Partial, schema: Schema) -> list[Reduced]:
    """Give the folds another schema's design. A category that the run never saw is a column of zeros."""
    pairs = zip(run.schema.covariate_codings, schema.covariate_codings, strict=True)
    old, new = (
        replace(run.schema, covariate_codings=[_respelled(*pair) for pair in pairs]).terms,
        schema.terms,
    )
    if old == new:
        return run.folds
    selection = (np.array(old, dtype=str)[:, None] == np.array(new, dtype=str)).astype(np.float64)
    return [
        replace(
            fold,
            root=compact(np.hstack([fold.root[:, : len(old)] @ selection, fold.root[:, len(old) :]])),
            rest=replace(fold.rest, design=fold.rest.design @ selection),
        )
        for fold in run.folds
    ]


def _respelled(coding: Covariate, pooled: Covariate) -> Covariate:
    if coding.categories is None or pooled.categories is None:
        return coding
    places = match_categories(coding.categories, pooled.categories)
    return replace(coding, categories=[pooled.categories[place] for place in places])


def _collapse(run: Partial, absent: Bools) -> Partial:
    """Treat more variables as absent, which completes the rows that lacked only those."""
    if (absent == run.absent).all():
        return run
    if (absent & ~run.unseen).any():
        raise _too_many_incomplete_rows()
    # Every row lacks the newly absent variables, so none has been collapsed yet.
    folds = [
        replace(reduce_table(fold.rest.table(), absent), low=fold.low, high=fold.high, empty=fold.empty)
        for fold in run.folds
    ]
    return replace(run, folds=folds, absent=absent)


def _within_limit(run: Partial) -> Partial:
    if run.kept_cells > MAX_KEPT_CELLS and run.detected_levels and run.schema.ordinal_codings:
        text = [own for own in run.schema.ordinal_codings if not all(map(is_number, own.labels))]
        run = replace(_relabel(run, text), overflowed=True)
    if run.kept_cells > MAX_KEPT_CELLS:
        run = _collapse(run, run.unseen & (run.folds[0].rest.levels == 0))
    if run.kept_cells > MAX_KEPT_CELLS:
        raise _too_many_incomplete_rows()
    return run


def _too_many_incomplete_rows() -> ValueError:
    return ValueError(
        "Rows with missing, ordinal or censored cells must be kept in memory, and for streamed data the limit is "
        f"{MAX_KEPT_CELLS:,} cells in such rows, with eight ordinal cells counting as one. Leave "
        "out the columns with the most gaps, use a sample of "
        f"the rows, or {either('pass a table that is in memory to `fit`', 'use --no-stream')}."
    )
