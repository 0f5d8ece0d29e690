"""The path diagram. Lengths are in inches, and heights run downwards."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse, FancyArrow, FancyArrowPatch, Rectangle
from matplotlib.path import Path

from bayesfa.arrays import Floats
from bayesfa.plots import canvas
from bayesfa.plots.canvas import BLUE, FONT, GREY, INK, VERMILION
from bayesfa.wording import fixed, plain
from bayesfa.workflow.estimates import SALIENT
from bayesfa.workflow.paths import Arrow, Node, Paths, find_paths

_MOST_ITEMS, _MOST_FACTORS, _MOST_MINOR = 60, 12, 15
_ROW, _BOX, _OVAL, _GAP = 0.28, 0.21, 0.42, 0.14  # heights
_REACH = 1.9  # from a factor to its items
_BOW = 0.44  # twice the distance between neighbouring curves
_LONGEST = {"item": 22, "factor": 22, "covariate": 16}
_NUMBER = np.array([0.34, 0.135])  # the room that a value takes


@dataclass(frozen=True)
class _Place:
    x: float
    y: float
    width: float

    def side(self, sign: float) -> Floats:
        """Return the middle of the left edge, for -1, or of the right."""
        return np.array([self.x + sign * self.width / 2, self.y])


def path_diagram(model: Any, threshold: float = SALIENT, ax: Axes | None = None) -> Axes:
    """Draw factors as ovals and variables as boxes, with standardized posterior means on the arrows between them.

    A confirmatory model's own paths are all drawn, and other loadings if they are at least `threshold` in size.
    Negative paths are dashed. The grey number beside a variable is the share of its variance that is its own.
    """
    if not isinstance(threshold, Real) or not 0.0 <= float(threshold) <= 1.0:
        raise ValueError(f"threshold must be a number from 0 to 1, not {threshold!r}.")
    estimates = canvas.first_group(model)
    if not len(estimates.shown_factors):
        return canvas.say_no_factors(ax)
    paths = find_paths(estimates, threshold, _MOST_ITEMS, _MOST_FACTORS)
    main, crossing, mutual = _ranked(paths)
    most_crossing = _MOST_MINOR if estimates.fit.solution is None else len(crossing)
    # The first arrows get the best places for their numbers.
    places, arrows = _lay_out(paths), [*main, *crossing[:most_crossing], *mutual[:_MOST_MINOR]]
    curves = _curves(arrows, places, paths.general is None)
    corners = [
        np.add(place.side(sign), [0, sign * _OVAL / 2]) for place in places.values() for sign in (-1, 1)
    ]
    points = np.vstack([*corners, *(_along(curve, np.array([0.5])) for curve in curves)])
    low, high = np.subtract(points.min(axis=0), [0.25, 0.0]), np.add(points.max(axis=0), [0.55, 0.0])

    ax = canvas.axis(ax, (high[0] - low[0] + 0.1, high[1] - low[1] + 0.35))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    for node, place in places.items():
        _draw_node(ax, node, place)
        if node.kind == "item" and paths.general is None:
            _draw_uniqueness(ax, place, paths.uniquenesses[node])
    spots = _spots(curves, [_best_share(own, own in crossing) for own in arrows], places.values())
    for arrow, curve, spot in zip(arrows, curves, spots, strict=True):
        _draw_arrow(ax, arrow, curve, spot)
    canvas.within_axis([*ax.patches, *ax.texts])
    canvas.say_part(
        ax,
        (len(paths.items), int(estimates.fit.posterior.fitted.sum()), "variables"),
        (_MOST_FACTORS, len(estimates.shown_factors), "factors"),
        (most_crossing, len(crossing), "cross-loadings"),
        (_MOST_MINOR, len(mutual), "correlations"),
    )
    return ax


def _ranked(paths: Paths) -> tuple[list[Arrow], list[Arrow], list[Arrow]]:
    """Return the main paths, the other arrows to items, and the correlations, each with the largest first."""
    kinds: tuple[list[Arrow], list[Arrow], list[Arrow]] = [], [], []
    for arrow in sorted(paths.arrows, key=lambda own: -abs(own.value)):
        crosses = arrow.source not in (paths.items.get(arrow.target, arrow.source), paths.general)
        kinds[2 if arrow.mutual else crosses].append(arrow)
    return kinds


def _width(nodes: Iterable[Node]) -> float:
    """Return room for the longest name. Ideographs are twice as wide as letters, and an oval needs a margin."""
    names = {node: plain(node.name, _LONGEST[node.kind]) for node in nodes}
    return max(
        canvas.LETTER * sum(1 + (letter >= "\u2e80") for letter in name)
        + (0.5 if node.kind == "factor" else 0.25)
        for node, name in names.items()
    )


def _lay_out(paths: Paths) -> dict[Node, _Place]:
    """Put the items in a column, their factors to its left, and what bears only on factors further left again.

    A general factor has the right side to itself.
    """
    homes, width = list(paths.items.values()), _width(paths.items)
    steps = [_ROW + _GAP * (home != before) for before, home in pairwise(homes)]
    places = {
        item: _Place(0.0, y, width) for item, y in zip(paths.items, np.cumsum([0.0, *steps]), strict=True)
    }
    middle = sum(steps) / 2
    if paths.general is not None:
        own = _width([paths.general])
        places[paths.general] = _Place((width + own) / 2 + _REACH, middle, own)
    directed = [arrow for arrow in paths.arrows if not arrow.mutual]
    sources = dict.fromkeys([*paths.factors, *(arrow.source for arrow in directed)])
    targets = {node: [own.target for own in directed if own.source == node] for node in sources}
    for node in paths.factors:  # it sits beside its own items, whatever else it bears on
        mine = [item for item, home in paths.items.items() if home == node]
        targets[node] = mine or [own for own in targets[node] if own.kind == "item"] or targets[node]

    edge, waiting = -width / 2, [node for node in targets if node not in places]
    while waiting:
        ready = [node for node in waiting if all(own in places for own in targets[node])]
        layer = [node for node in ready if node.kind == "factor"] or ready
        heights = [np.mean([places[own].y for own in targets[node]] or [middle]) for node in layer]
        own = _width(layer)
        edge -= _REACH + own
        places |= {
            node: _Place(edge + own / 2, y, own)
            for node, y in zip(layer, canvas.spaced(heights, _OVAL + _GAP), strict=True)
        }
        waiting = [node for node in waiting if node not in places]
    return places


def _curves(arrows: list[Arrow], places: dict[Node, _Place], uniquenesses: bool) -> list[Floats]:
    """Return the three points of each quadratic curve: straight between columns, and bowed outwards within one."""
    ends = [(places[arrow.source], places[arrow.target]) for arrow in arrows]
    curves, bowed = {}, list[tuple[float, float, float, float]]()
    for number in sorted(range(len(ends)), key=lambda own: abs(ends[own][0].y - ends[own][1].y)):
        source, target = ends[number]
        if source.x != target.x:
            sign, bow = np.sign(target.x - source.x), 0.0
            start, end = source.side(sign), target.side(-sign)
        else:
            sign, (top, bottom) = (
                1.0 if arrows[number].source.kind == "item" and uniquenesses else -1.0,
                sorted((source.y, target.y)),
            )
            start, end = (np.add(own.side(sign), [0.55 * (sign > 0), 0.0]) for own in ends[number])
            # It goes round the shorter curves beside it.
            inner = [
                own for x, above, below, own in bowed if x == source.x and above < bottom and top < below
            ]
            bow = max(inner, default=0.1) + _BOW
            bowed.append((source.x, top, bottom, bow))
        curves[number] = np.array([start, (start + end) / 2 + [sign * bow, 0.0], end])
    return [curves[number] for number in range(len(ends))]


def _along(curve: Floats, shares: Floats) -> Floats:
    return np.asarray(np.column_stack([(1 - shares) ** 2, 2 * shares * (1 - shares), shares**2]) @ curve)


def _best_share(arrow: Arrow, crossing: bool) -> float:
    """Return how far along an arrow its number reads best: a main loading's near its item, and others apart."""
    return 0.5 if arrow.mutual or arrow.target.kind != "item" else 0.3 if crossing else 0.78


