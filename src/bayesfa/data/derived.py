"""Columns that were computed from others: copies, totals and means, even if rounded.

Such a column has no noise of its own, so it would take a factor and distort the rest.
"""

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.data.collinearity import UNEXPLAINED, combinations, duplicates
from bayesfa.data.ranges import decimals, spread_rows

_MOST_COLUMNS = 500  # past which only copies are looked for
_FEWEST_ROWS = 10
_NEARLY = 0.25


def derived_in_rows(values: Floats) -> dict[int, list[int]]:
    """Return each derived column with those that it was made from."""
    sample = spread_rows(values)
    with np.errstate(invalid="ignore"):
        # A column that few rows have would leave no complete ones.
        usable = (np.fmax.reduce(sample) > np.fmin.reduce(sample)) & (np.isnan(sample).mean(axis=0) < 0.5)
    complete = ~np.isnan(sample).any(axis=1, where=usable)
    if complete.sum() < _FEWEST_ROWS:
        return {}
    sample = sample if complete.all() else sample[complete]
    places = np.flatnonzero(usable & (np.ptp(sample, axis=0) > 0))
    sample = sample if len(places) == sample.shape[1] else sample[:, places]
    unit = sample - sample.mean(axis=0)
    unit /= np.sqrt(np.einsum("ij,ij->j", unit, unit))
    if len(places) > min(_MOST_COLUMNS, len(sample) - _FEWEST_ROWS):
        # With few rows, columns of a few levels are equal by chance.
        pairs = (sorted(pair) for pair in duplicates(unit))
        found = {
            late: [early] for early, late in pairs if len(sample) > 50 or len(np.unique(sample[:, late])) > 8
        }
    else:
        correlations = unit.T @ unit
        found = combinations(correlations)
        left = np.setdiff1d(np.arange(len(places)), list(found))
        found |= _rounded(sample, correlations, left)
    named = {int(places[j]): places[parts].tolist() for j, parts in found.items()}
    if len(values) > len(sample):
        named = {j: parts for j, parts in named.items() if _holds_throughout(values[:, [*parts, j]])}
    return _unless_low_rank(named, len(places))


def derived_in_matrix(covariance: Floats, n_samples: int, rounding: float) -> dict[int, list[int]]:
    """Return the derived columns of a matrix, whose correlations were rounded to multiples of `rounding`."""
    places = np.flatnonzero(covariance.diagonal() > 0)
    if len(places) > min(_MOST_COLUMNS, n_samples - _FEWEST_ROWS):
        return {}
    scales = np.sqrt(covariance.diagonal()[places])
    # With few rows to a column, chance alone leaves as little unexplained as rounding does.
    tolerance = max(UNEXPLAINED, rounding if n_samples > 3 * len(places) else 0.0)
    found = combinations(covariance[np.ix_(places, places)] / np.outer(scales, scales), tolerance)
    return _unless_low_rank(
        {int(places[j]): places[parts].tolist() for j, parts in found.items()}, len(places)
    )


def _unless_low_rank(found: dict[int, list[int]], columns: int) -> dict[int, list[int]]:
    """If most columns follow from a few, none is to blame."""
    return dict(sorted(found.items())) if columns - len(found) >= max(3, len(found)) else {}


def _rounded(sample: Floats, correlations: Floats, left: Ints) -> dict[int, list[int]]:
    """Find the columns that are within rounding of a multiple of a sum of others, some perhaps reversed."""
    found: dict[int, list[int]] = {}
    spreads = sample.std(axis=0)
    while len(left) > 2:
        precision = np.linalg.inv(correlations[np.ix_(left, left)] + UNEXPLAINED * np.eye(len(left)))
        for at in np.argsort(-precision.diagonal())[: int((precision.diagonal() > 1 / _NEARLY).sum())]:
            weights = np.where(np.arange(len(left)) == at, 0.0, -precision[at] / spreads[left])
            parts = np.abs(weights) > 0.5 * np.abs(weights).max()
            if _is_rounded_sum(sample[:, left[at]], sample[:, left[parts]] * np.sign(weights[parts])):
                found[int(left[at])], left = left[parts].tolist(), np.delete(left, at)
                break
        else:
            break
    return found


def _is_rounded_sum(column: Floats, parts: Floats) -> bool:
    total, count = parts.sum(axis=1), parts.shape[1]
    if not np.ptp(total):
        return False
    slope = np.cov(total, column)[0, 1] / total.var(ddof=1)
    step, *steps = 10.0 ** -decimals(np.column_stack([column, parts])[:100]).clip(0).max(axis=0)
    # Parts with decimals may have been rounded after they were added up.
    slack = step + abs(slope) * sum(own for own in steps if own < 1)
    misfit = min(np.ptp(column - weight * total) for weight in (1, 1 / count, slope)) * (1 - 1e-9)
    if slack < 0.3 * column.std():
        return bool(misfit <= 1.25 * slack and (count > 1 or slack < 0.1 * column.std()))
    # So coarse a rounding fits some real items too, unless there are many rows and parts.
    return bool(misfit <= step and count >= 3 and len(column) >= 50 and len(np.unique(column)) >= 4)


def _holds_throughout(columns: Floats) -> bool:
    """Tell whether the last column follows the others in all complete rows, not just in a sample of them."""
    columns = columns[~np.isnan(columns).any(axis=1)]
    centred = columns - columns.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=0)
    gram = unit.T @ unit
    unexplained = 1 - gram[-1, :-1] @ np.linalg.lstsq(gram[:-1, :-1], gram[-1, :-1])[0]
    return bool(unexplained < (_NEARLY if len(gram) > 2 else 0.01))
