"""Jumps between choices of anchor items, under a sparse prior on the differences between groups.

Raising a group's factor mean, and lowering its intercepts by the loadings, leaves the likelihood as it is. Along
that line the prior has a narrow peak wherever an item's intercept agrees with the other groups', and Hamiltonian
steps seldom pass from one peak to the next. Likewise, a common value has a peak at each cluster of groups.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import inlined, kernel
from bayesfa.kernels.variates import normal
from bayesfa.model.confirmatory.coordinates import Coordinates
from bayesfa.model.confirmatory.priors import Priors
from bayesfa.model.confirmatory.table import FIXED, PATH
from bayesfa.samplers.confirmatory.density import (
    DIFFERENCES,
    POSITION,
    VALUES,
    Density,
    difference,
    learned_values,
    mixture,
)

_TRIES = 12


class Ridges(NamedTuple):
    """Lines along which the likelihood is constant."""

    ends: Ints  # (ridge + 1, 2): where each one's moves and members begin
    moves: Ints  # (move, 3): a coordinate, a sign, and the entry whose value is its slope, or FIXED for one
    members: Ints  # of the differences, those that a ridge changes


def find_ridges(coordinates: Coordinates, priors: Priors) -> Ridges:
    """Return a ridge for each common value, and for each factor mean that trades only against near intercepts."""
    table, size = coordinates.table, len(coordinates.table.names)
    member_of = np.cumsum(coordinates.common != FIXED) - 1 + len(priors.cross_loadings.members)
    intercept = dict(
        zip(table.row[:size][table.intercept[:size]], np.flatnonzero(table.intercept), strict=False)
    )
    uses, later = np.bincount(coordinates.index[table.free]), size * np.arange(1, table.n_groups)
    ridges: list[tuple[list[tuple[int, int, int]], Ints]] = []
    for common in np.unique(priors.differences.centres) if table.n_groups > 2 else ():
        ridges.append(([(common, 1, FIXED)], member_of[coordinates.common == common]))
    for node in table.factor_order:
        paths = np.flatnonzero((table.kind[:size] == PATH) & (table.column[:size] == node))
        if node not in intercept or not table.on_variable[paths].all():
            continue
        means, items = later + intercept[node], np.array([intercept[row] for row in table.row[paths]])
        own_means = table.free[means].all() and (uses[coordinates.index[means]] == 1).all()
        if not own_means or (coordinates.common[later[:, None] + items] == FIXED).any():
            continue
        own = [
            [
                (coordinates.index[mean], 1, FIXED),
                *zip(coordinates.index[at + items], -np.ones_like(items), at + paths, strict=True),
            ]
            for mean, at in zip(means, later, strict=True)
        ]
        ridges += [(line, member_of[at + items]) for line, at in zip(own, later, strict=True)]
        if table.n_groups > 2:  # the first group's mean is fixed, so all the others move in its place
            common = zip(coordinates.common[items], -np.ones_like(items), paths, strict=True)
            every = member_of[np.r_[0, later][:, None] + items].ravel()
            ridges.append(([*(move for line in own for move in line), *common], every))
    ridges *= priors.differences.prior.sparse
    return Ridges(
        np.cumsum([(0, 0), *((len(line), len(changed)) for line, changed in ridges)], axis=0),
        np.array([move for line, _ in ridges for move in line], np.intp).reshape(-1, 3),
        np.array([member for _, changed in ridges for member in changed], np.intp),
    )


@inlined
def _slide(density: Density, ridges: Ridges, ridge: int, point: Floats, distance: float) -> float:
    """Move along a ridge, and return the part of the log prior that changes along it."""
    height, prior = 0.0, density.shrinkages[DIFFERENCES]
    for move in range(ridges.ends[ridge, 0], ridges.ends[ridge + 1, 0]):
        i, sign, entry = ridges.moves[move, 0], ridges.moves[move, 1], ridges.moves[move, 2]
        point[POSITION, i] += distance * sign * (1.0 if entry == FIXED else point[VALUES, entry])
        height -= 0.5 * density.precision[i] * point[POSITION, i] ** 2
    scale, inclusion = learned_values(density, DIFFERENCES, point)
    for member in range(ridges.ends[ridge, 1], ridges.ends[ridge + 1, 1]):
        height += mixture(difference(density, ridges.members[member], point), prior, scale, inclusion)[0]
    return height


@kernel
def jump_anchors(rng: Generator, density: Density, ridges: Ridges, point: Floats) -> None:
    """Take Metropolis steps along each ridge, as wide as the slab. The point's other rows go stale."""
    for ridge in range(len(ridges.ends) - 1):
        height = _slide(density, ridges, ridge, point, 0.0)
        for _ in range(_TRIES):
            distance = density.shrinkages[DIFFERENCES, 0] * normal(rng)
            new_height = _slide(density, ridges, ridge, point, distance)
            if new_height > height - rng.standard_exponential():
                height = new_height
            else:
                _slide(density, ridges, ridge, point, -distance)