def _spots(curves: list[Floats], wanted: list[float], places: Iterable[_Place]) -> list[Floats]:
    """Find a place on each arrow for its number: clear of the nodes and the numbers before it, and of other arrows."""
    centres = [np.array([place.x, place.y]) for place in places]
    reaches = [(np.array([place.width, _OVAL]) + _NUMBER) / 2 for place in places]
    shares = np.linspace(0.02, 0.98, 97)
    lines, spots = np.array([_along(curve, shares) for curve in curves]), []
    lows, highs = lines.min(axis=1), lines.max(axis=1)
    for number, (best, line) in enumerate(zip(wanted, lines, strict=True)):
        depths = np.prod(np.maximum(1.0 - np.abs(line[:, None] - centres) / reaches, 0.0), axis=2)
        near = (lows < highs[number] + _NUMBER).all(axis=1) & (highs > lows[number] - _NUMBER).all(axis=1)
        near[number] = False
        across, down = (np.abs(line[:, None, None, i] - lines[near, ::2, i]) for i in range(2))
        crossed = ((across < _NUMBER[0] / 3) & (down < _NUMBER[1] / 2)).any(axis=2).sum(axis=1)
        costs = 100.0 * (np.sign(depths) + depths).sum(axis=1) + 0.15 * crossed + np.abs(shares - best)
        spots.append(line[costs.argmin()])
        centres.append(spots[-1])
        reaches.append(_NUMBER)
    return spots


