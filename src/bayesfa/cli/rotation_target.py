"""The flag --rotation-target: factors with their columns, or a file with a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayesfa.files.columns import match_columns
from bayesfa.files.reader import read_table
from bayesfa.files.spelling import clean_name


def read_rotation_target(entries: Sequence[str], variables: list[str]) -> Any:
    """Return what the estimators take as `rotation`."""
    if len(entries) == 1 and Path(entries[0]).suffix and "=" not in Path(entries[0]).name:
        return _from_file(Path(entries[0]))
    target: dict[str, list[str]] = {}
    for entry in entries:
        factor, _, patterns = (part.strip() for part in entry.partition("="))
        if not factor or not patterns:
            raise ValueError(
                f"--rotation-target takes FACTOR=COLUMNS, as in visual=x1:x3, or one file; not {entry!r}."
            )
        try:
            target.setdefault(factor, []).extend(match_columns([patterns], variables))
        except ValueError as error:
            raise ValueError(f"--rotation-target, among the modelled columns: {error}") from error
    return target


def _from_file(path: Path) -> pd.DataFrame:
    table = read_table(path)
    names = [clean_name(str(name)) for name in table.iloc[:, 0]]
    return table.iloc[:, 1:].set_axis(names)
