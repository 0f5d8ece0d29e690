"""The report: one HTML file that holds everything it shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from bayesfa import __version__
from bayesfa.atomic import atomic
from bayesfa.report import findings, grids, loading_panels, pictures, sentences, trust
from bayesfa.report.citations import references
from bayesfa.report.confirmatory import tables
from bayesfa.report.grids import Grid
from bayesfa.report.methods import methods
from bayesfa.report.pictures import Picture
from bayesfa.report.templating import render
from bayesfa.wording import plain
from bayesfa.workflow.estimates import Estimates
from bayesfa.workflow.fit import Fit

_MOST_FACTORS = 50
_MOST_PARAMETERS = 400  # of a kind

_Contents = dict[str, tuple[list[Grid | None], list[Picture]]]


@dataclass(frozen=True)
class Section:
    title: str
    grids: list[Grid]
    pictures: list[Picture]


@dataclass(frozen=True)
class Page:
    """What any report says."""

    title: str
    headline: str
    findings: Sequence[str]
    verdict: trust.Check
    checks: Sequence[trust.Check]
    sections: Sequence[Section]
    methods: Sequence[str]
    extent: str = ""
    factors: Sequence[tuple[str, str, str]] = ()
    remarks: Sequence[str] = ()

    def write(self, path: str | PathLike[str], fit: Fit, notes: Iterable[str]) -> None:
        """Write the file, with what was done to the data: before the fit in `notes`, and then by the fit."""
        steps, works = (
            [*map(plain, notes), *sentences.data_steps(fit, most=60)],
            references(" ".join(self.methods)),
        )
        text = render("report.html", **vars(self), steps=steps, references=works, version=__version__)
        with atomic(path) as temporary:
            temporary.write_text(text, "utf-8")


def write_report(
    model: Any, path: str | PathLike[str], X: Any = None, y: Any = None, notes: Iterable[str] = ()
) -> None:
    """Write the report of a fitted estimator.

    `X`, and `y` in a regression, add the pictures that need rows. `notes` are sentences on what was done to the
    data before the fit.
    """
    estimates = Estimates(model)
    if X is None and y is not None:
        raise ValueError("The report can use y only together with X.")
    checks, sections = trust.checks(estimates), _sections(estimates, X, y)
    readable = not sentences.is_unaligned(estimates.fit) and estimates.fit.schema.grouping is None
    Page(
        sentences.title(estimates),
        findings.headline(estimates),
        findings.other_findings(estimates) if readable or estimates.is_regression else [],
        trust.verdict(checks),
        checks,
        sections,
        methods(estimates, [grid.title for section in sections for grid in section.grids]),
        sentences.extent(estimates),
        findings.factor_findings(estimates) if readable and not estimates.is_regression else [],
        sentences.remarks(estimates),
    ).write(path, estimates.fit, [notes] if isinstance(notes, str) else notes)


def _sections(estimates: Estimates, X: Any, y: Any) -> list[Section]:
    if estimates.fit.schema.grouping is not None:
        return _grouped_sections(estimates)
    variational = estimates.fit.record.method == "advi"
    contents: _Contents = {
        "Outcome": (
            [grid(estimates, 60) for grid in (grids.coefficients, grids.risks, grids.joint_values)],
            pictures.outcome_pictures(estimates, X, y),
        ),
        "Loadings" if len(estimates.shown_factors) else "Variables": (
            loading_panels.for_report(estimates),
            pictures.loading_pictures(estimates)
            + (pictures.path_pictures(estimates) if estimates.fit.solution is None else []),
        ),
        "Factors": (
            [
                grids.variance(estimates, _MOST_FACTORS),
                grids.correlations(estimates, 15),
                grids.outcome_loadings(estimates, _MOST_FACTORS),
                grids.counts(estimates),
            ],
            pictures.factor_pictures(estimates),
        ),
        "Fit": (
            [grids.indices(estimates), grids.reliability(estimates, _MOST_FACTORS)],
            pictures.residual_pictures(estimates, X),
        ),
        "Scores": ([], pictures.score_pictures(estimates, X)),
        "Convergence": (
            [None if variational else grids.worst_quantities(estimates)],
            pictures.run_pictures(estimates),
        ),
    }
    if estimates.fit.solution is not None:
        contents = _confirmatory(estimates) | contents
        contents["Fit"][0].append(tables.suggestions(estimates, 10))
    return _filled(contents)


def _confirmatory(estimates: Estimates) -> _Contents:
    means = tables.factor_means(estimates.factor_means, estimates.level)
    return {
        "Parameters": (
            [means, *tables.parameters(estimates, _MOST_PARAMETERS, 6)],
            pictures.path_pictures(estimates),
        )
    }


def _grouped_sections(estimates: Estimates) -> list[Section]:
    """The usual tables and pictures have room for only one group."""
    return _filled(
        _confirmatory(estimates)
        | {
            "Fit": ([grids.indices(estimates), tables.suggestions(estimates, 10)], []),
            "Convergence": ([grids.worst_quantities(estimates)], pictures.run_pictures(estimates)),
        }
    )


def _filled(contents: _Contents) -> list[Section]:
    sections = [Section(title, list(filter(None, own)), drawn) for title, (own, drawn) in contents.items()]
    return [section for section in sections if section.grids or section.pictures]
