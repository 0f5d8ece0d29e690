"""Rows that give one answer to every rating item. Where some items are reversed, they make a factor of their own."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.data.ranges import FEWEST_ITEMS, MOST_RATINGS, SAMPLE_ROWS


@dataclass(frozen=True)
class UniformRows:
    """Where the rating items are in X, how many rows gave them all one answer, and whether those were left out."""

    ratings: list[int] = field(default_factory=list)
    count: int = 0
    dropped: bool = False


def find_ratings(columns: Mapping[int, Floats]) -> list[int]:
    """Return the columns of whole numbers on a scale of three to eleven points, whose top is that of several."""
    tops = {}
    for position, cells in columns.items():
        sample = cells[:: -(-len(cells) // SAMPLE_ROWS)]
        sample = sample[~np.isnan(sample)]
        if len(sample) and 2 <= np.ptp(sample) < MOST_RATINGS and not (sample % 1).any():
            tops[position] = sample.max()
    sharing = Counter(tops.values())
    return [position for position, top in tops.items() if sharing[top] >= FEWEST_ITEMS]


def flag_uniform(items: list[Floats], size: int) -> Bools:
    """Flag the rows that answer several of the items, and all of those alike."""
    rows, answer, answered = np.arange(size), np.full(size, np.nan), np.zeros(size)
    for item in items:
        if not len(rows):
            break
        cells = item[rows]
        alike = ~(np.abs(cells - answer) > 0.0)
        rows, answer, answered = (
            rows[alike],
            np.fmax(answer, cells)[alike],
            (answered + ~np.isnan(cells))[alike],
        )
    flags = np.zeros(size, bool)
    flags[rows] = answered >= FEWEST_ITEMS
    return flags
