"""Choosing the columns to model, and setting aside text, dates and identifiers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.files.answers import order_advice, shared_answers
from bayesfa.files.spelling import UNNAMED_FIRST, clean_name, is_date, is_number, listing

Patterns = str | Iterable[str]

_ALWAYS_IDENTIFIER = re.compile(rf"id|seqn|{UNNAMED_FIRST}_?|row[ _.]?names?|unnamed: 0", re.IGNORECASE)
_UNIT = "subject|subj|participant|respondent|response|patient|person|student|record|case|sample|user|obs"
_IDENTIFIER = re.compile(
    rf"(?i:(.*[ _.-])?id|id[ _.-]\D.*|(p|s|u|uu|hh)id|({_UNIT}|id)[ _.-]?(id|no|nr|num|number|code)\.?"
    r"|subject|subj|participant|respondent|patient)|.*[a-z]I[Dd]"
)
_DATE_NAME = re.compile(r"(?i:(.*[ _.-])?(date|datum|dob|timestamp)([ _.-].*)?)|.*[a-z]Date")
_DATE_RANGES = ((10_000, 80_000), (19_000_101, 21_001_231), (1e9, 4e12))  # spreadsheet, yyyymmdd, Unix


@dataclass(frozen=True)
class Selection:
    """What becomes of a table's columns.

    Attributes
    ----------
    modelled : list of str
        In the order asked for.
    identifiers : list of str
        The columns to carry into a file of scores, whether or not they were asked for.
    left_out : dict
        Maps each column that was asked for but cannot be modelled to "text", "date" or "identifier".
    """

    modelled: list[str]
    identifiers: list[str]
    left_out: dict[str, str]


def choose_columns(
    frame: pd.DataFrame,
    columns: Patterns | None = None,
    exclude: Patterns | None = None,
    reserved: Iterable[str] = (),
) -> Selection:
    """Choose the columns to model from a frame that `read_table` gave.

    `reserved` columns have another role, such as outcome or covariate, and appear nowhere in the result. A
    numeric column that looks like an identifier or a date is modelled if `columns` names it in full.
    """
    names = list(frame.columns)
    asked = list(_matches(columns, names)) if columns else [(name, False) for name in names]
    named = {name for name, in_full in asked if in_full}
    reserved = set(reserved)
    dropped = reserved.union(match_columns(exclude or (), names))
    kinds = column_kinds(frame)

    modelled, left_out = [], {}
    for name in dict.fromkeys(name for name, _ in asked if name not in dropped):
        if kinds[name] == "number" or (name in named and holds_numbers(frame[name])):
            modelled.append(name)
        elif name in named and kinds[name] != "identifier":
            alike = shared_answers(frame, [other for other in names if kinds[other] == "text"], name)
            remedy = order_advice(frame, alike) if alike else "Recode it as numbers, or leave it out."
            found = listing(frame[name].dropna().astype(str).unique(), 3)
            raise ValueError(f"Column {name!r} holds {found}, not numbers. {remedy}")
        else:
            left_out[name] = kinds[name]
    worded = shared_answers(frame, [name for name, kind in left_out.items() if kind == "text"])
    if len(worded) > max(2, len(modelled)):
        raise ValueError(
            f"The columns {listing(worded, 3)} hold answers in words. {order_advice(frame, worded)} To model "
            "other columns instead, name them with --columns."
        )
    if not modelled:
        reason = f": {listing(left_out)} hold text, dates or identifiers" if left_out else ""
        raise ValueError(f"No numeric columns are left to model{reason}.")
    taken = reserved.union(modelled)
    return Selection(modelled, [n for n in names if kinds[n] == "identifier" and n not in taken], left_out)


def match_columns(patterns: Patterns, names: Iterable[str]) -> list[str]:
    """Return the columns that patterns such as "A*,C1:C5,age" select, each once, in the order asked for."""
    return list(dict.fromkeys(name for name, _ in _matches(patterns, list(names))))


def column_kinds(frame: pd.DataFrame) -> dict[str, str]:
    """Return each column's kind. A first column of unique text is an identifier, whatever its name."""
    names = list(frame.columns)
    kinds = {name: column_kind(name, values) for name, values in each_column(frame, names)}
    kinds |= {name: "identifier" for name in frame.attrs.get("identifiers", ()) if name in kinds}
    if kinds and kinds[names[0]] == "text" and _is_key(frame[names[0]]):
        kinds[names[0]] = "identifier"
    return kinds


