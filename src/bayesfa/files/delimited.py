"""The layout of a delimited text file, and its rows as text."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median_high

import charset_normalizer
import numpy as np
import pyarrow as pa

from bayesfa.dialect import setting
from bayesfa.files.header import SAMPLE_ROWS, Header, Rows, find_header
from bayesfa.files.spelling import is_number, is_word, listing
from bayesfa.files.splitting import split, split_odd, split_ragged, unpad, whole_rows

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LONG_LINE = 2000
_DELIMITERS = "\t;,|"
_PLAIN_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """How a text file is laid out.

    `skip` counts the lines before the data, and the rows of a `triangle` stop at the diagonal.
    """

    encoding: str
    delimiter: str
    header: Header
    skip: int
    triangle: bool


def detect_encoding(path: Path, limit: int | None = None) -> str:
    """Name the encoding of a file, judging by its first `limit` bytes or by all of them."""
    with pa.input_stream(path) as stream:
        data = stream.read(limit)
    if len(data) == limit:
        data = data[: data.rfind(b"\n") // 2 * 2] or data  # end between two characters
    # The samples only rate how much text resembles prose, which a table does not.
    match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise ValueError(
            f"this is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with {setting('encoding')}, "
            "or save it as CSV, xlsx, sav, dta or Parquet."
        )
    return match.encoding


def count_first_cells(path: Path) -> int:
    """Return how many cells the first line seems to have, without parsing it. A damaged file has none."""
    try:
        with _open(path, "latin-1") as file:
            return 1 + max(map(file.readline().count, _DELIMITERS))
    except OSError:
        return 0


def find_layout(path: Path, encoding: str) -> Layout:
    """Work out the delimiter and the header from the first lines."""
    with _open(path, encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, SAMPLE_ROWS)]
    if lines and "\0" in lines[0]:
        raise ValueError(f"this is not text, or it is UTF-16 that needs {setting('encoding', 'utf-16-le')}.")
    if lines and (declared := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0])):
        delimiter, lines[0] = declared[1], "\n"
    else:
        delimiter = _find_delimiter("".join(map(_shortened, lines)))
    parsed = split_ragged(unpad("".join(lines), delimiter), delimiter)
    rows = [[cell.strip() for cell in row] for row in parsed]
    if not any(map(any, rows)):
        raise ValueError("the file is empty.")
    header = find_header(rows)
    body = [row for row in rows[header.start :] if any(row)]
    triangle = len(body) > 1 and all(len(row) == len(body[0]) + i for i, row in enumerate(body))
    skip = sum(1 + "".join(row).count("\n") for row in parsed[: header.start])
    header = replace(header, names=_align(header.names, body, triangle))
    return Layout(encoding, delimiter, header, skip, triangle)


def read_blocks(path: Path, layout: Layout, notes: list[str]) -> Iterator[pa.Table]:
    """Yield the rows under the header, and add to `notes` any footnote that is passed over."""
    with _open(path, layout.encoding) as file:
        for _ in range(layout.skip):
            file.readline()
        for text, lines in whole_rows(file, layout.delimiter, layout.skip):
            yield _rows(text, lines, layout, notes)


def _open(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding=encoding)


def _shortened(line: str) -> str:
    return line if len(line) < _LONG_LINE or '"' in line else line[:_LONG_LINE] + "\n"


def _find_delimiter(text: str) -> str:
    """Choose, among the delimiters that split most lines, the one that leaves the most numbers whole."""
    samples = {}
    for delimiter in _DELIMITERS + " ":
        rows = [row[:50] for row in split_ragged(unpad(text, delimiter), delimiter) if row]
        if rows and median_high(map(len, rows)) > 1:
            samples[delimiter] = [cell.strip() for row in rows for cell in row]
    # Spaces are common inside cells, so they win only alone or where the commas are decimal commas.
    spaced = samples.pop(" ", [])
    commas = [is_number(cell) and cell[-1] != "," for cell in spaced if "," in cell]
    if spaced and (not samples or (list(samples) == [","] and sum(commas) > 0.9 * len(commas))):
        return " "
    whole = {key: sum(map(len, filter(_PLAIN_NUMBER.fullmatch, cells))) for key, cells in samples.items()}
    return max(whole, key=lambda delimiter: whole[delimiter], default=",")


def _align(names: list[str], body: Rows, triangle: bool) -> list[str]:
    """Give the header as many cells as the rows have."""
    if not body:
        return names
    if triangle:
        return ["", *names] if body[0][0] == names[0] else names
    width = Counter(map(len, body)).most_common(1)[0][0]
    if not any(any(row[len(names) :]) for row in body if len(row) == width) and not any(names[width:]):
        return (names + [""] * width)[:width]
    if width == len(names) - 1 and names[0] == "#":
        return names[1:]  # NumPy writes the names as a comment
    if width == len(names) + 1 and len({row[0] for row in body}) == len(body):
        return ["", *names]  # R's write.table puts nothing above the row names
    return names


def _rows(text: str, lines: int, layout: Layout, notes: list[str]) -> pa.Table:
    """Split a block of text that follows so many lines. A row may lack, or add, cells that hold nothing."""
    names, delimiter = layout.header.names, layout.delimiter
    width = len(names)
    table, odd = split(text, delimiter, width)
    named = max((j + 1 for j, name in enumerate(names) if name), default=width)
    mended = {}
    for row, cells in zip(odd, split_odd(odd, delimiter), strict=False):
        if (row.cells >= named or layout.triangle) and not "".join(cells[width:]).strip():
            mended[row.place] = (cells + [""] * width)[:width]
        elif content := delimiter.join(cells).strip(delimiter + " \t\x1a"):
            line = lines + 1 + f"\n{text}\n".partition(f"\n{row.text}\n")[0].count("\n")
            if not _is_footnote(content, row.cells, layout):
                raise ValueError(
                    f"line {line} has {row.cells} cells, but there are {width} columns: {listing([content])}. "
                    f"Give every row a cell for each column, and quote any cell that contains {delimiter!r}."
                )
            notes.append(f"Skipped a line of text: line {line}.")
    if not mended:
        return table
    places = np.delete(np.arange(len(table) + len(odd)), [row.place for row in odd])
    added = pa.table(list(map(pa.array, zip(*mended.values(), strict=True))), schema=table.schema)
    return pa.concat_tables([table, added]).take(np.argsort(np.append(places, list(mended))))


def _is_footnote(text: str, cells: int, layout: Layout) -> bool:
    words = re.split(r"[\s,;|]+", text)
    is_short = layout.delimiter == " " or 2 * cells <= len(layout.header.names)
    return is_short and sum(map(is_word, words)) > sum(map(is_number, words))
