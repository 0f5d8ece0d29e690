"""Random combinations of an estimator, a kind of cell, covariates, weights, groups and an input route."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import dask.dataframe
import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer

import bayesfa as bf

ROWS, ITEMS = 360, [f"q{j}" for j in range(5)]
CHOICES = {
    "estimator": ["analysis", "sparse", "pca", "confirmatory", "confirmatory", "regression", "classifier"],
    "cells": ["complete", "gappy", "ordinal", "worded", "censored"],
    "covariates": ["none", "number", "category", "category", "nested", "gappy"],
    "weights": ["none", "none", "counts", "survey"],
    "groups": [False, True],
    "route": ["rows", "rows", "chunks", "dask"],
}
ESTIMATORS = {
    "analysis": bf.FactorAnalysis,
    "sparse": bf.SparseFactorAnalysis,
    "pca": bf.ProbabilisticPCA,
    "confirmatory": bf.ConfirmatoryFactorAnalysis,
    "regression": bf.FactorRegression,
    "classifier": bf.FactorClassifier,
}


class Design(NamedTuple):
    estimator: str
    cells: str
    covariates: str
    weights: str
    groups: bool
    route: str
    seed: int

    def __str__(self):
        return "-".join(map(str, self))

    @property
    def has_outcome(self):
        return self.estimator in ("regression", "classifier")

    @property
    def is_supported(self):
        """Whether the manual offers this combination."""
        needs_rows = self.weights != "none" or self.covariates == "gappy" or self.estimator == "classifier"
        confirms = self.estimator == "confirmatory"
        return not (
            (needs_rows and self.route != "rows")
            or (self.groups and not confirms)
            or (confirms and self.weights == "survey")
            or (self.estimator == "pca" and self.cells == "worded")
        )


def designs(count, seed, applies):
    """Return the first few random designs that are supported, and to which a property applies."""
    rng, found = np.random.default_rng(seed), []
    while len(found) < count:
        chosen = (options[rng.integers(len(options))] for options in CHOICES.values())
        design = Design(*chosen, int(rng.integers(1000)))
        if design.is_supported and applies(design):
            found.append(design)
    return found


@dataclass(frozen=True)
class Study:
    """A table, with the outcome and the weights among its columns, and how to fit it.

    The first rows of `table`, by their labels, are those whose scores and predictions are compared.
    """

    design: Design
    table: pd.DataFrame
    settings: dict[str, Any] = field(default_factory=dict)

    def changed(self, **columns):
        return replace(self, table=self.table.assign(**columns))

    def parts(self, table=None):
        table = self.table if table is None else table
        outcome = table["y"] if "y" in table.columns else None
        return table.drop(columns=["y", "count"], errors="ignore"), outcome

    def fit(self):
        model, (X, y) = (
            ESTIMATORS[self.design.estimator](random_state=0, n_jobs=1, **self.settings),
            self.parts(),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            if self.design.route == "chunks":
                pieces = (
                    self.parts(self.table[first:last]) for first, last in ((0, 7), (7, 150), (150, None))
                )
                return model.fit_chunks(piece if y is not None else piece[0] for piece in pieces)
            if self.design.route == "dask":
                return model.fit(
                    *self.parts(dask.dataframe.from_pandas(self.table.reset_index(drop=True), 3))
                )
            return model.fit(X, y, sample_weight=self.table.get("count"))


def simulate(design):
    """Return one factor's items, with a known trait behind them."""
    rng = np.random.default_rng(design.seed)
    site, wave = rng.integers(4, size=ROWS), np.arange(ROWS) % 3
    age, trait = rng.normal(size=ROWS), rng.normal(size=ROWS) + 0.4 * wave * design.groups
    values = 0.75 * trait[:, None] + 0.66 * rng.normal(size=(ROWS, len(ITEMS))) + 0.3 * age[:, None]
    table, settings = pd.DataFrame(values + 0.3 * (site[:, None] == 2), columns=ITEMS), {}
    y = 3 + table["q0"] + 0.5 * table["q3"] + 0.5 * (site == 2) + rng.normal(size=ROWS)

    if design.cells == "gappy":
        table, y = table.mask(rng.random(table.shape) < 0.1), y.mask(rng.random(ROWS) < 0.1)
    if design.cells in ("ordinal", "worded"):
        table[ITEMS[:3]] = np.digitize(table[ITEMS[:3]], [-0.7, 0.2, 1.0]) + 1
    if design.cells == "worded":
        words = pd.CategoricalDtype(["never", "seldom", "often", "always"], ordered=True)
        table = table.assign(
            **{name: pd.Categorical.from_codes(table[name] - 1, dtype=words) for name in ITEMS[:3]}
        )
    if design.cells == "censored":  # with one fill beyond the limit, and measured cells on it
        table["q0"] = (table["q0"] * 2).round() / 2
        table["q0"], settings["lower_limits"] = table["q0"].mask(table["q0"] < -0.5, -1.2), {"q0": -0.5}

    covariates = {
        "none": {},
        "number": {"age": 40 + 10 * age},
        "category": {"site": np.array(list("abcd"))[site]},
        "nested": {"site": np.array(list("abcd"))[site], "region": np.where(site < 2, "east", "west")},
        "gappy": {"age": np.where(rng.random(ROWS) < 0.3, np.nan, 40 + 10 * age)},
    }[design.covariates]
    table, settings["covariates"] = table.assign(**covariates), list(covariates)
    if design.weights == "counts":
        table["count"] = rng.integers(1, 4, ROWS)
    if design.weights == "survey":
        table = table.assign(weight=rng.uniform(50, 200, ROWS), cluster=np.arange(ROWS) % 40)
        settings["survey"] = bf.Survey("weight", clusters="cluster")
    if design.groups:
        table["wave"] = pd.Categorical.from_codes(wave, ["first", "second", "third"])
        settings |= {"groups": "wave", "equal": ["loadings", "intercepts"]}
    if design.estimator == "confirmatory":
        settings["model"] = {"F1": ITEMS}
    else:
        settings["n_components"] = 1
    if design.has_outcome:  # one value in the grid, since which one is best depends on the folds
        classes = pd.cut(y, [-np.inf, 3.3, np.inf], labels=["ill", "well"])
        table["y"], settings = (
            y if design.estimator == "regression" else classes,
            settings | {"cv": 2, "grid": [0.4]},
        )
    return Study(design, table, settings)


