"""Covariates, coded as columns of a design matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.data.categories import declared_categories, find_categories, in_order, place_cells
from bayesfa.data.limits import logarithm
from bayesfa.data.source import Label, Source, is_number
from bayesfa.dialect import either

MAX_CATEGORIES = 500


@dataclass(frozen=True)
class Covariate:
    """A numeric covariate, or one with `categories`, each of which but the `reference` has an indicator.

    The `unused` categories were only in rows that the fit left out.
    """

    name: str
    position: int
    logged: bool = False
    categories: list[Label] | None = None
    reference: Label | None = None
    unused: list[Label] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.categories or ()) > MAX_CATEGORIES:
            raise ValueError(
                f"Covariate {self.name!r} has more than {MAX_CATEGORIES} categories, which is the limit. "
                "Group them, or leave the column out if it is an identifier."
            )

    @property
    def indicated(self) -> list[Label]:
        """The categories that have a column."""
        return [category for category in self.categories or () if category != self.reference]

    @property
    def terms(self) -> list[str]:
        """The names of its columns in the design."""
        if self.categories is None:
            return [f"log({self.name})" if self.logged else self.name]
        return [f"{self.name}[{category}]" for category in self.indicated]

    def encode(self, source: Source, gaps: bool = False) -> Floats | Bools:
        """Return its columns of the design, with NaN where it is missing if it may have `gaps`."""
        if self.categories is None:
            cells = source.number_column(self.position)
            self._refuse_missing(np.isnan(cells) & (not gaps), source)
            return (logarithm(cells, source, self.position) if self.logged else cells)[:, None]
        lacks = "saw in no row with a weight and an outcome" if self.unused else "never saw"
        places = place_cells(
            source, self.position, self.categories, f"a category that the fit {lacks}. It saw"
        )
        self._refuse_missing((places < 0) & (not gaps), source)
        indicators = places[:, None] == [self.categories.index(category) for category in self.indicated]
        return np.where(places[:, None] < 0, np.nan, indicators) if (places < 0).any() else indicators

    def _refuse_missing(self, missing: Bools, source: Source) -> None:
        if missing.any():
            raise ValueError(
                f"The covariate {self.name!r} is missing in {missing.sum()} row(s), first in "
                f"{source.cell(int(missing.argmax()), self.position)}. Fill or drop those rows. Its gaps can be "
                f"imputed only by a fit to rows in memory{either('', ' (--no-stream)')}, and in new rows only if "
                "those had some."
            )


def learn_covariate(source: Source, position: int, logged: bool) -> Covariate:
    """Code a categorical or text column by indicators, with its first category as the reference."""
    name, column = source.columns[position], source.column(position)
    declared = declared_categories(column)
    if logged or (declared is None and column.dtype.kind in "fiubcmM"):
        return Covariate(name, position, logged)
    seen = find_categories(source, position)
    if declared is None and 2 * sum(map(is_number, seen)) > len(seen):
        # Numbers with some stray text are not categories: encoding them will point to the text.
        return Covariate(name, position)
    categories = in_order(seen, declared)
    return Covariate(name, position, False, categories, categories[0] if categories else None)


def design_matrix(
    source: Source, covariates: Sequence[Covariate], center: bool, gappy: Collection[str] = ()
) -> Floats:
    """Return a column of ones if the mean is free, followed by the coded covariates. The `gappy` terms may be NaN."""
    ones = np.ones((len(source), int(center)))
    if not covariates:
        return ones
    return np.hstack(
        [ones, *(own.encode(source, all(term in gappy for term in own.terms)) for own in covariates)]
    )
