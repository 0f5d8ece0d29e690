import numpy as np
import pandas as pd
import pytest
from example_fits import simulate
from numpy.testing import assert_allclose
from sklearn.base import clone

import bayesfa as bf
from bayesfa.report.methods import methods
from bayesfa.workflow.estimates import Estimates

SHORT = {"chains": 2, "draws": 100, "random_state": 0, "n_jobs": 1}
KEY = {"last": ["v7", "v8", "v9"], "first": ["v1", "v2", "v3"], "middle": [3, 4, 5]}
OWN = np.repeat(np.eye(3, dtype=bool)[[1, 2, 0]], 3, axis=0)
FRAME = pd.DataFrame(np.where(OWN, np.nan, 0.0), [f"v{j}" for j in range(1, 10)], list(KEY))
GROUPS = np.repeat(np.diag([0.6, 0.5, 0.4]), 4, axis=0) * np.tile([1.0, 0.7, 1.1, 0.8], 3)[:, None]
BIFACTOR = np.c_[np.tile([0.5, 0.7, 0.4], 4), GROUPS]


def fitted(rotation, X=None, **settings):
    return bf.FactorAnalysis(rotation=rotation, **SHORT | settings).fit(simulate() if X is None else X)


def fit_bifactor(rotation, **settings):
    matrix = BIFACTOR @ BIFACTOR.T
    np.fill_diagonal(matrix, 1.0)
    return bf.FactorAnalysis(rotation=rotation, **SHORT | settings).fit_covariance(matrix, 20_000)


def described(model):
    return " ".join(methods(Estimates(model), ()))


def test_a_bifactor_rotation_recovers_a_general_factor_and_its_groups():
    model = fit_bifactor("bifactor", n_components=4)
    assert_allclose(model.loadings_, BIFACTOR, atol=0.04)
    assert_allclose(model.factor_correlations_, np.eye(4))
    assert "Jennrich & Bentler" in described(model)
    # Items are listed by group, after the one that is salient on the general factor alone.
    assert list(Estimates(model).sorted_variables() // 4) == [2] + [0] * 4 + [1] * 4 + [2] * 3


def test_two_factors_are_too_few_for_a_bifactor_rotation():
    with pytest.warns(UserWarning, match="three factors or more"):
        model = fitted("bifactor", simulate(factors=2))
    assert "principal axes" in described(model)
    assert model.fit_.general_factor is None


@pytest.mark.parametrize("target", [KEY, FRAME, FRAME[::-1], FRAME.astype("Float64")], ids=range(4))
def test_a_target_sets_the_number_order_and_names(target, tmp_path):
    model = fitted(target)
    assert list(model.loadings_.columns) == list(KEY)
    assert_allclose(model.loadings_.abs(), 0.8 * OWN, atol=0.12)
    assert "obliquely toward a target" in described(model)
    assert "18 aimed at zero and 9 left free" in described(model)
    assert not any("F" in name for name in model.diagnostics_.worst.index)
    model.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert described(loaded) == described(model)
    for other in (loaded, clone(loaded).fit(simulate())):
        pd.testing.assert_frame_equal(other.loadings_, model.loadings_)


def test_an_array_is_a_target_in_the_order_of_the_data_and_its_values_give_signs():
    model = fitted(np.where(OWN, [-0.8, np.nan, np.nan], 0.0))
    assert model.loadings_.loc["v7", "F1"] < -0.7
    assert "3 aimed at other values" in described(model)


def test_a_general_factor_in_a_target_makes_it_orthogonal():
    model = fit_bifactor({"a": range(4), "g": range(12), "b": range(4, 8), "c": range(8, 12)})
    assert_allclose(model.loadings_[["g", "a", "b", "c"]], BIFACTOR, atol=0.04)
    assert model.fit_.general_factor == 1
    assert "orthogonally" in described(model)


def test_a_target_passes_over_covariates_and_leaves_an_outcome_free():
    X = simulate()
    y = X["v7"] + X["v8"] + np.random.default_rng(0).normal(size=len(X))
    X.insert(9, "age", np.arange(len(X)) % 40)
    model = bf.FactorRegression(rotation=KEY, covariates="age", outcome_variance="sampled", **SHORT).fit(X, y)
    assert_allclose(model.summary().outcome_loadings.loc[list(KEY), "mean"], [0.85, 0, 0], atol=0.15)
    with pytest.raises(ValueError, match="not modelled: 'age'"):
        fitted(KEY | {"other": ["age"]}, X, covariates="age")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({}, "is empty"),
        (KEY | {"last": "v7"}, "'last' needs a list of items"),
        (KEY | {"last": ["V7"]}, "'V7', which is not a column"),
        (KEY | {"last": [70]}, "position 70"),
        ({1: ["v1"], 2: ["v2"]}, "one line of text"),
        (KEY | {"last": KEY["first"]}, "same for 'last' and 'first'"),
        (KEY | {"last": ["v1", "v2"]}, "every item of 'last' is also one of 'first'"),
        (KEY | {"last": range(8)}, "sets 1 of the loadings on 'last'"),
        (FRAME.drop("v4"), "no row for 'v4'"),
        (FRAME.rename({"v4": "v5"}), "several rows for 'v5'"),
        (FRAME.set_axis(["a", "a", "b"], axis=1), "Several factors would be named 'a'"),
        (FRAME.assign(last=0.0), "only zeros for 'last'"),
        (FRAME.assign(last="?"), "must hold numbers"),
        (FRAME.fillna(np.inf), "infinity"),
        (FRAME.to_numpy()[:5], "5 rows, for 9 variables"),
        ([0.0, 1.0], "variables by factors"),
    ],
)
def test_a_bad_target_is_explained(target, message):
    with pytest.raises(ValueError, match=message):
        fitted(target)


def test_a_target_must_agree_with_the_other_settings():
    with pytest.raises(ValueError, match="n_components=2 disagrees"):
        fitted(KEY, n_components=2)
    with pytest.raises(ValueError, match="A target rotation would destroy the zeros"):
        fitted(KEY, prior="nmig")
