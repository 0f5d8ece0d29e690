"""The model that fits the saturated moments best, which is what fit indices and suggestions start from.

It maximizes the likelihood, times only those priors that stand in for constraints. A variance may be negative.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.model.confirmatory.information import Information, InverseRoot, fisher_scoring, total_slopes
from bayesfa.model.confirmatory.moments import Implied, elements, imply
from bayesfa.model.confirmatory.priors import assign_priors
from bayesfa.model.confirmatory.table import FIXED, ParameterTable
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.posterior.posterior import posterior_mean

_RIDGE = 1e-8  # for each row, where the information is all but singular


class Optimum:
    """The maximum, found by Fisher scoring from the posterior mean."""

    def __init__(self, solution: Solution) -> None:
        spec, self.products = solution.spec, solution.products
        self.table = table = _with_free_scales(spec.table)
        self.coordinates = spec.coordinates(solution.units, table)
        self.designs = self.products[:, : len(table.terms), : len(table.terms)]
        families = assign_priors(self.coordinates, spec.cross_loadings, spec.differences, 0.0).families
        self.members = np.concatenate([shrunk.members for shrunk in families])
        self.centres = np.concatenate([shrunk.centres for shrunk in families])
        self.precisions = _precisions(solution, len(families[0].members), len(self.members))
        start = self.coordinates.nearest(posterior_mean(solution.working))
        start[self.centres[self.centres != FIXED]] = start[self.members[self.centres != FIXED]]
        self.position = fisher_scoring(self._objective, self._information, start, 3e-4)
        self.models = self._imply(self.position)

    @cached_property
    def root(self) -> InverseRoot:
        return self._information(self.position).inverse_root()

    @cached_property
    def gradient(self) -> Floats:
        return self._objective(self.position)[1]

    def jacobian(self, group: int) -> tuple[Ints, Floats]:
        """Return the coordinates that a group's elements depend on, and their slopes (element, coordinate)."""
        coordinates, entries = self.coordinates, self.table.entries(group)
        index, total = coordinates.index[entries], self.table.total[entries]
        used = np.unique(index[index != FIXED])
        slopes = (index[:, None] == used) * coordinates.slope[entries, None]
        if total.any():
            slopes[total] += total_slopes(self.models[group], coordinates, total) @ slopes
        return used, slopes

    def _imply(self, position: Floats) -> list[Implied]:
        values, table = self.coordinates.values(position), self.table
        return [
            imply(table, values[own], table.total[own]) for own in map(table.entries, range(table.n_groups))
        ]

    def _objective(self, position: Floats) -> tuple[float, Floats]:
        height, scores, which = 0.0, [], elements(self.table)
        for group, (implied, products) in enumerate(zip(self._imply(position), self.products, strict=True)):
            height += implied.log_likelihood(products)
            if height == -np.inf:
                return height, position
            score, total = implied.score(which, products), self.table.total[self.table.entries(group)]
            scores.append(
                score + score[total] @ total_slopes(implied, self.coordinates, total)
                if total.any()
                else score
            )
        gradient, padded = (
            np.append(self.coordinates.gather(np.concatenate(scores)), 0.0),
            np.append(position, 0.0),
        )
        differences = padded[self.members] - padded[self.centres]
        np.add.at(gradient, self.members, -self.precisions * differences)
        np.add.at(gradient, self.centres, self.precisions * differences)
        return height - 0.5 * float(self.precisions @ differences**2), gradient[:-1]

    def _information(self, position: Floats) -> Information:
        information, which = Information.zeros(self.coordinates), elements(self.table)
        for group, implied in enumerate(self._imply(position)):
            total = self.table.total[self.table.entries(group)]
            information.add_group(
                group, implied.information(which, which, self.designs[group]), implied, total
            )
        information.add_differences(self.members, self.centres, self.precisions)
        information.add_diagonal(np.full(len(position), _RIDGE * self.designs[:, 0, 0].sum()))
        return information


def _with_free_scales(table: ParameterTable) -> ParameterTable:
    """Let an ordinal variable's whole variance be free, as the saturated moments have given it a value."""
    own = table.total & table.on_ordinal
    parameter = np.where(own, table.parameter.max() + np.cumsum(own), table.parameter)
    return replace(
        table, parameter=parameter, value=np.where(own, np.nan, table.value), total=table.total & ~own
    )


def _precisions(solution: Solution, crossing: int, count: int) -> Floats:
    """Return the precision of each shrunk member's prior, in whichever of its slab and spike it more likely is."""
    small, close, in_slab = (
        solution.spec.cross_loadings,
        solution.spec.differences,
        posterior_mean(solution.inclusion) >= 0.5,
    )
    sd = np.ones(count)
    if small is not None:
        sd[:crossing] = solution.cross_loading_sd.mean() * np.where(in_slab[:crossing], 1.0, small.spike)
    if close is not None:
        sd[crossing:] = close.scale * np.where(in_slab[crossing:], 1.0, close.spike)
    return np.asarray(sd**-2.0)
