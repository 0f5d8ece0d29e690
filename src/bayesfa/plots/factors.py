"""Pictures of how many factors there are, and how much they explain."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayesfa.plots import canvas
from bayesfa.plots.canvas import BLUE, FONT, GREY, INK, MOST_FACTORS
from bayesfa.wording import percent
from bayesfa.workflow.estimates import Estimates


def n_components(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the selection probabilities of the numbers of factors. It goes well beside `scree`."""
    chances = Estimates(model).n_components_probabilities
    if chances is None:
        raise ValueError(
            'The number of factors has selection probabilities only after a fit with n_components="auto".'
        )
    possible = np.flatnonzero(chances.to_numpy() >= 0.001)
    counts = np.arange(max(possible[0] - 2, 0), possible[-1] + 3)
    ax = canvas.axis(ax)
    colours = [BLUE if count == chances.idxmax() else GREY for count in counts]
    ax.bar(counts, chances.reindex(counts, fill_value=0.0), color=colours, width=0.7)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="number of factors", ylabel="selection probability", ylim=(0, 1))
    ax.set_xlim(counts[0] - 0.6, counts[-1] + 0.6)
    return ax


def scree(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the eigenvalues of the sample correlations, with as many filled in as the fit has factors."""
    estimates = canvas.first_group(model)
    everything, kept = estimates.fit.saturated.eigenvalues, len(estimates.shown_factors)
    values = everything[: max(25, 2 * kept)]
    ranks = np.arange(1, len(values) + 1)
    ax = canvas.axis(ax)
    ax.plot(ranks, values, "o-", color=GREY, mfc="white", ms=4, lw=1)
    if kept:
        meaning = "factors in the fit" if kept == len(estimates.factors) else "factors that matter"
        ax.plot(ranks[:kept], values[:kept], "o", color=BLUE, ms=4.5, label=meaning)
        ax.legend(frameon=False, fontsize=FONT, handletextpad=0.2)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.set(xlabel="rank", ylabel="eigenvalue", xlim=(0.3, len(values) + 0.7), ylim=(0, 1.08 * values[0]))
    canvas.say_part(ax, (len(values), len(everything), "eigenvalues"))
    return ax


def variance_explained(model: Any, ci_prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw each factor's share of the total variance, with its interval."""
    estimates = canvas.first_group(model, ci_prob)
    if not len(estimates.shown_factors):
        return canvas.say_no_factors(ax)
    table = estimates.variance_explained.iloc[estimates.shown_factors[:MOST_FACTORS]]
    places = np.arange(len(table))
    step = -(-len(table) // 8)
    names = table.index[::step]
    depth = canvas.slant_depth(names, (canvas.SMALL[0] - 1.0) / (len(names) + 1))
    ax = canvas.axis(ax, (canvas.SMALL[0] + depth / 2, canvas.SMALL[1] + depth))
    ax.bar(places, table["mean"], color=BLUE, width=0.65, alpha=0.75)
    ax.vlines(places, table["lower"], table["upper"], color=INK, lw=1.2)
    ax.set_xticks(places[::step], [canvas.label(name) for name in names])
    if depth:
        canvas.slant(ax)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0 if table["upper"].max() > 0.05 else 1))
    ax.set(ylabel="variance explained", xlim=(-0.8, len(table) - 0.2))
    total = f"{percent(estimates.variance_explained['mean'].iloc[-1])} in all"
    some = len(table) < len(estimates.factors)
    canvas.subtitle(ax, f"{total}; {len(table)} of {len(estimates.factors)} factors shown" if some else total)
    return ax
