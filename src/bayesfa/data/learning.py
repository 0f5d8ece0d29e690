"""Learning a schema from the training rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.arrangement import refuse_long_format, refuse_matrix
from bayesfa.data.categories import coded_categories
from bayesfa.data.codes import no_answers
from bayesfa.data.covariates import learn_covariate
from bayesfa.data.derived import derived_in_rows
from bayesfa.data.grouping import learn_grouping
from bayesfa.data.limits import fills_beyond, learn_limit
from bayesfa.data.missing import read_codes
from bayesfa.data.ordinals import detect_ordinals, learn_ordinal
from bayesfa.data.outcome import check_outcome, learn_classes, outcome_name
from bayesfa.data.roles import Roles, assign_roles
from bayesfa.data.schema import LENIENCY, Schema
from bayesfa.data.screening import check_training
from bayesfa.data.source import Source, as_source, listing
from bayesfa.data.uniform import UniformRows, find_ratings, flag_uniform
from bayesfa.dialect import either, setting


def learn_schema(X: Any, roles: Roles, y: Any = None) -> Schema:
    """Learn the coding of the training rows, and check their cells."""
    source = as_source(X)
    check_row_count(len(source))
    if isinstance(source.data, pd.DataFrame) and y is None:
        refuse_long_format(source.data)
    schema = describe_columns(source, roles, None if y is None else outcome_name(y, source.columns))
    blanked = schema.codes.blank(source, schema.columns)
    schema = replace(
        schema, limits=[learn_limit(limit, fills_beyond(limit, blanked)) for limit in schema.limits]
    )
    if roles.classifies:
        schema = replace(schema, classes=learn_classes(schema.outcome_cells(y, source), roles.pos_label))
    elif schema.outcome is not None:
        check_outcome(schema.read_outcome(y, source), schema.outcome)
    refuse_coded_categories(schema, getattr(source.data, "attrs", {}).get("value_labels") or {})
    schema = screen_rows(schema, source, y, roles, whole=True)
    kept = [
        coding for coding in schema.ordinal_codings if schema.columns[coding.position] not in schema.derived
    ]
    return replace(schema, ordinal_codings=kept)


def screen_rows(schema: Schema, source: Source, y: Any, roles: Roles, *, whole: bool) -> Schema:
    """Refuse cells that can't be real, and return the schema with the rows' ranges, derived columns and
    uniform rows.

    The rows are the `whole` of those to be fitted, or else a chunk of them.
    """
    source = schema.codes.blank(source, schema.columns)
    columns = own = schema.numeric_columns(source)
    if not own.names:
        return replace(schema, uniform=_find_uniform(schema, source, own.values, roles))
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
    return replace(
        schema, ranges=ranges, derived=derived, uniform=_find_uniform(schema, source, own.values, roles)
    )


def _find_uniform(schema: Schema, source: Source, numbers: Floats, roles: Roles) -> UniformRows:
    ratings = roles.ratings
    if ratings is None:
        # The first row rules out nearly every continuous column, however wide the table.
        fractional = {j for j, cell in zip(schema.numeric_positions, numbers[0], strict=True) if cell % 1 > 0}
        ratings = find_ratings(
            schema.answers(source, numbers, (j for j in schema.positions if j not in fractional))
        )
    items = list(schema.answers(source, numbers, ratings).values())
    return UniformRows(ratings, int(flag_uniform(items, len(source)).sum()) if items else 0)


def refuse_coded_categories(schema: Schema, value_labels: Mapping[str, Mapping[Any, str]]) -> None:
    """Refuse a group, or a covariate's category, that stands for a missing answer."""
    for name, categories in () if schema.codes.keep else schema.categories.items():
        labelled = no_answers(value_labels).get(name, {})
        if codes := coded_categories(categories) or [
            category for category in categories if category in labelled
        ]:
            is_groups = schema.grouping is not None and name == schema.grouping.name
            remedy = either(
                "Drop those rows"
                if is_groups
                else f"Mark it as missing with {setting('missing', {name: codes})}",
                "Mark it as missing with " + " ".join(setting("missing", f"{name}={code}") for code in codes),
            )
            raise ValueError(
                f"In {name!r}, {listing(codes)} looks like a code for a missing answer, not a "
                f"{'group' if is_groups else 'category'}. {remedy}, or use "
                f"{either('keep_codes=True', setting('keep_codes'))} if it is real."
            )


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
    schema = Schema(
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
        grouping=None if at is None else learn_grouping(source, at),
        selective=roles.variables is not None,
        survey=assigned.survey,
    )
    return replace(schema, notes=_spelling_notes(schema, source))


def _spelling_notes(schema: Schema, source: Source) -> list[str]:
    return [
        f"In {name!r}, labels that differ only in letter case or spaces were read as one."
        for name, categories in schema.categories.items()
        if len(categories) < len(source.distinct(schema.columns.index(name))[1])
    ]
