"""The parameter table: one entry for each parameter in each group.

The variables and then the factors are the nodes of a path model, v = B w + A v + e with e ~ N(0, S), where w is a
row of the design. An entry is an element of A (a path), S (a covariance) or B (a mean coefficient).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.model.confirmatory.expressions import Definition

PATH, COVARIANCE, MEAN = range(3)
FIXED = -1


@dataclass(frozen=True, eq=False)
class ParameterTable:
    """Arrays with one element for each entry. Every group has the same entries, and groups follow one another.

    Attributes
    ----------
    terms : list of str
        The design's columns, the intercept first.
    levels : (variable,)
        Zero for a continuous one. An ordinal variable's intercept is free, though only its distance from the
        thresholds has a meaning.
    names : list of (lhs, op, rhs)
        One group's entries, as lavaan spells them.
    kind, row, column
        Which element an entry is. A path leads from the node `column` to the node `row`.
    value
        A fixed entry's value, and NaN for a free one.
    parameter
        A number that equal entries share, or FIXED.
    total
        Marks a variance that is given as its node's whole variance, of which the residual is what paths leave.
    cross
        Marks a loading that the model leaves out, and that a prior keeps small.
    invariant
        Marks an entry that is equal across groups because its whole kind is.
    """

    variables: list[str]
    factors: list[str]
    terms: list[str]
    levels: Ints
    shares_thresholds: bool
    n_groups: int
    names: list[tuple[str, str, str]]
    kind: Ints
    row: Ints
    column: Ints
    value: Floats
    parameter: Ints
    total: Bools
    cross: Bools
    invariant: Bools
    labels: dict[str, int]
    definitions: tuple[Definition, ...]

    @property
    def n_nodes(self) -> int:
        return len(self.variables) + len(self.factors)

    @cached_property
    def group(self) -> Ints:
        return np.repeat(np.arange(self.n_groups), len(self.names))

    @cached_property
    def free(self) -> Bools:
        return np.asarray(self.parameter != FIXED)

    @cached_property
    def variance(self) -> Bools:
        return np.asarray((self.kind == COVARIANCE) & (self.row == self.column))

    @cached_property
    def intercept(self) -> Bools:
        return np.asarray((self.kind == MEAN) & (self.column == 0))

    @cached_property
    def on_variable(self) -> Bools:
        """Marks the entries whose row is a variable's, not a factor's."""
        return np.asarray(self.row < len(self.variables))

    @cached_property
    def on_ordinal(self) -> Bools:
        """Marks the entries whose row is an ordinal variable's."""
        return np.isin(self.row, np.flatnonzero(self.levels))

    @cached_property
    def lone(self) -> Bools:
        """Marks the free entries that are equal to no other."""
        _, inverse, counts = np.unique(self.parameter, return_inverse=True, return_counts=True)
        return np.asarray(self.free & (counts[inverse] == 1))

    @cached_property
    def factor_order(self) -> Ints:
        """The factors' nodes, each after those that it depends on."""
        graph: dict[int, set[int]] = {node: set() for node in range(len(self.variables), self.n_nodes)}
        for entry in np.flatnonzero((self.kind == PATH) & ~self.on_variable & (self.group == 0)):
            graph[self.row[entry]].add(self.column[entry])
        return np.array(list(TopologicalSorter(graph).static_order()), np.intp)

    @cached_property
    def general_factor(self) -> int | None:
        """The position of the first factor that the text puts on every variable, if others have variables too."""
        stated = (
            (self.kind == PATH) & self.on_variable & ~self.cross & (self.value != 0.0) & (self.group == 0)
        )
        sizes = np.bincount(self.column[stated] - len(self.variables))
        return int(sizes.argmax()) if sizes.max(initial=0) == len(self.variables) < sizes.sum() else None

    @cached_property
    def measures(self) -> Bools:
        """Marks (variable, factor) where the text has the one measure the other, or measure a factor that does."""
        stated = (
            np.tile([op == "=~" for _, op, _ in self.names], self.n_groups)
            & ~self.cross
            & (self.value != 0.0)
        )
        below = np.eye(self.n_nodes, len(self.variables), dtype=bool)
        for node in self.factor_order[::-1]:
            below[node] = below[self.row[stated & (self.column == node)]].any(axis=0)
        return below[len(self.variables) :].T

    @property
    def has_free_intercepts(self) -> bool:
        """Whether every variable has an intercept of its own in every group."""
        return bool(self.lone[self.intercept & self.on_variable].all())

    @property
    def has_free_means(self) -> bool:
        """Whether the model is of one group, and constrains only its covariance."""
        means = np.unique(self.parameter[(self.kind == MEAN) & self.free])
        return self.n_groups == 1 and len(means) >= len(self.variables) * len(self.terms)

    @property
    def compares_means(self) -> bool:
        """Whether some factor's mean is free to differ between groups."""
        return bool((self.intercept & ~self.on_variable & self.free & (self.group > 0)).any())

    def with_factors(self, factors: list[str]) -> "ParameterTable":
        """Return the same table with other names for the factors."""
        new = dict(zip(self.factors, factors, strict=True))
        names = [(new.get(lhs, lhs), op, new.get(rhs, rhs)) for lhs, op, rhs in self.names]
        return replace(self, factors=factors, names=names)

    def entries(self, group: int) -> slice:
        """Return where a group's entries are."""
        return slice(group * len(self.names), (group + 1) * len(self.names))

    def exponents(self, node: int) -> Ints:
        """Return the power of s by which each entry is multiplied when a node's values are multiplied by s."""
        sign = np.array([-1, 1, 0])[self.kind]
        return np.asarray((self.row == node) + sign * (self.column == node))

    def units(self, nodes: Floats, terms: Floats) -> Floats:
        """Return the unit of one group's entries, from those of the nodes and the terms, for any leading axes."""
        first = self.entries(0)
        kind, column = self.kind[first], self.column[first]
        terms = np.broadcast_to(terms, (*nodes.shape[:-1], len(self.terms)))
        sources = np.concatenate([1.0 / nodes, nodes, 1.0 / terms], axis=-1)
        return np.asarray(nodes[..., self.row[first]] * sources[..., kind * self.n_nodes + column])

    def spell_element(self, kind: int, row: int, column: int) -> tuple[str, str, str]:
        """Return a loading, a covariance or a covariate's effect as lavaan spells it."""
        nodes = self._node_names
        if kind == PATH:
            return nodes[column], "=~", nodes[row]
        return (
            (nodes[row], "~~", nodes[column]) if kind == COVARIANCE else (nodes[row], "~", self.terms[column])
        )

    @cached_property
    def _node_names(self) -> list[str]:
        return [*self.variables, *self.factors]

    def spell(self, entry: int) -> str:
        """Return an entry as model text."""
        lhs, op, rhs = self.names[entry % len(self.names)]
        return f"{lhs} ~ 1" if op == "~1" else f"{lhs} {op} {rhs}"