def _draw_node(ax: Axes, node: Node, place: _Place) -> None:
    if node.kind == "factor":
        ax.add_artist(Ellipse((place.x, place.y), place.width, _OVAL, fc="#E8F1F8", ec=INK, lw=0.9, zorder=3))
    else:
        corner = place.x - place.width / 2, place.y - _BOX / 2
        ax.add_artist(Rectangle(corner, place.width, _BOX, fc="white", ec=INK, lw=0.7, zorder=3))
    name = canvas.label(node.name, _LONGEST[node.kind])
    ax.text(place.x, place.y, name, ha="center", va="center_baseline", size=FONT, color=INK, zorder=4)


def _draw_uniqueness(ax: Axes, place: _Place, share: float) -> None:
    x, y = place.side(1.0)
    head: dict[str, Any] = {"length_includes_head": True, "head_width": 0.04, "head_length": 0.05}
    ax.add_artist(FancyArrow(x + 0.2, y, -0.2, 0.0, width=0.004, color=GREY, lw=0.4, **head))
    ax.text(x + 0.24, y, fixed(share), va="center_baseline", size=FONT - 1, color="#555B63")


def _draw_arrow(ax: Axes, arrow: Arrow, curve: Floats, spot: Floats) -> None:
    colour = VERMILION if arrow.value < 0 else GREY if arrow.mutual else BLUE
    ax.add_artist(
        FancyArrowPatch(
            path=Path(curve, [Path.MOVETO, Path.CURVE3, Path.CURVE3]),
            arrowstyle="<|-|>" if arrow.mutual else "-|>",
            mutation_scale=8,
            color=colour,
            lw=0.5 + min(abs(arrow.value), 1.0),
            ls=(0, (4, 1.5)) if arrow.value < 0 else "-",
        )
    )
    behind = {"boxstyle": "square,pad=0.08", "fc": "white", "ec": "none"}
    ax.text(
        spot[0], spot[1], fixed(arrow.value), ha="center", va="center", size=FONT - 1, color=INK, bbox=behind
    )
