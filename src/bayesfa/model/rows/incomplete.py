"""Rows with missing, ordinal or censored cells, laid out for the compiled conditional."""

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.cells import Cells, edges
from bayesfa.data.table import Table
from bayesfa.kernels.lanes import LANES
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows import propagation
from bayesfa.model.rows.model import (
    SINGULAR,
    Conditional,
    fitted_variables,
    log_normalizers,
    noise_precision,
)

_UNBOUNDED = 1e100  # stands for infinity, but its square is finite


class IncompleteRows:
    """Conditions on any rows, under draws whose factors are independent."""

    def __init__(self, white: Parameters, prior: bool, covariance: bool, evidence: bool) -> None:
        self.shape = white.loadings.shape
        self.prior, self.covariance, self.evidence = prior, covariance, evidence
        self.fitted = fitted_variables(white)
        ends = np.clip(edges(white.thresholds), -_UNBOUNDED, _UNBOUNDED)
        noise = white.noise, noise_precision(white), log_normalizers(white)
        arrays = white.loadings, white.coefficients.mT, *noise, ends
        self.groups = [propagation.Draws(*group) for group in zip(*map(_in_lanes, arrays), strict=True)]

    def condition(self, table: Table) -> Conditional:
        """Return the distribution of the rows' factors."""
        (draws, variables, factors), rows, groups = self.shape, len(table), len(self.groups)
        cells, work = self._encode(table), propagation.make_work(variables, factors)
        mean = np.empty((groups, rows, factors, LANES))
        root = np.empty((groups, rows * self.covariance, factors, factors, LANES))
        evidence = np.empty((groups, rows * self.evidence, LANES))
        flat = 0.0 if self.prior else SINGULAR
        for g, group in enumerate(self.groups):
            propagation.condition(group, cells, work, flat, mean[g], root[g], evidence[g])
        if not self.prior:  # rounding can hide this kind of singularity from the test of pivots
            mean[:, (cells.lower >= 0).sum(axis=1) < factors] = np.nan
        return Conditional(*(_out_of_lanes(array)[:draws] for array in (mean, root, evidence)))

    def _encode(self, table: Table) -> propagation.Intervals:
        cells = Cells.from_table(table)
        anchors, lower, upper = cells.intervals()
        lower[cells.missing | ~self.fitted] = -1
        patterns = np.ascontiguousarray(np.packbits(lower == upper, axis=1))
        return propagation.Intervals(
            anchors,
            lower,
            upper,
            np.array(table.design, dtype=np.float64, order="C"),
            np.argsort(patterns.view(f"S{patterns.shape[1]}")[:, 0]),
        )


def _in_lanes(array: Floats) -> list[Floats]:
    """Cut draws into groups of eight on the last axis, repeating the last draw to fill the last group."""
    groups = np.arange(0, len(array), LANES)[:, None] + np.arange(LANES)
    return [np.moveaxis(array.take(group, axis=0, mode="clip"), 0, -1).copy() for group in groups]


def _out_of_lanes(array: Floats) -> Floats:
    """Join the groups on the first axis and the lanes on the last into one leading axis of draws."""
    return np.moveaxis(array, -1, 1).reshape(len(array) * LANES, *array.shape[1:-1])
