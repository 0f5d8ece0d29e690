"""A fit as the nodes and arrows of a path diagram, with standardized posterior means."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from bayesfa.model.confirmatory.table import COVARIANCE, MEAN
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.posterior.posterior import posterior_mean
from bayesfa.workflow.estimates import Estimates
from bayesfa.workflow.fit import all_variables

LEAST_CORRELATION = 0.2
"""The size from which a correlation that no model text asked for is drawn."""


class Node(NamedTuple):
    kind: Literal["item", "factor", "covariate"]
    name: str


class Arrow(NamedTuple):
    """A loading or a regression or, if it is `mutual`, a correlation."""

    source: Node
    target: Node
    value: float
    mutual: bool = False


@dataclass(frozen=True)
class Paths:
    """`items` maps each one, in the order of drawing, to the factor that it mainly measures."""

    items: dict[Node, Node]
    factors: list[Node]
    general: Node | None
    arrows: list[Arrow]
    uniquenesses: dict[Node, float]


def find_paths(estimates: Estimates, threshold: float, most_items: int, most_factors: int) -> Paths:
    """Return a confirmatory model's stated paths, and any other loadings of at least `threshold` in size."""
    fit, shown, solution = estimates.fit, estimates.shown_factors, estimates.fit.solution
    items = [Node("item", name) for name in all_variables(fit.schema)]
    factors = [Node("factor", name) for name in fit.factors]
    main = estimates.grouping_sizes.argmax(axis=1)
    chosen = estimates.sorted_variables(most_items, among=fit.features.fitted & (main < most_factors))
    if solution is None:
        arrows = _explored(estimates, items, factors, threshold)
    else:
        arrows = _stated(solution, [*items, *factors], threshold)
        chosen = chosen[np.lexsort((chosen, main[chosen]))]
    homes = {items[j]: factors[shown[main[j]]] for j in chosen}
    if estimates.is_regression:
        homes[items[-1]] = factors[shown[np.abs(estimates.standardized[-1, shown[:most_factors]]).argmax()]]
    higher = [h for h in range(len(factors)) if solution is not None and h not in shown]
    kept = [factors[h] for h in [*shown[:most_factors], *higher]]
    drawn = {*homes, *kept}
    unique = posterior_mean(fit.posterior.uniquenesses)
    shares = unique / np.maximum(unique + posterior_mean(fit.posterior.communalities), 1e-300)
    return Paths(
        homes,
        kept,
        next((factors[h] for h in [fit.general_factor] if h is not None and factors[h] in drawn), None),
        [
            own
            for own in arrows
            if own.target in drawn and (own.source in drawn or own.source.kind == "covariate")
        ],
        dict(zip(items, shares.tolist(), strict=True)),
    )


def _explored(estimates: Estimates, items: list[Node], factors: list[Node], threshold: float) -> list[Arrow]:
    loadings = estimates.standardized
    large = np.abs(loadings) >= threshold
    large[: len(estimates.variables)] &= ~estimates.zeros
    correlations = np.triu(posterior_mean(estimates.fit.posterior.factor_correlations), 1)
    return [
        *(Arrow(factors[h], items[j], loadings[j, h]) for j, h in np.argwhere(large)),
        *(
            Arrow(factors[a], factors[b], correlations[a, b], mutual=True)
            for a, b in np.argwhere(np.abs(correlations) >= LEAST_CORRELATION)
        ),
    ]


def _stated(solution: Solution, nodes: list[Node], threshold: float) -> list[Arrow]:
    """Return the first group's paths, but for those of covariates that every item is adjusted for."""
    table, layout = solution.spec.table, solution.spec.layout
    values = solution.standardized[:, table.entries(0)].mean(axis=0)
    adjusted = {term for name in layout.adjusted for term in layout.covariates[name]}
    arrows = []
    for entry, value in enumerate(values.tolist()):
        kind, target, column = table.kind[entry], nodes[table.row[entry]], table.column[entry]
        if not value or table.variance[entry] or table.intercept[entry]:
            continue
        source = Node("covariate", table.terms[column]) if kind == MEAN else nodes[column]
        routine = kind == MEAN and target.kind == "item" and source.name in adjusted
        if not routine and (not table.cross[entry] or abs(value) >= threshold):
            arrows.append(Arrow(source, target, value, kind == COVARIANCE))
    return arrows
