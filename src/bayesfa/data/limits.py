"""Detection limits, and the log scale on which such measurements are usually modelled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bayesfa.arrays import Bools, Floats
from bayesfa.data.codes import is_false_zero
from bayesfa.data.source import Source
from bayesfa.dialect import setting


@dataclass(frozen=True)
class Limit:
    """A lower (side -1) or upper (side 1) limit on a column: one `value`, or those in column `holder`.

    If it is `strict`, a cell that equals it was measured. That is None while a stream's later rows may settle it.
    """

    position: int
    side: int
    value: float = 0.0
    holder: int | None = None
    strict: bool | None = False

    def bounds(self, source: Source) -> Floats:
        """Return each row's limit, which is NaN where the row has none."""
        if self.holder is not None:
            return source.number_column(self.holder)
        return np.broadcast_to(self.value, len(source))


def censor(
    values: Floats, source: Source, limits: Sequence[Limit], places: Mapping[int, int]
) -> NDArray[np.int8] | None:
    """Move cells at or beyond a limit onto it, in place, and return their sides if there are any."""
    if not limits:
        return None
    side = np.zeros(values.shape, dtype=np.int8)
    opposite: dict[int, Floats] = {}
    for limit in limits:
        bounds, place = limit.bounds(source), places[limit.position]
        if limit.position in opposite:
            crossed = limit.side * (bounds - opposite[limit.position]) <= 0
            if crossed.any():
                where = source.cell(int(crossed.argmax()), limit.position)
                raise ValueError(f"The lower limit is not below the upper limit in {where}.")
        opposite[limit.position] = bounds
        cells = values[:, place]
        beyond, equal = _compare(cells, bounds, limit.side)
        beyond |= equal & (not limit.strict)
        cells[beyond] = bounds[beyond]
        side[beyond, place] = limit.side
        if limit.strict is None:
            side[equal, place] = 2 * limit.side
    return side if side.any() else None


def fills_beyond(limit: Limit, source: Source) -> Floats:
    """Return the cells beyond a fixed limit. A column of limits has none that count."""
    if limit.holder is not None:
        return np.empty(0)
    cells = source.number_column(limit.position)
    return cells[_compare(cells, limit.bounds(source), limit.side)[0]]


def learn_limit(limit: Limit, fills: Floats) -> Limit:
    """Make a limit strict if the column marks its unmeasured cells by one fill beyond it, like limit / sqrt(2)."""
    return replace(limit, strict=bool(len(fills) > 1 and np.ptp(fills) == 0.0))


def logarithm(cells: Floats, source: Source, position: int) -> Floats:
    """Return the logarithm of a column, which must be positive where it is observed."""
    invalid = (cells <= 0) | is_false_zero(cells)
    if invalid.any():
        row = int(invalid.argmax())
        raise ValueError(
            f"{setting('log_transform')} needs positive values, but found {min(cells[row], 0):g} in "
            f"{source.cell(row, position)}. If that stands for a value too small to measure, give the column "
            "a positive lower limit."
        )
    return np.log(cells)


def _compare(cells: Floats, bounds: Floats, side: int) -> tuple[Bools, Bools]:
    """Flag the cells beyond a limit, and those at it. A cell of 0.07 stored as float32 is at a limit of 0.07."""
    with np.errstate(over="ignore"):
        equal = (cells == bounds) | (cells == bounds.astype(np.float32))
    return (side * (cells - bounds) > 0) & ~equal, equal
