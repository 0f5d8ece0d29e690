"""The parameters that a model leaves out, ranked by score tests (modification indices; Sorbom 1989)."""

from itertools import combinations, product

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.moments import Elements, elements
from bayesfa.model.confirmatory.table import COVARIANCE, MEAN, PATH, ParameterTable
from bayesfa.posterior.confirmatory.optimum import Optimum

_BLOCK_VALUES = 2**21
_REDUNDANT = 1e-5  # of a parameter's information: with less left by the others, it couldn't be identified


def suggest(optimum: Optimum) -> pd.DataFrame:
    """Return lhs, op, rhs, the group's number, the index, and the standardized value expected if it were freed."""
    frames, table = [], optimum.table
    for group, implied in enumerate(optimum.models):
        which, design = _omitted(table, group, implied.reach), optimum.designs[group]
        own = implied.own_information(which, design)
        explained, pull = _explained(optimum, group, which)
        usable = own - explained > _REDUNDANT * own
        score = (implied.score(which, optimum.products[group]) - pull)[usable]
        which, left = which.take(usable), (own - explained)[usable]
        frame = pd.DataFrame(map(table.spell_element, *which), columns=["lhs", "op", "rhs"])
        standardized = score / left * _standardizers(optimum, group, which)
        # The estimate is one linear step, which overshoots where the correlation is large.
        standardized = np.where(which.kind == COVARIANCE, standardized.clip(-1.0, 1.0), standardized)
        frames.append(frame.assign(group=group, standardized=standardized, mi=score**2 / left))
    return pd.concat(frames).sort_values("mi", ascending=False, kind="stable", ignore_index=True)


def _omitted(table: ParameterTable, group: int, reach: Floats) -> Elements:
    """Return the loadings, covariances and effects of covariates that are zero in a group.

    A factor's covariance with one that it depends on is left out.
    """
    p, present = len(table.variables), (table.group == group) & (table.value != 0.0)
    variables, factors = range(p), range(p, table.n_nodes)
    measured = np.unique(table.column[(table.kind == PATH) & table.on_variable]).tolist()
    candidates = [
        *product([PATH], variables, measured),
        *((COVARIANCE, *pair) for nodes in (variables, factors) for pair in combinations(nodes, 2)),
        *product([MEAN], range(table.n_nodes), range(1, len(table.terms))),
    ]
    taken = set(zip(table.kind[present], table.row[present], table.column[present], strict=True))
    taken |= {(kind, column, row) for kind, row, column in taken if kind == COVARIANCE}
    taken |= {(COVARIANCE, a, b) for a, b in combinations(factors, 2) if reach[a, b] or reach[b, a]}
    return Elements(*np.array([own for own in candidates if own not in taken], np.intp).reshape(-1, 3).T)


def _explained(optimum: Optimum, group: int, which: Elements) -> tuple[Floats, Floats]:
    """Return the parts of each element's information and score that belong to the free parameters.

    The latter is zero at a maximum, which an improper solution may never reach.
    """
    implied, stated, (used, slopes) = optimum.models[group], elements(optimum.table), optimum.jacobian(group)
    whitened, bounds = slopes @ optimum.root.block(group, used), optimum.coordinates.bounds
    gradient = optimum.root.whiten(optimum.gradient)[
        np.r_[bounds[group] : bounds[group + 1], bounds[-2] : bounds[-1]]
    ]
    step, result = max(_BLOCK_VALUES // len(slopes), 1), np.empty((2, len(which.kind)))
    for block in (slice(first, first + step) for first in range(0, len(which.kind), step)):
        shared = implied.information(which.take(block), stated, optimum.designs[group]) @ whitened
        result[:, block] = np.square(shared).sum(axis=1), shared @ gradient
    return result[0], result[1]


def _standardizers(optimum: Optimum, group: int, which: Elements) -> Floats:
    implied, design = optimum.models[group], optimum.designs[group] / optimum.designs[group, 0, 0]
    design = design - np.outer(design[0], design[0])
    whole = implied.covariance.diagonal() + np.sum(
        implied.coefficients @ design * implied.coefficients, axis=1
    )
    sd, own, terms = (
        np.sqrt(np.abs(variances)) for variances in (whole, implied.residual.diagonal(), design.diagonal())
    )
    sources = np.r_[sd, 1.0 / own, terms][which.kind * len(sd) + which.column]
    return np.asarray(sources / np.where(which.kind == COVARIANCE, own[which.row], sd[which.row]))
