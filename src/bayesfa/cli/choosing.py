"""From the flags about columns to a recipe and an estimator's settings, with what the user should hear of it."""

import math
import re
import shlex
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.cli.recipe import Recipe, holders
from bayesfa.data.arrangement import refuse_long_format
from bayesfa.data.categories import declared_categories
from bayesfa.data.survey import Survey
from bayesfa.files.answers import checked_places, place_answers
from bayesfa.files.columns import choose_columns, each_column, holds_numbers, match_columns
from bayesfa.files.items import BACKGROUND, beside_items, export_details
from bayesfa.files.spelling import clean_name, listing

_SHOWN = 12
_SKEWED = 3.0
_MOST_CODES = 10


def choose(frame: pd.DataFrame, flags: dict[str, Any]) -> tuple[Recipe, dict[str, Any]]:
    """Return the recipe for a file that starts with this frame, and the estimator's settings for its columns."""
    names = list(frame.columns)
    target = _one("--target", flags["target"], names) if "target" in flags else None
    excluded = set(_match("--exclude", flags["exclude"], names))
    coded = _match("--categorical", flags["categorical"], names)
    sloped = _match("--continuous", flags["continuous"], names)
    adjusted = dict.fromkeys([*_match("--covariates", flags["covariates"], names), *coded, *sloped])
    covariates = [name for name in adjusted if name not in excluded]
    if target in covariates:
        raise ValueError(f"The target {target!r} cannot also be a covariate.")
    lower, upper = (_limits(f"--{side}-limit", flags[f"{side}_limit"], names) for side in ("lower", "upper"))
    reserved = [*covariates, *holders(lower, upper), *filter(None, [target])]
    weights, survey = _weights(flags, names)
    design = [] if survey is None else [str(name) for name in vars(survey).values() if name is not None]
    reserved += [*design, *filter(None, [weights])]
    if not flags["columns"] and target is None:
        refuse_long_format(frame)
    selection = choose_columns(frame, flags["columns"], flags["exclude"], reserved)
    aside = {} if flags["columns"] or flags["n_samples"] else _set_aside(frame, selection.modelled, flags)
    variables = [name for name in selection.modelled if name not in aside]

    logged = _among("--log", flags["log"], names, [*variables, *covariates, *filter(None, [target])])
    log_target = any(
        str(target).casefold() == word.strip().casefold() for word in ",".join(flags["log"]).split(",")
    )
    recipe = Recipe(
        variables,
        covariates,
        [name for name in covariates if name in coded or _is_text(frame[name]) or _is_labelled(frame, name)],
        {name: limit for name, limit in lower.items() if name in variables},
        {name: limit for name, limit in upper.items() if name in variables},
        target,
        log_target and target is not None,
        selection.identifiers,
        keep_codes=flags["keep_codes"],
        weights=weights,
        design=design,
    )
    recipe.categorical = [name for name in recipe.categorical if name not in sloped]
    if not flags["n_samples"]:
        _refuse_codes(frame, [name for name in covariates if name not in [*recipe.categorical, *sloped]])
    recipe.refuse_repeated(frame)
    for name, values in each_column(frame, [*variables, *filter(None, [target])]):
        if holds_numbers(values) and any(
            isinstance(answer, str) for answer in declared_categories(values) or ()
        ):
            recipe.scales[name] = list(map(str, values.dtype.categories))
    _refuse_spoiled_items(
        frame, [name for name, kind in selection.left_out.items() if kind == "text"], recipe
    )
    for flag in ("lower_limit", "upper_limit"):
        for entry in _pairs(flags[flag]):
            _among(f"--{flag.replace('_', '-')}", [entry.rpartition("=")[0]], names, variables, ())
    recipe.add_codes(flags["missing"], names)
    recipe.notes = _unused(names, {*variables, *reserved}, selection.left_out | aside, selection.identifiers)
    if aside:
        recipe.notes.append("To model any of those, name the variables with --columns.")
    if flags["missing"]:
        recipe.notes.append(f"Read as missing: {listing(flags['missing'], _SHOWN)}.")

    settings: dict[str, Any] = {"covariates": covariates or None}
    if survey is not None:
        settings["survey"] = survey
    if logged:
        settings["log_transform"] = logged if logged == "all" else [name for name in logged if name != target]
    if ordinal := _among("--ordinal", flags["ordinal"], names, variables, ("all", "auto", "none")):
        settings["ordinal"] = None if ordinal == "none" else ordinal
    return recipe, settings


