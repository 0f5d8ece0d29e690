"""Finding values that can't be real: codes for a missing answer, and typing slips.

Being far from the other values is not enough, since real data have heavy tails. A value is suspect when that gap
comes with other evidence: how it is written, a rating scale that it leaves, or a row that is otherwise ordinary.
`benchmarks/cell_check.py` measures the thresholds on real tables.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.codes import looks_like_code
from bayesfa.data.ranges import FEWEST_ITEMS, MOST_RATINGS, Ranges, are_ends_in_use, decimals

_FEWEST_VALUES = 10
_MOST_SUSPECTS = 6  # distinct values at one end of a column
_BLOCK_CELLS = 1 << 16
_USUAL_SCALES = ((1, 4), (1, 5), (1, 6), (1, 7))
_OUTER = 20
_LONG = 100_000  # rows
_LEAST_GAP = 0.3
_CODE_GAPS = (2.0, 1.0, 0.45)  # for a value that occurs once, twice, and more often
_SLIP_GAP, _LEAST_SLIP_GAP = 5.0, 1.5


class Suspect(NamedTuple):
    """A value of a column, and why it is doubted."""

    place: int
    value: float
    reason: str


class Bulk(NamedTuple):
    """One column's entries of `Ranges`, for the values that a candidate is compared with."""

    low: float
    high: float
    mean: float
    spread: float
    decimals: float
    rating: float
    count: float  # type: ignore[assignment]

    def gap(self, value: float) -> float:
        """Return how far outside a value lies, as a multiple of the range."""
        return max(value - self.high, self.low - value) / (self.high - self.low)


