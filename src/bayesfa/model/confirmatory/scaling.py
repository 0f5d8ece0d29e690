"""Unit variances in place of markers.

Fixing a marker's loading only chooses a factor's unit. Wherever the other constraints allow it, the model is
sampled with that factor's whole variance at one instead, so that neither the priors nor the chains depend on the
marker, and the scale that was asked for is worked out in each draw.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.model.confirmatory.table import FIXED, PATH, ParameterTable


@dataclass(frozen=True, eq=False)
class Anchor:
    """The entry that sets a factor's unit in some groups, and how their entries change with that unit."""

    node: int
    entry: int
    value: float
    entries: Ints
    exponents: Ints


def release_markers(table: ParameterTable) -> tuple[ParameterTable, list[Anchor]]:
    """Return the same model with unit variances where it can have them, and the anchors that they replace."""
    anchors = []
    for node in table.factor_order:
        exponents = table.exponents(node)
        for groups in _tied_groups(table, exponents):
            own = np.where(np.isin(table.group, groups), exponents, 0)
            if released := _release(table, int(node), own):
                table, anchor = released
                anchors.append(anchor)
    return table, anchors


def _tied_groups(table: ParameterTable, exponents: Ints) -> list[list[int]]:
    """Return the sets of groups in which equal parameters give a factor one unit."""
    from scipy.cluster.hierarchy import DisjointSet

    tied, seen = DisjointSet(range(table.n_groups)), dict[int, int]()
    for entry in np.flatnonzero((exponents != 0) & table.free):
        group = int(table.group[entry])
        tied.merge(group, seen.setdefault(table.parameter[entry], group))
    return [sorted(groups) for groups in tied.subsets()]


def _release(table: ParameterTable, node: int, exponents: Ints) -> tuple[ParameterTable, Anchor] | None:
    touched = np.flatnonzero(exponents)
    powers = np.zeros(table.parameter.max() + 2, np.intp)
    powers[table.parameter] = exponents
    if (powers[table.parameter] != exponents)[table.free].any():
        return None  # equal parameters would change unequally
    fixed = touched[~table.free[touched] & (table.value[touched] != 0.0)]
    if len({(entry % len(table.names), table.value[entry]) for entry in fixed}) != 1:
        return None
    variance = touched[table.variance[touched]][0]
    value, parameter, total = table.value.copy(), table.parameter.copy(), table.total.copy()
    if table.variance[fixed[0]]:
        pinned = fixed
    elif exponents[fixed[0]] == -1 and table.free[variance]:
        pinned = np.flatnonzero(parameter == parameter[variance])
        value[fixed], parameter[fixed] = np.nan, parameter.max() + 1
    else:
        return None
    if len(pinned) > 1 and ((table.kind == PATH) & (table.row == node)).any():
        return None  # equal residual variances don't make equal whole ones
    value[pinned], parameter[pinned], total[pinned] = 1.0, FIXED, True
    anchor = Anchor(node, int(fixed[0]), float(table.value[fixed[0]]), touched, exponents[touched])
    return replace(table, value=value, parameter=parameter, total=total), anchor


def restore_markers(values: Floats, anchors: list[Anchor]) -> Floats:
    """Return draws of the entries on the scale that the model's text asks for."""
    values = values.copy()
    for anchor in reversed(anchors):
        exponent = anchor.exponents[anchor.entries == anchor.entry][0]
        multiplier = (anchor.value / values[..., anchor.entry, None]) ** (1.0 / exponent)
        values[..., anchor.entries] *= multiplier**anchor.exponents
    return values


def align_signs(values: Floats, table: ParameterTable, anchors: list[Anchor]) -> None:
    """Give each released factor one direction in all draws (draw, entry): that in which its marker is positive.

    The draws are matched on all of a factor's loadings, since a weak marker's own sign says little.
    """
    for anchor in reversed(anchors):
        outgoing = anchor.entries[(anchor.exponents == -1) & ~table.cross[anchor.entries]]
        loadings = values[:, outgoing]
        direction = np.linalg.eigh(loadings.T @ loadings)[1][:, -1]
        by_marker = anchor.entry in outgoing
        marker = np.searchsorted(outgoing, anchor.entry) if by_marker else np.argmax(table.free[outgoing])
        flipped = (loadings @ direction < 0.0) != (direction[marker] * anchor.value < 0.0)
        values[np.ix_(flipped, anchor.entries[anchor.exponents % 2 == 1])] *= -1.0
