"""The state of latent cells: values that are known only to lie in an interval.

A missing cell's interval is the whole line, a censored cell's ends at its limit, and an ordinal cell's lies
between two thresholds. Cells of one variable that share an interval form a group.

Compiled code reads this file's constants and tuples. Naming `bayesfa.kernels` puts it in their cache key.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesfa.arrays import Floats, Ints
from bayesfa.data.problem import Problem
from bayesfa.samplers.gibbs.scores import Conditional, Rows, make_rows

MEAN_VARIANCE = 100.0
"""The prior variance of a variable's mean about a rough estimate, over the variable's own variance."""
THRESHOLD_VARIANCE = 9.0
"""Thresholds are, a priori, a sorted sample from a normal with this variance."""


class Groups(NamedTuple):
    """The groups of cells, which chains share. An ordinal variable's first groups are its levels."""

    rows: NDArray[np.int32]  # of every latent cell, group after group
    first_cell: Ints  # of each group, and then the total
    first_group: Ints  # of each variable
    first_cut: Ints  # of each variable
    bounds: Floats  # (groups, 2); those of an ordinal level come from the thresholds instead
    limits: Floats  # of each censored cell, in the order of `rows`; empty if there is none


class Latent(NamedTuple):
    groups: Groups
    values: Floats  # (variables, rows)
    thresholds: Floats
    coordinates: Floats  # (variables, rank): of the values in the basis
    deviation: Floats  # (variables, rank): the mean's standardized distance from its conditional mean
    mean_variance: Floats  # a priori, of each variable's coordinates
    extra_sweeps: Ints  # one number: of the collapsed rows, between draws of the cells
    root: Rows  # this and the rest are work space
    given: Conditional
    means: Floats
    transposed: Floats
    moments: Floats


def group_cells(problem: Problem) -> Groups:
    """Sort the latent cells into groups."""
    rest, first = problem.rest, problem.data.shape[1] - len(problem.rest)
    members, bounds, limits, first_group = [], [], [], [0]
    for j, (values, levels) in enumerate(zip(rest.values.T, rest.levels, strict=True)):
        own = [(values == level, (0.0, 0.0)) for level in range(levels)]
        if rest.side is not None:
            # A censored group's bounds are relative to each cell's own limit.
            own += [(rest.side[:, j] < 0, (-np.inf, 0.0)), (rest.side[:, j] > 0, (0.0, np.inf))]
        own.append((np.isnan(values), (-np.inf, np.inf)))
        for index, (mask, interval) in enumerate(own):
            if index < levels or mask.any():
                members.append((first + np.flatnonzero(mask)).astype(np.int32))
                bounds.append(interval)
                if rest.side is not None:
                    limits.append(np.where(rest.side[mask, j] != 0, values[mask], 0.0))
        first_group.append(len(members))
    return Groups(
        np.concatenate(members),
        np.cumsum([0, *map(len, members)]),
        np.array(first_group),
        np.cumsum([0, *np.maximum(rest.levels - 1, 0)]),
        np.array(bounds),
        np.concatenate([np.zeros(0), *limits]),
    )


def can_collapse(problem: Problem, size: int) -> bool:
    """Tell whether the completed rows have a square root, with enough silent rows beside it."""
    return problem.variables + 2 * size <= problem.freedom and problem.variables <= problem.data.shape[1]


def start_latent(problem: Problem, groups: Groups, data: Floats, size: int) -> Latent:
    """Return a chain's latent state at the rough values in `data`, and take the design out of `data`."""
    values, coordinates = data.copy(), problem.data @ problem.basis.T
    data[:, : problem.basis.shape[1]] -= coordinates @ problem.basis
    width = problem.variables if can_collapse(problem, size) else 0
    return Latent(
        groups,
        values,
        problem.all_thresholds[problem.kept_cuts],
        coordinates,
        np.zeros_like(coordinates),
        MEAN_VARIANCE * (problem.freedom + len(problem.basis)) * problem.variance,
        np.zeros(1, np.intp),
        *make_rows(np.zeros((width, width)), np.zeros((0, width)), problem.freedom - width, size),
        np.zeros_like(coordinates),
        np.zeros((len(data), size)),
        np.zeros((np.diff(groups.first_group).max(), 8)),
    )
