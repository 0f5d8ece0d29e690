"""The rows that a model is fitted to: weighted, in a survey's clusters, and with their covariates' gaps filled."""

from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.categories import find_categories, match_categories
from bayesfa.data.covariates import Covariate
from bayesfa.data.gaps import learn_gaps
from bayesfa.data.inclusion import fingerprint, take_rows, uniform_rows, unsupported_rows
from bayesfa.data.learning import learn_schema
from bayesfa.data.roles import Roles, assign_roles
from bayesfa.data.schema import Schema
from bayesfa.data.source import Source, as_source
from bayesfa.data.table import Table
from bayesfa.dialect import either, setting
from bayesfa.wording import counted

_MOST_REPEATED = 2e7  # cells; past this, complete rows are weighted instead, which gives the same likelihood
_WIDE = 3  # rows for each column


class Training(NamedTuple):
    schema: Schema
    table: Table
    origin: Ints  # the row of X behind each of the table's
    strata: Ints | None  # of each of a survey's clusters
    fingerprint: str | None  # of X, if the table is anything but its rows as they are


def training_rows(X: Any, y: Any, roles: Roles, sample_weight: Any, seed: int) -> Training:
    """Learn a schema from the rows that count, and encode them. Gaps in the covariates get one random imputation."""
    source = as_source(X)
    survey, weights, strata = assign_roles(roles, source.columns).survey, None, None
    if survey is not None and sample_weight is not None:
        raise ValueError(f"A survey has its own weights, so leave out {setting('sample_weight')}.")
    if survey is not None:
        weights = survey.read_weights(source)
    elif sample_weight is not None:
        weights = _frequencies(sample_weight, len(source))
    schema, kept = _learn_counted(
        source, y, roles, np.ones(len(source), bool) if weights is None else weights > 0
    )
    table = schema.encode(*take_rows(source, y, kept), screened=True, fill=False)
    origin = np.arange(len(table))
    if weights is not None:
        weights = weights[kept]
        if survey is not None:
            clusters, strata = survey.read_design(source)  # a cluster counts even if none of its rows does
            table = replace(table, weights=weights / weights.mean(), clusters=clusters[kept])
        elif (weights % 1.0).any() or weights.sum() * table.values.shape[1] > _MOST_REPEATED:
            table = replace(table, weights=weights)
        else:
            origin = origin.repeat(weights.astype(np.intp))
    if len(origin) <= _WIDE * table.values.shape[1]:
        # Few rows reach the sampler as they are. In a fixed order, the draws don't depend on the one given.
        key = np.nan_to_num(table.values[origin]) * np.sin(np.arange(1.0, table.values.shape[1] + 1))
        origin = origin[np.argsort(key.sum(axis=1), kind="stable")]
    if not np.array_equal(origin, np.arange(len(table))):
        table = table.take(origin)
    if np.isnan(table.design).any():
        _require_covariates(schema, table)
        gaps = learn_gaps(table, schema.outcome is not None)
        schema, table = replace(schema, gaps=gaps), gaps.fill(table, np.random.default_rng([seed, 2]))
    is_altered = weights is not None or schema.gaps is not None or not kept.all()
    digest = fingerprint(schema, schema.read(source)) if is_altered else None
    return Training(schema, table, np.flatnonzero(kept)[origin], strata, digest)


def _learn_counted(source: Source, y: Any, roles: Roles, weighted: Bools) -> tuple[Schema, Bools]:
    """Return the schema of the rows that count, which owes nothing to the others, and a mask of those rows."""
    rows, outcomes = take_rows(source, y, weighted)
    schema = learn_schema(rows, roles, outcomes)
    uniform, notes = replace(schema.uniform, dropped=bool(roles.drop_uniform_rows)), []
    rows, kept = schema.read(rows), np.ones(len(rows), bool)
    if uniform.dropped:
        kept = ~uniform_rows(schema, rows)
    if y is not None and (unsupported := unsupported_rows(schema, *take_rows(rows, outcomes, kept))).any():
        kept[kept] = ~unsupported
        notes.append(
            f"Left out: {counted(int(unsupported.sum()), 'row')} with a value of a covariate at which no row has an "
            "outcome."
        )
    mask = weighted.copy()
    mask[weighted] = kept
    if not kept.all():
        rows, outcomes = take_rows(source, y, mask)
        schema = learn_schema(rows, roles, outcomes)
    if not mask.all():
        whole = schema.read(source)
        schema = replace(
            schema, covariate_codings=[_with_unused(coding, whole) for coding in schema.covariate_codings]
        )
    return replace(schema, uniform=uniform, notes=[*schema.notes, *notes]), mask


def _with_unused(coding: Covariate, source: Source) -> Covariate:
    if coding.categories is None:
        return coding
    found = find_categories(source, coding.position)
    return replace(coding, unused=list(compress(found, match_categories(found, coding.categories) < 0)))


def refuse_weights(sample_weight: Any) -> None:
    """Refuse weights for rows that are streamed."""
    if sample_weight is not None:
        raise ValueError(f"{setting('sample_weight')} needs rows in memory.")


def _frequencies(sample_weight: Any, rows: int) -> Floats:
    name = setting("sample_weight")
    try:
        weights = np.array(np.asarray(sample_weight), dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers.") from None
    weights = np.full(rows, weights) if not weights.ndim else weights
    if weights.shape != (rows,):
        raise ValueError(
            f"{name} must have one number for each of {rows} rows, but its shape is {weights.shape}."
        )
    if (bad := ~((weights >= 0.0) & (weights < np.inf))).any():
        place = either(f"at position {bad.argmax()}", f"in row {bad.argmax() + 1} of the data")
        raise ValueError(f"{name} must be finite and not negative, but is {weights[bad][0]:g} {place}.")
    if weights.sum() < 2.0:
        raise ValueError(
            f"The weights in {name} {'add up to less than two rows' if weights.any() else 'are all zero'}. They count "
            f"repeats of a row. For sampling weights, use {either('survey=bf.Survey(weights)', '--survey-weights')}."
        )
    return weights


def _require_covariates(schema: Schema, table: Table) -> None:
    for group, rows in enumerate(table.by_group()):
        where = "" if schema.grouping is None else f" of group {schema.grouping.labels[group]!r}"
        for term, seen in zip(schema.terms, (~np.isnan(rows.design)).sum(axis=0), strict=True):
            if seen < min(len(rows), 3) or not len(rows):
                raise ValueError(
                    f"The covariate {term!r} is missing in all but {seen} row(s){where}. Leave it out."
                )