def suspects_within(values: Floats, outline: Floats, ranges: Ranges, leniency: Floats) -> list[Suspect]:
    """Return the values that don't belong among the others of their column.

    `outline` has a sample of the rows and each column's extremes, and rules out most columns without a pass over
    them. `leniency` multiplies the gap that makes a slip.
    """
    ordered = np.sort(outline, axis=0)
    found: list[Suspect] = []
    blocks = np.array_split(ordered, 1 + min(ordered.size // _BLOCK_CELLS, ordered.shape[1] - 1), axis=1)
    places = np.flatnonzero(np.concatenate([_has_gap(block) for block in blocks]))
    scales = _rating_scales(ordered) if len(places) else {}
    for place in map(int, places):
        levels = np.unique(ordered[:, place])
        low, high = scales.get(place, (-np.inf, np.inf))
        is_off_scale = ((levels < low - 1) | (levels > high + 1)).any()
        if not (is_off_scale or any(starmap(_deserves_a_look, _candidates(levels)))):
            continue
        column = np.array(values[:, place])
        if is_off_scale and (batch := _off_scale(column, place, low, high)):
            found += batch
            continue
        # Only the ends matter, so a long column need not be sorted.
        inner = levels[~np.isnan(levels)][[min(_OUTER, len(levels) // 2 - 1), -min(_OUTER, len(levels) // 2)]]
        levels = np.union1d(levels, column[(column < inner[0]) | (column > inner[1])])
        while batch := _furthest(values, column, levels, place, ranges, leniency[place]):
            found += batch
            levels = np.setdiff1d(levels, [suspect.value for suspect in batch])
    return found + _same_codes_elsewhere(found, ordered)


def _same_codes_elsewhere(found: list[Suspect], ordered: Floats) -> list[Suspect]:
    """Once a value is a code in two columns, it needs only to stand apart in the others."""
    known = {(suspect.place, suspect.value) for suspect in found}
    codes = [value for value, columns in Counter(value for _, value in known).items() if columns > 1]
    more = []
    for place in map(int, np.flatnonzero(np.isin(ordered, codes).any(axis=0))):
        levels = np.unique(ordered[:, place])
        rest = levels[~np.isin(levels, codes) & ~np.isnan(levels)]
        if len(rest) > 1:
            margin = max(0.1 * np.ptp(rest), 1.5 * np.diff(rest).min())
            apart = levels[
                np.isin(levels, codes) & ((levels < rest[0] - margin) | (levels > rest[-1] + margin))
            ]
            more += [
                Suspect(place, float(code), _outside(*rest[[0, -1]]))
                for code in apart
                if (place, code) not in known
            ]
    return more


def _outside(low: float, high: float, which: str = "other") -> str:
    return f"the {which} values run from {low:.6g} to {high:.6g}"


def suspects_beyond(
    values: Floats, extremes: Floats, places: Ints, ranges: Ranges, leniency: Floats
) -> list[Suspect]:
    """Return the values in some columns of new rows that don't belong with those that were fitted.

    The `extremes` of groups of a long table's rows spare a pass over a column whose tail is merely long.
    """
    found = []
    for place in map(int, places):
        bulk = Bulk(*(getattr(ranges, name)[place] for name in Bulk._fields))
        # New rows reach further into a tail, and more so if they are many.
        allowance = 2 * max(len(values) / bulk.count, 1) * leniency[place]
        if len(values) > _LONG and not any(
            _is_code(value, 3, bulk) or _is_slip(value, bulk, allowance)
            for value in extremes[:, place].tolist()
            if bulk.gap(value) > 0.1
        ):
            continue
        column = values[:, place]
        rows = np.flatnonzero((column < bulk.low) | (column > bulk.high))
        levels, first, counts = np.unique(column[rows], return_index=True, return_counts=True)
        for at in np.argsort(-np.abs(levels - bulk.mean))[: 2 * _MOST_SUSPECTS]:
            value, support = float(levels[at]), _support(values[rows[first[at]]], place, ranges)
            if _is_code(value, counts[at], bulk) or _is_slip(value, bulk, support * allowance):
                found.append(Suspect(place, value, _outside(bulk.low, bulk.high, "fitted")))
    return found


def _is_code(value: float, repeats: int, bulk: Bulk) -> bool:
    """Tell whether a value is off a rating scale, or is written as a code and stands apart."""
    gap = bulk.gap(value)
    steps = gap * (bulk.high - bulk.low)
    if bulk.rating and steps >= 2:
        is_next_code = value in (7, 8) and 1 < repeats < 0.2 * bulk.count and bulk.high - bulk.low > 2
        if looks_like_code(value) or is_next_code or (abs(value) > 10 and gap > 1):
            return True
    # Codes are chosen to be impossible: negative, or well above the largest value.
    if not looks_like_code(value) or 0 < value < 1.25 * bulk.high or (steps < 2 and bulk.decimals <= 0):
        return False
    if 0 < value < 10 and repeats == 1 and bulk.decimals <= 0:
        return False  # one 9 is within reach of a count
    is_nines = set(f"{value:.7g}") <= set("-.9")
    is_impossible = value < 0 <= bulk.low
    factor = 0.7 if is_nines and is_impossible else 1 if is_nines or is_impossible else 3
    return gap >= _CODE_GAPS[min(repeats, 3) - 1] * factor


def _is_slip(value: float, bulk: Bulk, leniency: float) -> bool:
    """Weigh a value's gap against how heavy the column's tail is without it."""
    tail = abs((bulk.high if value > bulk.high else bulk.low) - bulk.mean) / bulk.spread
    digits = f"{abs(value):f}"
    # A lost decimal mark or an extra zero leaves a round number, and a bouncing key a digit twice.
    zeros = bulk.decimals - decimals(np.array([value]))[0]
    mistyping = 6 if zeros > 1 else 3 if zeros > 0 or digits[0] == digits[1] else 1
    few = max(50 / bulk.count, 1) ** 2  # a small sample has seen little of its tail
    needed = _SLIP_GAP * leniency * max(tail / 2, 1) ** 0.8 * few / mistyping
    matters = abs(value - bulk.mean) > bulk.spread * np.sqrt(0.1 * min(bulk.count, 1e5))
    return bool(bulk.gap(value) > max(needed, _LEAST_SLIP_GAP) and matters)


def _support(row: Floats, place: int, ranges: Ranges) -> float:
    """Return how much more of a gap is allowed where the row is extreme in another column too, as a real giant
    is, and where most of the table's columns have heavy tails.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = np.abs(row - ranges.mean) / ranges.spread
        # The spread includes the row itself, which would cap its score.
        scores /= np.sqrt(np.maximum(1 - scores**2 / ranges.count, 0.01))
    scores[place] = 0.0
    ordinary = max(2.0, np.sqrt(2 * np.log(len(row))) - 0.3)
    return float(
        np.clip(scores[np.isfinite(scores)].max() / ordinary, 1, 15) ** 1.7
        * max(ranges.typical_tail / 6, 1) ** 2
    )


def _has_gap(ordered: Floats) -> Bools:
    """Tell which columns of sorted values have a step which is long beside the range on one side of it."""
    low, high = ordered[0], np.fmax.reduce(ordered)
    steps = np.diff(ordered, axis=0)
    with np.errstate(invalid="ignore"):
        rest = np.where(
            2 * np.arange(len(steps))[:, None] > np.isfinite(steps).sum(axis=0),
            ordered[:-1] - low,
            high - ordered[1:],
        )
        is_long = (
            (steps > _LEAST_GAP * rest)
            | (steps > 0.5 * (high - low))
            | ((steps >= 2) & (rest < MOST_RATINGS))
        )
    return np.asarray(is_long.any(axis=0))


def _candidates(levels: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield the ways to cut a few values, nearest first, off one end of a column's levels, and what remains."""
    levels = levels[~np.isnan(levels)]
    for count in range(min(_MOST_SUSPECTS, len(levels) - 2), 0, -1):
        yield levels[-count:], levels[:-count]
        yield levels[count - 1 :: -1], levels[count:]


def _deserves_a_look(cut: Floats, rest: Floats) -> bool:
    span, distance = rest[-1] - rest[0], max(cut[0] - rest[-1], rest[0] - cut[0])
    return bool(
        distance > _LEAST_SLIP_GAP * span or (distance > _LEAST_GAP * span and looks_like_code(cut[0]))
    )


def _rating_scales(ordered: Floats) -> dict[int, tuple[float, float]]:
    """Return the ends of each item's scale: a short run of whole numbers that is usual, or that several share."""
    seen = np.isfinite(ordered).sum(axis=0)
    few = np.flatnonzero(
        (seen > 0) & ((np.diff(ordered, axis=0) > 0).sum(axis=0) < MOST_RATINGS + _MOST_SUSPECTS)
    )
    scales = {}
    for place in few:
        levels, counts = np.unique(ordered[: seen[place], place], return_counts=True)
        runs = np.split(np.arange(len(levels)), np.flatnonzero(np.diff(levels) != 1) + 1)
        run = max(runs, key=lambda run: (len(run) > 1, counts[run].sum()))
        low, high = float(levels[run[0]]), float(levels[run[-1]])
        if 1 < len(run) <= MOST_RATINGS and are_ends_in_use(ordered[:, place], low, high):
            scales[int(place)] = low, high
    # Nobody may have chosen the lowest level of some items.
    tops = Counter(high for _, high in scales.values())
    return {
        place: ends
        for place, ends in scales.items()
        if tops[ends[1]] >= FEWEST_ITEMS or ends in _USUAL_SCALES
    }


def _off_scale(column: Floats, place: int, low: float, high: float) -> list[Suspect]:
    """Return an item's values that are off its scale, if they don't look like the tail of a count."""
    levels, counts = np.unique(column[(column < low - 1) | (column > high + 1)], return_counts=True)
    bulk = Bulk(low, high, np.nan, np.nan, 0, 1, len(column))
    codes = [_is_code(float(level), count, bulk) for level, count in zip(levels, counts, strict=True)]
    if len(levels) > 2 * _MOST_SUSPECTS or 2 * sum(codes) <= len(codes):
        return []
    return [Suspect(place, float(level), _outside(low, high)) for level in levels]


def _furthest(
    values: Floats, column: Floats, known: Floats, place: int, ranges: Ranges, leniency: float
) -> list[Suspect]:
    """Return the largest group of suspects at one end of a column's `known` values."""
    for cut, levels in _candidates(known):
        if not _deserves_a_look(cut, levels):
            continue
        low, high, value = float(levels[0]), float(levels[-1]), float(cut[0])
        rest, rows = (
            column[(column >= low) & (column <= high)],
            np.flatnonzero((column >= cut.min()) & (column <= cut.max())),
        )
        if len(rest) < _FEWEST_VALUES:
            continue
        bulk = Bulk(low, high, rest.mean(), rest.std(), ranges.decimals[place], 0, len(rest))
        # Most of a column may be codes, but not most of one that has just a few values.
        is_plausible = all(map(looks_like_code, cut)) and (len(rows) < len(rest) or len(levels) > 4)
        is_code = is_plausible and _is_code(value, len(rows), bulk)
        if not is_code and (len(rows) <= 2 or (len(cut) == 1 and len(levels) >= _FEWEST_VALUES)):
            support = float(np.median([_support(values[row], place, ranges) for row in rows[:5]]))
            is_code = _is_slip(value, bulk, support * leniency * (5 if len(rows) > 1 else 1))
        if is_code:
            return [Suspect(place, float(level), _outside(low, high)) for level in cut]
    return []


def disguised_codes(sample: Floats, ranges: Ranges) -> list[Suspect]:
    """Return the ends of rating scales that aren't answers, such as 0 for "skipped" or 6 for "don't know".

    People who really choose an end are, on the related items, further out than those who choose the level next
    to it. People who skip an item are ordinary on the others, or skip them all.
    """
    found = []
    is_short = (ranges.rating > 0) & (ranges.high - ranges.low >= 2)
    for low, high in set(zip(ranges.low[is_short], ranges.high[is_short], strict=True)):
        places = np.flatnonzero(is_short & (ranges.low == low) & (ranges.high == high))
        items = sample[:, places[:100]]
        for end, inwards in ((low, 1), (high, -1)):
            if high - low > 2:
                is_code = _is_no_answer(items, end, end + inwards)
            else:
                is_code = (end, inwards) == (0, 1) and _zero_is_no_answer(items)
            if len(places) >= FEWEST_ITEMS and is_code:
                reason = f"people who have it don't answer like those with {end + inwards:g}"
                found += [Suspect(int(place), float(end), reason) for place in places]
    return found


def _zero_is_no_answer(items: Floats) -> bool:
    """Tell whether 0 is the rarest of 0, 1 and 2, and goes with more 2s on the related items than 1 does.

    Zeros on those other items don't count, since people who skip one item skip others.
    """
    zeros, ones, twos = (items == level for level in range(3))
    if not _FEWEST_VALUES <= zeros.sum() < min(ones.sum(), twos.sum()):
        return False
    answered = (ones | twos).astype(float)
    if zeros[~answered.any(axis=1)].sum() >= 0.95 * zeros.sum():
        return True
    scores = answered * (twos - twos.sum(axis=0) / np.maximum(answered.sum(axis=0), 1))
    relations = scores.T @ scores / np.maximum(answered.T @ answered, 1) * (1 - np.eye(items.shape[1]))
    weight = answered @ np.abs(relations)
    expected = scores @ relations / np.where(weight > 0, weight, np.inf)
    with_one = (expected * ones).sum(axis=0) / np.maximum(ones.sum(axis=0), 1)
    excess = ((expected - with_one) * zeros * (weight > 0)).sum(axis=1)
    return bool(excess.sum() > 3 * np.linalg.norm(excess - zeros.sum(axis=1) * excess.sum() / zeros.sum()))


def _is_no_answer(items: Floats, end: float, beside: float) -> bool:
    at_end = items == end
    is_blank = (at_end | np.isnan(items)).all(axis=1) & at_end.any(axis=1)
    if is_blank.sum() >= 3 and at_end[is_blank].sum() >= 0.95 * at_end.sum():
        return True
    items, at_end = items[~is_blank], at_end[~is_blank]
    at_next = items == beside
    if min(at_end.sum(), at_next.sum()) < 20:
        return False
    known = ~np.isnan(items)
    scores = np.nan_to_num(items - np.nansum(items, axis=0) / np.maximum(known.sum(axis=0), 1))
    gram = scores.T @ scores
    precision = np.linalg.inv(gram + (0.2 * gram.diagonal().mean() + 1.0) * np.eye(len(gram)))
    expected = (scores - scores @ precision / precision.diagonal()) * np.sign(end - beside)
    ends, nexts = expected[at_end], expected[at_next]
    errors = [part.std() / np.sqrt(len(part)) for part in (ends, nexts)]
    is_informative = nexts.mean() > 0.4 * expected.std()
    return bool(
        is_informative and ends.mean() < min(0.5 * nexts.mean(), nexts.mean() - 3.5 * np.hypot(*errors))
    )