def column_kind(name: str, values: pd.Series) -> str:
    """Return "number", "identifier", "date" or "text"."""
    if _DATE_NAME.fullmatch(name) and values.dtype.kind in "if":
        low, high = values.min(), values.max()
        if any(start <= low and high <= end for start, end in _DATE_RANGES):
            return "date"
    if is_identifier(name, values):
        return "identifier"
    if holds_numbers(values):
        return "number"
    sample = values.dropna().head(100)
    if values.dtype.kind in "mM" or 2 * sum(is_date(str(cell)) for cell in sample) > len(sample):
        return "date"
    return "text"


def holds_numbers(values: pd.Series) -> bool:
    """Tell whether a column has numbers or ordered categories, perhaps with stray text among them."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return bool(values.dtype.ordered)
    if values.dtype == object:
        return any(
            isinstance(cell, int | float) or (isinstance(cell, str) and is_number(cell))
            for cell in values.dropna()
        )
    return values.dtype.kind in "biuf"


def has_identifier_name(name: str) -> bool:
    """Tell whether a name is one that identifiers commonly have."""
    return bool(_ALWAYS_IDENTIFIER.fullmatch(name) or _IDENTIFIER.fullmatch(name))


def is_identifier(name: str, values: pd.Series) -> bool:
    """Tell whether a column labels or counts the rows."""
    if _ALWAYS_IDENTIFIER.fullmatch(name):
        return True
    named = has_identifier_name(name)
    if not holds_numbers(values) or isinstance(values.dtype, pd.CategoricalDtype):
        return named
    if (
        not named
        and len(values) > 1
        and values.dtype != object
        and abs(np.diff(values.array[:2] * 1.0)[0]) != 1
    ):
        return False
    numbers = pd.to_numeric(values, errors="coerce").dropna().to_numpy(dtype=float)
    if not len(numbers) or (numbers != np.rint(numbers)).any():
        return False
    if named:
        # "party_id" on a seven-point scale is an item.
        return len(np.unique(numbers)) > min(11, len(numbers) - 1) or bool(numbers.min() > 100)
    return len(numbers) >= 8 and bool((np.diff(numbers) == 1).all())


def each_column(frame: pd.DataFrame, names: Iterable[str]) -> Iterator[tuple[str, pd.Series]]:
    """Yield columns without the frame's labels, which pandas would copy for each one."""
    bare = frame.copy(deep=False)
    bare.attrs = {}
    return ((name, bare[name]) for name in names)


def with_columns(frame: pd.DataFrame, changed: Mapping[str, Any]) -> pd.DataFrame:
    """Return a frame with some columns replaced or added, and with the same labels."""
    result = (
        pd.DataFrame(dict(each_column(frame, frame.columns)) | dict(changed))
        if changed
        else frame.copy(deep=False)
    )
    result.attrs = frame.attrs
    return result


def _is_key(values: pd.Series) -> bool:
    cells = values.dropna().astype(str)
    return bool(len(cells) >= 0.9 * len(values) and cells.is_unique and cells.str.len().max() <= 60)


def _matches(patterns: Patterns, names: list[str]) -> Iterator[tuple[str, bool]]:
    """Yield each selected column, and whether it was named in full."""
    commas = max((name.count(",") for name in names), default=0)
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        pieces = pattern.split(",")
        while pieces:
            # The longest run of pieces that is a name or a range wins, so that a name may contain commas.
            longest = min(len(pieces), 1 + 2 * commas)
            for count in range(longest, 0, -1):
                term = clean_name(",".join(pieces[:count]))
                if found := _name_or_range(term, names):
                    yield from ((name, name.casefold() == term.casefold()) for name in found)
                    break
            else:
                yield from ((name, False) for name in (_glob(term, names) if term else ()))
            pieces = pieces[count:]


def _position(name: str, names: Sequence[str]) -> int | None:
    if name in names:
        return names.index(name)
    alike = [j for j, other in enumerate(names) if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _name_or_range(term: str, names: list[str]) -> list[str]:
    if (at := _position(term, names)) is not None:
        return [names[at]]
    for colon in re.finditer(":", term):
        first, last = (_position(end.strip(), names) for end in (term[: colon.start()], term[colon.end() :]))
        if first is not None and last is not None:
            return names[min(first, last) : max(first, last) + 1]
    return []


def _glob(term: str, names: list[str]) -> list[str]:
    found = [name for name in names if fnmatchcase(name, term)]
    if found:
        return found
    unknown = next((end.strip() for end in term.split(":") if _position(end.strip(), names) is None), term)
    folded = {name.casefold(): name for name in names}
    near = [name for name in names if fnmatchcase(name.casefold(), term.casefold())]
    near = near or [folded[name] for name in get_close_matches(unknown.casefold(), folded, cutoff=0.5)]
    advice = f"Did you mean {listing(near)}?" if near else f"The columns are {listing(names, 12)}."
    raise ValueError(f"No column matches {unknown!r}. {advice}")
