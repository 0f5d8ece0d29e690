"""Pictures that set the data beside the fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesfa.arrays import Floats, Ints
from bayesfa.plots import canvas
from bayesfa.plots.canvas import BLUE, FONT, GREY, INK, VERMILION
from bayesfa.plots.selection import some_rows
from bayesfa.workflow.assessment import implied_correlation
from bayesfa.workflow.estimates import Estimates

_MOST_ARROWS = 12
_MOST_RESIDUALS = 30  # variables


def scores(model: Any, X: Any, factors: Sequence[str | int] | None = None, ax: Axes | None = None) -> Axes:
    """Draw the rows' scores on two factors, by default the first two, or a histogram of those on one."""
    estimates = canvas.first_group(model)
    if not len(estimates.shown_factors):
        return canvas.say_no_factors(ax)
    chosen = _chosen(estimates, factors)
    rows, _, part = some_rows(X, schema=estimates.fit.schema)
    values = np.asarray(model.transform(rows))[:, chosen]
    if len(chosen) == 1:
        ax = canvas.axis(ax)
        ax.hist(values[:, 0], bins=int(np.clip(np.sqrt(len(values)), 5, 40)), color=BLUE, ec="white", lw=0.5)
        ax.set(xlabel=f"{canvas.label(estimates.factors[chosen[0]])} score", ylabel="rows")
    else:
        ax = canvas.axis(ax, (4.4, 4.0))
        _cloud(ax, values, estimates.factors[chosen], BLUE)
    canvas.subtitle(ax, part)
    return ax


def biplot(model: Any, X: Any, factors: Sequence[str | int] | None = None, ax: Axes | None = None) -> Axes:
    """Draw the rows' scores on two factors, with arrows for the variables that load most on them.

    The arrows are standardized loadings, to be read against the circle, whose radius is a loading of one.
    """
    estimates = canvas.first_group(model)
    if not len(estimates.shown_factors):
        return canvas.say_no_factors(ax)
    chosen = _chosen(estimates, factors)
    if len(chosen) < 2:
        raise ValueError("A biplot needs two factors. `scores` draws the scores on one.")
    rows, _, part = some_rows(X, schema=estimates.fit.schema)
    values = np.asarray(model.transform(rows))[:, chosen]
    ranked = np.column_stack([estimates.leading(h, _MOST_ARROWS) for h in chosen])
    variables = pd.unique(ranked.ravel())[:_MOST_ARROWS]
    loadings = estimates.standardized[np.ix_(variables, chosen)]
    radius = float(np.quantile(np.abs(values), 0.995)) or 1.0
    reach = 1.06 * max(np.abs(values).max(), radius * max(1.0, np.abs(loadings).max()))
    ax = canvas.axis(ax, (canvas.WIDE, 4.4))
    _cloud(ax, values, estimates.factors[chosen], GREY)
    turn = np.linspace(0, 2 * np.pi, 120)
    ax.plot(radius * np.cos(turn), radius * np.sin(turn), color=GREY, lw=0.6, ls=":")
    ax.update_datalim([(-reach, -reach), (reach, reach)])
    ax.set(xmargin=0, ymargin=0, aspect="equal", adjustable="datalim")
    _arrows(ax, radius * loadings, estimates.variables[variables], reach)
    count = int(estimates.fit.features.fitted.sum())
    leading = f"Leading {len(variables)} of {count:,} variables" if len(variables) < count else ""
    canvas.subtitle(ax, ". ".join(filter(None, [leading, part])))
    return ax


def _chosen(estimates: Estimates, factors: Sequence[str | int] | None) -> Ints:
    if factors is None:
        return estimates.shown_factors[:2]
    given = [factors] if np.ndim(factors) == 0 else list(factors)
    if len(given) not in (1, 2):
        raise ValueError(f"factors must name one or two factors, such as ('F1', 'F3'), not {factors!r}.")
    return np.array([canvas.factor_position(estimates, factor) for factor in given])


def _cloud(ax: Axes, values: Floats, names: Sequence[str], colour: str) -> None:
    ax.axhline(0, color=GREY, lw=0.5)
    ax.axvline(0, color=GREY, lw=0.5)
    few = len(values) < 500
    ax.plot(*values.T, "o", ms=3.5 if few else 2.5, mew=0, color=colour, alpha=0.6 if few else 0.35)
    ax.set(xlabel=f"{canvas.label(names[0])} score", ylabel=f"{canvas.label(names[1])} score")


