"""Columns of categories: a covariate, the groups, a survey's strata and clusters, or an outcome's classes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from bayesfa.arrays import Ints
from bayesfa.data.codes import looks_like_code
from bayesfa.data.source import Label, Source, is_number, label, listing

_GENOTYPE = re.compile(r"(([a-z])\2)+", re.IGNORECASE)


def category_key(category: object) -> str:
    """Return what two spellings of one category share. Letter case counts only in a genotype, such as Aa.

    It is text, so that a category "1" is found in a later file that was read as numbers.
    """
    text = " ".join(unicodedata.normalize("NFC", str(category)).split())
    return text if _GENOTYPE.fullmatch(text) else text.casefold()


def one_spelling(categories: Iterable[Label]) -> list[Label]:
    """Return each category once, as it is first spelled."""
    first: dict[str, Label] = {}
    for category in categories:
        first.setdefault(category_key(category), category)
    return list(first.values())


def find_categories(source: Source, position: int) -> list[Label]:
    """Return a column's categories in the order of their appearance, each in its commonest spelling."""
    codes, found = source.distinct(position)
    counts = np.bincount(codes + 1)[1:]
    by_count = sorted(range(len(found)), key=lambda code: (-counts[code], str(found[code])))
    commonest = {
        category_key(category): category for category in one_spelling(found[code] for code in by_count)
    }
    return [commonest[category_key(category)] for category in one_spelling(found)]


def declared_categories(column: object) -> list[Label] | None:
    """Return the categories of a categorical column in their order, seen or not."""
    dtype = getattr(column, "dtype", None)
    return [label(value) for value in dtype.categories] if isinstance(dtype, pd.CategoricalDtype) else None


def in_order(categories: Iterable[Label], declared: Sequence[Label] | None = None) -> list[Label]:
    """Return categories in the order that was declared, or else sorted, with numbers before words."""
    ranks = {category_key(category): rank for rank, category in enumerate(one_spelling(declared or ()))}
    return sorted(
        categories,
        key=lambda category: (
            ranks.get(category_key(category), len(ranks)),
            isinstance(category, str),
            category,
        ),
    )


def match_categories(found: Iterable[Label], known: Sequence[Label]) -> Ints:
    """Return the place of each category among those that are known, or -1."""
    places = {category_key(category): place for place, category in enumerate(known)}
    places |= {str(category): place for place, category in enumerate(known)}
    return np.array([places.get(str(one), places.get(category_key(one), -1)) for one in found], np.intp)


def place_cells(source: Source, position: int, known: Sequence[Label], unknown: str) -> Ints:
    """Return each cell's place among the known categories, or -1 if it is missing. `unknown` describes any other."""
    codes, found = source.distinct(position)
    places = match_categories(found, known)
    for code in np.flatnonzero(places < 0):
        where = source.cell(int((codes == code).argmax()), position)
        raise ValueError(f"Found {found[code]!r} in {where}, {unknown} {listing(known)}.")
    return np.append(places, -1)[codes]


def coded_categories(categories: Sequence[Label]) -> list[Label]:
    """Return those that are written as codes for a missing answer are, and that stand apart from the others.

    Such a code is a number among words, or is under -1 where no other is negative, or is twice their range away.
    """
    numbers = {category: float(category) for category in categories if is_number(category)}
    codes = [category for category, number in numbers.items() if looks_like_code(number)]
    others = [number for category, number in numbers.items() if category not in codes]

    def stands_apart(code: float) -> bool:
        if not others:
            return len(codes) < len(categories) and (code < 0 or code > 9)
        low, high = min(others), max(others)
        return code < -1 < low or (low < high and max(code - high, low - code) >= 2 * (high - low))

    return [category for category in codes if stands_apart(numbers[category])]
