"""Finding the column names among the first rows of a text file or a sheet."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count, pairwise, zip_longest
from statistics import median_high

import numpy as np

from bayesfa.files.spelling import MISSING, UNNAMED_FIRST, clean_name, is_number, is_word
from bayesfa.wording import counted

SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 200
_TITLE_ROWS = 10
_WHOLE_QUESTION = ("Response", "Open-Ended Response")  # SurveyMonkey's headings for a question without parts

Rows = list[list[str]]


@dataclass(frozen=True)
class Header:
    """The names as written (blank for an unnamed column), and the position of the first row of data."""

    names: list[str]
    start: int
    labels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_header(rows: Rows) -> Header:
    """Find the names below any titles, export details or group headings. Cells are already stripped."""
    sample = [row[:_SAMPLE_COLUMNS] for row in rows]
    numeric = numeric_columns(sample)
    for at, (upper, lower) in enumerate(pairwise(rows[:_TITLE_ROWS])):
        if _are_questions_and_parts(upper, lower):
            return replace(_joined_header(upper, lower), start=at + 2, notes=_titles(rows[:at]))
        if _heads_journal_table(upper, rows[at + 1 :]):
            return Header([clean_name(cell) for cell in upper], at + 1, notes=_titles(rows[:at]))
    used = sum(any(column) for column in zip_longest(*sample, fillvalue=""))
    width = median_high(len(row) for row in sample if any(row))
    used = min(used, width)  # the words of a title can outnumber space-separated columns
    counts = [sum(map(bool, row)) for row in sample]
    wide = [i for i, filled in enumerate(counts) if 2 * filled > used]
    wide = wide or [counts.index(max(counts))]

    def cells(i: int) -> list[str]:
        return [sample[i][j] for j in numeric if j < len(sample[i])] if numeric else sample[i]

    def is_data(i: int) -> bool:
        return counts[i] >= min(3, used) and sum(map(is_number, cells(i))) > sum(map(is_word, cells(i)))

    first_data = next((i for i in wide if is_data(i)), len(rows))
    above = [i for i in wide if i < first_data and any(map(is_word, cells(i)))]
    if above:
        above = [i for i in above if abs(len(sample[i]) - width) <= 1] or above
        # Group headings repeat or leave gaps, and so do units, whereas names are all different.
        at = max(above, key=lambda i: (len(sample[i]) == width, len(set(sample[i][1:]) - set(MISSING))))
    elif first_data == len(rows) or _numbers_are_names(sample[first_data:], numeric):
        at = wide[0] if first_data == len(rows) else first_data
    elif first_data and counts[first_data - 1] > 1 and not _is_all_numbers(sample[first_data - 1]):
        at = first_data - 1  # too few names for the cells, which is reported with the first such row
    else:
        start = next(i for i, row in enumerate(sample) if i == first_data or _is_all_numbers(row))
        names = [f"V{j + 1}" if j < len(rows[start]) else "" for j in range(len(rows[first_data]))]
        return Header(names, start, notes=["The file has no column names, so they are V1, V2 and so on."])

    names = [clean_name(cell) for cell in rows[at]]
    extra = _qualtrics_rows(rows[at : at + 3])
    labels = dict(zip(names, rows[at + 1], strict=False)) if extra else {}
    return Header(names, at + 1 + extra, labels, _titles(rows[:at]))


def numeric_columns(rows: Rows) -> list[int]:
    """Return the positions of the columns that hold at least as many numbers as words."""
    columns = zip_longest(*(row[:_SAMPLE_COLUMNS] for row in rows), fillvalue="")
    return [j for j, cells in enumerate(columns) if sum(map(is_number, cells)) >= max(1, _words(cells))]


def complete_names(names: list[str]) -> tuple[list[str], dict[str, str]]:
    """Name the unnamed columns, and number the repeats of a name. Also return what repeated ones were called."""
    first = UNNAMED_FIRST + "_" * (UNNAMED_FIRST in names)
    names = [name or (f"column {j + 1}" if j else first) for j, name in enumerate(names)]
    counts, repeated = Counter(names), {}
    for j, name in enumerate(names):
        if counts[name] > 1:
            if name in repeated:
                spare = (f"{name} ({number})" for number in count(2))
                names[j] = next(other for other in spare if other not in counts and other not in repeated)
            repeated[names[j]] = name
    return names, repeated


def _titles(rows: Rows) -> list[str]:
    """Count the lines above the names. Notes are saved and shared, so they quote nothing."""
    lines = sum(map(any, rows))
    return [f"Skipped {counted(lines, 'line')} of text above the column names."] if lines else []


def _heads_journal_table(row: list[str], below: Rows) -> bool:
    """Tell whether a row ends by numbering columns of correlations, which fill only a triangle below it."""
    labels = [cell.strip("().") for cell in row]
    start = labels.index("1") if "1" in labels else 0
    size = len(row) - start
    if not start or size < 2 or labels[start:] != [str(j + 1) for j in range(size)] or len(below) < size:
        return False
    filled = np.array([(own[start:] + [""] * size)[:size] for own in below[:size]]) != ""
    return bool(np.triu(filled, 1).any() != np.tril(filled, -1).any())


def _are_questions_and_parts(upper: list[str], lower: list[str]) -> bool:
    """Tell whether two rows name the columns together, each leaving gaps that the other fills."""
    filled = [j for j, cell in enumerate(upper) if cell]
    if len(upper) != len(lower) or len(filled) < 2 or any(map(is_number, upper + lower)):
        return False
    has_parts = any(part in _WHOLE_QUESTION or (part and not upper[j]) for j, part in enumerate(lower))
    return has_parts and not any(lower[: filled[0] + 1])


def _joined_header(upper: list[str], lower: list[str]) -> Header:
    """Name a column by its part of a question, by the question if it has no parts, or by both if need be."""
    parts = ["" if cell in _WHOLE_QUESTION else clean_name(cell) for cell in lower]
    counts, question, names, labels = Counter(parts), "", [], {}
    for above, part in zip(upper, parts, strict=True):
        question = clean_name(above) or (question if part else "")
        both = " - ".join(filter(None, [question, part]))
        names.append(part if part and counts[part] == 1 else both)
        if names[-1] != both:
            labels[part] = both
    return Header(names, 2, labels)


def _words(cells: tuple[str, ...]) -> int:
    return sum(map(is_word, cells))


def _is_all_numbers(row: list[str]) -> bool:
    return len(row) > 1 and any(map(is_number, row)) and not any(map(is_word, row))


def _numbers_are_names(rows: Rows, numeric: list[int]) -> bool:
    """Tell a first row of years, wavelengths or item numbers from a first row of data."""
    if 0 in numeric and is_word(rows[0][0]):
        return True
    values = np.array([[_value(row[j]) if j < len(row) else np.nan for j in numeric] for row in rows])
    values = values[:, ~np.isnan(values[0])]
    first, body = values[0], values[1:]
    steps = np.diff(first)
    if not len(steps) or not len(body) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    outside = (first < np.fmin.reduce(body)) | (first > np.fmax.reduce(body))
    alone_in_order = not (np.sign(np.diff(body)) == np.sign(steps)).all(axis=1).any()
    alone_whole = (first % 1 == 0).all() and (body % 1 > 0).mean() > 0.5
    numbered = (steps == 1).all() and (outside[int(first[0] == 1) :].any() or not rows[0][0])
    return bool(outside.all() or alone_whole or numbered or (alone_in_order and len(first) >= 8))


def _value(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _qualtrics_rows(rows: Rows) -> int:
    """Count the rows under the names in a Qualtrics export: the questions and, in CSV, import codes."""
    if len(rows) == 3 and rows[2] and rows[2][0].startswith('{"ImportId"'):
        return 2
    return int([row[:1] for row in rows[:2]] == [["StartDate"], ["Start Date"]])