def _arrows(ax: Axes, tips: Floats, names: Sequence[str], reach: float) -> None:
    """Draw arrows, with their names in a column at the side, where names of like variables can't collide."""
    ax.quiver(
        *np.zeros_like(tips).T,
        *tips.T,
        color=VERMILION,
        angles="xy",
        scale_units="xy",
        scale=1,
        width=0.004,
        zorder=3,
    )
    gap = 2 * reach / (_MOST_ARROWS + 6)
    order = np.argsort(tips[:, 1])
    steps = gap * np.arange(len(tips))
    heights = (
        np.clip(canvas.spaced(tips[order, 1], gap) - steps, gap - reach, reach - gap - steps[-1]) + steps
    )
    leader = {
        "arrowstyle": "-",
        "relpos": (0, 0.5),
        "color": VERMILION,
        "lw": 0.4,
        "alpha": 0.6,
        "shrinkA": 0,
        "shrinkB": 0,
        "patchA": None,  # clipping the line to the text is slow
    }
    style: dict[str, Any] = {"va": "center", "fontsize": FONT - 1, "color": INK, "arrowprops": leader}
    for j, height in zip(order, heights, strict=True):
        ax.annotate(
            canvas.label(names[j], 22), tips[j], (1.02, height), textcoords=ax.get_yaxis_transform(), **style
        )


def residual_correlations(model: Any, X: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the sample correlations less those that the model implies, for up to 30 variables with the largest.

    A fit keeps no sample correlations if it has more variables than rows, or more than 1,000. It then needs `X`,
    and the picture is of the leading variables that are neither ordinal nor censored.
    """
    estimates = canvas.first_group(model)
    fit = estimates.fit
    if fit.saturated.correlation is not None:
        variables = estimates.sorted_variables()
        places = (np.cumsum(fit.posterior.fitted) - 1)[variables]
        sample = fit.saturated.correlation[np.ix_(places, places)]
    elif X is None:
        raise ValueError("A fit with so many variables keeps no sample correlations. Pass the data as X.")
    else:
        variables, sample = _sample_correlation(estimates, X)
    residuals = sample - implied_correlation(estimates.fit.posterior, variables)
    np.fill_diagonal(residuals, 0.0)
    worst = np.sort(np.argsort(-np.nanmax(np.abs(residuals), axis=1))[:_MOST_RESIDUALS])
    shown, names = residuals[np.ix_(worst, worst)], estimates.variables[variables[worst]]
    limit = max(np.ceil(10 * np.nanmax(np.abs(shown))) / 10, 0.2)
    shown[np.triu_indices(len(shown))] = np.nan
    margin = 0.06 * min(max(map(len, names)), 28)
    ax = canvas.axis(
        ax, (canvas.WIDE, 4.5 + 0.1 * margin) if len(names) > 10 else (4.0 + margin, 3.1 + margin)
    )
    canvas.heat_map(ax, shown[1:, :-1], names[1:], names[:-1], (-limit, limit), "residual correlation")
    ax.tick_params(labelsize=FONT - 1 - (len(names) > 20))
    ax.tick_params(axis="x", labelrotation=90 * (max(map(len, names)) * len(names) > 30))
    total = int(fit.features.fitted.sum())
    if len(names) < len(variables):
        canvas.subtitle(ax, f"Largest residuals: {len(names)} of {total:,} variables")
    else:
        canvas.say_part(ax, (len(names), total, "variables"))
    return ax


def _sample_correlation(estimates: Estimates, X: Any) -> tuple[Ints, Floats]:
    """Return the leading variables whose values are exact, and their correlations given any covariates."""
    fit = estimates.fit
    variables = estimates.sorted_variables(_MOST_RESIDUALS, among=estimates.exact)
    if len(variables) < 2:
        raise ValueError(
            "Residual correlations from X need two variables that are neither ordinal nor censored."
        )
    table = fit.schema.encode(some_rows(X, schema=fit.schema)[0])
    means = table.design @ fit.features.coefficients[..., variables].mean(axis=(0, 1))
    return variables, pd.DataFrame(table.values[:, variables] - means).corr().to_numpy()
