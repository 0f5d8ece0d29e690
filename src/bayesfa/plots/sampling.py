"""Pictures of the run."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesfa.arrays import Floats
from bayesfa.plots import canvas
from bayesfa.plots.canvas import BLUE, FONT, PALETTE
from bayesfa.posterior.diagnostics import watch_posterior
from bayesfa.workflow.confirmatory.results import watch_solution
from bayesfa.workflow.estimates import Estimates
from bayesfa.workflow.fit import Fit, all_variables, cut_names

_MOST_POINTS = 1000  # on a line


def traces(model: Any, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each chain's path for one quantity, by default the one with the worst R-hat.

    A quantity is named as in `diagnostics_.worst`: "loadings[x1, F2]" or "uniquenesses[x1]", say.
    """
    fit = Estimates(model).fit
    worst = [row[0] for row in sorted(fit.diagnostics.listed, key=lambda row: -row[1])]
    example = f"uniquenesses[{all_variables(fit.schema)[fit.posterior.fitted.argmax()]}]"
    for name in [*worst, example] if quantity is None else [str(quantity)]:
        if (draws := _find(fit, name)) is not None:
            break
    else:
        raise ValueError(f"There is no quantity {quantity!r}. Name one as in {example!r}.")
    ax = canvas.axis(ax, (canvas.WIDE, 2.4))
    kept = np.arange(0, draws.shape[1], -(-draws.shape[1] // _MOST_POINTS))
    for number, (chain, colour) in enumerate(zip(draws, cycle(PALETTE)), 1):
        ax.plot(kept + 1, chain[kept], color=colour, lw=0.6, alpha=0.8, label=str(number))
    if 1 < len(draws) <= len(PALETTE):
        options = {"frameon": False, "fontsize": FONT, "title_fontsize": FONT, "handlelength": 1.0}
        legend = ax.legend(title="chain", loc="center left", bbox_to_anchor=(1, 0.5), **options)
        for line in legend.get_lines():
            line.set_linewidth(2.5)
    ax.set_xlabel("draw")
    ax.margins(x=0.01)
    canvas.subtitle(ax, canvas.label(name, 60))
    return ax


def _find(fit: Fit, name: str) -> Floats | None:
    """Return the draws (chain, draw) of a named quantity."""
    posterior, variables = fit.posterior, all_variables(fit.schema)
    factors = fit.factors
    kind, _, place = name.removesuffix("]").partition("[")
    variable, _, factor = place.rpartition(", ")
    if kind == "uniquenesses" and place in variables:
        return posterior.uniquenesses[:, :, variables.index(place)]
    if kind == "loadings" and variable in variables and factor in factors:
        return posterior.loadings[:, :, variables.index(variable), factors.index(factor)]
    if kind == "coef" and fit.schema.outcome is not None and place in fit.schema.variables:
        return fit.equation.slopes[:, :, variables.index(place)]
    watched = watch_posterior(posterior, variables, factors, cut_names(fit.schema), oriented=True)
    for group in watched if fit.solution is None else watch_solution(fit.schema, fit.solution) + watched:
        for position in range(group.draws.shape[2]):
            if group.name(position) == name:
                return group.draws[:, :, position]
    return None


def elbo(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the evidence lower bound as ADVI raised it. A steep first climb runs off the bottom."""
    history = Estimates(model).fit.run.elbo
    if history is None:
        raise ValueError('There is an evidence lower bound only after a fit with method="advi".')
    windows = np.array_split(np.arange(len(history)), min(len(history), _MOST_POINTS // 4))
    steps, values = np.array([[window[-1] + 1, history[window].mean()] for window in windows]).T
    ax = canvas.axis(ax, (canvas.WIDE, 2.4))
    ax.plot(steps, values, color=BLUE, lw=1.2)
    late = values[len(values) // 10 :]
    late = late[np.isfinite(late)]
    if len(late) and (spread := np.ptp(late)) > 0:
        ax.set_ylim(
            max(late.min() - 2 * spread, np.nanmin(values) - 0.1 * spread), np.nanmax(values) + 0.2 * spread
        )
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="step", ylabel="evidence lower bound")
    return ax
