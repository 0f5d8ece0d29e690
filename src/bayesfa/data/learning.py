"""Learning a schema from the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.data.arrangement import refuse_long_format, refuse_matrix
from bayesfa.data.covariates import learn_covariate
from bayesfa.data.derived import derived_in_rows
from bayesfa.data.grouping import Grouping
from bayesfa.data.limits import learn_limit
from bayesfa.data.missing import read_codes
from bayesfa.data.ordinals import detect_ordinals, learn_ordinal
from bayesfa.data.outcome import check_outcome, learn_classes, outcome_name
from bayesfa.data.roles import Roles, assign_roles
from bayesfa.data.schema import LENIENCY, Schema
from bayesfa.data.screening import check_training
from bayesfa.data.source import Source, as_source
from bayesfa.dialect import either


def learn_schema(X: Any, roles: Roles, y: Any = None) -> Schema:
    """Learn the coding of the training rows, and check their cells."""
    source = as_source(X)
    check_row_count(len(source))
    if isinstance(source.data, pd.DataFrame) and y is None:
        refuse_long_format(source.data)
    schema = describe_columns(source, roles, None if y is None else outcome_name(y, source.columns))
    blanked = schema.codes.blank(source, schema.columns)
    schema = replace(schema, limits=[learn_limit(limit, blanked) for limit in schema.limits])
    if roles.classifies:
        schema = replace(schema, classes=learn_classes(schema.outcome_cells(y, source)))
    elif schema.outcome is not None:
        check_outcome(schema.read_outcome(y, source), schema.outcome)
    schema = screen_rows(schema, source, y, roles, whole=True)
    kept = [
        coding for coding in schema.ordinal_codings if schema.columns[coding.position] not in schema.derived
    ]
    return replace(schema, ordinal_codings=kept)


def screen_rows(schema: Schema, source: Source, y: Any, roles: Roles, *, whole: bool) -> Schema:
    """Refuse cells that can't be real, and return the schema with the rows' ranges and derived columns.

    The rows are the `whole` of those to be fitted, or else a chunk of them.
    """
    source = schema.codes.blank(source, schema.columns)
    columns = own = schema.numeric_columns(source)
    if not own.names:
        return schema
    if whole:
        refuse_matrix(own.values)
    if schema.outcome is not None:
        values = np.column_stack([own.values, schema.read_outcome(y, source)])
        columns = replace(
            own, values=values, names=[*own.names, schema.outcome], leniency=np.append(own.leniency, 1)
        )
    columns = replace(columns, leniency=columns.leniency * (1 if whole else LENIENCY))
    ranges = check_training(columns, schema.codes.keep).first(len(own.names))
    variables = len(set(own.positions).intersection(schema.positions))
    found = derived_in_rows(own.values[:, :variables]) if roles.drops_derived and variables else {}
    derived = {own.names[j]: [own.names[part] for part in parts] for j, parts in found.items()}
    return replace(schema, ranges=ranges, derived=derived)


def check_row_count(rows: int) -> None:
    """Refuse too few rows to have any spread."""
    if rows < 2:
        raise ValueError(f"A fit needs at least two rows, but {either('X', 'the table')} has {rows} sample.")


def describe_columns(source: Source, roles: Roles, outcome: str | None) -> Schema:
    """Return the schema of some rows, which need not be enough for a fit."""
    columns = source.columns
    assigned, codes = assign_roles(roles, columns), read_codes(roles, columns, outcome)
    source = codes.blank(source, columns)
    at = assigned.groups
    ordinals = [learn_ordinal(source, position) for position in assigned.ordinal]
    if roles.detects_ordinal and roles.observed:
        ordinals += [replace(own, scored=True) for own in detect_ordinals(source, assigned.unassigned, 0)]
    elif roles.detects_ordinal:
        ordinals += detect_ordinals(source, assigned.unassigned, roles.detected_levels)
    return Schema(
        columns=[str(name) for name in columns],
        named=source.names is not None,
        positions=assigned.variables,
        outcome=outcome,
        center=bool(roles.center),
        covariate_codings=[learn_covariate(source, j, j in assigned.logged) for j in assigned.covariates],
        ordinal_codings=sorted(ordinals, key=lambda coding: coding.position),
        log_positions=[position for position in assigned.logged if position not in assigned.covariates],
        limits=assigned.limits,
        codes=codes,
        grouping=None if at is None else Grouping.of(columns[at], at, source.distinct(at)[1]),
        selective=roles.variables is not None,
        survey=assigned.survey,
    )
