"""Every loading of a fit, in as many tables as it takes to fit them across a page."""

from dataclasses import replace

from bayesfa.report import grids
from bayesfa.report.grids import Grid
from bayesfa.workflow.estimates import Estimates

_MOST_VARIABLES, _MOST_LOADINGS = 1000, 25_000
_LISTED_VARIABLES, _LISTED_FACTORS = 150, 50


def panels(estimates: Estimates, intervals: bool, printed: bool = False) -> list[Grid]:
    """Return the whole matrix. Each part has the variables' names, and the last their communalities.

    A page that is `printed` has room for one column less than a browser's.
    """
    if not len(estimates.shown_factors):
        return list(filter(None, [grids.loadings(estimates, len(estimates.variables), 0, 0)]))
    whole = grids.loading_matrix(estimates, terminal=False, intervals=intervals)
    return split(whole, _room(estimates, intervals) - printed)


def split(whole: Grid, room: int) -> list[Grid]:
    """Return parts of a table that each have its first column, and up to `room` others."""
    count = len(whole.header) - 1
    n_parts = -(-count // room)
    edges = [1 + count * part // n_parts for part in range(n_parts + 1)]
    return [
        replace(
            whole,
            title=whole.title + f" (part {part + 1} of {n_parts})" * (n_parts > 1),
            header=[whole.header[0], *whole.header[edges[part] : edges[part + 1]]],
            rows=[[row[0], *row[edges[part] : edges[part + 1]]] for row in whole.rows],
        )
        for part in range(n_parts)
    ]


def for_report(estimates: Estimates) -> list[Grid | None]:
    """Return one matrix with intervals if that fits, and otherwise the leading ones before a matrix of means."""
    count, size = len(estimates.shown_factors), len(estimates.variables)
    readable = count and size <= _MOST_VARIABLES and size * count <= _MOST_LOADINGS
    if readable and count + 2 <= _room(estimates, intervals=True):
        return [*panels(estimates, intervals=True)]
    leading = grids.loadings(estimates, _LISTED_VARIABLES, 0, _LISTED_FACTORS)
    if leading is None or not readable:
        return [leading]
    return [*panels(estimates, intervals=False), replace(leading, title="Leading loadings, with intervals")]


def _room(estimates: Estimates, intervals: bool) -> int:
    """Return how many columns of numbers fit across a page."""
    if estimates.fit.record.standardized:
        return 8 if intervals else 12
    return 5 if intervals else 9
