"""The groups' rows in common working units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.data.reduction import Reduced
from bayesfa.model.confirmatory.coordinates import Units
from bayesfa.model.confirmatory.spec import ConfirmatorySpec


@dataclass(frozen=True, eq=False)
class WorkingData:
    """Cross-products of [design, variables], by group, and the rows that have latent cells.

    `complete` is of the other rows alone, and `rough` of all, with rough values in those cells. Each of `rests`
    has no complete rows, and its basis is the working design itself.
    """

    units: Units
    complete: Floats
    rough: Floats
    rests: dict[int, Problem]


def working_data(groups: Sequence[Reduced], pooled: Problem, spec: ConfirmatorySpec) -> WorkingData:
    """Put the groups in the units of `pooled`, which is the problem of their rows one group after another."""
    table = spec.table
    q, sizes = len(table.terms), [len(group.rest) for group in groups]
    design = np.vstack([part for own in groups for part in (own.root[:, :q], own.rest.design)])
    count = design[:, 0] @ design[:, 0]
    mean = design[:, 0] @ design / count
    spread = np.linalg.norm(design - design[:, :1] * np.r_[0.0, mean[1:]], axis=0) / np.sqrt(count)
    # Free intercepts take up a shift of the covariates. Others are meant at zero of those that the text names, as in
    # lavaan, and at the average of the rest, so that no result depends on their origin or their reference category.
    origin = np.r_[0.0, mean[1:]] * (table.has_free_intercepts | np.isin(table.terms, spec.adjusting_terms))
    units = Units(mean @ pooled.offset, pooled.unit, origin, np.where(spread > 0.0, spread, 1.0))

    def working(rows: Floats) -> Floats:
        shift, scale = np.r_[origin, units.centre][: rows.shape[1]], np.r_[units.spread, units.scale]
        return np.asarray((rows - rows[:, :1] * shift) / scale[: rows.shape[1]])

    complete = np.array([own.T @ own for own in (working(group.root) for group in groups)])
    rough, rests = complete.copy(), {}
    for number, (group, end) in enumerate(zip(groups, np.cumsum(sizes), strict=True)):
        cells = group.rest
        if len(cells):
            continuous = cells.levels == 0
            values = (cells.values - units.centre[continuous]) / units.scale[continuous]
            fitted = (cells.design - mean) @ pooled.offset / units.scale
            rows = np.hstack([working(cells.design), pooled.rough_values[end - len(cells) : end] + fitted])
            rough[number] += rows.T @ rows
            rests[number] = replace(
                pooled,
                data=np.zeros((len(continuous), 0)),
                basis=np.zeros((q, 0)),
                rest=replace(cells, values=values, design=rows[:, :q]),
                rough_values=rows[:, q:].astype(np.float32),
            )
    # An ordinal variable whose residual variance is one is taken to have about as much again in common.
    wider = np.isin(
        np.arange(len(table.variables)),
        table.row[table.on_ordinal & table.variance & ~table.free & ~table.total],
    )
    return WorkingData(
        replace(units, scale=units.scale * np.where(wider, np.sqrt(2.0), 1.0)), complete, rough, rests
    )
