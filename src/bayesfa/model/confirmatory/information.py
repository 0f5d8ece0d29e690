"""Information about the coordinates, kept group by group so that its cost is linear in the number of groups."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.model.confirmatory.coordinates import Coordinates
from bayesfa.model.confirmatory.moments import Implied, elements
from bayesfa.model.confirmatory.table import FIXED

_MOST_STEPS = 200


class InverseRoot(NamedTuple):
    """An upper triangular R whose R R' is the inverse of an information matrix.

    Its rows for a group's own coordinates are `own` in that group's columns, and `coupling` in the shared ones.
    The last of `own` is the shared coordinates' block.
    """

    own: list[Floats]
    coupling: Floats

    def times(self, vector: Floats) -> Floats:
        """Return R @ vector."""
        result = np.concatenate([block @ part for block, part in self._parts(vector)])
        result[: len(self.coupling)] += self.coupling @ vector[len(self.coupling) :]
        return result

    def whiten(self, gradient: Floats) -> Floats:
        """Return R' @ gradient."""
        result = np.concatenate([block.T @ part for block, part in self._parts(gradient)])
        result[len(self.coupling) :] += self.coupling.T @ gradient[: len(self.coupling)]
        return result

    def block(self, group: int, rows: Ints) -> Floats:
        """Return some rows of R, which are a group's own or shared, without the other groups' columns."""
        own, shared, first = self.own[group], self.own[-1], sum(map(len, self.own[:group]))
        coupling = self.coupling[first : first + len(own)]
        square = np.block([[own, coupling], [np.zeros(coupling.T.shape), shared]])
        return square[np.where(rows < len(self.coupling), rows - first, rows - len(self.coupling) + len(own))]

    def variances(self) -> Floats:
        """Return the diagonal of R R'."""
        result = np.concatenate([np.square(block).sum(axis=1) for block in self.own])
        result[: len(self.coupling)] += np.square(self.coupling).sum(axis=1)
        return result

    def _parts(self, vector: Floats) -> list[tuple[Floats, Floats]]:
        ends = np.cumsum([len(block) for block in self.own])
        return [(block, vector[end - len(block) : end]) for block, end in zip(self.own, ends, strict=True)]


@dataclass(eq=False)
class Information:
    """A symmetric matrix in which the groups' own coordinates meet only through the shared ones.

    Row i of `own` begins at the first coordinate of i's group. `shared` has the last columns of every row.
    """

    coordinates: Coordinates
    own: Floats
    shared: Floats

    @classmethod
    def zeros(cls, coordinates: Coordinates) -> "Information":
        sizes = np.diff(coordinates.bounds)
        own = np.zeros((coordinates.bounds[-2], sizes[:-1].max()))
        return cls(coordinates, own, np.zeros((coordinates.size, sizes[-1])))

    def add(self, rows: Ints, columns: Ints, values: Floats) -> None:
        """Add to some elements. Both of a symmetric pair are to be given."""
        bounds = self.coordinates.bounds
        rows, columns, values = np.broadcast_arrays(rows, columns, values)
        last = columns >= bounds[-2]
        inside = ~last & (rows < bounds[-2])
        first = bounds[self.coordinates.owner[columns[inside]]]
        np.add.at(
            self.own.ravel(), rows[inside] * self.own.shape[1] + columns[inside] - first, values[inside]
        )
        np.add.at(
            self.shared.ravel(), rows[last] * self.shared.shape[1] + columns[last] - bounds[-2], values[last]
        )

    def add_diagonal(self, values: Floats) -> None:
        every = np.arange(self.coordinates.size)
        self.add(every, every, values)

    def add_differences(self, members: Ints, centres: Ints, precisions: Floats) -> None:
        """Add normal priors on some coordinates' differences from others, or from zero where those are FIXED."""
        self.add(members, members, precisions)
        own, centre, weight = (array[centres != FIXED] for array in (members, centres, precisions))
        self.add(np.r_[centre, own, centre], np.r_[centre, centre, own], np.r_[weight, -weight, -weight])

    def add_group(self, group: int, matrix: Floats, implied: Implied, total: Bools) -> None:
        """Add information about a group's elements, where the coordinates give the `total` variances whole."""
        coordinates = self.coordinates
        if total.any():
            change = total_slopes(implied, coordinates, total)
            matrix = matrix + matrix[:, total] @ change
            matrix += change.T @ matrix[total]
        entries = coordinates.table.entries(group)
        free = np.flatnonzero(coordinates.table.free[entries])
        index, slope = coordinates.index[entries][free], coordinates.slope[entries][free]
        self.add(index[:, None], index, matrix[free][:, free] * np.outer(slope, slope))

    def blocks(self) -> list[tuple[Floats, Floats]]:
        """Return each group's own block, and its columns for the shared coordinates."""
        bounds = self.coordinates.bounds
        return [(self.own[a:b, : b - a], self.shared[a:b]) for a, b in pairwise(bounds[:-1])]

    def inverse_root(self) -> InverseRoot:
        """Factorize by eliminating each group's own coordinates in turn."""
        own, slopes, remainder = [], [], self.shared[len(self.own) :].copy()
        for block, columns in self.blocks():
            own.append(_inverse_root(block))
            whitened = own[-1].T @ columns
            remainder -= whitened.T @ whitened
            slopes.append(own[-1] @ whitened)
        own.append(_inverse_root(remainder))
        return InverseRoot(own, -np.vstack(slopes) @ own[-1])


def _inverse_root(matrix: Floats) -> Floats:
    if not matrix.size:
        return matrix.copy()
    return np.asarray(dtrtri(np.linalg.cholesky(matrix).T, lower=False)[0])


def total_slopes(implied: Implied, coordinates: Coordinates, total: Bools) -> Floats:
    """Return the rows for the `total` variances of J - I, where J is the elements' Jacobian in the entries."""
    which = elements(coordinates.table)
    inverse = implied.variance_slopes(which.row[total])
    change = -inverse @ implied.whole_slopes(which, which.row[total])
    change[:, total] += inverse
    return change


def fisher_scoring(
    objective: Callable[[Floats], tuple[float, Floats]],
    information: Callable[[Floats], Information],
    position: Floats,
    tolerance: float,
) -> Floats:
    """Climb an objective, which returns its gradient too, until a step promises less than `tolerance`."""
    height, gradient = objective(position)
    for _ in range(_MOST_STEPS):
        root = information(position).inverse_root()
        whitened = root.whiten(gradient)
        step, promise = root.times(whitened), 0.5 * whitened @ whitened
        for share in 0.5 ** np.arange(30):
            new_height, new_gradient = objective(position + share * step)
            if new_height > height + 0.2 * share * promise:
                position, height, gradient = position + share * step, new_height, new_gradient
                break
        else:
            break
        if promise < tolerance or share * promise < 0.01 * tolerance:
            break
    return position
