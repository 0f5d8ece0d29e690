"""Tables of text as LaTeX and as Markdown, for a manuscript."""

import re
from collections.abc import Iterable
from textwrap import wrap

from bayesfa.report.grids import Cell, Grid
from bayesfa.wording import plain

_PAGE_LINES = 42  # a longer table has to break across pages
_WRAP_FROM, _HEADING = 32, 12  # characters
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    # After a row's closing \\, a bracket or a star would be read as part of that command.
    | {letter: f"{{{letter}}}" for letter in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"$\sim$",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def to_latex(grids: Iterable[Grid]) -> str:
    """Return tables that need the packages booktabs and, if they are long, longtable."""
    return "\n\n".join(map(_latex_table, grids)) + "\n"


def to_markdown(grids: Iterable[Grid]) -> str:
    """Return pipe tables, as GitHub and Pandoc read them."""
    return "\n\n".join(map(_markdown_table, grids)) + "\n"


def _latex(text: str, number: bool = False) -> str:
    escaped = plain(text).translate(_LATEX)
    return re.sub(r"(?<!e)-", "$-$", escaped) if number else re.sub(r"-(?=-)", "-{}", escaped)


def _latex_lines(grid: Grid, row: list[Cell]) -> list[str]:
    """Return a row, and under it one for each line of its numbers' small print."""
    main, details = [], []
    for position, cell in enumerate(row):
        number = position not in grid.words
        text = _latex(cell.text if number else _described(cell), number)
        main.append(rf"\textbf{{{text}}}" if cell.tone == "strong" and text else text)
        details.append(
            [rf"{{\scriptsize {_latex(line, True)}}}" for line in cell.detail.splitlines() if number]
        )
    below = [[own[i] if i < len(own) else "" for own in details] for i in range(max(map(len, details)))]
    # The star keeps a page from ending between an estimate and its interval.
    return [
        " & ".join(cells) + (r" \\*" if i < len(below) else r" \\") for i, cells in enumerate([main, *below])
    ]


def _latex_header(grid: Grid) -> list[str]:
    """In a wide table, a heading of several words takes several lines."""
    width = _HEADING if len(grid.header) > 5 else _WRAP_FROM
    stacks = (
        r"\\".join(map(_latex, wrap(heading, width, break_long_words=False))) for heading in grid.header
    )
    return [rf"\shortstack[r]{{{stack}}}" if r"\\" in stack else stack for stack in stacks]


def _latex_columns(grid: Grid) -> str:
    def column(position: int) -> str:
        longest = max((len(_described(row[position])) for row in grid.rows), default=0)
        share = 0.4 if len(grid.header) < 6 else 0.2
        return "l" if longest < _WRAP_FROM else rf"p{{{share}\linewidth}}"

    return "".join(
        column(position) if position in grid.words else "r" for position in range(len(grid.header))
    )


def _latex_table(grid: Grid) -> str:
    body = [line for row in grid.rows for line in _latex_lines(grid, row)]
    head = [r"\toprule", " & ".join(_latex_header(grid)) + r" \\", r"\midrule"]
    caption, columns = rf"\caption{{{_latex(grid.title)}}}", _latex_columns(grid)
    size = r"\small" + r"\setlength{\tabcolsep}{3pt}" * (len(grid.header) > 5)
    note = [rf"\par\smallskip\noindent{{\footnotesize\emph{{Note.}} {_latex(grid.note)}\par}}"] * bool(
        grid.note
    )
    if len(body) > _PAGE_LINES:
        start = [rf"\begingroup{size}", rf"\begin{{longtable}}{{{columns}}}", rf"{caption} \\"]
        start += [*head, r"\endfirsthead", *head, r"\endhead"]
        end = [r"\end{longtable}", *note, r"\endgroup"]
    else:
        start = [
            r"\begin{table}[htbp]",
            rf"\centering{size}",
            caption,
            rf"\begin{{tabular}}{{{columns}}}",
            *head,
        ]
        end = [r"\end{tabular}", *note, r"\end{table}"]
    return "\n".join([*start, *body, r"\bottomrule", *end])


def _described(cell: Cell) -> str:
    """Return a name with what it stands for."""
    return f"{cell.text}: {cell.detail}" if cell.detail else cell.text


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~^$&@]|-(?=-)", r"\\\g<0>", plain(text).strip())


def _markdown_cell(cell: Cell, number: bool) -> str:
    """Numbers are never a user's text, and their intervals read better with no escapes."""
    text = cell.text if number else _markdown(_described(cell))
    text = f"**{text}**" if cell.tone == "strong" and text else text
    return " ".join([text, *cell.detail.splitlines()]) if number else text


def _markdown_table(grid: Grid) -> str:
    numbers = [position not in grid.words for position in range(len(grid.header))]
    rows = [
        list(map(_markdown, grid.header)),
        *(list(map(_markdown_cell, row, numbers)) for row in grid.rows),
    ]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    layout = list(zip(widths, numbers, strict=True))
    rows.insert(1, [":".rjust(width, "-") if number else ":".ljust(width, "-") for width, number in layout])
    lines = [
        " | ".join(
            text.rjust(width) if number else text.ljust(width)
            for text, (width, number) in zip(row, layout, strict=True)
        )
        for row in rows
    ]
    parts = [f"**{_markdown(grid.title)}**", "\n".join(f"| {line} |" for line in lines)]
    return "\n\n".join(parts + [f"*Note.* {_markdown(grid.note)}"] * bool(grid.note))
