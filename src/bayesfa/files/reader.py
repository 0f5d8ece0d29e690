"""Reading a table from a file, whole or in chunks."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bayesfa.dialect import setting
from bayesfa.files import sources
from bayesfa.files.answers import Scale, answer_key, labelled_numbers
from bayesfa.files.delimited import detect_encoding
from bayesfa.files.frames import FrameBuilder

Codes = Iterable[str | float] | str | float
Levels = Sequence[str] | Sequence[Sequence[str]]

_CHUNK_CELLS = 2_000_000
_ENCODING_SAMPLE = 1 << 24


def read_table(
    path: str | PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: Codes = (),
    decimal: str | None = None,
    levels: Levels = (),
    groups: str | None = None,
) -> pd.DataFrame:
    """Read a table from a text file, a workbook, or an SPSS, Stata, SAS or Parquet file.

    Parameters
    ----------
    path : path
        The extension gives the format. Any that is not known is read as delimited text.
    sheet : str, optional
        The name of a workbook's sheet. Needed when several hold data.
    encoding : str, optional
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    missing : sequence of str or float
        More codes for a missing cell, such as ``[-999, "refused"]``. ``"A1:A5=9"`` applies to
        those columns only.
    decimal : {".", ","}, optional
        The decimal mark. Needed when the file leaves open what "1,234" means.
    levels : list of str, or several such lists
        Answers in words, lowest first. Needed for other than the usual agreement and frequency scales.
    groups : str, optional
        The column of groups, in which NA is a group's name if the file has no NA elsewhere.

    Returns
    -------
    DataFrame
        A column of numbers with text among them has dtype object and holds both. Answers on a scale are
        ordered categories. `attrs` has the variables' "labels", their "value_labels", and "notes" on what was
        skipped or assumed.

    Raises
    ------
    ValueError
        If the file is damaged, empty or ambiguous.
    """
    (frame,) = _read(
        Path(path).expanduser(), sheet, encoding, missing, decimal, levels, whole=True, groups=groups
    )
    return frame


def read_chunks(
    path: str | PathLike[str],
    *,
    rows: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: Codes = (),
    decimal: str | None = None,
    levels: Levels = (),
    groups: str | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield the table that `read_table` gives in frames of up to `rows` rows, by default two million cells.

    Text and Parquet files are streamed. Other formats are loaded whole first. The index runs on from one
    frame to the next.
    """
    if rows is not None and rows < 1:
        raise ValueError(f"rows must be at least 1, not {rows}.")
    return _read(
        Path(path).expanduser(),
        sheet,
        encoding,
        missing,
        decimal,
        levels,
        whole=False,
        rows=rows,
        groups=groups,
    )


def can_stream(path: str | PathLike[str]) -> bool:
    """Tell whether `read_chunks` reads this file without loading all of it."""
    return Path(path).suffix.lower() not in (*sources.WORKBOOKS, *sources.STATISTICAL)


def _read(
    path: Path,
    sheet: str | None,
    encoding: str | None,
    missing: Codes,
    decimal: str | None,
    levels: Levels,
    *,
    whole: bool,
    rows: int | None = None,
    groups: str | None = None,
) -> Iterator[pd.DataFrame]:
    suffix = path.suffix.lower()
    codes = [str(code).strip() for code in ([missing] if isinstance(missing, str | float | int) else missing)]
    with _naming(path):
        _check_options(path, sheet, encoding, decimal)
        if suffix in sources.WORKBOOKS:
            source = sources.open_workbook(path, sheet, decimal)
        elif suffix in sources.STATISTICAL:
            source = sources.open_statistical(path, encoding)
        elif suffix in sources.PARQUET:
            source = sources.open_parquet(path)
        else:
            encoding = encoding or detect_encoding(path, None if whole else _ENCODING_SAMPLE)
            source = sources.open_text(path, encoding)
        builder = FrameBuilder(source, codes, decimal, read_scales(levels), groups)
        size = None if whole else rows or max(1, _CHUNK_CELLS // max(1, len(source.names)))
        for block in _regroup(source.blocks, size):
            if (frame := builder.build(block)) is not None:
                yield frame
        if not builder.rows:
            raise ValueError("there are no rows of data.")


def read_scales(levels: Levels) -> list[Scale]:
    """Return the scales that `levels` gives, as columns will have them."""
    given: list[Any] = [levels] if any(isinstance(entry, str) for entry in levels) else list(levels)
    scales = [[str(answer).strip() for answer in scale] for scale in given]
    for scale in scales:
        if len(found := labelled_numbers(scale)) == len(scale):  # typed as the cells are, with their numbers
            scale[:] = (words for _, words in found.values())
        if isinstance(levels, str) or len(set(map(answer_key, filter(None, scale)))) < max(len(scale), 2):
            raise ValueError(
                f"{setting('levels')} takes a list of two or more different answers, lowest first."
            )
    return scales


def _check_options(path: Path, sheet: str | None, encoding: str | None, decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"{setting('decimal')} must be '.' or ',', not {decimal!r}.")
    if sheet is not None and path.suffix.lower() not in sources.WORKBOOKS:
        raise ValueError(f"{setting('sheet')} was given, but this is not a workbook.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"{setting('encoding', encoding)} is not the name of an encoding.") from None
    size = path.stat().st_size
    if not path.is_file():
        raise ValueError("this is a folder or a pipe, not a file.")
    if not size:
        raise ValueError("the file is empty.")


def _regroup(blocks: Iterable[pa.Table], size: int | None) -> Iterator[pa.Table]:
    """Yield the same rows in blocks of `size`, or all in one."""
    held = None
    for block in blocks:
        held = block if held is None else pa.concat_tables([held, block])
        while size and len(held) >= size:
            yield held[:size]
            held = held[size:]
    if held is not None and len(held):
        yield held


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Start each message with the name of the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path.name}: the text cannot be decoded. Name its encoding with {setting('encoding')}."
        ) from error
    except OSError as error:
        if error.errno is not None:
            raise
        raise ValueError(f"{path.name}: this is not a readable file ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error.__cause__
