"""A confirmatory model's posterior: its density, its curvature and its mode."""

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.model.confirmatory.coordinates import Units, lay_out
from bayesfa.model.confirmatory.information import Information, fisher_scoring
from bayesfa.model.confirmatory.moments import Implied, elements, imply
from bayesfa.model.confirmatory.priors import Shrinkage, assign_priors, near_entries
from bayesfa.model.confirmatory.table import COVARIANCE, FIXED, ParameterTable
from bayesfa.model.confirmatory.tokens import ModelError
from bayesfa.samplers.confirmatory.anchors import find_ridges
from bayesfa.samplers.confirmatory.density import (
    GRADIENT,
    INCLUSION,
    POSITION,
    PRECISION,
    SPIKE,
    VALUES,
    log_posterior,
    new_density,
    new_point,
    set_products,
)
from bayesfa.samplers.confirmatory.starts import rough_values

_STAGES = 0.0, 0.5, 0.75, 1.0
_AVERAGED = 10  # positions, for the information


class Target:
    """The posterior of a table's coordinates, given each group's cross-products of [design, variables].

    A variance that is free and equal to no other has its node's whole variance as its coordinate. The data fix
    that closely however the paths divide it, so the posterior's ridges are straight.
    """

    def __init__(
        self,
        table: ParameterTable,
        units: Units,
        products: Floats,
        cross_loadings: Shrinkage | None = None,
        differences: Shrinkage | None = None,
        *,
        final: bool = False,
    ) -> None:
        spare = sum(prior.n_learned for prior in (cross_loadings, differences) if prior)
        self.table, self.products, q = table, products, len(table.terms)
        self.coordinates = lay_out(table, units, near_entries(table, differences), spare)
        reach = np.abs(products[:, 0, 1:q].sum(axis=0)).sum() / products[:, 0, 0].sum()
        self.priors = assign_priors(self.coordinates, cross_loadings, differences, float(reach))
        self.total: Bools = table.total | (table.variance & table.lone)
        self.density = new_density(self.coordinates, self.priors, self.total, products, final)
        self.ridges = find_ridges(self.coordinates, self.priors)

    def replace_products(self, products: Floats) -> None:
        self.products = products
        set_products(self.density, products)

    def evaluate(self, position: Floats, barrier: float = 0.0) -> tuple[float, Floats]:
        """Return the log density, and the point at this position."""
        point = new_point(self.density)
        point[POSITION, : len(position)] = position
        return log_posterior(self.density, point, barrier)[0], point

    def position_of(self, values: Floats) -> Floats:
        """Return the position nearest to some working values, in which every variance is a residual one."""
        table, coordinates = self.table, self.coordinates
        values = coordinates.values(coordinates.nearest(values))
        for group in range(table.n_groups):
            entries = table.entries(group)
            whole = imply(table, values[entries], table.total[entries]).covariance.diagonal()
            values[entries] = np.where(self.total[entries], whole[table.row[entries]], values[entries])
        position = coordinates.nearest(values)
        apart = coordinates.common != FIXED
        position[coordinates.common[apart]] = position[coordinates.index[apart]]
        for shrunk in self.priors.families:
            if shrunk.prior.learns_scale:
                position[shrunk.first] = np.log(shrunk.prior.scale)
        return position

    def mode(self) -> Floats:
        """Return a position near the highest, off the walls. The priors' own parameters stay as they start."""
        candidates = map(self.position_of, rough_values(self.coordinates, self.products))
        start = next((position for position in candidates if self.evaluate(position)[0] > -np.inf), None)
        if start is None:
            raise ModelError(
                "The fixed values leave no positive definite covariance matrix. "
                "Look for a correlation that is fixed at 1 or more, or loadings too large for a fixed variance."
            )

        def objective(position: Floats) -> tuple[float, Floats]:
            height, point = self.evaluate(position, barrier=1.0)
            point[GRADIENT, self.priors.cross_loadings.first :] = 0.0
            return height, point[GRADIENT, : len(position)]

        # A narrow spike would hold every member wherever it starts, so it narrows by stages.
        for power in _STAGES if any(shrunk.prior.sparse for shrunk in self.priors.families) else (1.0,):
            self.density.shrinkages[:, SPIKE] = [shrunk.prior.spike**power for shrunk in self.priors.families]
            start = fisher_scoring(objective, lambda position: self.information(position[None]), start, 0.5)
        return start

    def information(self, positions: Floats) -> Information:
        """Return the expected information and the priors' curvature, averaged over some positions.

        A wall at a distance d from their mean adds 1 / d^2, as it would to an exponential distribution's precision.
        """
        positions = positions[:: max(len(positions) // _AVERAGED, 1)]
        table, q, share = self.table, len(self.table.terms), 1.0 / len(positions)
        information, which = Information.zeros(self.coordinates), elements(table)
        covariances = np.flatnonzero(which.kind == COVARIANCE)
        state = np.zeros_like(self.density.shrunk_state)
        values = np.empty((len(positions), len(table.kind)))
        for position, own in zip(positions, values, strict=True):
            own[:] = self.evaluate(position)[1][VALUES, : len(own)]
            state += share * self.density.shrunk_state
        for group in range(table.n_groups):
            entries = table.entries(group)
            models = [imply(table, own[entries], np.zeros(len(table.names), bool)) for own in values]
            walls = _determinant_curvature(models, table)
            for implied in models:
                matrix = implied.information(which, which, self.products[group, :q, :q])
                matrix[np.ix_(covariances, covariances)] += walls
                information.add_group(group, share * matrix, implied, self.total[entries])
        information.add_differences(self.density.members[0], self.density.members[1], state[PRECISION])
        diagonal = self.priors.precision + 1e-3
        for shrunk, (begin, end, _) in zip(self.priors.families, self.density.families, strict=True):
            diagonal[shrunk.first : shrunk.first + shrunk.prior.n_learned] = _own_curvature(
                shrunk.prior, state[INCLUSION, begin:end]
            )
        information.add_diagonal(diagonal)
        return information


def _determinant_curvature(models: list[Implied], table: ParameterTable) -> Floats:
    """Return the curvature of -log det(S) at the mean S, which is the information of two rows from N(0, S)."""
    which = elements(table)
    which = which.take(which.kind == COVARIANCE)
    mean = np.mean([implied.residual for implied in models], axis=0)
    bare = Implied(table.n_nodes, np.eye(table.n_nodes), mean, mean, models[0].coefficients)
    return bare.information(which, which, 2.0 * np.eye(len(table.terms)))


def _own_curvature(prior: Shrinkage, inclusion: Floats) -> list[float]:
    """Return the curvature in a shrinkage prior's learned parameters, given its members."""
    count, included = len(inclusion), float(inclusion.sum())
    of_scale, of_inclusion = 4.0 + 2.0 * count, (included + 1.0) * (count - included + 1.0) / (count + 2.0)
    return [of_scale] * prior.learns_scale + [of_inclusion] * prior.learns_inclusion
