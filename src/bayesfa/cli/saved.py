"""A fitted model together with its recipe, taking rows as files have them."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.cli.recipe import Recipe, Rows, holders
from bayesfa.data.inclusion import counted_rows
from bayesfa.data.roles import Roles, assign_roles
from bayesfa.data.schema import Schema
from bayesfa.files.columns import each_column


def recipe_of(model: Any) -> Recipe:
    """Return the recipe that the command line left in a fit, or one for a fit that was made in Python."""
    schema, origin = model.fit_.schema, model.fit_.record.origin
    if origin:
        return Recipe(**origin)
    coded = [coding.name for coding in schema.covariate_codings if coding.categories is not None]
    labelled = [schema.columns[coding.position] for coding in schema.ordinal_codings if coding.scale]
    limits = schema.lower_limits, schema.upper_limits
    groups = [] if schema.grouping is None else [schema.grouping.name]
    recipe = Recipe(
        schema.variables, schema.covariates + groups, coded + labelled + groups, *limits, schema.outcome
    )
    design = [] if schema.survey is None else [schema.columns[j] for j in schema.survey.positions]
    gappy = list(model.fit_.record.imputed_cells)
    return replace(
        recipe,
        gappy=gappy,
        classifies=schema.classes is not None,
        design=design,
        groups=next(iter(groups), None),
    )


class Applied:
    """Turns each frame of a file into a frame of results, with one row out for each row in.

    In the file that was fitted, the rows that the fit left out get no results.
    """

    def __init__(self, model: Any, recipe: Recipe, is_training: bool = False) -> None:
        self.model, self.recipe, self.is_training = model, recipe, is_training
        self.skipped = 0  # rows that lack a covariate

    def rows(self, frame: pd.DataFrame, outcome: bool = False) -> Rows:
        """Return a frame's rows for `model`, which gains any limits that only these rows have."""
        schema = self.model.fit_.schema
        rows = self.recipe.prepare(frame, schema.lower_limits, schema.upper_limits, outcome)
        if (rows.lower_limits, rows.upper_limits) != (schema.lower_limits, schema.upper_limits):
            schema = _with_limits(schema, rows)
            self.model = copy(self.model)._adopt(replace(self.model.fit_, schema=schema))
        self.skipped += len(frame) - len(rows.X)
        X = rows.X.reindex(columns=schema.columns)
        if self.is_training and len(X):
            counted = counted_rows(schema, schema.read(X))
            if self.recipe.weights is not None:
                counted &= frame[self.recipe.weights].loc[X.index - 1].to_numpy() > 0
            X, rows = X[counted], rows._replace(y=None if rows.y is None else rows.y[counted])
        return rows._replace(X=X if schema.named else X.set_axis(range(X.shape[1]), axis=1))

    def scores(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the identifiers, the posterior mean scores and their standard deviations."""
        names = list(self.model.get_feature_names_out())
        names += [f"{name}_sd" for name in names]
        return self._table(frame, names, lambda X: np.hstack(self.model.transform(X, return_std=True)))

    def predictions(self, frame: pd.DataFrame, ci_prob: float) -> pd.DataFrame:
        """Return the identifiers, and the prediction with its interval or else the positive class's probability."""
        if (classes := self.model.fit_.schema.classes) is not None:
            table = self._table(frame, ["probability"], lambda X: self.model._positive_chances(X)[:, None])
            likelier = table.iloc[:, -1].round().map(dict(enumerate(classes)))
            return pd.concat([table.iloc[:, :-1], likelier.rename("prediction"), table.iloc[:, -1]], axis=1)

        def predict(X: pd.DataFrame) -> Any:
            return np.column_stack([self.model.predict(X), self.model.predict_interval(X, ci_prob)])

        return self._table(frame, ["prediction", "lower", "upper"], predict)

    def completed(self, frame: pd.DataFrame, count: int | None, rng: Any) -> list[pd.DataFrame]:
        """Return one or `count` copies of the frame, in which only the variables' missing cells have changed."""
        X, y, *_ = self.rows(frame, outcome=True)
        if not len(X):
            return [frame] * (count or 1)
        tables, schema = self.model.impute(X, y, count, rng), self.model.fit_.schema
        columns, copies = dict(each_column(frame, frame.columns)), []
        gaps = [(j, schema.columns[j]) for j in schema.positions if columns[schema.columns[j]].hasnans]
        for table in tables if count else [tables]:
            table = table.set_axis(X.index - 1).reindex(frame.index)
            filled = {name: self._filled(columns[name], table.iloc[:, j]) for j, name in gaps}
            copies.append(pd.DataFrame(columns | filled))
        return copies

    def _filled(self, column: pd.Series, imputed: pd.Series) -> pd.Series:
        if column.name in self.recipe.scored:
            scale = self.recipe.scales[column.name]
            imputed = imputed.round().clip(1, len(scale)).map(dict(enumerate(scale, start=1)))
        if isinstance(column.dtype, pd.CategoricalDtype) or column.name in self.recipe.scales:
            return column.astype(object).where(column.notna(), imputed.astype(object))
        return column.fillna(imputed)

    def _table(
        self, frame: pd.DataFrame, names: list[str], work: Callable[[pd.DataFrame], Any]
    ) -> pd.DataFrame:
        X = self.rows(frame).X
        values = np.asarray(work(X)) if len(X) else np.empty((0, len(names)))
        return self.recipe.beside_identifiers(frame, pd.DataFrame(values, X.index, names))


def _with_limits(schema: Schema, rows: Rows) -> Schema:
    """Return the schema with other limits. Censoring is a fact about a cell, so the draws still apply."""
    for name in schema.ordinal.keys() & {*rows.lower_limits, *rows.upper_limits}:
        raise ValueError(
            f"Column {name!r} has a cell typed like <1, but it was fitted as ordered categories."
        )
    columns = list(dict.fromkeys([*schema.columns, *holders(rows.lower_limits, rows.upper_limits)]))
    roles = Roles(lower_limits=rows.lower_limits, upper_limits=rows.upper_limits)
    earlier = {replace(limit, strict=False): limit for limit in schema.limits}
    limits = [earlier.get(limit, limit) for limit in assign_roles(roles, columns).limits]
    return replace(schema, columns=columns, limits=limits)
