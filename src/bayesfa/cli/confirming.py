"""The commands for confirmatory models."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bayesfa.cli import outputs
from bayesfa.cli.choosing import choose
from bayesfa.cli.datafile import split_levels
from bayesfa.cli.fitting import fit_file, given_parameters, save_fit, say_written, show, write_results
from bayesfa.cli.recipe import Recipe
from bayesfa.estimators.confirmatory import ConfirmatoryFactorAnalysis
from bayesfa.estimators.invariance import Invariance, invariance
from bayesfa.files.answers import MOST_ANSWERS, answer_key, answer_text
from bayesfa.files.columns import match_columns
from bayesfa.files.reader import read_scales
from bayesfa.files.spelling import listing
from bayesfa.files.writing import write_csv
from bayesfa.model.confirmatory.checks import check_formulas
from bayesfa.model.confirmatory.syntax import parse_model

LEVELS, DIFFERENCES, MEANS = "levels.csv", "differences.csv", "factor-means.csv"
_LONGEST_MODEL = 2**22  # bytes


def run_confirm(flags: dict[str, Any]) -> None:
    """Run `confirm`."""
    model = _configure(ConfirmatoryFactorAnalysis(), flags)
    written = outputs.result_names(False, flags["n_samples"] is None)
    written.insert(1, outputs.PARAMETERS)
    write_results(*fit_file(model, flags, written, partial(_choose, model.model)), flags)


class _PartialModel(ConfirmatoryFactorAnalysis):
    """Fits every level of invariance, and then stands for the partial model."""

    result: Invariance

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        settings = {
            name: value for name, value in self.get_params().items() if name not in ("equal", "tolerance")
        }
        self.result = invariance(X=X, **settings)
        return self.set_params(**self.result.fits["partial"].get_params())._adopt(
            self.result.fits["partial"].fit_
        )


def run_invariance(flags: dict[str, Any]) -> None:
    """Run `invariance`."""
    from bayesfa.report.confirmatory.invariance import write_invariance

    if flags["stream"]:
        raise ValueError("Leave-one-out needs the rows in memory. Drop --stream, or use `bayesfa confirm`.")
    flags, folder = flags | {"stream": False, "n_samples": None}, flags["out"]
    model, written = (
        _configure(_PartialModel(), flags),
        [outputs.FIT, LEVELS, DIFFERENCES, MEANS, outputs.REPORT],
    )
    applied, _ = fit_file(model, flags, written, partial(_choose, model.model))
    save_fit(applied, flags)
    write_csv(model.result.table, folder / LEVELS)
    write_csv(model.result.differences, folder / DIFFERENCES, index=False)
    write_csv(model.result.factor_means, folder / MEANS)
    try:
        write_invariance(model.result, folder / outputs.REPORT, applied.recipe.notes)
    finally:
        show(model.result)
    say_written(written, folder)


def _configure(model: Any, flags: dict[str, Any]) -> Any:
    """Set the parameters that don't depend on the file."""
    model.set_params(**given_parameters(model, flags))
    equal = [word.strip() for word in (flags.get("equal") or "").split(",") if word.strip()]
    return model.set_params(model=flags["model"] and _model_text(flags["model"]), equal=equal)


def _model_text(given: str) -> str:
    if not os.path.isfile(given):
        if "~" not in given.lstrip("~"):
            raise ValueError(
                f"--model {listing([given])} is neither a file nor a model such as 'f =~ a + b + c'."
            )
        return given
    if Path(given).stat().st_size > _LONGEST_MODEL:
        raise ValueError(f"{given} is too large to be a model. Is it the data?")
    try:
        return Path(given).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{given} is not plain text in UTF-8. Save the model that way.") from None


def _check_order(frame: pd.DataFrame, groups: str, levels: Sequence[str]) -> None:
    """Refuse a --levels flag that no column took, since it was probably meant to order the groups."""
    taken = [list(map(answer_key, kind.categories)) for kind in frame.dtypes if kind == "category"]
    for entry, scale in zip(levels, read_scales(list(map(split_levels, levels))), strict=True):
        if list(map(answer_key, scale)) not in taken:
            found = listing(map(answer_text, frame[groups].dropna().unique()), MOST_ANSWERS)
            raise ValueError(
                f"--levels {entry} fits no column. To order the groups, list all of them: {found}."
            )


def _choose(text: str | None, frame: pd.DataFrame, flags: dict[str, Any]) -> tuple[Recipe, dict[str, Any]]:
    """Let the model choose the columns. The recipe carries the groups as it does a categorical covariate."""
    names, own = list(frame.columns), dict(flags)
    groups = match_columns([flags["groups"]], names) if flags["groups"] else []
    if len(groups) > 1:
        raise ValueError(f"--groups takes one column, but selects {listing(groups)}.")
    if groups:
        _check_order(frame, groups[0], flags["levels"])
    own["categorical"], predictors = [*flags["categorical"], *groups], []
    if text is not None:
        if flags["columns"] or flags["exclude"]:
            raise ValueError("The model names its own columns. Drop --columns and --exclude.")
        formulas = parse_model(text)
        check_formulas(formulas, names)
        if both := set(formulas.items).intersection(
            match_columns([*flags["covariates"], *own["categorical"]], names)
        ):
            raise ValueError(f"An item can't also be a covariate or the groups: {listing(sorted(both))}.")
        flags["columns"] = own["columns"] = formulas.items  # which also spares the advice on choosing them
        own["covariates"], predictors = [*flags["covariates"], *formulas.covariates], formulas.covariates
    recipe, settings = choose(frame, own)
    recipe.groups = groups[0] if groups else None
    adjusted = match_columns(flags["covariates"], names)
    adjusted += [name for name in recipe.covariates if name not in (*adjusted, *predictors, *groups)]
    return recipe, settings | {"covariates": adjusted or None, "groups": recipe.groups}
