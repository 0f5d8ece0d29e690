"""The flags, in the groups that --help shows. Nothing here may import NumPy, which would slow --help."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

PRIORS = ("matrix-t", "normal", "mgp", "cusp", "nmig", "spike-slab", "ssvs", "ordered-diagonal")
ROTATIONS = ("oblimin", "geomin", "varimax", "promax", "bifactor", "principal")
MODELS = {"fa": "FactorAnalysis", "sparse": "SparseFactorAnalysis", "ppca": "ProbabilisticPCA"}

_MOST_FITS = 20

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(readable=False, path_type=Path)


class SectionOption(click.Option):
    """An option that --help lists under a heading."""

    def __init__(self, *args: Any, section: str, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.section = section


class SectionCommand(click.Command):
    """A command whose --help groups the options."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Output"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)


def section(heading: str, *flags: tuple[tuple[str, ...], dict[str, Any]]) -> Decorator:
    """Return a decorator that adds some flags under one heading."""

    def add(command: Command) -> Command:
        for names, settings in reversed(flags):
            command = click.option(*names, cls=SectionOption, section=heading, **settings)(command)
        return command

    return add


def flag(names: str, help: str, **settings: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Describe one flag. Unless it has a default, leaving it out leaves the choice to the estimator."""
    return tuple(names.split()), {"help": help, **settings}


def _count(names: str, least: int, help: str, **settings: Any) -> Any:
    return flag(names, help, type=_whole_number(least), metavar="N", **settings)


def _choice(names: str, choices: tuple[str, ...], help: str) -> Any:
    kind = click.Choice(choices, case_sensitive=False)
    return flag(names, f"{help} One of: {', '.join(choices)}.", type=kind, metavar="NAME")


def _columns(names: str, help: str) -> Any:
    return flag(names, help, multiple=True, metavar="COLUMNS")


def _whole_number(least: int, *words: str) -> Callable[[Any], int | str]:
    """Return a converter for a whole number of at least `least`, or one of some words."""

    def convert(text: Any) -> int | str:
        if text in words:
            return str(text)
        if not str(text).isdecimal() or int(text) < least:
            wanted = " or ".join([f"a whole number of at least {least}", *words])
            raise ValueError(f"{text!r} is not {wanted}.")
        return int(text)

    return convert


def _factors(text: Any) -> int | str | range:
    first, colon, last = str(text).partition(":")
    if not colon:
        return _whole_number(0, "auto")(text)
    if not (first.isdecimal() and last.isdecimal() and 0 < int(last) - int(first) < _MOST_FITS):
        raise ValueError(f"{text!r} is not a rising range of at most {_MOST_FITS} numbers, such as 2:6.")
    return range(int(first), int(last) + 1)


def _outcome_variance(text: str) -> str | float:
    if text in ("average", "cv", "sampled"):
        return text
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not average, cv, sampled or a number.") from None


def _number_or_word(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _quantiles(text: str) -> list[float]:
    with suppress(ValueError):
        if len(levels := list(map(float, text.split(",")))) == 2 and all(0 < level < 1 for level in levels):
            return levels
    raise ValueError(f"{text!r} is not two numbers between 0 and 1, as in 0.1,0.9.")


def _jobs(text: str) -> int | str:
    return -1 if text == "-1" else _whole_number(1)(text)


roles = section(
    "Columns",
    _columns(
        "--columns",
        "Model these: names, globs and ranges, as in 'age,A*,C1:C5'. Default: a block of items if there "
        "is one, and otherwise all numeric ones.",
    ),
    _columns("--exclude", "Leave these out."),
    _columns("--covariates", "Adjust for these. They load on no factor."),
    _columns("--categorical", "Adjust for these too, taking their numbers as codes of categories."),
    _columns("--continuous", "Adjust for these too, by one slope, although their numbers look like codes."),
    _columns(
        "--ordinal",
        "Ordered categories; or all, or none. Default: whole numbers with up to seven levels, "
        "or four in a regression.",
    ),
    flag("--drop-uniform-rows", "Leave out rows that give one answer to every rating item.", is_flag=True),
    _columns("--log", "Model these on the log scale; or all."),
    flag(
        "--lower-limit",
        "Cells at or below a detection limit are censored: lead=0.07, or lead=LOD for a column of limits. "
        "Repeatable. A cell typed as <0.5 needs no flag.",
        multiple=True,
        metavar="COLUMNS=LIMIT",
    ),
    flag("--upper-limit", "The same, from above.", multiple=True, metavar="COLUMNS=LIMIT"),
)
outcome = section(
    "Outcome",
    flag("--target", "The column to predict.", required=True, metavar="COLUMN"),
    flag(
        "--pos-label",
        "Of a target's two values, the one that effects are for. Default: the later in order.",
        metavar="VALUE",
    ),
    flag(
        "--outcome-variance",
        "average (the default) mixes a grid of values by their cross-validated error; cv takes the best; sampled "
        "is the plain joint model; a number is a share of the outcome's variance.",
        type=_outcome_variance,
        metavar="KIND",
    ),
    _count("--cv", 2, "Folds for cross-validation. Default: 10."),
    _columns("--exposures", "The predictors that the joint effect moves. Default: all."),
    flag(
        "--quantiles", "What it moves them between. Default: 0.25,0.75.", type=_quantiles, metavar="LOW,HIGH"
    ),
)
weights = section(
    "Weights",
    flag("--weights", "Frequency weights: how often each row occurred.", metavar="COLUMN"),
    flag(
        "--survey-weights",
        "Sampling weights. The intervals then follow the survey's design.",
        metavar="COLUMN",
    ),
    flag("--strata", "The survey's strata.", metavar="COLUMN"),
    flag("--clusters", "Its primary sampling units.", metavar="COLUMN"),
)
kinds = section(
    "Model",
    _choice(
        "--model", tuple(MODELS), "Factor analysis (the default), with exact zeros, or with equal noise."
    ),
    flag("--uncorrelated", "Keep the factors uncorrelated.", is_flag=True),
)
model = section(
    "Model",
    flag(
        "--factors n_components",
        "The number of factors; for fit, also a range to compare, such as 2:6. Default: infer it.",
        type=_factors,
        metavar="N",
    ),
    _count("--max-factors max_components", 1, "A bound for that inference."),
    _choice(
        "--rotation",
        (*ROTATIONS, "none", "auto"),
        "The default suits the model: oblimin for factor analysis.",
    ),
    flag(
        "--rotation-target",
        "Rotate toward named factors: visual=x1:x3, once for each. Or a file with a row for each variable and a "
        "column for each factor, blank where a loading is free.",
        multiple=True,
        metavar="FACTOR=COLUMNS",
    ),
    _choice("--prior", PRIORS, "On the loadings."),
    _choice("--identification", ("align", "triangular", "none"), "How draws are matched. Default: align."),
    flag(
        "--scale/--no-scale",
        "Standardize (the default but for ppca), or keep the data's units.",
        default=None,
    ),
)
structure = section(
    "Model",
    flag(
        "--model",
        "Text in lavaan's syntax, or a file that holds it. Default: one factor on the chosen columns.",
        metavar="FILE_OR_TEXT",
    ),
    flag(
        "--cross-loadings",
        "A prior for the loadings that the model leaves out: a standard deviation such as 0.1, learned, or sparse.",
        type=_number_or_word,
        metavar="PRIOR",
    ),
    flag("--orthogonal", "Keep the factors uncorrelated, as in a bifactor model.", is_flag=True),
    flag("--std-lv", "Fix each factor's variance at one, in place of its first loading.", is_flag=True),
)
equalities = section(
    "Groups",
    flag("--equal", "What the groups share: loadings,intercepts,residuals or some of them.", metavar="KINDS"),
    flag(
        "--tolerance",
        "Make that approximate: the standard deviation of a standardized difference, or sparse.",
        type=_number_or_word,
        metavar="PRIOR",
    ),
)
methods = section(
    "Sampling",
    _choice("--method", ("gibbs", "nuts", "advi"), "Default: gibbs."),
    _count("--solution", 1, "2 gives the rival solution, where a fit with the same seed reported one."),
)
sampling = section(
    "Sampling",
    _count("--chains", 1, "Default: 4."),
    _count("--draws", 1, "Draws to keep from each chain. Default: run until converged."),
    _count("--warmup", 0, "Steps to discard at the start."),
    _count("--thin", 1, "Steps for each draw that is kept."),
    _count("--seed random_state", 0, "The same seed gives the same results. Default: 0.", default=0),
    flag("--jobs n_jobs", "Threads. Default: every core.", type=_jobs, metavar="N"),
)
reading = section(
    "Reading the file",
    flag(
        "--missing",
        "A code for a missing cell: -999, refused, or A1:A5=9 for some columns. Repeatable.",
        multiple=True,
        metavar="CODE",
    ),
    flag("--keep-codes", "Numbers that look like missing codes or typing slips are real.", is_flag=True),
    flag(
        "--levels",
        "Answers in words, lowest first, or groups in their order: 'low,medium,high', or with | between them. "
        "Repeatable. The usual agreement and frequency scales need no flag.",
        multiple=True,
        metavar="ANSWERS",
    ),
    flag("--sheet", "The workbook's sheet, if several hold data.", metavar="NAME"),
    flag("--decimal", "The decimal mark, . or , if the cells leave it open.", metavar="MARK"),
    flag("--encoding", "For text that isn't UTF-8, UTF-16 or Windows-1252.", metavar="NAME"),
    flag(
        "--stream/--no-stream", "Read CSV or Parquet in pieces. Default: if too big for memory.", default=None
    ),
)
matrix = section(
    "Reading the file",
    _count("--n-samples", 2, "The file is a correlation or covariance matrix of this many rows."),
)
imputing = section(
    "Imputing",
    _count(
        "--imputations", 1, "Write this many randomly completed copies. Default: one, with posterior means."
    ),
    _count("--seed", 0, "For those copies. Default: the fit's seed."),
)
interval = section(
    "Output",
    flag(
        "--ci-prob",
        "The probability of each interval. Default: 0.95.",
        type=click.FloatRange(0.0, 1.0, min_open=True, max_open=True),
        default=0.95,
        metavar="P",
    ),
)


def groups(required: bool) -> Decorator:
    """Return --groups and --free."""
    return section(
        "Groups",
        flag(
            "--groups", "The column that divides the rows into groups.", required=required, metavar="COLUMN"
        ),
        flag(
            "--free",
            "What may differ in any case: 'x3~1' or 'visual=~x2'. Repeatable.",
            multiple=True,
            metavar="PARAMETER",
        ),
    )


def output(kind: str, help: str, default: str | None = None) -> Decorator:
    """Return --out, for a "DIR" or a "FILE", and --force."""
    return section(
        "Output",
        flag("--out", help, type=OUTPUT, metavar=kind, default=default),
        flag("--force", "Replace earlier results.", is_flag=True),
    )
