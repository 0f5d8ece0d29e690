"""What the columns of a design determine. One may be constant, or follow from others, as a region does from a site."""

from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats

_SINGULAR = 1e-11  # for columns of length one
_NEGLIGIBLE = 1e-6  # of a direction of length one


class Basis(NamedTuple):
    """An orthonormal basis for some columns."""

    vectors: Floats  # (row, rank)
    to_coefficients: Floats  # (column, rank), which the columns take to the vectors
    undetermined: Floats  # (direction, column), in which the coefficients can move with no effect on any row

    @property
    def identified(self) -> Bools:
        """Which columns' coefficients the rows determine."""
        return np.asarray(~self.undetermined.any(axis=0))


def orthonormalize(columns: Floats, intercept: int = 0) -> Basis:
    """Return a basis. Where the coefficients aren't determined, the `intercept` takes all that it can.

    So a constant covariate has a coefficient of zero, and no covariate's depends on the outcome's origin.
    """
    lengths, size = np.linalg.norm(columns, axis=0), columns.shape[1]
    is_zero = lengths == 0.0
    lengths[is_zero] = 1.0
    left, values, right = np.linalg.svd(columns / lengths, full_matrices=len(columns) < size)
    rank = int(np.sum(values > _SINGULAR))
    mapping, null = right[:rank].T / values[:rank], right[rank:]
    tidy = np.where(np.abs(null) < _NEGLIGIBLE, 0.0, null)
    if len(null) and rank:
        others = np.arange(size) != intercept
        mapping -= null.T @ np.linalg.lstsq(null.T[others], mapping[others])[0]
    mapping[is_zero] = 0.0
    return Basis(left[:, :rank], mapping / lengths[:, None], tidy / lengths)
