"""What the pictures share: their colours, their axes and a few kinds of mark."""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfa.arrays import Bools, Floats
from bayesfa.data.source import listing
from bayesfa.wording import plain
from bayesfa.workflow.estimates import Estimates

# Okabe and Ito's colours and ColorBrewer's red-blue ramp stay distinct under the common colour blindnesses.
BLUE, VERMILION, GREY, INK = "#0072B2", "#D55E00", "#8A9099", "#22262B"
PALETTE = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", VERMILION)
DIVERGING, SEQUENTIAL = "RdBu", "Blues"

WIDE, SMALL = 5.5, (4.0, 2.8)  # inches
FONT = 9
LETTER = 0.078  # inches, for a letter on the wide side
MOST_ROWS, MOST_FACTORS = 40, 30


class ElasticFigure(Figure):
    """A figure that takes the size its picture asks for. It lets the report draw without pyplot."""


def first_group(model: Any, ci_prob: float = 0.95) -> Estimates:
    """Return the results for a picture that has room for one group, with a warning if there are more."""
    estimates = Estimates(model, ci_prob)
    if (grouping := estimates.fit.schema.grouping) is not None:
        warnings.warn(
            f"The picture has the first group's model only, that of {grouping.labels[0]!r}.", stacklevel=3
        )
    return estimates


def axis(ax: Axes | None, size: tuple[float, float] = SMALL) -> Axes:
    """Return the axis to draw on, in a new pyplot figure of this size if none was given."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib axis, not {type(ax).__name__}.")
    elif isinstance(ax.figure, ElasticFigure):
        ax.figure.set_size_inches(size)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.tick_params(labelsize=FONT, color=GREY)
    ax.xaxis.label.set_fontsize(FONT)
    ax.yaxis.label.set_fontsize(FONT)
    return ax


def tall(rows: int) -> tuple[float, float]:
    """Return the size of a picture with a line for each of some names."""
    return WIDE, 0.9 + rows * (0.26 if rows <= 15 else 0.19)


def label(name: object, most: int = 28) -> str:
    """Return a user's name in a form that Matplotlib doesn't read as a formula."""
    return plain(name, most).replace("$", r"\$")


def slant_depth(names: Iterable[str], room: float) -> float:
    """Return the inches that names under an axis need once slanted, or zero if each fits level in its `room`."""
    width = LETTER * max(len(label(name)) for name in names)
    return 0.7 * width if width > room else 0.0


def slant(ax: Axes) -> None:
    for text in ax.get_xticklabels():
        text.set(rotation=50, ha="right", rotation_mode="anchor")


def spaced(wanted: Iterable[Any], gap: float) -> Floats:
    """Return heights near those wanted that are at least a gap apart."""
    heights = np.array(list(wanted))
    order, room = np.argsort(heights, kind="stable"), np.arange(len(heights)) * gap
    # The mean of pushing upwards and pushing downwards spreads each crowd about its own middle.
    free = heights[order] - room
    pushed = 0.5 * (np.maximum.accumulate(free) + np.minimum.accumulate(free[::-1])[::-1]) + room
    return np.asarray(pushed[np.argsort(order)])


def within_axis(artists: Iterable[Artist]) -> None:
    """Spare the layout from measuring what is known to lie inside the axis."""
    for artist in artists:
        artist.set_in_layout(False)


def subtitle(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize=FONT, loc="left", color="#555B63")


def say_part(ax: Axes, *parts: tuple[int, int, str]) -> None:
    """Say how much is shown, given (shown, total, things), unless it is everything."""
    phrases = [f"{shown:,} of {total:,} {things}" for shown, total, things in parts if shown < total]
    if phrases:
        pairs = (", ".join(phrases[first : first + 2]) for first in range(0, len(phrases), 2))
        subtitle(ax, "Leading " + ",\n".join(pairs))


def say_no_factors(ax: Axes | None) -> Axes:
    """No factors is an answer, not a mistake, so it gets a picture."""
    ax = axis(ax, (SMALL[0], 1.0))
    ax.text(0.5, 0.5, "The fit has no factors.", ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def factor_position(estimates: Estimates, factor: object) -> int:
    """Return the position of a factor that is given by name or by position."""
    names = list(estimates.factors)
    if isinstance(factor, str) and factor in names:
        return names.index(factor)
    if isinstance(factor, Integral) and 0 <= int(factor) < len(names):
        return int(factor)
    raise ValueError(
        f"There is no factor {factor!r}. Give one of {listing(names)}, or a position from 0 to {len(names) - 1}."
    )


def heat_map(
    ax: Axes,
    values: Floats,
    rows: Iterable[str],
    columns: Iterable[str],
    limits: tuple[float, float],
    unit: str,
) -> None:
    """Draw a matrix with its first row on top, and a colour bar."""
    colours = DIVERGING if limits[0] < 0 else SEQUENTIAL
    edges = [np.arange(size + 1) - 0.5 for size in values.shape[::-1]]
    mesh = ax.pcolormesh(*edges, values, cmap=colours, vmin=limits[0], vmax=limits[1], ec="white", lw=0.5)
    ax.set_ylim(len(values) - 0.5, -0.5)
    ax.set_yticks(range(len(values)), [label(name) for name in rows])
    ax.set_xticks(range(values.shape[1]), [label(name) for name in columns])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ticks = np.linspace(*limits, 5)
    bar = ax.figure.colorbar(mesh, ax=ax, ticks=ticks, shrink=min(1.0, 14 / len(values)), aspect=18, pad=0.03)
    bar.ax.tick_params(labelsize=FONT - 1, length=0)
    bar.ax.spines[:].set_visible(False)
    bar.set_label(unit, fontsize=FONT)


def forest(ax: Axes, names: Iterable[str], table: pd.DataFrame, clear: Bools | None = None) -> None:
    """Draw a mean and an interval on each line, grey and hollow unless it is `clear`, or else excludes zero."""
    lines, mean = np.arange(len(table)), table["mean"].to_numpy()
    if clear is None:
        clear = (np.sign(table["lower"]) * np.sign(table["upper"]) > 0).to_numpy()
    colours = np.where(clear, np.where(mean > 0, BLUE, VERMILION), GREY)
    ax.axvline(0, color=GREY, lw=0.8)
    ax.hlines(lines, table["lower"], table["upper"], colors=colours.tolist(), lw=1.6)
    ax.scatter(mean, lines, s=18, fc=np.where(clear, colours, "white"), ec=colours, zorder=3)
    ax.set_yticks(lines, [label(name) for name in names])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="y", color="#E6E8EB", lw=0.5)
    ax.set_axisbelow(True)
