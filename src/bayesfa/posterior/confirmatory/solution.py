"""The draws of a confirmatory model's entries, and each group's factor model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.data.collinearity import UNEXPLAINED
from bayesfa.model.confirmatory.coordinates import Coordinates, Units
from bayesfa.model.confirmatory.moments import elements, regression
from bayesfa.model.confirmatory.scaling import restore_markers
from bayesfa.model.confirmatory.spec import ConfirmatorySpec
from bayesfa.model.confirmatory.standardizing import GroupDraws
from bayesfa.model.confirmatory.table import COVARIANCE, MEAN, PATH
from bayesfa.posterior.posterior import Posterior, flatten
from bayesfa.samplers.saturated import Saturated


@dataclass(frozen=True, eq=False)
class Solution:
    """Draws in working units, whose first axes are (chain, draw), and what they are judged against.

    Attributes
    ----------
    working : (entry,)
        Of the sampled table, with each factor pointing one way throughout.
    working_cuts : (group, cut)
    differences : (member,)
        Under approximate invariance, how far each entry that has a `common` coordinate is from it.
    inclusion : (member,)
        The chance of the slab, for the cross-loadings' coordinates and then for the differences.
    cross_loading_sd : ()
    centre, scale, origin, spread
        The `Units`.
    products : (group, term + variable, term + variable), with no leading axes
        The cross-products of [design, variables]. With latent cells they are estimated with no model.
    errors : (replicate, group, variable, term + variable), or None
        Replicates of the error in such an estimate's mean coefficients and covariance.
    """

    spec: ConfirmatorySpec
    working: Floats
    working_cuts: Floats
    differences: Floats
    inclusion: Floats
    cross_loading_sd: Floats
    centre: Floats
    scale: Floats
    origin: Floats
    spread: Floats
    products: Floats
    errors: Floats | None = None

    @classmethod
    def restore(cls, spec: dict[str, Any], **arrays: Any) -> "Solution":
        """Rebuild a saved solution."""
        return cls(ConfirmatorySpec.from_dict(spec), **arrays)

    @property
    def units(self) -> Units:
        return Units(self.centre, self.scale, self.origin, self.spread)

    @cached_property
    def coordinates(self) -> Coordinates:
        return self.spec.coordinates(self.units)

    @property
    def counts(self) -> Floats:
        """The rows in each group."""
        return self.products[:, 0, 0].round()

    def design_moments(self, group: int) -> tuple[Floats, Floats]:
        """Return the mean and the covariance of a group's design, in the data's units."""
        second = self.products[group, : len(self.spread), : len(self.spread)] / self.products[group, 0, 0]
        covariance = second - np.outer(second[0], second[0])
        covariance[covariance.diagonal() < 1e-12] = 0.0
        return self.origin + self.spread * second[0], covariance * np.outer(self.spread, self.spread)

    @cached_property
    def undetermined(self) -> Bools:
        """Marks the effects of covariates that are constant in their group, or follow from others on the same node."""
        table, flags = self.spec.stated, np.zeros(len(self.spec.stated.kind), bool)
        effects = (table.kind == MEAN) & ~table.intercept & table.lone
        for group, node in set(zip(table.group[effects], table.row[effects], strict=True)):
            entries = np.flatnonzero(effects & (table.group == group) & (table.row == node))
            covariance = self.design_moments(group)[1][np.ix_(*[table.column[entries]] * 2)]
            sd = np.sqrt(np.where(covariance.diagonal() > 0.0, covariance.diagonal(), np.inf))
            values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
            flags[entries] = np.square(vectors[:, values < UNEXPLAINED]).sum(axis=1) > UNEXPLAINED
        return flags

    @cached_property
    def _located(self) -> tuple[Floats, Floats]:
        table, coordinates = self.spec.table, self.coordinates
        values = coordinates.centre + coordinates.unit * flatten(self.working)
        by_group = values.reshape(len(values), table.n_groups, -1)
        intercepts = np.flatnonzero((table.intercept & table.on_variable)[table.entries(0)])
        for group in range(table.n_groups if table.has_free_intercepts and self.origin.any() else 0):
            by_group[:, group, intercepts] -= GroupDraws(table, by_group[:, group]).coefficients @ self.origin
        # An ordinal variable's intercept is zero in the first of the groups that share its thresholds.
        location = by_group[:, : 1 if table.shares_thresholds else None, intercepts] * (table.levels > 0)
        by_group[:, :, intercepts] -= location
        owners = np.repeat(np.arange(len(intercepts)), np.maximum(table.levels - 1, 0))
        return values, flatten(self.working_cuts) * self.scale[owners] - location[:, :, owners]

    @property
    def values(self) -> Floats:
        """(draw, entry) in the data's units, with unit variances in place of markers.

        Intercepts are at covariates of zero if all are free, and otherwise at the `origin`, where constraints hold.
        """
        return self._located[0]

    @property
    def thresholds(self) -> Floats:
        """(draw, group, cut), in the units of `values`."""
        return self._located[1]

    def on_stated_scale(self) -> Floats:
        """Return (draw, entry) on the scale that the model's text asks for."""
        stated = self.spec.stated
        return np.where(
            stated.free | stated.total, restore_markers(self.values, self.spec.anchors), stated.value
        )

    def group(self, group: int, values: Floats | None = None) -> GroupDraws:
        """Return a group's part of `values`, or of other draws of the entries."""
        return GroupDraws(
            self.spec.table, (self.values if values is None else values)[:, self.spec.table.entries(group)]
        )

    def saturated(self, group: int) -> Saturated:
        """Return a group's covariance, given the covariates, from the `products`."""
        (p, q), ordinal = (len(self.scale), len(self.spread)), self.spec.table.levels > 0
        count, covariance = self.counts[group], regression(self.products[group], q)[1]
        sd = np.sqrt(covariance.diagonal())
        eigenvalues = np.linalg.eigvalsh(covariance / np.outer(sd, sd))[::-1].copy()
        if count <= p + q:
            return Saturated(eigenvalues)
        spread = np.where(ordinal, 1.0, sd * self.scale * np.sqrt(count / (count - q)))
        return Saturated(eigenvalues, covariance / np.outer(sd, sd), spread)

    @cached_property
    def standardized(self) -> Floats:
        """(draw, entry), with every variable, factor and covariate at unit variance within its group."""
        groups = range(self.spec.table.n_groups)
        return np.hstack([self.group(group).standardized(self.design_moments(group)[1]) for group in groups])

    @property
    def posterior(self) -> Posterior:
        """The first group's factor model, with the others' inside it."""
        first = self.group(0)
        others = tuple(
            self._posterior(group, self.group(group), first) for group in range(1, len(self.counts))
        )
        return replace(self._posterior(0, first, first), others=others)

    def _posterior(self, group: int, own: GroupDraws, first: GroupDraws) -> Posterior:
        """Standardize a group given the covariates. Scores are to have the first group's centre and unit."""
        table, p = self.spec.table, len(self.scale)
        kind, row, column = elements(table)
        sd, factor_sd = np.split(np.sqrt(own.variances), [p], axis=1)
        ordinal, owners = table.levels > 0, np.repeat(np.arange(p), np.maximum(table.levels - 1, 0))
        coefficients = own.coefficients.mT / np.where(ordinal, sd, 1.0)[:, None, :]
        if not table.has_free_intercepts:
            coefficients[:, 0] -= self.origin @ coefficients
        thresholds = self.thresholds[:, group] / sd[:, owners] - coefficients[:, 0, owners]
        coefficients[:, 0, ordinal] = 0.0
        paired = (kind == COVARIANCE) & (row != column) & (row < p) & own.values.any(axis=0)
        pairs = np.array([row[paired], column[paired]])
        covariance = own.factor_covariance
        correlated = covariance[:, ~np.eye(len(table.factors), dtype=bool)].any()

        unit, shifts = np.sqrt(first.variances[:, p:]), own.factor_coefficients.mT.copy()
        shifts[:, 0] -= first.factor_coefficients @ self.design_moments(0)[0]
        placing = np.concatenate([factor_sd[:, None], shifts], axis=1) / unit[:, None]

        def by_chain(draws: Any) -> Any:
            return draws.reshape(*self.working.shape[:2], *draws.shape[1:])

        return Posterior(
            by_chain(own.loadings * (factor_sd[:, None, :] / sd[:, :, None])),
            by_chain(own.residual_variances[:, :p] / sd**2),
            by_chain(np.where(ordinal, 1.0, sd)),
            by_chain(coefficients),
            by_chain(thresholds),
            by_chain(covariance / factor_sd[:, :, None] / factor_sd[:, None, :]) if correlated else None,
            self._included(group),
            score_placing=by_chain(placing) if group or shifts[:, 1:].any() else None,
            pairs=pairs if paired.any() else None,
            pair_covariances=by_chain(own.values[:, paired] / sd[:, pairs].prod(axis=1))
            if paired.any()
            else None,
        )

    def _included(self, group: int) -> Any:
        """Return draws of which loadings are in the slab, or None without a sparse prior. Stated ones always are."""
        table, prior, p = self.spec.table, self.spec.cross_loadings, len(self.scale)
        if prior is None or not prior.sparse:
            return None
        included = np.zeros((*self.working.shape[:2], p, len(table.factors)), bool)
        loadings = (table.kind == PATH) & table.on_variable & (table.group == group) & (table.value != 0.0)
        included[:, :, table.row[loadings], table.column[loadings] - p] = True
        own, index = loadings & table.cross, self.coordinates.index
        chances = self.inclusion[:, :, np.searchsorted(np.unique(index[table.cross]), index[own])]
        included[:, :, table.row[own], table.column[own] - p] = (
            np.random.default_rng(0).random(chances.shape) < chances
        )
        return included