def advice(X: pd.DataFrame, recipe: Recipe, flags: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    """Point out columns that a newcomer may be modelling, or leaving unlogged, without meaning to."""
    hints = []
    background = [name for name in recipe.variables if BACKGROUND.fullmatch(name)]
    if background and not flags["columns"]:
        hints.append(
            f"Every numeric column is being modelled, including {listing(background, _SHOWN)}. If those only "
            f"describe the sample, add --exclude {shlex.quote(','.join(background))}, adjust for them with "
            "--covariates, or choose the variables with --columns."
        )
    if not settings.get("log_transform") and (skewed := _skewed(X, recipe.variables)):
        hints.append(
            f"These are positive and strongly skewed, so a few large values will drive the fit: {listing(skewed)}. "
            "Consider --log."
        )
    return hints


def _set_aside(frame: pd.DataFrame, numeric: list[str], flags: dict[str, Any]) -> dict[str, str]:
    """Return the numeric columns that are no variables unless asked for, with their kinds."""
    aside = dict.fromkeys(export_details(list(frame.columns)), "export")
    if "target" not in flags:  # age is as good a predictor as any
        aside |= dict.fromkeys(
            beside_items(frame, [name for name in numeric if name not in aside]), "background"
        )
    entries = [entry.rpartition("=")[0] for entry in _pairs([*flags["lower_limit"], *flags["upper_limit"]])]
    roles = [*flags["log"], *flags["ordinal"], *entries]
    given = {clean_name(word).casefold() for word in ",".join(roles).split(",")}
    return {name: aside[name] for name in numeric if name in aside and name.casefold() not in given}


def _refuse_spoiled_items(frame: pd.DataFrame, text: list[str], recipe: Recipe) -> None:
    """Name the stray answer in a column that is otherwise on the items' scale, or it would be left out as text."""
    scales = [list(scale) for scale in dict.fromkeys(map(tuple, recipe.scales.values()))]
    for (_, values), scale in product(each_column(frame, text), scales):
        if (place_answers(values, scale)[0] >= 0).sum() > 0.75 * values.count():
            checked_places(values, scale)


def _weights(flags: dict[str, Any], names: list[str]) -> tuple[str | None, Survey | None]:
    """Return the column of frequency weights, and the survey design."""
    counts, weights, strata, clusters = (
        _one(f"--{flag.replace('_', '-')}", flags[flag], names) if flags.get(flag) else None
        for flag in ("weights", "survey_weights", "strata", "clusters")
    )
    if weights is None and (strata or clusters):
        raise ValueError(
            "--strata and --clusters need --survey-weights. For equal weights, give a column of ones."
        )
    return counts, None if weights is None else Survey(weights, strata, clusters)


def _refuse_codes(frame: pd.DataFrame, covariates: list[str]) -> None:
    """Refuse to guess whether a few small whole numbers are amounts or the codes of categories."""
    for name, column in each_column(frame, covariates):
        values = column.dropna().unique() if column.dtype.kind in "iuf" else []
        if 2 < len(values) <= _MOST_CODES and np.isin(values, np.arange(2 * _MOST_CODES)).all():
            raise ValueError(
                f"The covariate {name!r} has only {len(values)} whole numbers, from {min(values):g} to "
                f"{max(values):g}. If they are codes of categories, add --categorical {shlex.quote(name)}. If one "
                f"slope is meant, add --continuous {shlex.quote(name)}."
            )


def choose_exposures(flags: dict[str, Any], recipe: Recipe, names: list[str]) -> list[str] | None:
    """Return the predictors that the joint effect moves, or None for all."""
    return list(_among("--exposures", flags.get("exposures", ()), names, recipe.variables, ())) or None


def _is_labelled(frame: pd.DataFrame, name: str) -> bool:
    """Tell whether a column's numbers are codes: there are more than two, and the file labels every one."""
    labels, codes = frame.attrs.get("value_labels", {}).get(name, {}), frame[name].dropna().unique()
    return len(codes) > 2 and all(code in labels for code in codes)


def _skewed(X: pd.DataFrame, variables: list[str]) -> list[str]:
    found = []
    for name, column in each_column(X, variables):
        values = column.to_numpy()
        if values.dtype.kind in "if" and len(values := values[~np.isnan(values)]) and values.min() > 0:
            centred = values - values.mean()
            if np.mean(centred**3) > _SKEWED * np.mean(centred**2) ** 1.5 and len(np.unique(values)) > 11:
                found.append(name)
    return found


def _is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype) or not (
        holds_numbers(values) or values.dtype.kind in "mM"
    )


