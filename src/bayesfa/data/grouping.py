"""A column that divides the rows into groups."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayesfa.arrays import Ints
from bayesfa.data.source import Label, Source, listing

MAX_GROUPS = 200


@dataclass(frozen=True)
class Grouping:
    """The groups' labels, in sorted order."""

    name: str
    position: int
    labels: list[Label]

    @classmethod
    def of(cls, name: str, position: int, seen: Iterable[Label]) -> "Grouping":
        """Return the grouping with these labels, which may repeat."""
        labels = list({str(label): label for label in seen}.values())
        if len(labels) > MAX_GROUPS:
            raise ValueError(f"The column {name!r} makes more than {MAX_GROUPS} groups, which is the limit.")
        return cls(name, position, sorted(labels, key=lambda label: (isinstance(label, str), label)))

    def encode(self, source: Source) -> Ints:
        """Return the number of each row's group."""
        codes, labels = source.distinct(self.position)
        if (missing := codes < 0).any():
            raise ValueError(
                f"The group is missing in {missing.sum():,} row(s), first in "
                f"{source.cell(int(missing.argmax()), self.position)}. Drop those rows, or give them a group."
            )
        # Matching by text lets a group "1" be found in a later file that was read as numbers.
        known = {str(label): number for number, label in enumerate(self.labels)}
        for code, found in enumerate(labels):
            if str(found) not in known:
                raise ValueError(
                    f"Found {found!r} in {source.cell(int((codes == code).argmax()), self.position)}, "
                    f"a group that the fit never saw. It saw {listing(self.labels)}."
                )
        return np.array([known[str(found)] for found in labels], np.intp)[codes]
