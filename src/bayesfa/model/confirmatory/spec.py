"""A confirmatory model as a value: its text, what the options and the data add to that, and its priors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayesfa.model.confirmatory.builder import Conventions, Layout, build_table
from bayesfa.model.confirmatory.coordinates import Coordinates, Units, lay_out
from bayesfa.model.confirmatory.priors import Shrinkage, near_entries
from bayesfa.model.confirmatory.scaling import Anchor, release_markers
from bayesfa.model.confirmatory.syntax import parse_model
from bayesfa.model.confirmatory.table import ParameterTable


@dataclass(frozen=True)
class ConfirmatorySpec:
    """`cross_loadings` is the prior of the loadings that the text leaves out.

    With `differences`, what the groups share is only approximately equal, and that is the prior of its differences.
    `renamed` has the factors' names, if they were changed after the fit.
    """

    text: str
    conventions: Conventions
    layout: Layout
    cross_loadings: Shrinkage | None = None
    differences: Shrinkage | None = None
    renamed: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ConfirmatorySpec":
        """Rebuild a specification from its fields as JSON holds them."""
        small, close = (
            fields[name] and Shrinkage(*fields[name]) for name in ("cross_loadings", "differences")
        )
        conventions, layout = Conventions(**fields["conventions"]), Layout(**fields["layout"])
        return cls(fields["text"], conventions, layout, small, close, tuple(fields.get("renamed", ())))

    @cached_property
    def stated(self) -> ParameterTable:
        """The table on the scale that the text asks for."""
        table = build_table(parse_model(self.text), self.layout, self.conventions)
        return table.with_factors(list(self.renamed)) if self.renamed else table

    @property
    def exceptions(self) -> list[str]:
        """The parameters that are exempt from equality, under the factors' present names."""
        if not self.renamed:
            return list(self.conventions.free)
        new = dict(zip(parse_model(self.text).factors, self.renamed, strict=True))
        statements = (own for text in self.conventions.free for own in parse_model(text).statements)
        return [str(replace(own, lhs=new.get(own.lhs, own.lhs))) for own in statements]

    @property
    def adjusting_terms(self) -> list[str]:
        """The terms of the covariates that are only adjusted for, and that the text doesn't name."""
        named = parse_model(self.text).covariates
        return [
            term
            for name in self.layout.adjusted
            if name not in named
            for term in self.layout.covariates[name]
        ]

    @cached_property
    def _released(self) -> tuple[ParameterTable, list[Anchor]]:
        return release_markers(self.stated)

    @property
    def table(self) -> ParameterTable:
        """The table that is sampled, with unit variances in place of markers."""
        return self._released[0]

    @property
    def anchors(self) -> list[Anchor]:
        return self._released[1]

    def coordinates(self, units: Units, table: ParameterTable | None = None) -> Coordinates:
        """Number the free parameters of the sampled table, or of one with the same entries."""
        return lay_out(table or self.table, units, near_entries(self.table, self.differences))
