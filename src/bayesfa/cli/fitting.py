"""The commands that fit a model: from a file to a folder of results."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import bayesfa
from bayesfa.cli import outputs
from bayesfa.cli.applying import report
from bayesfa.cli.choosing import advice, choose, choose_exposures
from bayesfa.cli.datafile import DataFile, refuse_too_wide
from bayesfa.cli.messages import say, warn
from bayesfa.cli.options import MODELS
from bayesfa.cli.recipe import Recipe, Rows
from bayesfa.cli.rotation_target import read_rotation_target
from bayesfa.cli.saved import Applied
from bayesfa.data.arrangement import matrix_error
from bayesfa.data.categories import one_spelling
from bayesfa.data.outcome import outcome_levels
from bayesfa.data.source import label
from bayesfa.files.columns import holds_numbers
from bayesfa.files.limits import Limits
from bayesfa.files.matrix import Matrix, looks_like_matrix, read_matrix
from bayesfa.files.spelling import listing
from bayesfa.files.writing import write_csv
from bayesfa.model.rotation import OBLIQUE

_MOST_SPELLINGS = 20  # of a target's two values

Chooser = Callable[[Any, dict[str, Any]], tuple[Recipe, dict[str, Any]]]


def save_demo_data(out: Path | None, force: bool) -> Path:
    """Save the wine data in the folder for the demo's results."""
    from sklearn.datasets import load_wine

    default = Path("bayesfa-demo")
    out = out or (default if force else outputs.free_name(default))
    path = out / "wine.csv"
    outputs.check_folder(out, outputs.result_names(False, True), force, None)
    outputs.check_file(path, force, [])
    outputs.write_table([load_wine(as_frame=True).data], path)
    say(f"The wine data (Forina and others; UCI repository): 13 measurements of 178 wines, saved as {path}.")
    say(f"Running: bayesfa fit {path} --out {out}")
    return path


def run_fit(flags: dict[str, Any]) -> None:
    """Run `fit` or `regress`."""
    if isinstance(flags["n_components"], range):
        raise ValueError("A regression takes one number in --factors, not a range.")
    model = estimator_for(flags)
    written = outputs.result_names("target" in flags, flags["n_samples"] is None)
    write_results(*fit_file(model, flags, written, choose), flags)


def fit_file(
    model: Any, flags: dict[str, Any], written: list[str], choose: Chooser
) -> tuple[Applied, DataFile | None]:
    """Fit the file, once the folder can take these files. It is returned too, unless it is a matrix."""
    is_matrix = flags["n_samples"] is not None
    outputs.check_folder(flags["out"], written, flags["force"], flags["data"])
    # A confirmatory model's text chooses its columns.
    if not (flags["columns"] or flags["exclude"] or getattr(model, "model", None)):
        refuse_too_wide(flags["data"])
    data = DataFile(flags, flags["missing"])
    matrix = _matrix(data) if is_matrix else None
    if matrix is None and looks_like_matrix(data.first):
        raise matrix_error(data.path.name)
    frame = data.first if matrix is None else matrix.frame
    recipe, settings = choose(frame, flags)
    if flags.get("rotation_target"):
        settings["rotation"] = read_rotation_target(flags["rotation_target"], recipe.variables)
    recipe.score_answers(settings.get("ordinal", model.ordinal))
    exposures = choose_exposures(flags, recipe, list(frame.columns))
    if not (is_matrix or data.streamed):
        if "equal" in flags or not flags.get("groups"):  # `invariance` can't impute
            lacking = (name for name in recipe.covariates if frame[name].hasnans)
            recipe.gappy = [name for name in lacking if name != settings.get("groups")]
        if recipe.target and not recipe.log_target and _has_two_values(frame[recipe.target]):
            positive = _as_read(flags["pos_label"], frame[recipe.target])
            model = bayesfa.FactorClassifier(pos_label=positive, **model.get_params())
            recipe.classifies = True
    elif recipe.weights or recipe.design:
        remedy = "leave out --n-samples" if is_matrix else "add --no-stream"
        raise ValueError(f"Weights need the rows in memory: {remedy}.")
    elif data.streamed and recipe.target and not holds_numbers(frame[recipe.target]):
        _refuse_streamed_classes(recipe, frame[recipe.target])
    if flags.get("pos_label") is not None and not recipe.classifies:
        raise ValueError("--pos-label needs a target with two values, in rows that are not streamed.")
    model.set_params(
        **settings, lower_limits=recipe.lower_limits or None, upper_limits=recipe.upper_limits or None
    )
    read = [*data.first.attrs["notes"], *(matrix.notes if matrix else ())]
    recipe.notes, recipe.written = [f"Read from {data.path.name}.", *read, *recipe.notes], written
    for note in recipe.notes[1:]:
        say(note)
    if matrix is not None:
        _fit_matrix(model, matrix, recipe, flags["n_samples"])
    else:
        first = recipe.prepare(frame, {}, {})
        for hint in advice(first.X, recipe, flags, settings):
            warn(hint)
        (_fit_streamed if data.streamed else _fit_whole)(model, data, recipe, first)
    given = data.first.attrs["labels"]
    labels = {name: given[name] for name in [*recipe.needed, recipe.target] if name and name in given}
    record = model.fit_.record
    empty = record.empty_rows + (0 if is_matrix or data.streamed else data.first.attrs["empty_rows"])
    record = replace(record, labels=labels, origin=asdict(recipe), empty_rows=empty)
    record = replace(record, exposures=exposures, quantiles=flags.get("quantiles"))
    model._adopt(replace(model.fit_, record=record))
    return Applied(model, recipe, is_training=True), None if is_matrix else data


