"""Covariates, coded as columns of a design matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesfa.arrays import Bools, Floats
from bayesfa.data.limits import logarithm
from bayesfa.data.source import Label, Source, is_number, label, listing

MAX_CATEGORIES = 500


@dataclass(frozen=True)
class Covariate:
    """A numeric covariate, or one with `categories`, each of which but the `reference` has an indicator."""

    name: str
    position: int
    logged: bool = False
    categories: list[Label] | None = None
    reference: Label | None = None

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
        codes, labels = source.distinct(self.position)
        self._refuse_missing((codes < 0) & (not gaps), source)
        # Matching by text lets a category "1" be found in a later file that was read as numbers.
        known = set(map(str, self.categories))
        for code, found in enumerate(labels):
            if str(found) not in known:
                raise ValueError(
                    f"Found {found!r} in {source.cell(int((codes == code).argmax()), self.position)}, "
                    f"a category that the fit never saw. It saw {listing(self.categories)}."
                )
        indicators = np.array(labels, dtype=object).astype(str)[:, None] == list(map(str, self.indicated))
        if (codes < 0).any():
            indicators = np.vstack([indicators, np.full(len(self.indicated), np.nan)])
        return np.asarray(indicators[codes])

    def _refuse_missing(self, missing: Bools, source: Source) -> None:
        if missing.any():
            raise ValueError(
                f"The covariate {self.name!r} is missing in {missing.sum()} row(s), first in "
                f"{source.cell(int(missing.argmax()), self.position)}. Fill or drop those rows. Its gaps can be "
                "imputed only by a fit to rows in memory, and in new rows only if those had some."
            )


def learn_covariate(source: Source, position: int, logged: bool) -> Covariate:
    """Code a categorical or text column by indicators, with its first category as the reference."""
    name, column = source.columns[position], source.column(position)
    declared = declared_categories(column)
    if logged or (declared is None and column.dtype.kind in "fiubcmM"):
        return Covariate(name, position, logged)
    _, seen = source.distinct(position)
    if declared is not None:
        present = set(seen)
        categories = [category for category in declared if category in present]
    elif 2 * sum(map(is_number, seen)) > len(seen):
        # Numbers with some stray text are not categories: encoding them will point to the text.
        return Covariate(name, position)
    else:
        categories = sorted(seen, key=str)
    return Covariate(name, position, False, categories, categories[0] if categories else None)


def declared_categories(column: object) -> list[Label] | None:
    """Return the categories of a categorical column in their order, seen or not."""
    dtype = getattr(column, "dtype", None)
    return [label(value) for value in dtype.categories] if isinstance(dtype, pd.CategoricalDtype) else None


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
