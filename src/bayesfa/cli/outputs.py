"""Where results go. Every refusal here comes before the work."""

import io
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import TextIO

import pandas as pd

from bayesfa.atomic import atomic
from bayesfa.estimators.saving import load
from bayesfa.files.sources import PARQUET, STATISTICAL, WORKBOOKS
from bayesfa.files.writing import write_csv

FIT, REPORT = "fit.nc", "report.html"
LOADINGS, INTERVALS = "loadings.csv", "loadings-intervals.csv"
SCORES, COEFFICIENTS = "scores.csv", "coefficients.csv"
PARAMETERS = "parameters.csv"


def free_name(path: Path) -> Path:
    """Return the first of report.html, report-2.html and so on that is not taken."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(other for other in chain([path], others) if not other.exists())


def result_names(has_outcome: bool, has_rows: bool) -> list[str]:
    """Return the files that `fit` or `regress` writes."""
    return [FIT, LOADINGS, INTERVALS, *([COEFFICIENTS] if has_outcome else [SCORES] * has_rows), REPORT]


def check_folder(folder: Path, names: Sequence[str], force: bool, data: Path | None) -> list[Path]:
    """Refuse a folder that can't take files of these names, and return the earlier results that they supersede."""
    _check_writable(folder)
    taken = [folder / name for name in names if (folder / name).exists()]
    if taken and not force:
        raise ValueError(
            f"{folder} already holds results ({', '.join(path.name for path in taken)}). Choose another folder "
            "with --out, or replace them with --force."
        )
    earlier = [folder / name for name in _written_before(folder) if (folder / name).exists()]
    for path in (*taken, *earlier):
        _check_replaceable(path, [data])
    if foreign := [path.name for path in taken if path not in earlier]:
        raise ValueError(
            f"{folder} holds {', '.join(foreign)}, which no fit saved there has written, so --force leaves it "
            "alone. Move it, or choose another folder with --out."
        )
    return earlier


def _written_before(folder: Path) -> list[str]:
    """Ask the fit that a folder holds which files were written with it."""
    try:
        fit = load(folder / FIT).fit_
    except (OSError, ValueError):
        return []
    if not fit.record.origin:
        return [FIT]
    usual = result_names(fit.schema.outcome is not None, fit.record.source != "covariance")
    return [Path(name).name for name in fit.record.origin.get("written") or usual]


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
