"""Which of a table's rows count, in a fit and in what is said of those rows afterwards."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Bools, Floats
from bayesfa.data.categories import match_categories
from bayesfa.data.outcome import outcome_cells, outcome_name
from bayesfa.data.schema import Schema
from bayesfa.data.source import Source
from bayesfa.data.uniform import flag_uniform


def take_rows(source: Source, y: Any, rows: Bools) -> tuple[Source, Any]:
    """Return some of the rows, and their outcomes if there are any."""
    if rows.all():
        return source, y
    taken = source.take(rows)
    if y is None:
        return taken, None
    name = outcome_name(y, source.columns)
    return taken, pd.Series(outcome_cells(y, source, name).column(0), name=name).iloc[rows].set_axis(
        taken.data.index
    )


def survey_weights(schema: Schema, source: Source) -> Floats | None:
    """Return the weights of rows that have a survey's column of them. New rows need not."""
    if schema.survey is None or np.isnan(source.number_column(schema.survey.weights)).all():
        return None
    return schema.survey.read_weights(source)


def uniform_rows(schema: Schema, source: Source) -> Bools:
    """Flag the rows that give one answer to all the fit's rating items."""
    items = schema.answers(source, schema.numeric_columns(source).values, schema.uniform.ratings)
    return flag_uniform(list(items.values()), len(source))


def unsupported_rows(schema: Schema, source: Source, y: Any) -> Bools:
    """Flag the rows in a category that never has an outcome, or off a covariate's only value in the rows that do.

    Nothing determines their outcome's mean, so it would wander, and take the intercept along.
    """
    known, flags = ~np.isnan(schema.read_outcome(y, source)), np.zeros(len(source), bool)
    for coding in () if known.all() else schema.covariate_codings:
        terms = coding.encode(source, gaps=True)
        values = terms @ np.arange(1.0, terms.shape[1] + 1.0)
        seen = np.unique(values[known & ~np.isnan(values)])
        if len(seen) == 1 or (len(seen) and coding.categories is not None):
            flags |= ~np.isin(values, seen) & ~np.isnan(values)
    return flags


def counted_rows(schema: Schema, source: Source) -> Bools:
    """Flag the rows that a fit would not have left out for their survey weight, their category or their answers."""
    weights = survey_weights(schema, source)
    counted = np.ones(len(source), bool) if weights is None else weights > 0.0
    for coding in schema.covariate_codings:
        if coding.unused:
            codes, found = source.distinct(coding.position)
            counted &= np.append(match_categories(found, coding.unused) < 0, True)[codes]
    if schema.uniform.dropped:
        counted[counted] = ~uniform_rows(schema, source.take(counted))
    return counted


def fingerprint(schema: Schema, source: Source) -> str:
    """Return a digest of the variables' cells in the rows that count, which doesn't depend on their order."""
    frame = pd.DataFrame(source.data).iloc[counted_rows(schema, source), schema.positions]
    return f"{pd.util.hash_pandas_object(frame, index=False).to_numpy().sum():x}"
