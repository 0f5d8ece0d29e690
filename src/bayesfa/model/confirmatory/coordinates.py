"""The free parameters as one vector, in working units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.model.confirmatory.table import FIXED, PATH, ParameterTable

_LEAST_VARIANCE = 1e-6  # stands for a variance that is fixed at zero
_TYPICAL_LOADING = 0.7


@dataclass(frozen=True, eq=False)
class Units:
    """A variable's working value is (value - centre) / scale, and a term's is (value - origin) / spread."""

    centre: Floats
    scale: Floats
    origin: Floats
    spread: Floats

    @classmethod
    def plain(cls, table: ParameterTable) -> "Units":
        p, q = len(table.variables), len(table.terms)
        return cls(np.zeros(p), np.ones(p), np.zeros(q), np.ones(q))


@dataclass(frozen=True, eq=False)
class Coordinates:
    """An entry's working value is offset + slope * position[index], or its offset if it is fixed.

    In the data's units it is centre + unit * its working value.

    Attributes
    ----------
    owner : (coordinate,)
        The only group that a coordinate touches, or the number of groups if it is shared. It never decreases.
    common : (entry,)
        Under approximate invariance, the coordinate that an entry's own stays near. Otherwise FIXED.
    """

    table: ParameterTable
    index: Ints
    offset: Floats
    slope: Floats
    centre: Floats
    unit: Floats
    owner: Ints
    common: Ints

    @property
    def size(self) -> int:
        return len(self.owner)

    @cached_property
    def bounds(self) -> Ints:
        """Where each group's own coordinates begin, then the shared ones, and their end."""
        return np.searchsorted(self.owner, np.arange(self.table.n_groups + 2))

    def values(self, position: Floats) -> Floats:
        """Return the entries' working values."""
        return np.asarray(self.offset + self.slope * np.append(position, 0.0)[self.index])

    def nearest(self, values: Floats) -> Floats:
        """Return the position whose entries are closest to these."""
        return self.gather(values - self.offset) / np.maximum(self.gather(self.slope), 1e-300)

    def gather(self, slopes: Floats) -> Floats:
        """Turn a gradient with respect to the entries into one with respect to the position."""
        free = self.table.free
        return np.bincount(self.index[free], (self.slope * slopes)[free], self.size).astype(float)


def lay_out(table: ParameterTable, units: Units, near: Bools | None = None, spare: int = 0) -> Coordinates:
    """Number the free parameters, with `spare` more at the end for the priors' own.

    Entries that are marked `near` get coordinates of their own. They stay near a common one, which with two
    groups is the first group's.
    """
    unit = np.tile(table.units(_node_scales(table, units.scale), units.spread), table.n_groups)
    centres = np.r_[units.centre, np.zeros(len(table.factors))]
    centre = np.where(table.intercept, centres[table.row], 0.0)
    _, first, inverse = np.unique(table.parameter, return_index=True, return_inverse=True)
    leader = first[inverse]
    slope = np.where(table.free, unit[leader] / unit, 0.0)
    offset = (np.where(table.free, centre[leader], table.value) - centre) / unit
    offset[table.variance & ~table.free] = np.maximum(offset[table.variance & ~table.free], _LEAST_VARIANCE)

    entries = np.arange(len(unit))
    shared = np.zeros(len(unit), bool)
    shared[leader[table.group != table.group[leader]]] = True
    apart = np.zeros_like(shared) if near is None else near & table.free & shared[leader]
    apart &= np.bincount(leader)[leader] == table.n_groups  # labels stay exact
    apart &= (table.group > 0) | (table.n_groups > 2)
    # A coordinate's key sorts by owner, and then by entry.
    common = np.where(shared[leader], table.n_groups, table.group) * len(unit) + leader
    own = np.where(apart, table.group * len(unit) + entries, common)
    keys = np.unique(np.r_[own[table.free], common[apart]])
    return Coordinates(
        table,
        np.where(table.free, np.searchsorted(keys, own), FIXED),
        *(offset, slope, centre, unit),
        np.r_[keys // len(unit), np.full(spare, table.n_groups)],
        np.where(apart, np.searchsorted(keys, common), FIXED),
    )


def _node_scales(table: ParameterTable, scale: Floats) -> Floats:
    """Return the variables' scales, and a likely standard deviation for each factor."""
    scales = np.append(scale, np.ones(len(table.factors)))
    settled = ~table.free & (table.value != 0.0)
    for node in table.factor_order[::-1]:
        variance = np.flatnonzero(settled & table.variance & (table.row == node))
        markers = np.flatnonzero(settled & (table.kind == PATH) & (table.column == node))
        if len(variance):
            scales[node] = np.sqrt(table.value[variance[0]])
        elif len(markers):
            scales[node] = _TYPICAL_LOADING * np.min(
                scales[table.row[markers]] / np.abs(table.value[markers])
            )
    return scales
