"""The check of a table's cells, at a fit and on new rows. It stops with the cells and the remedies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.codes import in_any_precision, no_answers, without_false_zeros
from bayesfa.data.ranges import SAMPLE_ROWS, Ranges, lane_extremes, spread_rows, summarize
from bayesfa.data.source import Source, listing
from bayesfa.data.suspects import Suspect, disguised_codes, suspects_beyond, suspects_within
from bayesfa.dialect import either, setting

_LAST_ROWS = 5
_SHOWN = 6
_FEW_CELLS = 10_000


@dataclass(frozen=True)
class Columns:
    """Numeric columns of a source, and perhaps an outcome after them.

    `leniency` is larger for a column whose heavy tail the user has allowed for.
    """

    values: Floats
    positions: list[int]
    names: list[str]
    source: Source
    leniency: Floats


def check_training(cells: Columns, keep_codes: bool) -> Ranges:
    """Return the ranges of rows that are about to be fitted, having refused cells that can't be real."""
    values, disordered = cells.values, getattr(cells.source.data, "attrs", {}).get("disordered", {})
    for name in () if keep_codes else filter(disordered.__contains__, cells.names):
        raise ValueError(disordered[name])
    extremes = lane_extremes(cells.values)
    _refuse_infinity(cells, *extremes)
    lows, highs = map(without_false_zeros, extremes)
    drawn = spread_rows(values)
    sample = without_false_zeros(drawn)
    ranges = summarize(sample, np.fmin.reduce(lows), np.fmax.reduce(highs), len(values))
    if keep_codes:
        return ranges
    values = values if sample is drawn else without_false_zeros(values)
    _refuse_summary_rows(cells, ranges)
    outline = sample if len(sample) == len(values) else np.vstack([sample, lows, highs])
    # Among thousands of columns, some are bound to have an unusual gap.
    leniency = cells.leniency * max(len(cells.names) / 100, 1) ** 0.5
    found = [*_labelled_codes(cells), *suspects_within(values, outline, ranges, leniency)]
    _refuse(found or disguised_codes(sample, ranges), cells)
    return ranges


def check_new(cells: Columns, ranges: Ranges | None, keep_codes: bool) -> None:
    """Refuse cells of new rows that can't be real, judging by the ranges of the fitted rows if there were any."""
    values = cells.values
    if ranges is None:
        check_training(cells, keep_codes)
        return
    lows, highs = (values, values) if values.size < _FEW_CELLS else lane_extremes(values)
    outside = (lows < ranges.low) | (highs > ranges.high)
    if not outside.any() and ranges.is_complete:
        return
    _refuse_infinity(cells, lows, highs)
    if not keep_codes:
        is_known = (ranges.high > ranges.low) & (ranges.spread > 0) & (ranges.count >= 10)
        with np.errstate(invalid="ignore"):
            margin = np.minimum(0.3 * (ranges.high - ranges.low), np.where(ranges.rating > 0, 1.5, np.inf))
            is_far = ((lows < ranges.low - margin) | (highs > ranges.high + margin)).any(axis=0)
        places = np.flatnonzero(is_far & is_known)
        found = suspects_beyond(values, np.vstack([lows, highs]), places, ranges, cells.leniency)
        _refuse([*_labelled_codes(cells), *found], cells)


def _refuse_infinity(cells: Columns, lows: Floats, highs: Floats) -> None:
    if np.isinf(lows).any() or np.isinf(highs).any():
        cells.source.refuse_infinity(cells.values, cells.positions)


def _labelled_codes(cells: Columns) -> list[Suspect]:
    """Return the values that a frame from `read_table` labels "don't know", "refused" or the like."""
    labels = no_answers(getattr(cells.source.data, "attrs", {}).get("value_labels") or {})
    return [
        Suspect(place, code, f"it is labelled {label!r}")
        for place, name in enumerate(cells.names if labels else ())
        for code, label in labels.get(name, {}).items()
        if code in cells.values[:, place]
    ]


