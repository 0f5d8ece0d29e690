"""A confirmatory model's parameters, and what it leaves out, as tables of text."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfa.report.grids import Cell, Grid, interval
from bayesfa.wording import fixed, plain, significant
from bayesfa.workflow.estimates import Estimates

_TITLES = {
    "=~": "Loadings",
    "~": "Regressions",
    "~~": "Covariances",
    "": "Variances",
    ":=": "Defined quantities",
}
_WORTH_SHOWING = 3.84  # a modification index that is significant at 5% by itself
_MOST_GROUPS = 40


def spelled(row: Any) -> str:
    """Return a row of `parameters()` or of `suggestions()` as model text."""
    return plain(f"{row.lhs} ~ 1" if row.op == "~1" else f"{row.lhs} {row.op} {row.rhs}")


def parameters(estimates: Estimates, most: int, most_groups: int) -> list[Grid]:
    """A table for each kind of parameter. Intercepts, thresholds, zeros and cross-loadings are left out."""
    frame, solution = estimates.parameters, estimates.fit.solution
    if frame is None or solution is None:
        return []
    table, found = solution.spec.stated, []
    crossing = {name for name, cross in zip(table.names, table.cross, strict=False) if cross}
    frame = frame[
        [name not in crossing for name in zip(frame["lhs"], frame["op"], frame["rhs"], strict=True)]
    ]
    frame = frame[(frame["mean"] != 0.0).groupby([frame["lhs"], frame["op"], frame["rhs"]]).transform("any")]
    kinds = frame["op"].where((frame["op"] != "~~") | (frame["lhs"] != frame["rhs"]), "")
    for kind, title in _TITLES.items():
        own = frame[kinds == kind]
        if len(own):
            header, rows, note = (
                _in_one_group(estimates, own)
                if own["group"].isna().all()
                else _by_group(estimates, own, most_groups)
            )
            note += f" The first {most} of {len(rows):,} are shown; parameters() has them all." * (
                len(rows) > most
            )
            found.append(Grid(title, header, rows[:most], note.strip()))
    return found


def _in_one_group(estimates: Estimates, frame: pd.DataFrame) -> tuple[list[str], list[list[Cell]], str]:
    rows = []
    for row in frame.itertuples():
        spread = Cell("fixed", tone="faint") if row.sd == 0.0 else Cell(interval(row, significant))
        rows.append([Cell(spelled(row)), Cell(significant(row.mean)), spread, Cell(fixed(row.standardized))])
    return ["parameter", "mean", f"{estimates.level} interval", "standardized"], rows, ""


def _by_group(
    estimates: Estimates, frame: pd.DataFrame, most: int
) -> tuple[list[str], list[list[Cell]], str]:
    labels, rows = list(dict.fromkeys(frame["group"])), dict[str, list[Cell]]()
    for row in frame[frame["group"].isin(labels[:most])].itertuples():
        cell = Cell(
            f"{significant(row.mean)} ({fixed(row.standardized)})",
            "fixed" if row.sd == 0.0 else interval(row, significant),
        )
        rows.setdefault(spelled(row), [Cell(spelled(row))]).append(cell)
    note = "Posterior means, with standardized ones in parentheses."
    note += f" These are {most} groups of {len(labels)}." * (len(labels) > most)
    return ["parameter", *(plain(label, 20) for label in labels[:most])], list(rows.values()), note


def factor_means(table: pd.DataFrame | None, level: str) -> Grid | None:
    """`table` has a row for each group but the first, and each factor."""
    if table is None:
        return None
    rows = [
        [
            *map(Cell, map(plain, row.Index)),
            Cell(significant(row.mean), tone="strong" * bool(row.lower * row.upper > 0)),
            Cell(interval(row, significant)),
        ]
        for row in table.head(_MOST_GROUPS * 3).itertuples()
    ]
    note = "Differences from the first group, on each factor's own scale. Bold: the interval excludes zero."
    note += f" The first {len(rows)} of {len(table):,} are shown." * (len(rows) < len(table))
    return Grid("Factor means", ["group", "factor", "mean", f"{level} interval"], rows, note, (0, 1))


def suggestions(estimates: Estimates, most: int) -> Grid | None:
    table = estimates.suggestions
    if table is None or not np.any(table["mi"] > _WORTH_SHOWING):
        return None
    rows = [
        [
            Cell(spelled(row) + ("" if row.group is None else f" in {plain(row.group)}")),
            Cell(fixed(row.standardized)),
            Cell(fixed(row.mi, 1)),
        ]
        for row in table[table["mi"] > _WORTH_SHOWING].head(most).itertuples()
    ]
    note = "Each is as if it alone were freed. A change made on this advice needs new data to confirm it."
    return Grid("Suggestions", ["parameter", "expected (standardized)", "index"], rows, note)
