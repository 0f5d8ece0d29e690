"""Small fits of every kind, made once and shared by the tests of the summary, the plots and the report."""

import warnings
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest

import bayesfa as bf

AWKWARD = ["<script>alert(1)</script>", "[/bold] [red]x", r"$\nope{$", "質問", "a\x1b[2Jb", "long_" * 15]

LONG_NAMES = {"F1": r"$\nope{$ Conscientiousness", "F2": "Openness to new experiences", "F3": "total"}


class Example(NamedTuple):
    model: Any
    X: Any
    y: Any = None


def simulate(rows=400, factors=3, each=3, seed=0):
    """Each factor has its own variables, with loadings of 0.8. The second variable is reversed."""
    rng = np.random.default_rng(seed)
    values = 0.8 * np.repeat(rng.normal(size=(rows, factors)), each, axis=1)
    values += 0.6 * rng.normal(size=values.shape)
    values[:, 1] *= -1
    return pd.DataFrame(values, columns=[f"v{j + 1}" for j in range(factors * each)])


def _mixed():
    X = simulate()
    X["v1"], X["v4"] = np.digitize(X["v1"], [-0.5, 0.5]), np.exp(X["v4"])
    X.loc[:19, "v9"] = np.nan
    X["age"], X["constant"] = np.arange(len(X)) % 50, 1.0
    roles = {"covariates": ["age"], "log_transform": ["v4"], "lower_limits": {"v7": -1.0}}
    return bf.FactorAnalysis(3, **roles), X


def _awkward():
    X = simulate(factors=2).set_axis(AWKWARD, axis=1)
    X.attrs["labels"] = {"質問": "Likes <b>parties</b>"}
    return bf.FactorAnalysis(2), X


def _regression(**settings):
    X = simulate()
    y = X["v1"] - X["v2"] + X["v3"] + np.random.default_rng(1).normal(size=len(X))
    X["v3"] *= 1000
    return bf.FactorRegression(cv=3, **settings), X, y.rename("$y_$ <i>")


_RECIPES = {
    "dense": lambda: (bf.FactorAnalysis(draws=500), simulate()),
    "sparse": lambda: (bf.SparseFactorAnalysis(3), simulate()),
    "ppca": lambda: (bf.ProbabilisticPCA(3), 50 * simulate().to_numpy()),
    "one": lambda: (bf.FactorAnalysis(1, identification="triangular"), simulate()),
    "zero": lambda: (bf.FactorAnalysis(), simulate(factors=6, each=1)),
    "unaligned": lambda: (bf.FactorAnalysis(3, identification=None), simulate()),
    "wide": lambda: (bf.FactorAnalysis(25, chains=2, warmup=5, draws=6, thin=1), simulate(60, 25, 40)),
    "mixed": _mixed,
    "awkward": _awkward,
    "regression": lambda: _regression(outcome_variance="cv", grid=[0.1, 0.3, 0.9]),
    "joint": lambda: _regression(outcome_variance="sampled", n_components=3),
    "advi": lambda: (bf.FactorAnalysis(3, method="advi"), simulate()),
}
KINDS = [*_RECIPES, "named"]


@cache
def _example(kind):
    if kind == "named":
        return _example("dense")._replace(model=_example("dense").model.rename_factors(LONG_NAMES))
    example = Example(*_RECIPES[kind]())
    example.model.set_params(draws=example.model.draws or 100, random_state=0, n_jobs=1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example.model.fit(example.X, example.y)
    return example


@pytest.fixture(scope="session")
def example():
    """Return a function from a kind of fit to its model and data."""
    return _example


def altered(model, **changes):
    """Return a copy of a fitted model with some parts of its `fit_` replaced."""
    return type(model)(**model.get_params(deep=False))._adopt(replace(model.fit_, **changes))
