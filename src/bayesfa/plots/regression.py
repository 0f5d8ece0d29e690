"""Pictures of a factor regression."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesfa.plots import canvas
from bayesfa.plots.canvas import BLUE, FONT, GREY, MOST_ROWS, VERMILION
from bayesfa.plots.selection import some_rows
from bayesfa.wording import significant
from bayesfa.workflow.estimates import Estimates, largest


def _regression(model: Any, picture: str, ci_prob: float = 0.95) -> tuple[Estimates, str]:
    estimates = Estimates(model, ci_prob)
    if not estimates.is_regression:
        raise ValueError(f"{picture} needs a FactorRegression, not a {type(model).__name__}.")
    return estimates, canvas.label(estimates.fit.schema.outcome)


def coefficients(model: Any, ci_prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw the predictors' coefficients with intervals, each per standard deviation so that they compare."""
    estimates, outcome = _regression(model, "A picture of coefficients", ci_prob)
    table = estimates.predictor_effects
    shown = table.iloc[largest(table["mean"] / table["sd"], MOST_ROWS)].sort_values("mean", ascending=False)
    ax = canvas.axis(ax, canvas.tall(len(shown)))
    outcome = "the probit of " * bool(estimates.fit.schema.classes) + outcome
    canvas.forest(ax, shown.index, shown)
    ax.set_xlabel(f"change in {outcome}\nper standard deviation, with {estimates.level} interval")
    canvas.say_part(ax, (len(shown), len(table), "predictors"))
    return ax


def mixture_effect(model: Any, exposures: Any = None, ci_prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw the outcome's change as the exposures, by default all predictors, move together from their medians."""
    estimates, outcome = _regression(model, "A picture of a mixture's effect", ci_prob)
    classes, curve = estimates.fit.schema.classes, model.joint_effects(exposures, ci_prob=ci_prob)
    levels = curve.index
    ax = canvas.axis(ax)
    ax.axhline(0, color=GREY, lw=0.8)
    ax.fill_between(levels, curve["lower"], curve["upper"], color=BLUE, alpha=0.15, lw=0)
    ax.plot(levels, curve["mean"], color=BLUE, lw=1.4, marker="o", ms=2.5)
    subject = outcome if classes is None else f"P({outcome} = {canvas.label(classes[1])})"
    ax.set(xlabel="quantile of every exposure", ylabel=f"change in {subject}")
    return ax


def cross_validation(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated error, with its standard error, along the grid of outcome variances."""
    results = _regression(model, "A cross-validation curve")[0].cv_results
    if results is None:
        raise ValueError('There is a cross-validation curve only if outcome_variance is "cv" or "average".')
    results = results.sort_values("outcome_variance")
    grid, error, spread = (results[name].to_numpy() for name in ("outcome_variance", "mse", "mse_se"))
    ax = canvas.axis(ax)
    ax.fill_between(grid, error - spread, error + spread, color=BLUE, alpha=0.15, lw=0)
    ax.plot(grid, error, color=BLUE, lw=1.4, marker="o" if len(grid) <= 30 else "", ms=2.5)
    used = np.average(grid, weights=results["weight"])
    averaged = np.count_nonzero(results["weight"]) > 1
    ax.axvline(used, color=VERMILION, lw=1, ls="--")
    canvas.subtitle(ax, f"Dashed: the {'average' if averaged else 'value'} used, {significant(used)}")
    if used < 0.05 * grid[-1] and grid[0] > 0:
        ax.set_xscale("log")
    ax.set(xlabel="outcome's noise variance", ylabel="mean squared error")
    return ax


def predictions(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Draw predicted against observed outcomes. The rows that a model was fitted to flatter it."""
    estimates, outcome = _regression(model, "A picture of predictions")
    if y is None:
        raise ValueError("A picture of predictions needs the observed outcomes: pass them as y.")
    rows, outcomes, part = some_rows(X, y, schema=estimates.fit.schema)
    observed = estimates.fit.schema.encode(rows, outcomes).values[:, -1]
    ax = canvas.axis(ax, (4.0, 3.6))
    if estimates.fit.schema.classes is None:
        predicted = np.asarray(model.predict(rows))
    else:  # the shares of the positive class, in tenths of the rows
        known = ~np.isnan(observed)
        predicted, observed = model._positive_chances(rows)[known], observed[known]
        groups = np.array_split(np.argsort(predicted), min(10, len(predicted)))
        predicted, observed = (
            np.array([own[group].mean() for group in groups]) for own in (predicted, observed)
        )
        outcome = f"share of {canvas.label(estimates.fit.schema.classes[1])}"
    few = len(observed) < 500
    ax.plot(predicted, observed, "o", ms=3.5 if few else 2.5, mew=0, color=BLUE, alpha=0.6 if few else 0.35)
    ax.axline((float(predicted.mean()),) * 2, slope=1, color=GREY, lw=1, label="equal")
    ax.locator_params(nbins=5)
    ax.legend(frameon=False, fontsize=FONT, handlelength=1.2)
    ax.set(xlabel=f"predicted {outcome}", ylabel=f"observed {outcome}")
    canvas.subtitle(ax, part)
    return ax
