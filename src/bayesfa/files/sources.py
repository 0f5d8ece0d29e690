"""One function for each family of formats, each giving the file's cells and labels."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa

from bayesfa.dialect import setting
from bayesfa.files import delimited
from bayesfa.files.cells import find_decimal
from bayesfa.files.frames import Source
from bayesfa.files.header import SAMPLE_ROWS, Rows, find_header, numeric_columns
from bayesfa.files.spelling import UNNAMED_FIRST, clean_name, listing

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
STATISTICAL = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}
_DATE = re.compile(r"%-?[td]|[A-Z]?DATE|D?TIME|[YMD]{3}|[QMW][A-Z]?YR|[BE]8601|IS8601|TOD|HHMM|WEEKDAT")


def open_text(path: Path, encoding: str) -> Source:
    """Open a delimited text file, whose blocks are read as they are needed."""
    layout = delimited.find_layout(path, encoding)
    header = layout.header
    blocks = delimited.read_blocks(path, layout, header.notes)
    semicolons = layout.delimiter == ";"
    return Source(header.names, blocks, True, semicolons, labels=header.labels, notes=header.notes)


def open_parquet(path: Path) -> Source:
    """Open a Parquet file, whose blocks are read as they are needed."""
    from pyarrow import parquet

    with _damage("Parquet", pa.ArrowInvalid, OSError):
        schema = parquet.read_schema(path)

    def blocks() -> Iterator[pa.Table]:
        with (
            _damage("Parquet", pa.ArrowInvalid, OSError),
            parquet.ParquetFile(path, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(max(1000, 1_000_000 // max(1, len(schema)))):
                yield _with_plain_text(pa.Table.from_batches([batch]))

    attrs = json.loads((schema.metadata or {}).get(b"PANDAS_ATTRS", b"{}"))
    names = [UNNAMED_FIRST if name == "__index_level_0__" else clean_name(name) for name in schema.names]
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    identifiers = [name for name, stored in zip(names, schema.names, strict=True) if stored in index]
    return Source(names, blocks(), labels=attrs.get("labels", {}), identifiers=identifiers)


def open_statistical(path: Path, encoding: str | None) -> Source:
    """Read an SPSS, Stata or SAS file. Labelled items keep their codes; declared missing codes are NaN."""
    import pyreadstat

    read = getattr(pyreadstat, STATISTICAL[path.suffix.lower()])
    # A portable file carries its own table of characters.
    options = {"encoding": _iconv_name(encoding)} if encoding and path.suffix.lower() != ".por" else {}
    with _damage(path.suffix, pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        try:
            frame, meta = read(str(path), **options)
        except (OverflowError, ValueError):
            # One impossible date fails the conversion of all. As text, they can't be taken for variables.
            frame, meta = read(str(path), **options, disable_datetime_conversion=True)
            dates = [name for name, form in meta.original_variable_types.items() if _DATE.match(form or "")]
            frame[dates] = frame[dates].map(lambda number: f"date {number:.15g}", na_action="ignore")
    return Source(
        [clean_name(name) for name in frame.columns],
        [_with_plain_text(pa.Table.from_pandas(frame, preserve_index=False))],
        labels={clean_name(name): label for name, label in meta.column_names_to_labels.items() if label},
        value_labels={clean_name(name): labels for name, labels in meta.variable_value_labels.items()},
    )


def open_workbook(path: Path, sheet: str | None, decimal: str | None) -> Source:
    """Read the named sheet of a workbook, or its only sheet of data."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with _damage("workbook", CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"there is no sheet {sheet!r}. The sheets are {listing(book.sheet_names, 20)}.")
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in ([sheet] if sheet else visible)
        }
    samples = {name: _as_rows(rows[:SAMPLE_ROWS]) for name, rows in sheets.items()}
    chosen = _data_sheet(samples)
    header = find_header(samples[chosen])
    columns = list(zip(*sheets[chosen][header.start :], strict=True))

    # Only numbers typed as text tell the decimal mark. Real numbers are then spelled the same way.
    typed = {
        name or f"column {j + 1}": pa.chunked_array([[c for c in cells if isinstance(c, str)]], pa.string())
        for j, (name, cells) in enumerate(zip(header.names, columns, strict=False))
    }
    mark = decimal or find_decimal(typed) or "."
    block = pa.table({str(j): [_spell(cell, mark) for cell in cells] for j, cells in enumerate(columns)})
    return Source(header.names, [block], True, decimal=mark, labels=header.labels, notes=header.notes)


def _iconv_name(encoding: str) -> str:
    """Respell any of Python's names for an encoding as the C library behind pyreadstat knows it."""
    name = codecs.lookup(encoding).name.removesuffix("-sig").replace("_", "-").replace("iso8859", "iso-8859")
    return "macintosh" if name == "mac-roman" else name


def _data_sheet(samples: dict[str, Rows]) -> str:
    filled = [name for name, rows in samples.items() if any(map(any, rows))]
    if not filled:
        raise ValueError("the sheet is empty.")
    data = [name for name in filled if len(samples[name]) > 1 and len(numeric_columns(samples[name])) > 1]
    data = data or filled
    if len(data) > 1:
        raise ValueError(
            f"several sheets hold data: {listing(data, 20)}. Choose one with {setting('sheet')}."
        )
    return data[0]


def _as_rows(rows: list[list[Any]]) -> Rows:
    return [[_spell(cell, ".").strip() for cell in row] for row in rows]


def _spell(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


def _with_plain_text(table: pa.Table) -> pa.Table:
    """Give all columns of text one type, and decode unordered categories."""

    def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_dictionary(column.type) and not column.type.ordered:
            column = column.cast(column.type.value_type)
        return column.cast(pa.string()) if column.type in (pa.large_string(), pa.string_view()) else column

    return pa.table({str(j): plain(column) for j, column in enumerate(table.columns)})


@contextmanager
def _damage(kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except errors as error:
        raise ValueError(f"this is not a readable {kind} file ({error}).") from error
