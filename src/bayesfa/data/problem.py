"""Reduced data in the units and the shape that inference works in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.cells import EXACT, Cells
from bayesfa.data.design import orthonormalize
from bayesfa.data.filling import fill_in
from bayesfa.data.reduction import Reduced
from bayesfa.data.roots import compact

_BLOCK_ROWS = 8192
_ENOUGH_ROWS = 20_000  # with a given pair of cells
_RIDGE = 1e-7  # so that a duplicated column leaves something

Units = Literal["each", "common", "given"]
"""Divide each variable by its own standard deviation, all by a common one, or by nothing."""


@dataclass(frozen=True)
class Problem:
    """What a sampler sees. Only the variables in `kept` take part; the others don't vary.

    A value in the data's units is design @ offset + unit * (its working value).

    Attributes
    ----------
    data : array of shape (variables, rows)
        A root of the complete rows' scatter. If `rest` is empty the design has been projected out, and
        data @ data.T is the residual scatter.
    basis : array of shape (rank, rows)
        The root's part of an orthonormal basis for the design. It has no rows if `rest` is empty.
    rest : Cells
        The rows with missing, ordinal or censored cells, in working units. Its design is their part of the basis.
    rough_values : array of shape (rows of `rest`, variables)
        Their exact values, and a guess within the interval of each other cell.
    residual_df : int
        The number of rows less the rank of the design.
    variance : array of shape (variables,)
        A rough residual variance, in working units.
    all_levels, all_thresholds : arrays
        The number of levels of every variable, kept or not, and rough cuts between those levels.
    to_coefficients : array of shape (terms, rank)
        Turns coordinates in the basis into coefficients of the design.
    """

    data: Floats
    basis: Floats
    rest: Cells
    rough_values: NDArray[np.float32]
    residual_df: int
    variance: Floats
    kept: Bools
    all_levels: Ints
    all_thresholds: Floats
    unit: Floats
    offset: Floats
    to_coefficients: Floats

    @property
    def variables(self) -> int:
        return len(self.data)

    @property
    def rank(self) -> int:
        """The number of terms in each variable's mean that a sampler has to draw."""
        return len(self.basis)

    @property
    def rows(self) -> int:
        """The number of rows that the root and the rest stand for."""
        return self.residual_df + self.rank

    @property
    def constant(self) -> Floats:
        """The coordinates in the basis of a column of ones, if there are ordinal variables and an intercept."""
        coordinates = self.rest.design.sum(axis=0)
        spanned = self.rest.levels.any() and np.allclose(self.rest.design @ coordinates, 1.0, rtol=1e-6)
        return np.asarray(coordinates * spanned)

    @property
    def latent(self) -> bool:
        """Whether any cell is missing, ordinal or censored."""
        return len(self.rest) > 0

    @property
    def kept_cuts(self) -> Bools:
        """Which of all the thresholds belong to variables that take part."""
        return np.repeat(self.kept, np.maximum(self.all_levels - 1, 0))

    @cached_property
    def filled_in(self) -> "Problem":
        """The complete problem that takes the rough values as observed: cheap, and fit for a start."""
        if not self.latent:
            return self
        root = np.vstack([self.basis, self.data]).T
        for first in range(0, len(self.rest), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            root = compact(np.vstack([root, np.hstack([self.rest.design[block], self.rough_values[block]])]))
        return self._complete(root.T[self.rank :], root.T[: self.rank])

    @cached_property
    def unexplained_shares(self) -> Floats | None:
        """The share of each variable's variance that all the others leave, or None if rows are too few."""
        if self.residual_df < 2 * self.variables:
            return None
        data = self.filled_in.data / np.linalg.norm(self.filled_in.data, axis=1, keepdims=True)
        shares = 1.0 / np.linalg.inv(data @ data.T + _RIDGE * np.eye(len(data))).diagonal()
        return np.asarray(np.minimum(shares * self.residual_df / (self.residual_df - len(data) + 1), 1.0))

    def subsample(self, units: Units) -> "Problem":
        """Return the problem in other units, cut to a fixed random sample of its rows if it has plenty."""
        seen = np.maximum(self.rows - self.rest.missing.sum(axis=0), 1) / self.rows
        share = max(_ENOUGH_ROWS / np.quantile(seen, 0.25) ** 2, 20 * self.variables) / self.rows
        if share * len(self.rest) > len(self.rest) - _ENOUGH_ROWS:
            if units == "given" or np.allclose(
                self.variance if units == "each" else self.variance.mean(), 1.0
            ):
                return self
            share = 1.0
        rest = self.rest.take(np.random.default_rng(0).random(len(self.rest)) < share)
        # Complete rows must lose weight alike, or cells that are missing at random would bias the sample.
        root, ones = np.sqrt(share) * np.vstack([self.basis, self.data]).T, np.ones(self.variables)
        count = max(round((self.rows - len(self.rest)) * share), len(root))
        return prepare(Reduced(root, count, rest, -ones, ones), units)

    def _complete(self, data: Floats, basis: Floats) -> "Problem":
        data, variables = _project_out(data, basis), len(data)
        rest = Cells(
            self.rest.codes[:0], np.zeros((0, variables)), np.zeros((0, 0)), np.zeros(variables, np.intp)
        )
        basis = np.zeros((0, data.shape[1]))
        return replace(self, data=data, basis=basis, rest=rest, rough_values=self.rough_values[:0])


def prepare(reduced: Reduced, units: Units, keep_rows: bool = False) -> Problem:
    """Take out a rough mean, put the variables in working units, and leave out those that don't vary.

    With `keep_rows`, the rows of `reduced.rest` stay explicit even if they turn out to be complete.
    """
    rest, terms, collapsed = reduced.rest, reduced.rest.design.shape[1], len(reduced.root)
    vectors, to_coefficients, _ = orthonormalize(reduced.design)
    basis = np.ascontiguousarray(vectors.T)
    rows = reduced.count + len(rest)
    residual_df = rows - len(basis)
    if residual_df < 1:
        raise ValueError(f"Too few rows: {rows} sample(s) with data, for a mean with {len(basis)} term(s).")
    data = np.empty((len(rest.levels), collapsed + len(rest)))
    data[:, :collapsed], data[rest.levels == 0, collapsed:] = reduced.root[:, terms:].T, rest.values.T
    coordinates, variance, thresholds = fill_in(data, basis, rest, residual_df)
    # Rounding leaves a variable that the design explains entirely with a tiny variance, not none.
    kept = (reduced.high > reduced.low) & (
        variance * residual_df > 1e-26 * np.square(coordinates).sum(axis=1)
    )
    if not kept.any():
        raise ValueError("No column varies: each is constant or wholly missing.")

    data, variance, cells = data if kept.all() else data[kept], variance[kept], rest.select(kept)
    unit = {"each": np.sqrt(variance), "common": np.sqrt(variance.mean()), "given": 1.0}[units]
    unit, continuous = np.where(cells.levels > 0, 1.0, unit), cells.levels == 0
    data /= unit[:, None]
    design = np.ascontiguousarray(basis[:, collapsed:].T)
    values = (cells.values - design @ coordinates[kept][continuous].T) / unit[continuous]
    problem = Problem(
        data=np.ascontiguousarray(data[:, :collapsed]),
        basis=np.ascontiguousarray(basis[:, :collapsed]),
        rest=replace(cells, values=values, design=design),
        rough_values=data[:, collapsed:].T.astype(np.float32),
        residual_df=residual_df,
        variance=variance / unit**2,
        kept=kept,
        all_levels=rest.levels,
        all_thresholds=thresholds,
        unit=unit,
        offset=to_coefficients @ coordinates.T,
        to_coefficients=to_coefficients,
    )
    explicit = (keep_rows and len(rest)) or (cells.codes != EXACT).any()
    return problem if explicit else problem._complete(data, basis)


def _project_out(data: Floats, basis: Floats) -> Floats:
    """Return a root of the scatter that is left at right angles to the basis, with at most a row a variable."""
    both = np.vstack([basis, data])
    for _ in range(len(basis)):
        mirror = both[0].copy()
        mirror[0] += np.copysign(1.0, mirror[0])
        both = both[1:, 1:] - np.outer(both[1:] @ mirror * (2.0 / (mirror @ mirror)), mirror[1:])
    return np.ascontiguousarray(
        np.asarray(np.linalg.qr(both.T, mode="r")).T if both.shape[1] > len(both) else both
    )
