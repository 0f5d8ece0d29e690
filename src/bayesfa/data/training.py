"""The rows that a model is fitted to: weighted, in a survey's clusters, and with their covariates' gaps filled."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.data.gaps import learn_gaps
from bayesfa.data.schema import Schema
from bayesfa.data.source import as_source
from bayesfa.data.table import Table
from bayesfa.dialect import either, setting

_MOST_REPEATED = 2e7  # cells; past this, complete rows are weighted instead, which gives the same likelihood
_WIDE = 3  # rows for each column


class Training(NamedTuple):
    schema: Schema
    table: Table
    origin: Ints  # the row of X behind each of the table's
    strata: Ints | None  # of each of a survey's clusters


def training_rows(schema: Schema, X: Any, y: Any, sample_weight: Any, seed: int) -> Training:
    """Encode the rows that a schema was learned from. Gaps in the covariates get one random imputation."""
    table, strata = schema.encode(X, y, screened=True, fill=False), None
    weights, origin = None, np.arange(len(table))
    if schema.survey is not None:
        if sample_weight is not None:
            raise ValueError(f"A survey has its own weights, so leave out {setting('sample_weight')}.")
        weights, clusters, strata = schema.survey.read(as_source(X))
        table = replace(table, weights=weights / weights[weights > 0.0].mean(), clusters=clusters)
    elif sample_weight is not None:
        weights = _frequencies(sample_weight, len(table))
        if (weights % 1.0).any() or weights.sum() * table.values.shape[1] > _MOST_REPEATED:
            table = replace(table, weights=weights)
        else:
            origin, weights = origin.repeat(weights.astype(np.intp)), None
    origin = origin if weights is None else origin[weights > 0.0]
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
    return Training(schema, table, origin, strata)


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