def _refuse_summary_rows(cells: Columns, ranges: Ranges) -> None:
    """Refuse a first or last row that holds, in most of its cells, the total or the count of the other rows."""
    values = cells.values
    for row in [*range(max(5, len(values) - _LAST_ROWS), len(values)), 0] if len(values) > 5 else []:
        own = values[row]
        filled = np.isfinite(own) & (own != 0)
        needed = max(2, filled.sum() // 2 + 1)
        with np.errstate(invalid="ignore"):
            is_extreme = np.abs(own - ranges.mean) > 1.5 * ranges.spread
        if (filled & is_extreme).sum() < needed or (
            len(values) > SAMPLE_ROWS and not _stands_out(own, ranges)
        ):
            continue
        others = values[:row] if row else values[1:]
        summaries = {
            "totals": np.isclose(np.nansum(others, axis=0), own, rtol=1e-3, atol=0.0),
            "counts": np.isclose(np.isfinite(others).sum(axis=0), own, atol=_LAST_ROWS)
            & (own == np.round(own))
            & (own > 2 * np.fmax.reduce(others)),
        }
        for kind, matches in summaries.items():
            if (matches & filled & (np.count_nonzero(np.nan_to_num(others), axis=0) >= 4)).sum() >= needed:
                first = int((matches & filled).argmax())
                raise ValueError(
                    f"The numbers in {cells.source.row(row)} are the {kind} of the other rows, such as "
                    f"{own[first]:g} in column {cells.names[first]!r}. Delete that row."
                )


def _stands_out(row: Floats, ranges: Ranges) -> bool:
    """Tell, without a pass over a long table, whether a row may sum or count it."""
    with np.errstate(invalid="ignore"):
        return bool((np.abs(row - ranges.mean) > 20 * ranges.spread).sum() >= 2)


def _refuse(found: Sequence[Suspect], cells: Columns) -> None:
    if not found:
        return
    by_value: dict[float, dict[int, str]] = {}
    for suspect in found:
        by_value.setdefault(suspect.value, {}).setdefault(suspect.place, suspect.reason)
    lines, codes = [], {}
    for value, reasons in by_value.items():
        is_at = without_false_zeros(cells.values) == value if value == 0 else cells.values == value
        places, row = sorted(reasons), int(is_at[:, min(reasons)].argmax())
        names, count = [cells.names[place] for place in places], int(is_at[:, places].sum())
        where = f"{count:,} cells, the first in " * (count > 1) + cells.source.row(row)
        lines.append(f"{_plain(value)} in {listing(names)} ({where}; {reasons[places[0]]})")
        codes[_plain(value)] = names, bool(is_at.sum() > count)
    more = f"; and {len(lines) - _SHOWN} more values" if len(lines) > _SHOWN else ""
    raise ValueError(
        f"These look like typing slips or codes for a missing answer: {'; '.join(lines[:_SHOWN])}{more}. Correct "
        f"them, mark them as missing with {_missing_setting(codes)}, or use "
        f"{either('keep_codes=True', setting('keep_codes'))} if they are real values."
    )


def _plain(value: float) -> float:
    """Return a value as it was typed, which single precision may have lengthened."""
    if not value.is_integer() and value in in_any_precision([short := float(f"{value:.7g}")]):
        return short
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _missing_setting(codes: dict[float, tuple[list[str], bool]]) -> str:
    """Spell the remedy, from each code's columns and whether the same number is a real value in another."""
    by_column: dict[str, list[float]] = {}
    for code, (names, _) in codes.items():
        for name in names:
            by_column.setdefault(name, []).append(code)
    given = by_column if any(elsewhere for _, elsewhere in codes.values()) else list(codes)
    typed = (f"{','.join(names)}=" * elsewhere + str(code) for code, (names, elsewhere) in codes.items())
    return either(setting("missing", given), " ".join(setting("missing", entry) for entry in typed))
