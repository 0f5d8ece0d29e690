"""Pictures of the loadings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.plots import canvas
from bayesfa.plots.canvas import FONT, INK, MOST_FACTORS, MOST_ROWS
from bayesfa.wording import fixed
from bayesfa.workflow.estimates import SALIENT, Estimates

_WIDEST = 7.2  # inches, like the widths of a cell:
_ROOMY_CELL, _NUMBERED_CELL = 0.65, 0.33


def loadings(model: Any, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the standardized mean loadings, with the variables sorted by their main factor.

    Loadings of at least 0.3 in size are numbered. A sparse model's zeros are blank.
    """
    estimates = canvas.first_group(model)
    if not len(estimates.shown_factors):
        return canvas.say_no_factors(ax)
    values = np.where(estimates.zeros, np.nan, estimates.standardized[: len(estimates.variables)])
    return _matrix(
        estimates, values, lambda shown: np.abs(shown) >= SALIENT, -1.0, "standardized loading", ax
    )


def inclusion_probabilities(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the probability that each loading of a sparse model is not zero. Those from 0.1 up are numbered."""
    estimates = canvas.first_group(model)
    if not len(estimates.shown_factors):
        return canvas.say_no_factors(ax)
    if estimates.inclusion is None:
        raise ValueError("Inclusion probabilities need a sparse prior, as in SparseFactorAnalysis.")
    return _matrix(
        estimates, estimates.inclusion, lambda shown: shown >= 0.1, 0.0, "inclusion probability", ax
    )


def _matrix(
    estimates: Estimates,
    values: Floats,
    numbered: Callable[[Floats], Bools],
    lowest: float,
    unit: str,
    ax: Axes | None,
) -> Axes:
    variables = estimates.sorted_variables(MOST_ROWS, MOST_FACTORS)
    factors = estimates.shown_factors[:MOST_FACTORS]
    shown = values[np.ix_(variables, factors)]
    width, height = canvas.tall(len(variables))
    names = estimates.variables[variables]
    margin = 1.3 + 0.07 * min(max(map(len, names)), 28)
    columns = max(len(factors), 2)
    narrow = margin + _NUMBERED_CELL * columns > _WIDEST
    if not narrow:
        width = np.clip(width, margin + _NUMBERED_CELL * columns, margin + _ROOMY_CELL * columns)
    depth = canvas.slant_depth(estimates.factors[factors], max((width - margin) / columns, _NUMBERED_CELL))
    ax = canvas.axis(ax, (_WIDEST if narrow else width + depth / 2, max(height, 2.0) + depth))
    canvas.heat_map(ax, shown, names, estimates.factors[factors], (lowest, 1.0), unit)
    if narrow:
        ax.tick_params(axis="x", labelrotation=90, labelsize=FONT - 1 - (len(factors) > 20))
    else:
        if depth:
            canvas.slant(ax)
        for row, column in np.argwhere(numbered(shown)):
            value = shown[row, column]
            colour, size = "white" if abs(value) > 0.6 else INK, FONT - 1 - (len(factors) > 5)
            ax.text(column, row, fixed(value), ha="center", va="center_baseline", fontsize=size, color=colour)
        canvas.within_axis(ax.texts)
    total = int(estimates.fit.features.fitted.sum())
    canvas.say_part(
        ax, (len(variables), total, "variables"), (len(factors), len(estimates.shown_factors), "factors")
    )
    return ax


def loading_intervals(
    model: Any, factor: str | int | None = None, ci_prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw loadings with their intervals: each factor's salient ones, or all those of one `factor`.

    A factor is given by its name, such as "F2", or by its position.
    """
    estimates = canvas.first_group(model, ci_prob)
    if not len(estimates.shown_factors):
        return canvas.say_no_factors(ax)
    if factor is None:
        factors = estimates.shown_factors[: MOST_ROWS // 2]
        groups = [estimates.salient(h) for h in factors]
    else:
        factors = np.array([canvas.factor_position(estimates, factor)])
        groups = [estimates.leading(factors[0], len(estimates.variables))]
    total, groups = sum(map(len, groups)), _trimmed(groups, MOST_ROWS)
    variables, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    ax = canvas.axis(ax, canvas.tall(len(variables)))
    table = estimates.some_loadings(variables, np.repeat(factors, sizes))
    canvas.forest(ax, estimates.variables[variables], table)
    edges = np.cumsum([0, *sizes]) - 0.5
    for edge in edges[1:-1]:
        ax.axhline(edge, color=canvas.GREY, lw=0.6)
    for name, middle in zip(estimates.factors[factors], edges[:-1] + sizes / 2, strict=True):
        text = canvas.label(name, 22)
        ax.text(1.02, middle, text, transform=ax.get_yaxis_transform(), va="center", size=FONT, weight="bold")
    ax.set_xlabel(f"loading, with {estimates.level} interval")
    all_factors = len(estimates.shown_factors) if factor is None else 1
    canvas.say_part(ax, (len(variables), total, "loadings"), (len(factors), all_factors, "factors"))
    return ax


def _trimmed(groups: list[Ints], most: int) -> list[Ints]:
    """Cut the longest groups to one length, so that no more than `most` members are left."""
    sizes = np.array([len(group) for group in groups])
    length = max(length for length in range(1, most + 1) if np.minimum(sizes, length).sum() <= most)
    return [group[:length] for group in groups]
