"""How people write numbers, missing cells, dates and names. The patterns suit both `re` and Arrow."""

import re
import unicodedata
from collections.abc import Iterable

from bayesfa.data import source

MISSING = (
    *("", ".", "NA", "na", "Na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "#N/A", "#NULL!"),
    *("NaN", "nan", "NAN", "NULL", "null"),
)
BOUND = r"(?:[<>]=?|[≤≥]) ?"
UNNAMED_FIRST = "row"


def number_pattern(decimal: str) -> str:
    """Return the pattern of a number with this decimal mark, whose thousands may be grouped."""
    separator = "[,' ]" if decimal == "." else "[.' ]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{separator}\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


# Wider than what gets converted: a column of "(1.5)" is meant as numbers, and deserves a message.
NUMBER_LIKE = rf"(?:{BOUND})?[($€£]?(?:{number_pattern('.')}|{number_pattern(',')})(?: ?[%€)-])?"
_NUMBER_LIKE = re.compile(NUMBER_LIKE)
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
    r"([ T]\d{1,2}:\d\d.*)?|\d{1,2}:\d\d(:[\d.]+)?( ?[AaPp][Mm])?"
)


def is_number(text: str) -> bool:
    """Tell whether a cell is meant as a number, in any notation."""
    return _NUMBER_LIKE.fullmatch(text.replace("\N{MINUS SIGN}", "-")) is not None


def is_word(text: str) -> bool:
    """Tell whether a cell holds something other than a number or a mark for missing."""
    return text not in MISSING and not is_number(text)


def is_date(text: str) -> bool:
    """Tell whether a cell is written as a date or a time of day."""
    return _DATE.fullmatch(text) is not None


def clean_name(name: object) -> str:
    """Return a column's name as someone would type it."""
    text = " ".join(unicodedata.normalize("NFC", str(name)).replace("\ufeff", "").split())
    return re.sub(r"(^|;)'(?=[=+@-])", r"\1", text)  # the apostrophe that write_csv adds


def listing(items: Iterable[object], limit: int = 6) -> str:
    """Quote the first few cells or names, as the text that a file has."""
    return source.listing(map(str, items), limit)
