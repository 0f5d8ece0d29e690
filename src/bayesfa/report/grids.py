"""The results as tables of text, which the terminal, the notebook and the report each lay out in their own way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Ints
from bayesfa.report import effects
from bayesfa.wording import chance, fixed, joined, percent, plain, significant
from bayesfa.workflow.estimates import SALIENT, Estimates, largest

Format = Callable[[float], str]

GREY = " Grey: the interval includes zero."

_LEADING_ROWS = 60
_SCALE_VARIABLES = 300  # beyond this the variables are hardly items to add up, and every omega is one
_INDEX_GUIDES = {
    "SRMR": "good below 0.08",
    "RMSEA": "good below 0.06",
    "CFI": "good above 0.95",
    "TLI": "good above 0.95",
    "PPP": "misfit shows below 0.05",
    "KMO": "worth factoring above 0.6",
}


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # small print, left out in a terminal: an interval, or what a name stands for
    tone: str = ""  # "strong" or "faint"


@dataclass(frozen=True)
class Grid:
    """A table whose columns hold numbers, except for those at the positions in `words`."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    words: tuple[int, ...] = (0,)


def interval(row: Any, form: Format = fixed) -> str:
    return "none" if np.isnan(row.lower) else f"[{form(row.lower)}, {form(row.upper)}]"


def loading_format(estimates: Estimates) -> Format:
    return fixed if estimates.fit.record.standardized else significant


def _name(estimates: Estimates, name: str) -> Cell:
    return Cell(plain(name), plain(estimates.fit.record.labels.get(name, "")))


def _estimate(row: Any, form: Format = fixed) -> list[Cell]:
    return [Cell(form(row.mean)), Cell(interval(row, form))]


def _heading(estimates: Estimates) -> str:
    rotation = estimates.fit.record.rotation if len(estimates.factors) > 1 else None
    if rotation is None:
        return "Loadings" if estimates.fit.solution is None else "Standardized loadings"
    return "Loadings on principal axes" if rotation == "principal" else f"Loadings after {rotation} rotation"


