"""From the cells of any format to one kind of frame."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesfa.data.codes import in_any_precision, without_false_zeros
from bayesfa.dialect import setting
from bayesfa.files.answers import (
    MOST_ANSWERS,
    Scale,
    disorder_advice,
    find_scales,
    is_disordered,
    labelled_numbers,
    place_answers,
)
from bayesfa.files.cells import as_text, contains, find_decimal, parse_column, tidy
from bayesfa.files.columns import has_identifier_name, is_identifier, match_columns
from bayesfa.files.header import complete_names
from bayesfa.files.spelling import is_number, is_word, listing

_MOST_LABELLED = 101
_SAMPLE = 100_000  # rows
_PLACE = re.compile(r"[A-Z]{2,5}")
# Continents, regions and large countries. Any one of them shows that the column's other codes are places too.
_PLACES = {"AF", "AS", "EU", "OC", "SA", "APAC", "EMEA", "LATAM", "CN", "DE", "FR", "GB", "UK", "US", "ZA"}


@dataclass
class Source:
    """The contents of a file, as blocks of rows whose columns are in the order of `names`.

    A `grid` is a text file or a sheet, where a row may be empty or hold a footnote. `decimal` is the mark
    that its text is known to use. `identifiers` are columns that the file itself says label the rows.
    """

    names: list[str]
    blocks: Iterable[pa.Table]
    grid: bool = False
    semicolons: bool = False
    decimal: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)


class FrameBuilder:
    """Converts successive blocks of one file, keeping their columns, notation and row numbers consistent."""

    def __init__(
        self,
        source: Source,
        missing: list[str],
        decimal: str | None,
        levels: Sequence[Scale],
        groups: str | None,
    ) -> None:
        self.source = source
        self.missing = missing
        self.decimal = source.decimal or decimal
        self.rows = self.empty_rows = 0
        self._levels = levels
        self._kept: list[int] = []
        self._repeated: dict[str, str] = {}
        self._scales: dict[str, Scale] = {}
        self._groups = [groups] if groups else []  # as typed, until the columns are known
        self._with_na: set[str] = set()  # the columns in which NA is a label
        self._disordered: dict[str, str] = {}

    def build(self, block: pa.Table) -> pd.DataFrame | None:
        """Return the next frame, or None if the block has only empty rows."""
        source = self.source
        if source.grid:
            block = self._without_fillers(block)
        if not len(block):
            return None
        columns = self._named_columns(block)
        if self.decimal is None:
            text = {name: column for name, column in columns.items() if column.type == pa.string()}
            self.decimal = find_decimal(text, semicolons=source.semicolons)
        codes = _codes_by_column(self.missing, list(columns))
        if not self.rows:
            self._groups = match_columns(self._groups, columns)
            self._find_na_labels(columns)
        values = {name: self._convert(name, column, *codes[name]) for name, column in columns.items()}
        values |= self._by_their_words(values, columns)
        frame = pd.DataFrame(values | self._ordered_answers(values), copy=False)
        frame.index = pd.RangeIndex(self.rows, self.rows + len(block))
        self.rows += len(block)
        frame.attrs = {
            name: getattr(source, name) for name in ("labels", "value_labels", "notes", "identifiers")
        }
        frame.attrs |= {
            "repeated": self._repeated,
            "empty_rows": self.empty_rows,
            "disordered": self._disordered,
        }
        return frame

    def _without_fillers(self, block: pa.Table) -> pa.Table:
        """Drop the empty rows, and those with only a line of text in a first column of numbers."""
        first = next((j for j, name in enumerate(self.source.names) if name), 0)
        first = next((j for j in range(first) if not _is_blank(block.column(j)).all()), first)
        bare = np.arange(len(block))
        for j in reversed(range(block.num_columns)):
            if j != first and len(bare):
                column = block.column(j)
                bare = bare[_is_blank(column if len(bare) == len(block) else column.take(bare))]
        if not len(bare):
            return block
        keep = np.ones(len(block), dtype=bool)
        keep[bare] = False
        last = np.flatnonzero(keep).max(
            initial=0
        )  # what follows is a margin, not a person who gave no answer
        cells = [cell.strip() for cell in block.column(first).take(bare).to_pylist()]
        others = block.column(first).filter(keep)[:100].to_pylist()
        numeric = block.num_columns > 1 and 2 * sum(is_word(cell.strip()) for cell in others) < len(others)
        for row, cell in zip(bare, cells, strict=True):
            if numeric and is_word(cell):
                self.source.notes.append(f"Skipped a line of text after row {self.rows + keep[:row].sum()}.")
            elif cell:
                keep[row] = True
        self.empty_rows += sum(not cell for row, cell in zip(bare, cells, strict=True) if row < last)
        return block.filter(keep)

    def _named_columns(self, block: pa.Table) -> dict[str, pa.ChunkedArray]:
        names = self.source.names
        used = [j for j, name in enumerate(names) if name or not _is_blank(block.column(j)).all()]
        self._kept = self._kept or used
        if late := set(used) - set(self._kept):
            raise ValueError(f"column {min(late) + 1} has values but no name. Give it one, or delete it.")
        complete, self._repeated = complete_names([names[j] for j in self._kept])
        return {name: block.column(j) for name, j in zip(complete, self._kept, strict=True)}

    def _convert(self, name: str, column: pa.ChunkedArray, shared: list[str], own: list[str]) -> Any:
        words = [code for code in shared + own if _as_number(code) is None]
        if column.type == pa.string():
            if name in self._with_na and "NA" not in words:
                return as_text(pc.if_else(_is_na(column), "NA", tidy(column, [*shared, *own])))
            if has_identifier_name(name) and _has_digits_to_keep(column):
                return as_text(tidy(column, words))
            values = parse_column(column, self.decimal or ".", words)
            if (
                isinstance(values, pd.Series)
                and (bare := self._without_labels(name, column, words)) is not None
            ):
                values = parse_column(bare, self.decimal or ".", words)
        elif pa.types.is_integer(column.type) and (pc.max(column).as_py() or 0) > 2**53:
            return as_text(column)
        elif _is_numeric(column.type):
            values = column.cast(pa.float64(), safe=False).to_numpy()
        else:
            return column.to_pandas()
        values = without_false_zeros(values) if isinstance(values, np.ndarray) else values
        if shared and is_identifier(name, pd.Series(values)):
            shared = []  # person 99 is not a missing code
        if numbers := [number for code in shared + own if (number := _as_number(code)) is not None]:
            series = pd.Series(values)
            values = series.mask(series.isin([*in_any_precision(numbers), *shared, *own]))
            values = values.to_numpy() if series.dtype == float else values
        return _as_integers(values) if isinstance(values, np.ndarray) else values

    def _find_na_labels(self, columns: dict[str, pa.ChunkedArray]) -> None:
        """Find where NA is a place, as North America or Namibia is. The first block settles it.

        That is among other such codes, and among the groups' names in a file that has no NA anywhere else.
        """
        text = {name: column for name, column in columns.items() if column.type == pa.string()}
        with_na = [
            name
            for name, column in text.items()
            if (contains(column, b"NA") or contains(column, b"na")) and pc.any(_is_na(column)).as_py()
        ]
        for name in with_na:
            others = pc.unique(tidy(text[name][:_SAMPLE], []).drop_null()).to_pylist()
            codes = set(map(str.upper, others))
            is_coded = all(map(_PLACE.fullmatch, codes)) and bool(_PLACES & codes)
            if is_coded or (with_na == self._groups and all(map(is_word, others))):
                self._with_na.add(name)
                remedy = setting("missing", f"{name}=NA")
                self.source.notes.append(
                    f"In {name!r}, NA was read as a label. If it marks missing cells, use {remedy}."
                )

    def _by_their_words(self, values: dict[str, Any], columns: dict[str, pa.ChunkedArray]) -> dict[str, Any]:
        """Return the labels in place of numbers that are out of their order, where a scale was given for them.

        Without one, cells such as "Neutral (6)" are refused. A statistical file has many such columns that nobody
        means to model, so those are marked for the fit to refuse.
        """
        worded = {}
        for name, labels in self.source.value_labels.items():
            if name not in values or not 2 < len(labels) <= 2 * MOST_ANSWERS:
                continue
            cells = pd.Series(values[name])
            used = {code: labels[code] for code in cells.dropna().unique() if code in labels}
            if name not in self._scales and not is_disordered(used):
                continue
            if name in self._scales or any(
                not place_answers(pd.Series(used.values()), scale)[1].any() for scale in self._levels
            ):
                worded[name] = cells.map(labels).fillna(cells).astype("string")
            elif columns[name].type == pa.string():
                raise ValueError(disorder_advice(name, used))
            else:
                self._disordered[name] = disorder_advice(name, used)
        return worded

    def _without_labels(self, name: str, column: pa.ChunkedArray, words: list[str]) -> pa.ChunkedArray | None:
        """Turn "1 - Never" into "1" and keep its label, if the column is one of such answers and numbers."""
        text = tidy(column, words)
        cells = pc.unique(text.drop_null())
        found = labelled_numbers(cells.to_pylist()) if len(cells) <= _MOST_LABELLED else {}
        bare = (
            [f"{found[cell][0]:g}" if cell in found else cell for cell in cells.to_pylist()] if found else []
        )
        if 2 * sum(map(is_number, bare)) <= len(bare):
            return None
        if len(cells) == len(text) - text.null_count and bare[:3] == ["1", "2", "3"] and len(found) > 2:
            return None  # numbered names, as in a journal's table
        self.source.value_labels.setdefault(name, {}).update(found.values())
        return pc.take(pa.array(bare), pc.index_in(text, cells))

    def _ordered_answers(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the columns of answers in words as ordered categories. The first block settles their scales."""
        if not self.rows:
            text = {name: cells for name, cells in values.items() if isinstance(cells, pd.Series)}
            seen = {name: cells.dropna().unique() for name, cells in text.items() if cells.dtype.kind == "O"}
            few = {
                name: list(map(str, cells)) for name, cells in seen.items() if len(cells) <= 2 * MOST_ANSWERS
            }
            unordered = {name: cells for name, cells in few.items() if text[name].dtype != "category"}
            # Groups may be numbers, or many, and still be given an order.
            unordered |= {
                name: list(map(str, pd.Series(values[name]).dropna().unique()))
                for name in self._groups
                if self._levels
            }
            self._scales = find_scales(unordered, self._levels)
            for order in dict.fromkeys(map(tuple, self._scales.values())):
                names = listing(name for name, own in self._scales.items() if tuple(own) == order)
                self.source.notes.append(f"Read in the order {listing(order, MOST_ANSWERS)}: {names}.")
        ordered, declined = {}, 'Answers such as "don\'t know" were read as missing.'
        for name, scale in self._scales.items():
            cells = pd.Series(values[name])
            places, foreign = place_answers(cells, scale)
            if not foreign.any():
                ordered[name] = pd.Categorical.from_codes(places, scale, ordered=True)
                if (places < 0).sum() > cells.isna().sum() and declined not in self.source.notes:
                    self.source.notes.append(declined)
        return ordered


