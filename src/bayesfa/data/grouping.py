"""A column that divides the rows into groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bayesfa.arrays import Ints
from bayesfa.data.categories import declared_categories, find_categories, in_order, one_spelling, place_cells
from bayesfa.data.source import Label, Source

MAX_GROUPS = 200


@dataclass(frozen=True)
class Grouping:
    """The groups' labels, in a categorical's order or else sorted. In that case `appearance` has the rows' order."""

    name: str
    position: int
    labels: list[Label]
    appearance: list[Label] = field(default_factory=list, compare=False)

    @classmethod
    def of(
        cls, name: str, position: int, seen: Iterable[Label], declared: Sequence[Label] | None
    ) -> "Grouping":
        """Return the grouping with these labels, which may repeat."""
        labels = one_spelling(seen)
        if len(labels) > MAX_GROUPS:
            raise ValueError(f"The column {name!r} makes more than {MAX_GROUPS} groups, which is the limit.")
        return cls(name, position, in_order(labels, declared), [] if declared else labels)

    def encode(self, source: Source) -> Ints:
        """Return the number of each row's group."""
        groups = place_cells(source, self.position, self.labels, "a group that the fit never saw. It saw")
        if (missing := groups < 0).any():
            raise ValueError(
                f"The group is missing in {missing.sum():,} row(s), first in "
                f"{source.cell(int(missing.argmax()), self.position)}. Drop those rows, or give them a group."
            )
        return groups


def learn_grouping(source: Source, position: int) -> Grouping:
    """Find the groups that a column makes."""
    declared = declared_categories(source.column(position))
    return Grouping.of(source.columns[position], position, find_categories(source, position), declared)