def loadings(
    estimates: Estimates, rows: int, columns: int, most_factors: int, terminal: bool = False
) -> Grid | None:
    """The loadings as a matrix if they fit in so many rows and columns, and otherwise the leading ones."""
    count = len(estimates.shown_factors)
    if not count:
        return None if estimates.fit.record.standardized else _uniquenesses(estimates, rows)
    if count <= columns and len(estimates.variables) <= rows:
        return loading_matrix(estimates, terminal)
    rows = rows if len(estimates.variables) <= rows else _LEADING_ROWS
    return _leading_loadings(estimates, most_factors, each=min(max(rows // count, 3), 15))


def loading_matrix(estimates: Estimates, terminal: bool, intervals: bool = True) -> Grid:
    """Variables by factors. A terminal has room for the interval of each variable's main loading only."""
    variables, factors = estimates.sorted_variables(), estimates.shown_factors
    form, inclusion = loading_format(estimates), estimates.inclusion
    table = estimates.some_loadings(np.repeat(variables, len(factors)), np.tile(factors, len(variables)))
    features = estimates.fit.features
    parts = [features.uniquenesses] if terminal else [features.communalities, features.uniquenesses]
    shares = [estimates.describe(draws[:, :, variables]).itertuples() for draws in parts]
    entries, rows = iter(table.itertuples()), []
    for j, *own in zip(variables, *shares, strict=True):
        found, cells = [next(entries) for _ in factors], [_name(estimates, estimates.variables[j])]
        for h, size, row in zip(factors, estimates.sizes[j], found, strict=True):
            odds = "" if inclusion is None else f"P {chance(inclusion[j, h])}"
            if estimates.zeros[j, h]:
                cells.append(Cell("0", odds, "faint"))
            else:
                tone = "strong" if size >= SALIENT else "faint" if row.lower <= 0 <= row.upper else ""
                cells.append(Cell(form(row.mean), f"{interval(row, form)}\n{odds}".strip(), tone))
        if terminal:
            main = estimates.sizes[j].argmax()
            cells.append(Cell("" if estimates.zeros[j, factors[main]] else interval(found[main], form)))
        cells += [Cell(form(share.mean), interval(share, form)) for share in own]
        rows.append(cells if intervals else [cells[0], *(replace(cell, detail="") for cell in cells[1:])])
    if terminal:
        last = [f"{estimates.level} interval", "unique"]
        note = "The interval is that of the variable's main loading; .loadings has them all."
    else:
        last, spread = ["communality", "uniqueness"], f" with {estimates.level} intervals" * intervals
        note = f"Posterior means{spread}. Bold: at least {SALIENT} in size once standardized.{GREY}"
    if inclusion is not None:
        symbol = " (P)" * (intervals and not terminal)
        note += f" A loading is shown as 0 if its inclusion probability{symbol} is below 0.5."
    return Grid(_heading(estimates), ["variable", *estimates.factors[factors], *last], rows, note)


def _leading_loadings(estimates: Estimates, most_factors: int, each: int) -> Grid:
    """Each factor's largest loadings, for a fit too large to show as a matrix."""
    form, inclusion, rows = loading_format(estimates), estimates.inclusion, []
    factors = estimates.shown_factors[:most_factors]
    for h in factors:
        variables = estimates.salient(h)[:each]
        table = estimates.some_loadings(variables, np.full(len(variables), h))
        for j, row in zip(variables, table.itertuples(), strict=True):
            factor = Cell(estimates.factors[h] if j == variables[0] else "", tone="strong")
            value = [Cell("0"), Cell("")] if estimates.zeros[j, h] else _estimate(row, form)
            odds = [] if inclusion is None else [Cell(chance(inclusion[j, h]))]
            rows.append([factor, _name(estimates, estimates.variables[j]), *value, *odds])
    header = ["factor", "variable", "mean", f"{estimates.level} interval"] + ["inclusion"] * (
        inclusion is not None
    )
    note = f"Up to {each} loadings of at least {SALIENT} (standardized) for each factor, or else its largest."
    note += _part(len(factors), len(estimates.shown_factors), "first factors")
    return Grid(_heading(estimates), header, rows, note, words=(0, 1))


def _uniquenesses(estimates: Estimates, most: int) -> Grid:
    """The variables' own variances, which is all that a fit without factors has."""
    variables, form = estimates.sorted_variables(most), loading_format(estimates)
    table = estimates.describe(estimates.fit.features.uniquenesses[:, :, variables])
    rows = [
        [_name(estimates, name), *_estimate(row, form)]
        for name, row in zip(estimates.variables[variables], table.itertuples(), strict=True)
    ]
    note = _part(len(rows), int(estimates.fit.features.fitted.sum()), "first variables").strip()
    return Grid("Uniquenesses", ["variable", "mean", f"{estimates.level} interval"], rows, note)


def variance(estimates: Estimates, most: int) -> Grid | None:
    factors = estimates.shown_factors[:most]
    if not len(factors):
        return None
    table = estimates.variance_explained.iloc[[*factors, -1]]
    rows = [[Cell(row.Index), *_estimate(row, percent)] for row in table.itertuples()]
    note = (
        ""
        if len(factors) == len(estimates.factors)
        else f"The total is of all {len(estimates.factors)} factors."
    )
    return Grid("Variance explained", ["factor", "share", f"{estimates.level} interval"], rows, note)


def correlations(estimates: Estimates, most: int) -> Grid | None:
    table = estimates.shown_correlations
    if table is None:
        return None
    chosen = table.iloc[largest(table["mean"], most)]
    rows = [[Cell(" with ".join(row.Index)), *_estimate(row)] for row in chosen.itertuples()]
    note = _part(len(rows), len(table), "largest correlations").strip()
    return Grid("Factor correlations", ["factors", "mean", f"{estimates.level} interval"], rows, note)


def counts(estimates: Estimates) -> Grid | None:
    chances = estimates.n_components_probabilities
    if chances is None:
        return None
    likely = chances.iloc[largest(chances, 8)]
    rows = [
        [Cell(str(count)), Cell(chance(value), tone="strong" * (count == chances.idxmax()))]
        for count, value in likely[likely >= 0.005].items()
    ]
    note = (
        "How often the rule selects each, under sampling error. The other results assume the number chosen."
    )
    if estimates.is_regression:
        note = f"How many the data support. The predictions use all {len(estimates.factors)}."
    return Grid("Number of factors", ["factors", "selection probability"], rows, note)


def indices(estimates: Estimates) -> Grid | None:
    # A regression misfits its outcome's variance on purpose, and is judged by its predictions.
    table = None if estimates.is_regression else estimates.fit_indices
    if table is None:
        return None
    rows = []
    guided = table.loc[table.index.intersection(list(_INDEX_GUIDES))]
    for row in guided.dropna(subset="estimate").itertuples():
        spread = "" if np.isnan(row.lower) else interval(row, lambda value: fixed(value, 3))
        rows.append(
            [Cell(text) for text in (row.Index, fixed(row.estimate, 3), spread, _INDEX_GUIDES[row.Index])]
        )
    notes, known = [], table["estimate"].dropna()
    if "Bartlett p" in known:
        square, freedom, p = (known[f"Bartlett {part}"] for part in ("chi-square", "df", "p"))
        notes.append(
            f"Bartlett's test of no correlation: chi-square {square:,.1f} on {freedom:,.0f} df, "
            f"p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}."
        )
    if "chi-square" in known:
        notes.append(
            f"Chi-square is {known['chi-square']:,.1f} on {known['df']:,.6g} df. With its sampling error left in, as "
            f"lavaan has it, SRMR is {fixed(known['sample SRMR'], 3)}."
        )
    if "note" in table:
        absent = guided.query("note != ''").groupby("note").groups
        notes += [f"No {joined(names)}: {why}" for why, names in absent.items()]
    header = ["index", "estimate", f"{estimates.level} interval", "rule of thumb"]
    return Grid("Fit", header, rows, " ".join(notes), words=(0, 3))


def reliability(estimates: Estimates, most: int) -> Grid | None:
    if (
        estimates.is_regression
        or len(estimates.variables) > _SCALE_VARIABLES
        or estimates.reliability is None
    ):
        return None
    rows, others = [], list(estimates.reliability.columns[3:-2])
    for row in estimates.reliability.dropna(subset="omega").head(most).itertuples():
        flipped = set(row.reversed)
        items = joined((f"{name} (R)" if name in flipped else name for name in row.items), 8)
        further = (Cell(fixed(getattr(row, name))) for name in others)
        rows.append([Cell(row.Index), Cell(fixed(row.omega)), Cell(interval(row)), *further, Cell(items)])
    names = ["factor", "omega", f"{estimates.level} interval", "alpha", "omega h"][: 3 + len(others)]
    note = "For the sum of the recorded values of each factor's variables. (R): reversed."
    note += " Omega h (hierarchical) counts the general factor alone." * (len(others) > 1)
    return Grid("Reliability", [*names, "variables"], rows, note, (0, len(names))) if rows else None


def coefficients(estimates: Estimates, most: int) -> Grid | None:
    table = estimates.coefficients
    if table is None:
        return None
    schema, rows, shrunk = (
        estimates.fit.schema,
        [],
        "unshrunk" in table and estimates.fit.schema.survey is None,
    )
    for row in table.iloc[_clearest(table, most)].itertuples():
        mean = Cell(significant(row.mean), tone="strong" * bool(row.lower * row.upper > 0))
        cells = [mean, *([Cell(significant(row.unshrunk))] if shrunk else []), Cell(significant(row.sd))]
        rows.append([_name(estimates, row.Index), *cells, Cell(interval(row, significant))])
    subject = f"{'the probit of ' * bool(schema.classes)}{effects.outcome(estimates.fit)}"
    note = f"The change in {subject} for one unit more, with the other terms held fixed."
    if schema.logged:
        note += " A logged predictor's unit is one on the natural log scale."
    if schema.ordinal:
        note += " An ordinal predictor's unit is a standard deviation of its latent variable."
    if any(coding.scored for coding in schema.ordinal_codings):
        note += " The unit of ordered categories is one level."
    note += f" The last row is the change where {effects.joint_change(estimates)}."
    if shrunk:
        note += (
            " The mean is shrunk towards the factors, to predict well; se is the unshrunk estimate's error."
        )
    note += _part(len(rows), len(table), "clearest effects")
    header = ["term", "mean", *["unshrunk"] * shrunk, "se" if "unshrunk" in table else "sd"]
    return Grid("Coefficients", [*header, f"{estimates.level} interval"], rows, note)


def risks(estimates: Estimates, most: int) -> Grid | None:
    table = estimates.coefficients
    if table is None or estimates.fit.schema.classes is None:
        return None
    rows = []
    for name, row in table.iloc[_clearest(table, most)].iterrows():
        cells = [_name(estimates, str(name))]
        for kind in ("risk_difference", "odds_ratio"):
            mean, lower, upper = (significant(row[kind + part]) for part in ("", "_lower", "_upper"))
            cells += [Cell(mean), Cell(f"[{lower}, {upper}]")]
        rows.append(cells)
    note = (
        f"For {effects.outcome(estimates.fit)}, with the other terms at their means. A term's are for one unit more, "
        "averaged between its quartiles."
    )
    level = f"{estimates.level} interval"
    return Grid("Risks", ["term", "risk difference", level, "odds ratio", level], rows, note)


def joint_values(estimates: Estimates, most: int) -> Grid | None:
    if estimates.coefficients is None or "from" not in estimates.coefficients:
        return None
    moved = estimates.coefficients[["from", "to"]].dropna()
    rows = [
        [_name(estimates, name), Cell(significant(low)), Cell(significant(high))]
        for name, low, high in moved.head(most).itertuples()
    ]
    note = _part(len(rows), len(moved), "first predictors").strip()
    return Grid("What the joint effect moves", ["predictor", "from", "to"], rows, note)


def _clearest(table: pd.DataFrame, most: int) -> Ints:
    """Return the positions of the effects that are furthest from zero for their spread, and of the joint one."""
    clarity = (table["mean"] / table["sd"]).fillna(0.0)
    clarity.iloc[-1] = np.inf
    return largest(clarity, most)


def outcome_loadings(estimates: Estimates, most: int) -> Grid | None:
    if estimates.outcome_loadings is None or not len(estimates.shown_factors):
        return None
    table = estimates.outcome_loadings.iloc[estimates.shown_factors[:most]]
    rows = [[Cell(row.Index), *_estimate(row, loading_format(estimates))] for row in table.itertuples()]
    title = f"Loadings of {plain(estimates.fit.schema.outcome)}"
    return Grid(title, ["factor", "mean", f"{estimates.level} interval"], rows)


def worst_quantities(estimates: Estimates) -> Grid | None:
    rows = [
        [Cell(plain(name)), Cell(fixed(rhat, 3)), Cell(f"{bulk:,.0f}"), Cell(f"{tail:,.0f}")]
        for name, rhat, bulk, tail in estimates.fit.diagnostics.listed
    ]
    note = f"The worst of {estimates.fit.diagnostics.n_quantities:,} quantities that were checked."
    return Grid("Convergence", ["quantity", "R-hat", "bulk ESS", "tail ESS"], rows, note) if rows else None


def _part(shown: int, total: int, things: str) -> str:
    return "" if shown == total else f" Shown are the {things}: {shown:,} of {total:,}."