def given_parameters(model: Any, flags: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were given for an estimator's parameters, but for those that depend on the file."""
    passed = model.get_params().keys() - {"covariates", "ordinal", "missing"}
    return {name: flags[name] for name in passed if flags.get(name) is not None}


def estimator_for(flags: dict[str, Any]) -> Any:
    """Return the estimator with the flags that don't depend on the file, having checked that they go together."""
    model = getattr(bayesfa, "FactorRegression" if "target" in flags else MODELS[flags["model"] or "fa"])()
    given = given_parameters(model, flags)
    model.set_params(**{name: None if value == "none" else value for name, value in given.items()})
    settings, _ = model._settings()
    for other in ("rotation", "uncorrelated"):
        if flags.get("rotation_target") and flags.get(other):
            raise ValueError(
                f"--rotation-target chooses the rotation, and whether factors correlate. Drop --{other}."
            )
    if flags.get("uncorrelated"):
        if flags["rotation"] in OBLIQUE:
            raise ValueError(
                f"--rotation {flags['rotation']} lets the factors correlate. Drop --uncorrelated."
            )
        if settings.presentation.rotation in OBLIQUE:
            model.set_params(rotation="varimax")
        if settings.spec.correlated:
            if "correlated" not in model.get_params():
                raise ValueError("--uncorrelated with a sparse prior needs --model sparse.")
            model.set_params(correlated=False)
    return model


def _has_two_values(target: pd.Series) -> bool:
    values = target.dropna().unique()
    return len(values) <= _MOST_SPELLINGS and len(one_spelling(map(label, values))) == 2


def _as_read(typed: str | None, target: pd.Series) -> str | None:
    """Return a value of the target as the reader gives it, which turns TRUE and FALSE into numbers."""
    return {"true": "1", "false": "0"}.get(typed.lower(), typed) if typed and holds_numbers(target) else typed


def _refuse_streamed_classes(recipe: Recipe, target: pd.Series) -> None:
    if _has_two_values(target) and not recipe.log_target:
        raise ValueError(
            f"The target {recipe.target!r} has two values, and its probit model needs the rows in memory. Add "
            "--no-stream, or fit a sample of the rows."
        )


def _matrix(data: DataFile) -> Matrix:
    try:
        return read_matrix(data.first)
    except ValueError as error:
        raise ValueError(f"{error} Leave out --n-samples if {data.path.name} holds rows of data.") from error


def _announce(recipe: Recipe, rows: str) -> None:
    aim = f", to predict {recipe.target!r}" if recipe.target else ""
    say(f"Fitting {rows} of {len(recipe.variables):,} variables{aim}: {listing(recipe.variables, 30)}.")


def _fit_matrix(model: Any, matrix: Matrix, recipe: Recipe, n_samples: int) -> None:
    names = [name for name in [*recipe.needed, recipe.target] if name]
    if recipe.categorical or recipe.log_target:
        raise ValueError("A matrix is not enough for --categorical or --log. Fit the rows instead.")
    _announce(recipe, f"a matrix from {n_samples:,} rows")
    model.fit_covariance(matrix.frame.loc[names, names], n_samples, matrix.means)


def _fit_whole(model: Any, data: DataFile, recipe: Recipe, rows: Rows) -> None:
    _note_skipped(recipe, len(data.first), len(rows.X))
    has_data = rows.X[recipe.variables].notna().any(axis=1) | (rows.y is not None and rows.y.notna())
    weights = (
        {} if recipe.weights is None else {"sample_weight": data.first[recipe.weights].loc[rows.X.index - 1]}
    )
    if column := recipe.weights or next(iter(recipe.design), None):  # a design starts with its weights
        has_data &= data.first[column].loc[rows.X.index - 1].to_numpy() != 0
    _announce(recipe, f"{has_data.sum():,} rows")
    _set_limits(model, rows.lower_limits, rows.upper_limits).fit(rows.X, rows.y, **weights)


class _LateLimitsError(Exception):
    """Cells such as <0.5 turned up in a new column, after rows had been reduced without a column of limits."""


def _fit_streamed(model: Any, data: DataFile, recipe: Recipe, first: Rows) -> None:
    limits, counts = (first.lower_limits, first.upper_limits), [0, 0]

    def chunks() -> Iterator[Any]:
        nonlocal limits
        expected, counts[:], outcomes = limits, (0, 0), np.empty(0)
        for frame in data:
            _refuse_streamed_gaps(recipe, frame)
            rows = recipe.prepare(frame, *limits)
            if rows.y is not None:
                outcomes = outcome_levels(np.append(outcomes, rows.y))
            limits, counts[:] = (
                (rows.lower_limits, rows.upper_limits),
                (counts[0] + len(frame), counts[1] + len(rows.X)),
            )
            if limits == expected:
                yield rows.X if rows.y is None else (rows.X, rows.y)
        _refuse_streamed_classes(recipe, pd.Series(outcomes))
        if limits != expected:
            raise _LateLimitsError
        _note_skipped(recipe, *counts)

    _announce(recipe, "the rows")
    try:
        _set_limits(model, *limits).fit_chunks(chunks())
    except _LateLimitsError:
        _set_limits(model, *limits).fit_chunks(chunks())


def _refuse_streamed_gaps(recipe: Recipe, frame: pd.DataFrame) -> None:
    for name in recipe.covariates:
        if name != recipe.groups and frame[name].hasnans:
            raise ValueError(
                f"The covariate {name!r} is missing in row {frame[name].isna().idxmax() + 1:,} of the data, and its "
                "gaps can be imputed only with the rows in memory. Add --no-stream, or leave that covariate out."
            )


def _set_limits(model: Any, lower: Limits, upper: Limits) -> Any:
    return model.set_params(lower_limits=lower or None, upper_limits=upper or None)


def _note_skipped(recipe: Recipe, read: int, kept: int) -> None:
    if not kept:
        raise ValueError(f"No row has all of the covariates: {listing(recipe.covariates)}.")
    if kept < read:
        needed = " or ".join(repr(name) for name in recipe.covariates if name not in recipe.gappy)
        recipe.notes.append(
            f"Rows whose {needed} is missing (blank, NA or a code) were left out: {read - kept:,} of {read:,}."
        )
        warn(recipe.notes[-1])


def save_fit(applied: Applied, flags: dict[str, Any]) -> None:
    """Save the fit, and only then remove the earlier results."""
    model, folder = applied.model, flags["out"]
    written = applied.recipe.written
    # Another run may have finished meanwhile.
    earlier = outputs.check_folder(folder, written, flags["force"], flags["data"])
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder / outputs.FIT)
    for path in earlier:
        if path.name != outputs.FIT:
            path.unlink()


