import numpy as np
import pytest
from example_fits import AWKWARD, simulate
from numpy.testing import assert_allclose

import bayesfa as bf

SHORT = {"chains": 2, "draws": 100, "random_state": 0, "n_jobs": 1}


def explore_and_confirm(loadings, **settings):
    matrix = loadings @ loadings.T
    np.fill_diagonal(matrix, 1.0)
    explored = bf.FactorAnalysis(loadings.shape[1], **SHORT | settings).fit_covariance(matrix, 20_000)
    text = explored.to_model()
    return text, bf.ConfirmatoryFactorAnalysis(text, **SHORT).fit_covariance(matrix, 20_000)


def test_the_confirmed_loadings_are_the_explored_ones_whatever_the_names():
    X = simulate().set_axis([*AWKWARD, "F1", "a`b #1", "NA"], axis=1).iloc[:, [1, 0, *range(2, 9)]]
    explored = bf.FactorAnalysis(3, **SHORT).fit(X).rename_factors({"F2": "two words"}, reverse=["F3"])
    confirmed = bf.ConfirmatoryFactorAnalysis(explored.to_model(), **SHORT).fit(X).loadings_
    assert list(confirmed) == ["two words", "F1_", "F3"]
    assert (confirmed != 0).sum().tolist() == [3, 3, 3]
    assert_allclose(confirmed.loc[X.columns], explored.loadings_, atol=0.12)


def test_cross_loadings_stay_and_what_is_left_out_is_named():
    loadings = np.array([[0.6, 0.6], *[[0.8, 0]] * 4, *[[0, 0.55]] * 4, [0.1, 0]])
    text, confirmed = explore_and_confirm(loadings, rotation="geomin")
    assert_allclose(confirmed.loadings_, loadings[:-1], atol=0.03)
    assert "=~ x0" not in text
    assert text.endswith("factors: x9\n")


def test_a_bifactor_model_stays_orthogonal_and_a_pair_becomes_a_covariance():
    groups = np.eye(4)[[0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3]][:, :3] * np.tile([0.6, 0.45], 6)[:, None]
    loadings = np.c_[np.tile([0.5, 0.7, 0.6], 4), groups]
    target = {"g": range(12), "a": range(4), "b": range(4, 8), "pair": [8, 9]}
    text, confirmed = explore_and_confirm(loadings, rotation=target)
    assert_allclose(confirmed.loadings_, loadings[:, :3], atol=0.03)
    assert_allclose(confirmed.factor_correlations_, np.eye(3))
    assert "x8 ~~ x9" in text


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (simulate(factors=6, each=1), {}, "no model to confirm"),
        (simulate(), {"identification": None}, "not aligned"),
        (simulate().rename(columns={"v1": "a\nb"}), {}, "can't name the column"),
    ],
)
def test_a_fit_that_suggests_no_model_says_so(X, settings, message):
    with pytest.raises(ValueError, match=message):
        bf.FactorAnalysis(**SHORT | settings).fit(X).to_model()
