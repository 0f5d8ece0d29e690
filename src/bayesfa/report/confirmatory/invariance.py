"""What a test of measurement invariance found, in a terminal and as a page."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console, ConsoleOptions, RenderResult

from bayesfa.report import sentences, trust
from bayesfa.report.confirmatory.tables import factor_means
from bayesfa.report.grids import Cell, Grid, interval
from bayesfa.report.methods import methods
from bayesfa.report.summary import as_text, lay_out
from bayesfa.report.trust import Check
from bayesfa.wording import chance, counted, fixed, joined, plain
from bayesfa.workflow.confirmatory.invariance import LEVELS, SUPPORTED, WORSE, exemptions
from bayesfa.workflow.estimates import Estimates

_MOST_VIOLATIONS = 60
_HEADLINES = {
    "strict": "The items measure the same things, equally precisely, in all groups (strict invariance).",
    "scalar": "The items measure the same things in all groups, but not equally precisely (scalar invariance).",
    "metric": "The factors have the same units in all groups, but not the same zero (metric invariance only).",
    "configural": "The items are related to the factors differently in different groups (no metric invariance).",
}
_MISFIT = [
    "No conclusion: the model misfits even where the groups share nothing (no configural invariance).",
    "Don't compare the groups' scores yet. Mend the model first, by exploring each group or with its suggestions.",
]
_UNCONVERGED = [
    "No conclusion: the model in which the groups share nothing has not converged.",
    "Let it run for longer, or look for a factor or an item that some group can't support.",
]
_METHOD = (
    "We compared configural, metric, scalar and strict models by Pareto-smoothed leave-one-out cross-validation "
    "(Vehtari et al., 2017). A level was taken to hold if the level before did, its score was not more than "
    f"{WORSE:g} standard errors below that level's, and none of the parameters that it makes equal differed between "
    f"groups with a probability of {SUPPORTED} or more in the model described next."
)


@dataclass(frozen=True)
class InvarianceSummary:
    """The words and tables for the result of `invariance`."""

    result: Any

    @property
    def _estimates(self) -> Estimates:
        return Estimates(self.result.fits["configural"])

    @property
    def title(self) -> str:
        return f"Measurement invariance by {plain(self.result.fits['sparse'].fit_.schema.grouping.name)}"

    @property
    def extent(self) -> str:
        return sentences.extent(self._estimates)

    @property
    def conclusions(self) -> list[str]:
        """The highest level that holds, and then which comparisons that permits."""
        holds, violations = self.result.table["holds"], self.result.violations
        if holds.hasnans:
            return _UNCONVERGED if pd.isna(holds["configural"]) else _MISFIT
        level, exempt = holds[holds].index[-1], self._exempt
        allowed = [_of_items(kind, names) for kind, names in exempt.items() if names]
        found = [_HEADLINES[level]]
        if self._is_partial(level):
            found = [f"Partial {level} invariance holds, with {joined(allowed)} left free to differ."]
        elif allowed:
            found.append(f"The model left {joined(allowed)} free to differ.")
        for kind, own in violations.groupby("parameter"):
            names = [name for name in self._estimates.variables if name in set(own["variable"])]
            found.append(f"T{_of_items(kind, names)[1:]} differ{'s' * (len(names) == 1)}.")
        if holds["metric"]:
            found.append("Factor variances, and relations between factors, can be compared across groups.")
        if holds["scalar"] and not self._is_partial("scalar"):
            found.append("Factor means can be compared, and so can the means of sum scores.")
            if not holds["strict"] or self._is_partial("strict"):
                found.append("Sum scores' variances can't be, as the residual variances differ.")
        elif len(violations) or holds["scalar"]:
            found.append(
                "Sum scores mix such differences with real ones, so don't compare them. The factor means given here "
                "allow for them, provided that most of each factor's items are invariant."
            )
        else:
            found.append(
                f"No {'other' if allowed else 'single'} item stands out, so the factor means given here allow for "
                f"nothing{' more' if allowed else ''}. Treat them with care."
            )
        return found

    @property
    def _exempt(self) -> dict[str, list[str]]:
        return exemptions(self.result.fits["strict"].fit_)

    def _is_partial(self, level: str) -> bool:
        """Tell whether the user freed any of what this level, or an earlier one, makes equal."""
        return any(list(self._exempt.values())[: list(LEVELS).index(level)])

    def _verdict(self, level: str) -> str:
        holds = self.result.table["holds"][level]
        if pd.isna(holds) or (holds and level == "configural"):
            return ""
        return "no" if not holds else "partly" if self._is_partial(level) else "yes"

    @property
    def checks(self) -> list[Check]:
        """Whether every model converged, and whether the one with no constraints fits."""
        failed = [name for name, model in self.result.fits.items() if not model.diagnostics_.converged]
        text = (
            f"No convergence in {counted(len(failed), 'model')}: {joined(failed)}."
            if failed
            else "Every model converged."
        )
        fit = trust.agreement(self._estimates)
        return [
            Check("Convergence", "fail" if failed else "pass", text),
            Check("Configural fit", fit.status, fit.text),
        ]

    @property
    def grids(self) -> list[Grid]:
        if self.result.table["holds"].hasnans:
            return [self._levels()]
        found = self._levels(), self._violations(), factor_means(self.result.factor_means, "95%")
        return [grid for grid in found if grid is not None and grid.rows]

    def _levels(self) -> Grid:
        digits = {"elpd_diff": 1, "se": 1, "chi-square": 1, "df": 0, "CFI": 3, "RMSEA": 3}
        shown = self.result.table[list(digits)].dropna(axis=1, how="all")
        rows = [
            [
                Cell(level),
                *(Cell("" if np.isnan(value) else fixed(value, digits[name])) for name, value in row.items()),
                Cell(self._verdict(level)),
            ]
            for level, row in shown.iterrows()
        ]
        note = "elpd_diff is the gain in leave-one-out log density over the row above, and se its standard error."
        return Grid("Levels", ["level", *shown.columns, "holds"], rows, note)

    def _violations(self) -> Grid:
        table, labels = self.result.violations, self.result.fits["sparse"].fit_.schema.grouping.labels
        rows = [
            [
                Cell(text)
                for text in (
                    plain(row.variable),
                    row.parameter,
                    plain(row.group),
                    fixed(row.difference),
                    interval(row),
                    chance(row.probability),
                )
            ]
            for row in table.head(_MOST_VIOLATIONS).itertuples()
        ]
        reference = plain(labels[0]) if len(labels) == 2 else "the common value"
        note = f"Standardized differences from {reference}. P: the probability that one is real."
        note += f" The first {len(rows)} of {len(table):,} are shown." * (len(rows) < len(table))
        return Grid(
            "Violations", ["item", "parameter", "group", "mean", "95% interval", "P"], rows, note, (0, 1, 2)
        )

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        checks = self.checks
        lists = {
            "Conclusions": self.conclusions,
            "Checks": [f"{check.topic}: {check.text}" for check in checks],
        }
        return lay_out(self.title, self.extent, self.grids, lists, ["Checks"] * (checks[0].status == "fail"))

    def __str__(self) -> str:
        return as_text(self)


def _of_items(kind: str, names: list[str]) -> str:
    return f"the {kind}{'s' * (len(names) > 1)} of {joined(names)}"


def write_invariance(result: Any, path: str | PathLike[str], notes: Iterable[str] = ()) -> None:
    """Write the report. `notes` are sentences on what was done to the data before the fits."""
    from bayesfa import plots
    from bayesfa.report.page import Page, Section
    from bayesfa.report.pictures import draw

    summary, sparse = InvarianceSummary(result), result.fits["sparse"]
    checks, conclusions = summary.checks, summary.conclusions
    means = (
        "that model"
        if result.fits["partial"] is sparse
        else "the scalar model, with any such differences freed"
    )
    paragraphs = [_METHOD, *methods(Estimates(sparse), []), f"Factor means are from {means}."]
    sections = {grid.title: Section(grid.title, [grid], []) for grid in summary.grids}
    caption = "The best supported differences come first. Those in colour count as violations."
    picture = Section(
        "Differences", [], [draw(plots.differences, "Differences between groups", caption, result)]
    )
    shown, verdict = [sections.pop("Levels"), picture, *sections.values()], trust.verdict(checks)
    page = Page(
        summary.title, conclusions[0], conclusions[1:], verdict, checks, shown, paragraphs, summary.extent
    )
    page.write(path, sparse.fit_, notes)