def write_results(
    applied: Applied, data: DataFile | None, flags: dict[str, Any], printed: bool = True
) -> None:
    """Save the fit first, so that a later failure can't lose it."""
    model, folder, written = applied.model, flags["out"], applied.recipe.written
    save_fit(applied, flags)
    summary = model.summary(flags["ci_prob"])
    if outputs.PARAMETERS in written:
        write_csv(summary.parameters, folder / outputs.PARAMETERS, index=False)
    write_csv(model.loadings_, folder / outputs.LOADINGS)
    write_csv(summary.loadings, folder / outputs.INTERVALS)
    if applied.recipe.target:
        write_csv(summary.coefficients, folder / outputs.COEFFICIENTS)
    elif data is not None:
        outputs.write_table(map(applied.scores, data), folder / outputs.SCORES)
    try:
        report(applied, data, folder / outputs.REPORT)
    finally:
        if printed:
            show(summary)
    if printed:
        say_written(written, folder)


def say_written(names: list[str], folder: Path) -> None:
    say(f"\nWrote {', '.join(names)} to {folder}. Open {folder / outputs.REPORT} in a browser.")


def show(summary: Any) -> None:
    """Print results to standard output."""
    from rich.console import Console

    console = Console()
    if console.is_terminal:
        console.print(summary)
    else:
        click.echo(str(summary).encode())  # as UTF-8, whatever the locale
