"""Where results go. Every refusal here comes before the work."""

import io
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import TextIO

import pandas as pd

from bayesfa.atomic import atomic
from bayesfa.files.sources import PARQUET, STATISTICAL, WORKBOOKS
from bayesfa.files.writing import write_csv

FIT, REPORT = "fit.nc", "report.html"
LOADINGS, INTERVALS = "loadings.csv", "loadings-intervals.csv"
SCORES, COEFFICIENTS = "scores.csv", "coefficients.csv"


def numbered(path: Path) -> Iterator[Path]:
    """Yield a path and then its alternatives: report.html, report-2.html and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def free_name(path: Path) -> Path:
    """Return the first of a path's alternatives that is not taken."""
    return next(other for other in numbered(path) if not other.exists())


def earlier_results(folder: Path) -> list[Path]:
    """Return the files in a folder that a fit, or `bayesfa report` after it, may have written."""
    paths = [folder / name for name in (FIT, LOADINGS, INTERVALS, SCORES, COEFFICIENTS)]
    return [*filter(Path.exists, paths), *takewhile(Path.exists, numbered(folder / REPORT))]


def check_folder(folder: Path, force: bool, data: Path | None) -> None:
    """Refuse a folder that can't take a fit's results."""
    _check_writable(folder)
    found = earlier_results(folder)
    for path in found:
        _check_replaceable(path, [data])
    if found and not force:
        raise ValueError(
            f"{folder} already holds results ({', '.join(path.name for path in found)}). Choose another folder "
            "with --out, or replace them with --force."
        )


def check_file(path: Path, force: bool, inputs: Iterable[Path | None]) -> None:
    """Refuse a file that can't or mustn't be written. A pipe or a device holds nothing to lose."""
    if path.exists():
        _check_replaceable(path, inputs)
        if not path.is_file():
            return
        if not force:
            raise ValueError(
                f"{path} already exists. Choose another name with --out, or replace it with --force."
            )
    if path.suffix.lower() in (*WORKBOOKS, *STATISTICAL, *PARQUET, ".gz", ".nc", ".pdf", ".docx"):
        raise ValueError(
            f"bayesfa writes tables as .csv and reports as .html, not {path.suffix}. Change --out."
        )
    _check_writable(path.parent)


def write_table(parts: Iterable[pd.DataFrame], path: Path | None) -> None:
    """Write frames one after another as CSV, to a file or else to standard output."""
    with _opened(path) as stream:
        for number, part in enumerate(parts):
            write_csv(part, stream, index=False, header=not number)


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        sys.stdout.flush()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
        yield stream


def _check_replaceable(path: Path, inputs: Iterable[Path | None]) -> None:
    if path.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder. Change --out.")
    if any(given and path.samefile(given) for given in inputs):
        raise ValueError(f"The results would replace the input, {path}. Change --out.")


def _check_writable(folder: Path) -> None:
    existing = next(
        path for path in (folder, *folder.absolute().parents) if path.exists() or path.is_symlink()
    )
    if not existing.is_dir():
        raise ValueError(f"Cannot write into {existing}: it is not a folder. Change --out.")
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise ValueError(f"Cannot write into {existing}: {error.strerror}. Change --out.") from error
