"""Rough values for cells that weren't observed exactly, one variable at a time."""

import numpy as np
from scipy.special import ndtri

from bayesfa.arrays import Floats, Ints
from bayesfa.data.cells import ABOVE, Cells, truncated_moments

_CENSORING_STEPS = 12


def fill_in(data: Floats, basis: Floats, rest: Cells, residual_df: int) -> tuple[Floats, Floats, Floats]:
    """Turn `data` (variables, rows), whose last rows are `rest`, into residuals with no gaps, in place.

    Returns the coordinates in the basis that were taken out, the residual variances, and the ordinal cuts.
    """
    first = data.shape[1] - len(rest)
    missing, censored = np.ascontiguousarray(rest.missing.T), rest.censored
    hidden_squares, cuts = np.zeros(len(data)), [np.zeros(0)]
    for j in np.flatnonzero(rest.levels):
        seen = first + np.flatnonzero(~missing[j])
        own_cuts, data[j, seen] = _normal_scores(rest.codes[seen - first, j].astype(np.intp), rest.levels[j])
        cuts.append(own_cuts)
    data[:, first:][missing] = 0.0
    # Least squares on each variable's observed cells.
    coordinates, gappy = data @ basis.T, np.flatnonzero(missing.any(axis=1))
    for j in gappy:
        absent = basis[:, first:].compress(missing[j], axis=1)
        coordinates[j] = np.linalg.pinv(np.eye(len(basis)) - absent @ absent.T, 1e-10) @ coordinates[j]
    coordinates[rest.levels > 0] = 0.0
    step = 1 + 2**20 // max(data.shape[1], 1)
    for top in range(0, len(data), step):
        data[top : top + step] -= coordinates[top : top + step] @ basis
    data[:, first:][missing] = 0.0
    observed = np.maximum(residual_df - missing.sum(axis=1), 1)
    for j in np.flatnonzero(censored.any(axis=0)):
        side = np.where(rest.codes[:, j] == ABOVE, 1, -1) * censored[:, j]
        shift, hidden_squares[j] = _fill_censored(data[j], basis, side, observed[j])
        data[j] -= shift @ basis
        data[j, first:][missing[j]] = 0.0
        coordinates[j] += shift
    variance = (np.einsum("ij,ij->i", data, data) + hidden_squares) / observed
    return coordinates, np.where(rest.levels > 0, 1.0, variance), np.concatenate(cuts)


def _normal_scores(positions: Ints, levels: int) -> tuple[Floats, Floats]:
    """Return the cuts that give a standard normal these levels' shares, and each cell's median between them."""
    shares = (np.bincount(positions, minlength=levels) + 0.5) / (len(positions) + 0.5 * levels)
    upto = np.cumsum(shares)
    return ndtri(upto[:-1]), ndtri(upto - 0.5 * shares)[positions]


def _fill_censored(values: Floats, basis: Floats, side: Ints, residual_df: int) -> tuple[Floats, float]:
    """Move censored cells to their expectations under a censored normal regression, fitted roughly by EM.

    Returns the regression's coordinates, and the sum of the censored cells' variances.
    """
    cells = len(values) - len(side) + np.flatnonzero(side)
    sign, limits, local = side[side != 0], values[cells], basis[:, cells]
    hidden = 0.0
    for _ in range(_CENSORING_STEPS):
        coordinates = basis @ values
        spread = np.sqrt(
            np.maximum(values @ values - coordinates @ coordinates + hidden, 1e-300) / residual_df
        )
        mean = coordinates @ local
        beyond = np.clip(sign * (limits - mean) / spread, -30.0, 30.0)
        excess, removed = truncated_moments(beyond, np.full_like(beyond, np.inf))
        values[cells] = limits + sign * spread * (excess - beyond)
        hidden = spread**2 * np.sum(1.0 - removed)
    return basis @ values, hidden
