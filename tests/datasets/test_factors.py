import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesfa.datasets import make_factor_data, make_notebook_data, make_sparse_study


@pytest.mark.parametrize(
    "simulate",
    [
        lambda n: make_factor_data(n, 8, 3, sparsity=0.4, correlation=0.3, noise_variance=2, random_state=0),
        lambda n: make_factor_data(n, 8, 3, standardize=True, random_state=0),
        lambda n: make_factor_data(n, 4, 0, random_state=0),
        lambda n: make_sparse_study(n, correlation=0.4, random_state=0),
    ],
    ids=["correlated", "standardized", "pure noise", "sparse study"],
)
def test_rows_follow_the_reported_truth(simulate):
    table = simulate(100_000)
    standardized = table.standardized_loadings
    correlations = standardized @ table.factor_correlations @ standardized.T + np.diag(table.uniquenesses)
    assert_allclose(np.corrcoef(table.data.T), correlations, atol=0.015)
    residuals = table.data - table.scores @ table.loadings.T
    assert_allclose(residuals.var(axis=0), table.noise_variance, rtol=0.02)


def test_options_have_their_stated_effect():
    table = make_factor_data(200, 1000, 10, sparsity=0.7, standardize=True, random_state=0)
    assert np.mean(table.loadings == 0) == pytest.approx(0.7, abs=0.02)
    assert_allclose(table.data.mean(axis=0), 0, atol=1e-12)
    assert_allclose(table.data.std(axis=0, ddof=1), 1)


def test_missing_cells_are_holes_in_the_same_seeds_complete_table():
    complete, holed = (make_factor_data(500, 20, 2, missing=share, random_state=1).data for share in (0, 0.3))
    seen = ~np.isnan(holed)
    assert seen.mean() == pytest.approx(0.7, abs=0.02)
    assert_array_equal(holed[seen], complete[seen])


def test_sparse_study_has_three_variables_to_a_factor():
    loadings = make_sparse_study().loadings
    assert np.sum(loadings == 0) == 36
    assert_array_equal(loadings[3:6, 1], 1.7)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_samples", 0),
        ("n_factors", -1),
        ("sparsity", 70),
        ("missing", np.nan),
        ("correlation", 1),
        ("correlation", -0.5),
        ("noise_variance", 0),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        make_factor_data(**{"n_samples": 10, "n_features": 5, "n_factors": 3, name: value})


def test_notebook_data_match_the_figures_that_it_prints():
    table = make_notebook_data()
    assert_allclose(table.loadings.sum(axis=0), [81.791, 43.265, 45.045, 35.098, 26.493], atol=5e-4)
    assert_allclose(table.data[:5, 0], [0.406, 0, 5.074, 9.827, 0.41])
