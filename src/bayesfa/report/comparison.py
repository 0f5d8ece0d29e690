"""Fits with different numbers of factors side by side, in a terminal and as a page."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console, ConsoleOptions, RenderResult

from bayesfa import plots
from bayesfa.report import trust
from bayesfa.report.grids import Cell, Grid
from bayesfa.report.page import Page, Section
from bayesfa.report.pictures import draw
from bayesfa.report.summary import as_text, lay_out
from bayesfa.wording import counted, fixed

_TITLE = "Numbers of factors compared"
_DIGITS = {"elpd_diff": 1, "se": 1, "SRMR": 3, "RMSEA": 3, "CFI": 3, "TLI": 3}
_ADVICE = (
    "With many rows, prediction and fit go on improving with factors too small to matter. Look at the loadings, and "
    "prefer the fewest factors that fit acceptably and that you can name."
)
_METHOD = (
    "Predictions were compared by Pareto-smoothed leave-one-out cross-validation (Vehtari et al., 2017). "
)


@dataclass(frozen=True)
class Comparison:
    """`table` has a row for each of the `fits`, by its number of factors, and lacks `elpd` if the rows weren't kept."""

    table: pd.DataFrame
    fits: Mapping[int, Any]

    @property
    def _headline(self) -> str:
        if "elpd" not in self.table:
            return "The rows are not in memory, so only the fit indices are compared."
        close = self.table.index[self.table["elpd_diff"] >= -2.0 * self.table["se"]]
        best, fewest = int(self.table["elpd"].idxmax()), int(close.min())
        tie = f" That with {fewest} is within two standard errors of it." * int(fewest != best)
        return f"The fit with {counted(best, 'factor')} predicts best.{tie}"

    @property
    def _checks(self) -> list[trust.Check]:
        states = {count: model.diagnostics_ for count, model in self.fits.items()}
        failed = [
            f"With {counted(count, 'factor')}: {own.message}"
            for count, own in states.items()
            if not own.converged
        ]
        status = "fail" if not all(own.mixed for own in states.values()) else "caution" if failed else "pass"
        return [trust.Check("Convergence", status, " ".join(failed) or "Every fit converged.")]

    @property
    def _grid(self) -> Grid:
        shown = self.table.reindex(columns=list(_DIGITS)).dropna(axis=1, how="all")
        rows = [
            [
                Cell(str(count)),
                Cell(f"{self.fits[count].explained_variance_ratio_.sum():.0%}"),
                *(
                    Cell("" if np.isnan(value) else fixed(value, _DIGITS[name]))
                    for name, value in row.items()
                ),
            ]
            for count, row in shown.iterrows()
        ]
        note = "elpd_diff is the leave-one-out log density less the best one's, and se its standard error."
        return Grid("Comparison", ["factors", "variance", *shown.columns], rows, note * ("se" in shown))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        (check,) = self._checks
        lists = {"Findings": [self._headline, _ADVICE], "Checks": [check.text]}
        return lay_out(_TITLE, "", [self._grid], lists, ["Checks"] * (check.status == "fail"))

    def __str__(self) -> str:
        return as_text(self)

    def write(self, path: str | PathLike[str], notes: Iterable[str]) -> None:
        """Write the page. `notes` are sentences on what was done to the data before the fits."""
        pictures = [
            draw(plots.loadings, counted(count, "factor"), "Standardized posterior means.", model)
            for count, model in self.fits.items()
            if count
        ]
        method = _METHOD * ("elpd" in self.table) + "Each fit's own report has its methods."
        checks = self._checks
        verdict = trust.Check(
            "Only convergence is checked here.", checks[0].status, "Each fit's report has more."
        )
        sections = [Section("Comparison", [self._grid], []), Section("Loadings", [], pictures)]
        page = Page(_TITLE, self._headline, [_ADVICE], verdict, checks, sections, [method])
        page.write(path, next(iter(self.fits.values())).fit_, notes)