def _is_na(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.ascii_upper(pc.utf8_trim_whitespace(column)), "NA")


def _codes_by_column(missing: list[str], names: list[str]) -> dict[str, tuple[list[str], list[str]]]:
    """Return for each column the codes meant for all columns, and those given as "columns=code"."""
    shared: list[str] = []
    codes: dict[str, tuple[list[str], list[str]]] = {name: (shared, []) for name in names}
    for patterns, code in map(split_code, missing):
        if patterns:
            for name in match_columns(patterns, names):
                codes[name][1].append(code)
        else:
            shared.append(code)
    return codes


def split_code(entry: str) -> tuple[str | None, str]:
    """Return the columns and the code of "A1:A5=9", and no columns for a plain code such as "9" or "<=5"."""
    parts = re.fullmatch(r"(.*[^<>])=(.+)", entry)
    return (parts[1], parts[2].strip()) if parts else (None, entry.strip())


def _as_number(code: str) -> float | None:
    return float(code.replace(",", ".")) if re.fullmatch(r"[+-]?\d+([.,]\d+)?(e[+-]?\d+)?", code) else None


def _is_blank(column: pa.ChunkedArray) -> Any:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())), "").fill_null(True))


def _is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return pa.types.is_null(kind) or any(test(kind) for test in tests)


def _has_digits_to_keep(column: pa.ChunkedArray) -> bool:
    """Tell whether identifiers would lose leading zeros or last digits as floating-point numbers."""
    return bool(pc.any(pc.match_substring_regex(column, r"^\s*(0\d+|\d{16,})\s*$")).as_py())


def _as_integers(values: Any) -> Any:
    """Store whole numbers as integers, so that every format gives the same types."""
    for part in (values[:20], values):
        if not ((np.abs(part) <= 2**53) & (part == np.rint(part))).all():
            return values
    return values.astype(np.int64)
