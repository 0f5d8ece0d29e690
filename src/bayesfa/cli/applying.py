"""The commands that use a saved fit."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.cli import outputs
from bayesfa.cli.datafile import DataFile
from bayesfa.cli.messages import say, warn
from bayesfa.cli.recipe import Recipe
from bayesfa.cli.saved import Applied, recipe_of
from bayesfa.estimators.saving import load
from bayesfa.files.columns import column_kinds
from bayesfa.files.spelling import listing
from bayesfa.report import effects


def run_transform(flags: dict[str, Any]) -> None:
    """Write the scores of a file's rows."""
    applied, data = _open(_load(flags), flags)
    if not applied.model.n_components_:
        warn("This fit has no factors, so there are no scores.")
    _deliver(map(applied.scores, data), applied, flags["out"])


def run_predict(flags: dict[str, Any]) -> None:
    """Write the predictions for a file's rows."""
    applied, data = _open(_load_regression(flags), flags)
    fit = applied.model.fit_
    spread = "" if fit.schema.classes else f", with {100 * flags['ci_prob']:g}% intervals"
    say(f"Predicting {effects.outcome(fit)}{spread}.")
    _deliver((applied.predictions(frame, flags["ci_prob"]) for frame in data), applied, flags["out"])


def run_contrast(flags: dict[str, Any]) -> None:
    """Write the difference between two files' average expected outcomes."""
    if flags["out"] is not None:
        outputs.check_file(flags["out"], flags["force"], [flags["other"]])
    model, whole = _load_regression(flags), flags | {"stream": False}
    (applied, data), other = _open(model, whole), _open(model, whole | {"data": flags["other"]})[1]
    # Either file may bring columns of limits, which both then need.
    applied.rows(other.first)
    applied.skipped = 0
    a, b = applied.rows(data.first).X, applied.rows(other.first).X
    _deliver([applied.model.contrast(a, b, flags["ci_prob"]).to_frame().T], applied, flags["out"])


def run_impute(flags: dict[str, Any]) -> None:
    """Write a file's rows with their missing cells filled in."""
    applied, data = _open(_load(flags), flags)
    count, seed = flags["imputations"], flags["seed"]
    rng = np.random.default_rng(applied.model.fit_.record.seed if seed is None else seed)
    number = "imputation"
    while number in data.first.columns:
        number += "_"

    def copies() -> Iterator[pd.DataFrame]:
        for frame in data:
            for i, table in enumerate(applied.completed(frame, count, rng), start=1):
                yield pd.concat([pd.Series(i, frame.index, name=number), table], axis=1) if count else table

    _deliver(copies(), applied, flags["out"])


def run_report(flags: dict[str, Any]) -> None:
    """Write the report of a saved fit."""
    if flags["out"] is None:
        path = flags["fit"].with_name(outputs.REPORT)
        flags = flags | {"out": path if flags["force"] else outputs.free_name(path)}
    model = _load(flags)
    applied, data = _open(model, flags) if flags["data"] else (Applied(model, recipe_of(model)), None)
    flags["out"].parent.mkdir(parents=True, exist_ok=True)
    report(applied, data, flags["out"])
    say(f"Wrote {flags['out']}.")


def report(applied: Applied, data: DataFile | None, path: Path) -> None:
    """Write a report, with pictures of the file's rows if there is a file."""
    from bayesfa.report.page import write_report

    X, y, notes = None, None, applied.recipe.notes
    if data is not None:
        X, y, *_ = applied.rows(data.first, outcome=True)
        source = f"the first {len(data.first):,} rows of " if data.streamed else ""
        notes = [*notes, f"Pictures of rows show {source}{data.path.name}."]
    write_report(applied.model, path, X, y, notes=notes)


def _load(flags: dict[str, Any]) -> Any:
    if flags["out"] is not None:
        outputs.check_file(flags["out"], flags["force"], [flags["fit"], flags["data"]])
    model = load(flags["fit"])
    if not model.diagnostics_.converged:
        warn(f"The fit in {flags['fit']} did not pass its convergence checks.")
    return model


def _load_regression(flags: dict[str, Any]) -> Any:
    model = _load(flags)
    if model.fit_.schema.outcome is None:
        raise ValueError(
            f"{flags['fit']} has no outcome to predict. Fit one with `bayesfa regress`, or get factor scores with "
            "`bayesfa transform`."
        )
    return model


def _open(model: Any, flags: dict[str, Any]) -> tuple[Applied, DataFile]:
    """Return the model with a recipe for the new file, and that file, once it is seen to have every column."""
    if not model.fit_.record.has_mean:
        raise ValueError(
            f"{flags['fit']} was fitted to a matrix, which has no means, so it can't place rows of data. "
            "Fit the rows themselves."
        )
    recipe = recipe_of(model)
    flags = flags | {"groups": recipe.groups}
    scales = [recipe.scales[name] for name in recipe.variables if name in recipe.scales]
    data = DataFile(flags, [], scales)
    names = list(data.first.columns)
    _require_columns(recipe, names, data.path)
    recipe.refuse_repeated(data.first)
    if recipe.keep_codes or flags["keep_codes"]:
        model.set_params(keep_codes=True)
    # The codes are for the model's columns alone, so that `impute` hands back the others as they were.
    recipe.add_codes(flags["missing"], names)
    if codes := recipe.codes(names):
        say(f"Reading as missing: {listing(recipe.missing)}.")
        data = DataFile(flags, codes, scales)
    used = {*recipe.needed, recipe.target}
    found = {
        *recipe.identifiers,
        *(name for name, kind in column_kinds(data.first).items() if kind == "identifier"),
    }
    recipe.identifiers = [name for name in names if name in found and name not in used]
    for note in data.first.attrs["notes"]:
        say(note)
    return Applied(model, recipe), data


def _require_columns(recipe: Recipe, names: list[str], path: Path) -> None:
    present = set(names)
    if absent := [name for name in recipe.needed if name not in present]:
        folded = {name.casefold(): name for name in present.difference(recipe.needed)}
        alike = [folded[name.casefold()] for name in absent if name.casefold() in folded]
        advice = f"It has {listing(alike)}: names must match exactly." if alike else "A column may be empty."
        raise ValueError(f"{path.name} lacks columns that the fit needs: {listing(absent, 20)}. {advice}")


def _deliver(tables: Iterable[pd.DataFrame], applied: Applied, path: Path | None) -> None:
    outputs.write_table(tables, path)
    if applied.skipped:
        warn(f"Rows that lack a covariate got no result: {applied.skipped:,}.")
    if path is not None:
        say(f"Wrote {path}.")
