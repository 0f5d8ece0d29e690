"""A picture of how groups differ."""

from typing import Any

from matplotlib.axes import Axes

from bayesfa.plots import canvas

_MOST_DIFFERENCES = 30


def differences(result: Any, ax: Axes | None = None) -> Axes:
    """Draw the best supported differences in loadings and intercepts from `invariance`. Violations are in colour."""
    if not hasattr(result, "violations"):
        raise TypeError(f"Expected the result of bayesfa.invariance, not {type(result).__name__}.")
    table = result.differences.head(_MOST_DIFFERENCES).rename(columns={"difference": "mean"})
    labels = result.fits["sparse"].fit_.schema.grouping.labels
    names = [
        f"{canvas.label(row.variable, 16)} {row.parameter}"
        + f", {canvas.label(row.group, 14)}" * (len(labels) > 2)
        for row in table.itertuples()
    ]
    ax = canvas.axis(ax, canvas.tall(len(table)))
    canvas.forest(ax, names, table, table.index < len(result.violations))
    ax.set_yticks(range(len(names)), names)
    sides = (
        f"{canvas.label(labels[1])} less {canvas.label(labels[0])}"
        if len(labels) == 2
        else "the group less the common value"
    )
    ax.set_xlabel(f"standardized difference, with 95% interval:\n{sides}")
    canvas.say_part(ax, (len(table), len(result.differences), "differences"))
    return ax
