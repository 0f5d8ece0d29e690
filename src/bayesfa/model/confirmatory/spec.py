"""A confirmatory model as a value: its text, what the options and the data add to that, and its priors."""

from dataclasses import dataclass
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
    """

    text: str
    conventions: Conventions
    layout: Layout
    cross_loadings: Shrinkage | None = None
    differences: Shrinkage | None = None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ConfirmatorySpec":
        """Rebuild a specification from its fields as JSON holds them."""
        small, close = (
            fields[name] and Shrinkage(*fields[name]) for name in ("cross_loadings", "differences")
        )
        return cls(
            fields["text"], Conventions(**fields["conventions"]), Layout(**fields["layout"]), small, close
        )

    @cached_property
    def stated(self) -> ParameterTable:
        """The table on the scale that the text asks for."""
        return build_table(parse_model(self.text), self.layout, self.conventions)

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