def _match(flag: str, patterns: Sequence[str], names: list[str]) -> list[str]:
    try:
        return match_columns(patterns, names)
    except ValueError as error:
        raise ValueError(f"{flag}: {error}") from None


def _among(
    flag: str, patterns: Sequence[str], names: list[str], allowed: list[str], words: Sequence[str] = ("all",)
) -> list[str] | str:
    """Return a flag's keyword, or the columns that it selects among those allowed. A glob may cover others."""
    if len(patterns) == 1 and patterns[0].lower() in words:
        return patterns[0].lower()
    matched, usable = _match(flag, patterns, names), set(allowed)
    chosen = [name for name in matched if name in usable]
    if matched and not chosen:
        raise ValueError(f"{flag} selects only {listing(matched)}, which is not among the modelled columns.")
    return chosen


def _one(flag: str, pattern: str, names: list[str]) -> str:
    found = _match(flag, [pattern], names)
    if len(found) != 1:
        raise ValueError(f"{flag} takes one column, but {pattern!r} selects {listing(found) or 'none'}.")
    return found[0]


def _pairs(entries: Sequence[str]) -> list[str]:
    """Split "a=1,b,c=2" into "a=1" and "b,c=2". A comma before a digit is a decimal mark."""
    return [
        pair for entry in entries for pair in re.sub(r"(=[^=]+?),(?=[^\d].*=)", "\\1\n", entry).split("\n")
    ]


def _limits(flag: str, entries: Sequence[str], names: list[str]) -> dict[str, float | str]:
    limits: dict[str, float | str] = {}
    for entry in _pairs(entries):
        patterns, _, text = (part.strip() for part in entry.rpartition("="))
        try:
            limit: float | str = (
                text if text in names and not text.isdecimal() else float(text.replace(",", "."))
            )
        except ValueError:
            limit = math.nan
        if not patterns or (isinstance(limit, float) and not math.isfinite(limit)):
            raise ValueError(
                f"{flag} takes a column and its limit, which is a number or another column, as in lead=0.07; not "
                f"{entry!r}."
            )
        limits |= dict.fromkeys(_match(flag, [patterns], names), limit)
    return limits


def _unused(names: list[str], used: set[str], kinds: dict[str, str], identifiers: list[str]) -> list[str]:
    """List the columns that are not modelled, by the reason."""
    kinds = kinds | dict.fromkeys(identifiers, "identifier")
    reasons = {
        "identifier": "identifiers",
        "text": "text",
        "date": "dates",
        "export": "details of the export",
    }
    reasons |= {"background": "not among the items", "": "not chosen"}
    groups = {
        reason: [name for name in names if name not in used and kinds.get(name, "") == kind]
        for kind, reason in reasons.items()
    }
    return [
        f"Not modelled ({reason}): {listing(group, _SHOWN)}." for reason, group in groups.items() if group
    ]
