"""The results in a terminal or a notebook."""

from functools import cached_property
from io import StringIO
from typing import Any

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from bayesfa.report import grids, sentences
from bayesfa.report.grids import Grid
from bayesfa.report.templating import render
from bayesfa.workflow.estimates import Estimates

_WIDTH = 80
_MATRIX_VARIABLES, _MOST_FACTORS = 60, 20
_INDEXED_VARIABLES = 150  # fit indices take a power of their number
_STYLES = {"strong": "bold", "faint": "dim", "": ""}


class Summary(Estimates):
    """A fit's results. Printing shows the main ones, and the attributes hold them all.

    Each attribute is a frame, worked out on first use, or None if the fit has no such result. Most have the
    columns "mean", "sd", "lower" and "upper".

    Attributes
    ----------
    loadings : a row for each variable and factor, with "inclusion" under a sparse prior
    uniquenesses, communalities : a row for each variable
    variance_explained : a row for each factor, and "total"
    factor_correlations : a row for each pair of factors
    n_components_probabilities : series
    fit_indices, reliability : as from the estimator's methods
    coefficients, outcome_loadings : of a regression
    diagnostics : the worst quantities
    """

    def _grids(self, terminal: bool) -> list[Grid]:
        columns = 10 if not terminal else 6 if self.fit.record.standardized else 3
        found = [
            grids.coefficients(self, _MATRIX_VARIABLES // 2),
            grids.loadings(self, _MATRIX_VARIABLES, columns, _MOST_FACTORS, terminal),
            grids.outcome_loadings(self, _MOST_FACTORS),
            grids.variance(self, _MOST_FACTORS),
            grids.correlations(self, 10),
            grids.counts(self),
            grids.indices(self) if len(self.variables) <= _INDEXED_VARIABLES else None,
        ]
        return [grid for grid in found if grid is not None]

    @cached_property
    def _lists(self) -> dict[str, list[str]]:
        """The sentences that follow the tables. They end with convergence, so that it stays on the screen."""
        notes = sentences.remarks(self)
        if not len(self.factors):
            notes.insert(0, "With no factors, the variables are modelled as independent of one another.")
        if self.fit.saturated.correlation is not None and len(self.variables) > _INDEXED_VARIABLES:
            notes.append("Fit indices are slow for so many variables; fit_indices() computes them.")
        lists = {
            "Data": sentences.data_steps(self.fit),
            "Notes": notes,
            "Warnings": sentences.cautions(self.fit),
            "Convergence": [sentences.convergence(self.fit)],
        }
        return {heading: lines for heading, lines in lists.items() if lines}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(sentences.title(self), "bold")
        yield Text(sentences.extent(self))
        for grid in self._grids(terminal=True):
            yield Text(f"\n{grid.title}", "bold")
            yield _table(grid)
            if grid.note:
                yield Text(grid.note, "dim")
        for heading, lines in self._lists.items():
            alarming = heading == "Warnings" or (
                heading == "Convergence" and not self.fit.diagnostics.converged
            )
            yield Text(f"\n{heading}", "bold red" if alarming else "bold")
            bullets = Table.grid(padding=(0, 1))
            bullets.add_column(no_wrap=True)
            bullets.add_column(overflow="fold")
            for sentence in lines:
                bullets.add_row("-", Text(sentence))
            yield bullets

    def __str__(self) -> str:
        text = StringIO()
        Console(file=text, width=_WIDTH, color_system=None, force_jupyter=False, legacy_windows=False).print(
            self
        )
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return render(
            "summary.html",
            title=sentences.title(self),
            extent=sentences.extent(self),
            grids=self._grids(terminal=False),
            lists=self._lists,
        )


_RULED = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def _table(grid: Grid) -> Table:
    """Lay out a grid. Where space is short the names fold, and the numbers stay whole."""
    table = Table(box=_RULED, show_edge=False, pad_edge=False, padding=(0, 0, 0, len(grid.header) < 8))
    for position, heading in enumerate(grid.header):
        words = position in grid.words
        table.add_column(
            Text(heading), justify="left" if words else "right", no_wrap=not words, overflow="fold"
        )
    for row in grid.rows:
        table.add_row(*(Text(cell.text, _STYLES[cell.tone]) for cell in row))
    return table


def summarize(model: Any, ci_prob: float = 0.95) -> Summary:
    """Return a fitted estimator's results, with equal-tailed intervals of probability `ci_prob`."""
    return Summary(model, ci_prob)