def results(study, model):
    """Return what a user would report, as rows of a value and its uncertainty."""
    summary, (X, y) = model.summary(), study.parts(study.table.loc[range(40)])
    loadings = summary.loadings.droplevel("factor")
    if study.design.groups:
        loadings = loadings.rename(
            index={label: place for place, label in enumerate(model.factor_means_.index)}
        )
    found = {"loadings": loadings[["mean", "sd"]].set_axis(map(str, loadings.index))}
    scores, deviations = model.transform(X, return_std=True)
    found["scores"] = pd.DataFrame({"mean": scores[:, 0], "sd": deviations[:, 0]})
    if study.design.groups:
        found["means"] = summary.factor_means[["mean", "sd"]].reset_index(drop=True)
    if not study.design.has_outcome:
        omega = model.reliability().reset_index(drop=True)
        found["omega"] = pd.DataFrame({"mean": omega["omega"], "sd": (omega["upper"] - omega["lower"]) / 4})
        indices = model.fit_indices().loc[["SRMR", "RMSEA"]]
        found["indices"] = pd.DataFrame(
            {"mean": indices["estimate"], "sd": indices["upper"] - indices["lower"]}
        )
        return pd.concat(found)
    effects = model.effects()
    found["effects"] = pd.DataFrame({"mean": effects["unshrunk"], "sd": effects["sd"]})[:-1]
    # The direct effects magnify the draws' error: between seeds they move by a quarter of a standard error.
    found["coefficients"] = pd.DataFrame({"mean": effects["mean"], "sd": 6 * effects["sd"]})[:-1]
    found["errors"] = pd.DataFrame({"mean": effects["sd"], "sd": effects["sd"] / 2})[:-1]
    if study.design.estimator == "regression":
        found["score"] = pd.DataFrame({"mean": [model.score(X, y)], "sd": 0.05})
    else:
        known = y.notna()
        found["score"] = pd.DataFrame(
            {"mean": [get_scorer("roc_auc")(model, X[known], y[known])], "sd": 0.05}
        )
    return pd.concat(found)
