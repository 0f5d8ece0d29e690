"""The user's file as a run of frames: one, unless it is too big for memory."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bayesfa.data.roles import MOST_VARIABLES
from bayesfa.files.answers import Scale
from bayesfa.files.delimited import count_first_cells
from bayesfa.files.reader import can_stream, read_chunks, read_table
from bayesfa.files.sources import PARQUET
from bayesfa.machine import total_memory

# Roughly the peak memory of reading and fitting, for a byte of text and for a cell of a Parquet file.
_PER_BYTE, _PER_CELL = 8, 40
_COMPRESSION = 4


class DataFile:
    """A file with the flags that say how to read it, and any `scales` of answers that a fit remembers."""

    def __init__(self, flags: dict[str, Any], missing: Sequence[str], scales: Iterable[Scale] = ()) -> None:
        self.path: Path = flags["data"]
        levels = [*map(split_levels, flags["levels"]), *scales]
        self._options: dict[str, Any] = {name: flags[name] for name in ("sheet", "encoding", "decimal")}
        self._options |= {"missing": missing, "levels": levels, "groups": flags.get("groups")}
        if flags["stream"] and not can_stream(self.path):
            raise ValueError(f"--stream needs a text or Parquet file. Save {self.path.name} as one of those.")
        self.streamed: bool = _is_too_big(self.path) if flags["stream"] is None else flags["stream"]

    @cached_property
    def first(self) -> pd.DataFrame:
        """The whole table or, if it is streamed, its first rows."""
        if self.streamed:
            return next(read_chunks(self.path, **self._options))
        return read_table(self.path, **self._options)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return read_chunks(self.path, **self._options) if self.streamed else iter([self.first])


def split_levels(entry: str) -> Scale:
    """Return the answers in one --levels flag."""
    return entry.split("|" if "|" in entry else ",")


def refuse_too_wide(path: Path) -> None:
    """Refuse a text or Parquet file whose columns are too many to model, before they are read one by one."""
    if path.suffix.lower() in PARQUET:
        columns = _parquet_shape(path)[1]
    else:
        columns = count_first_cells(path) if can_stream(path) else 0
    if columns > MOST_VARIABLES:
        raise ValueError(
            f"{path.name} has {columns:,} columns, and the limit is {MOST_VARIABLES:,} variables. Choose some with "
            "--columns or --exclude."
        )


def _is_too_big(path: Path) -> bool:
    if not can_stream(path):
        return False
    needed = _PER_BYTE * path.stat().st_size * (_COMPRESSION if path.suffix.lower() == ".gz" else 1)
    if path.suffix.lower() in PARQUET:
        needed = _PER_CELL * math.prod(_parquet_shape(path))
    return bool(needed > total_memory() / 2)


def _parquet_shape(path: Path) -> tuple[int, int]:
    from pyarrow import parquet

    try:
        layout = parquet.read_metadata(path)
    except (OSError, ValueError):
        return 0, 0  # the reader says what is wrong with it
    return layout.num_rows, layout.num_columns
