"""The results in a terminal or a notebook."""

from dataclasses import replace
from functools import cached_property
from io import StringIO
from textwrap import fill
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from bayesfa.report import grids, loading_panels, sentences, typesetting
from bayesfa.report.confirmatory import tables
from bayesfa.report.grids import Grid
from bayesfa.report.templating import render
from bayesfa.workflow.estimates import Estimates

_WIDTH, _NAME_WIDTH = 80, 16
_MATRIX_VARIABLES, _MOST_FACTORS = 60, 20
_INDEXED_VARIABLES = 150  # fit indices take a power of their number
_ALL = 10**9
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
    parameters, suggestions, factor_means : of a confirmatory model
    diagnostics : the worst quantities
    """

    def to_latex(self, *, intervals: bool = True) -> str:
        """Return the tables for a paper, each whole. They need the packages booktabs and longtable.

        `intervals=False` leaves only the means in the matrix of loadings.
        """
        return typesetting.to_latex(self._paper_grids(intervals))

    def to_markdown(self, *, intervals: bool = True) -> str:
        """Return the tables of `to_latex` as pipe tables, which Pandoc turns into Word's."""
        return typesetting.to_markdown(self._paper_grids(intervals))

    def _paper_grids(self, intervals: bool) -> list[Grid]:
        if sentences.is_unaligned(self.fit):
            raise ValueError(sentences.UNALIGNED)
        solution, grouped = self.fit.solution, self.fit.schema.grouping is not None
        found = [
            grids.coefficients(self, _ALL),
            *(part for own in tables.parameters(self, _ALL, _ALL) for part in loading_panels.split(own, 4)),
            tables.factor_means(self.factor_means, self.level),
        ]
        if solution is None or (solution.spec.cross_loadings is not None and not grouped):
            found += loading_panels.panels(self, intervals, printed=True)
        if solution is None:
            found += [
                grids.outcome_loadings(self, _ALL),
                grids.variance(self, _ALL),
                grids.correlations(self, _ALL),
            ]
        found += [grids.indices(self), None if grouped else grids.reliability(self, _ALL)]
        return [replace(grid, note=grid.note.replace(grids.GREY, "")) for grid in found if grid and grid.rows]

    def _grids(self, terminal: bool) -> list[Grid]:
        columns = 10 if not terminal else 6 if self.fit.record.standardized else 3
        if self.fit.solution is not None:
            return list(filter(None, self._confirmatory_grids(columns, terminal)))
        found = [
            grids.coefficients(self, _MATRIX_VARIABLES // 2),
            grids.risks(self, _MATRIX_VARIABLES // 2),
            grids.joint_values(self, _MATRIX_VARIABLES // 2),
            grids.loadings(self, _MATRIX_VARIABLES, columns, _MOST_FACTORS, terminal),
            grids.outcome_loadings(self, _MOST_FACTORS),
            grids.variance(self, _MOST_FACTORS),
            grids.correlations(self, 10),
            grids.counts(self),
            grids.indices(self) if len(self.variables) <= _INDEXED_VARIABLES else None,
        ]
        return [grid for grid in found if grid is not None]

    def _confirmatory_grids(self, columns: int, terminal: bool) -> list[Grid | None]:
        crossing = self.fit.solution is not None and self.fit.solution.spec.cross_loadings is not None
        whole = crossing and self.fit.schema.grouping is None
        return [
            *tables.parameters(self, _MATRIX_VARIABLES, 3 if terminal else 6),
            grids.loadings(self, _MATRIX_VARIABLES, columns, _MOST_FACTORS, terminal) if whole else None,
            tables.factor_means(self.factor_means, self.level),
            *(
                (grids.indices(self), tables.suggestions(self, 5))
                if len(self.variables) <= _INDEXED_VARIABLES
                else ()
            ),
        ]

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
        alarming = ["Warnings"] + ["Convergence"] * (not self.fit.diagnostics.converged)
        return lay_out(
            sentences.title(self), sentences.extent(self), self._grids(terminal=True), self._lists, alarming
        )

    def __str__(self) -> str:
        return as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return render(
            "summary.html",
            title=sentences.title(self),
            extent=sentences.extent(self),
            grids=self._grids(terminal=False),
            lists=self._lists,
        )


class GroupedSummary(Summary):
    """The frames about variables and factors have the group as their first level."""

    def __init__(self, model: Any, ci_prob: float = 0.95) -> None:
        super().__init__(model, ci_prob)
        parts = [Estimates(own, ci_prob) for own in model._group_models]
        labels = model.fit_.schema.grouping.labels
        for name in (
            "loadings",
            "uniquenesses",
            "communalities",
            "variance_explained",
            "factor_correlations",
        ):
            frames = {label: getattr(part, name) for label, part in zip(labels, parts, strict=True)}
            present = any(frame is not None for frame in frames.values())
            setattr(self, name, pd.concat(frames, names=["group"]) if present else None)


def lay_out(
    title: str, extent: str, found: list[Grid], lists: dict[str, list[str]], alarming: list[str]
) -> RenderResult:
    """Yield tables, and then lists of sentences, for a terminal. Some of the lists' headings are `alarming`."""
    yield Text(title, "bold")
    yield Text(extent)
    for grid in found:
        yield Text(f"\n{grid.title}", "bold")
        yield _table(grid)
        if grid.note:
            yield Text(grid.note, "dim")
    for heading, lines in lists.items():
        yield Text(f"\n{heading}", "bold red" if heading in alarming else "bold")
        bullets = Table.grid(padding=(0, 1))
        bullets.add_column(no_wrap=True)
        bullets.add_column(overflow="fold")
        for sentence in lines:
            bullets.add_row("-", Text(sentence))
        yield bullets


def as_text(printable: Any) -> str:
    """Return what a terminal would show, with no colour."""
    text = StringIO()
    Console(file=text, width=_WIDTH, color_system=None, force_jupyter=False, legacy_windows=False).print(
        printable
    )
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


_RULED = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def _folded_header(grid: Grid) -> list[str]:
    """Break the longest headings, such as factors' names, into lines that leave the cells their room."""
    needs = [
        min(max((len(row[position].text) for row in grid.rows), default=1), _NAME_WIDTH)
        for position in range(len(grid.header))
    ]
    room = _WIDTH - len(needs) * (1 + (len(needs) < 8))
    for most in range(max(map(len, grid.header)), 3, -1):
        if (
            sum(max(need, min(len(heading), most)) for need, heading in zip(needs, grid.header, strict=True))
            <= room
        ):
            return [fill(heading, max(need, most)) for need, heading in zip(needs, grid.header, strict=True)]
    return grid.header


def _table(grid: Grid) -> Table:
    """Lay out a grid. Where space is short the names fold, and the numbers stay whole."""
    table = Table(box=_RULED, show_edge=False, pad_edge=False, padding=(0, 0, 0, len(grid.header) < 8))
    for position, heading in enumerate(_folded_header(grid)):
        words = position in grid.words
        table.add_column(
            Text(heading), justify="left" if words else "right", no_wrap=not words, overflow="fold"
        )
    for row in grid.rows:
        table.add_row(*(Text(cell.text, _STYLES[cell.tone]) for cell in row))
    return table


def summarize(model: Any, ci_prob: float = 0.95) -> Summary:
    """Return a fitted estimator's results, with equal-tailed intervals of probability `ci_prob`."""
    summary = Summary(model, ci_prob)
    return summary if summary.fit.schema.grouping is None else GroupedSummary(model, ci_prob)
