import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bayesfa.data.problem import prepare
from bayesfa.data.reduction import reduce_table
from bayesfa.data.table import Table


def problem_of(values, design, units="given", levels=None, side=None):
    levels = np.zeros(values.shape[1], np.intp) if levels is None else np.array(levels)
    return prepare(reduce_table(Table(values, design, levels, side)), units)


def sample(rng, rows, variables, terms):
    design = np.c_[np.ones(rows), rng.normal(size=(rows, terms))][:, :terms]
    noise = rng.normal(size=(rows, variables)) * rng.uniform(0.5, 5.0, variables)
    return design @ rng.normal(size=(terms, variables)) + rng.normal(size=(rows, 1)) + noise, design


def residual_scatter(values, design):
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    return residuals.T @ residuals


def whole_basis(problem):
    return np.hstack([problem.basis, problem.rest.design.T]) if problem.latent else problem.basis


def scatter(problem):
    """Return the scatter that a problem's data stand for, in the data's own units."""
    data, basis = (
        np.hstack([problem.data, problem.rough_values.T]) * problem.unit[:, None],
        whole_basis(problem),
    )
    data = data - data @ basis.T @ basis
    return data @ data.T


@pytest.mark.parametrize("rows", [4, 5, 6, 7, 9, 10, 300])
@pytest.mark.parametrize("terms", [0, 1, 3])
def test_complete_rows_keep_their_residual_scatter(rng, rows, terms):
    values, design = sample(rng, rows, 6, terms)
    problem = problem_of(values, design, "each")
    assert not problem.latent
    assert problem.residual_df == rows - terms
    assert problem.data.shape == (6, min(6, rows - terms))
    assert_allclose(scatter(problem), residual_scatter(values, design), atol=1e-8)
    assert_allclose(problem.offset, np.linalg.lstsq(design, values)[0], atol=1e-9)


def test_units(rng):
    values, design = sample(rng, 50, 4, 1)
    variance = values.var(axis=0, ddof=1)
    for units, squared in {"each": variance, "common": variance.mean(), "given": 1.0}.items():
        problem = problem_of(values, design, units)
        assert_allclose(problem.unit**2, squared)
        assert_allclose(problem.variance, variance / squared)
        assert_allclose(np.square(problem.data).sum(axis=1), 49 * problem.variance)


@pytest.mark.parametrize("rows", [7, 200])
def test_redundant_terms_cost_no_freedom(rng, rows):
    values, design = sample(rng, rows, 6, 3)
    redundant = np.c_[design, 2.0 - 3.0 * design[:, 1], np.zeros(rows), design[:, 2]]
    problem = problem_of(values, redundant)
    assert problem.residual_df == rows - 3
    assert_allclose(scatter(problem), residual_scatter(values, design), atol=1e-8)
    assert_allclose(redundant @ problem.offset, design @ np.linalg.lstsq(design, values)[0], atol=1e-9)


@pytest.mark.parametrize("rows", [6, 500])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("shift", "covariate_shift"), [(1e9, 0.0), (0.0, 1e9), (1e9, 1e9)])
def test_large_offsets_change_nothing(rng, rows, gaps, shift, covariate_shift):
    values, design = sample(rng, rows, 6, 2)
    values[1, 2] = np.nan if gaps else values[1, 2]
    plain = problem_of(values, design, "each")
    moved = problem_of(values + shift, design + np.array([0.0, covariate_shift]), "each")
    assert moved.residual_df == rows - 2
    assert_allclose(scatter(moved), scatter(plain), atol=1e-4 * rows)
    assert_allclose(moved.offset[1], plain.offset[1], atol=1e-4)


@pytest.mark.parametrize("rows", [6, 200])
@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_the_size_of_a_column_changes_nothing(rng, rows, size):
    values, design = sample(rng, rows, 3, 2)
    plain = problem_of(values, design, "each")
    scaled = problem_of(values * [1.0, size, 1.0], design * [1.0, size], "each")
    assert_allclose(scaled.data @ scaled.data.T, plain.data @ plain.data.T, atol=1e-9)


@pytest.mark.parametrize("rows", [6, 200, 20_000])
@pytest.mark.parametrize("gaps", [False, True])
def test_columns_with_nothing_to_model_are_left_out(rng, rows, gaps):
    values, design = sample(rng, rows, 7, 2)
    values[:, 0], values[:, 2], values[:, 3], values[:, 5] = 0.0, 1e9 + 0.1, np.nan, 0.3 + 0.7 * design[:, 1]
    values[1, [2, 5]] = np.nan if gaps else values[1, [2, 5]]
    problem = problem_of(values, design, "each")
    assert_array_equal(np.flatnonzero(problem.kept), [1, 4, 6])
    assert not problem.latent
    assert problem.rows == rows - 2
    assert_allclose(scatter(problem), residual_scatter(values[:, problem.kept], design), atol=1e-8 * rows)
    assert_allclose(problem.offset[:, 5], [0.3, 0.7])
    assert problem.offset[0, 2] == pytest.approx(1e9 + 0.1, rel=1e-12)


def test_refusals(rng):
    with pytest.raises(ValueError, match="Too few rows"):
        problem_of(*sample(rng, 3, 4, 3))
    with pytest.raises(ValueError, match="No column varies"):
        problem_of(np.full((9, 2), 0.1), np.ones((9, 1)))


@pytest.mark.parametrize("rows", [9, 200])
def test_gaps_are_filled_by_each_variables_own_regression(rng, rows):
    values, design = sample(rng, rows, 4, 2)
    values[[0, 3], 1] = values[[3, 5], 2] = np.nan
    problem, filled = problem_of(values, design, "each"), values.copy()
    for j, seen in enumerate(~np.isnan(values.T)):
        coefficients, squares = np.linalg.lstsq(design[seen], values[seen, j])[:2]
        filled[~seen, j] = design[~seen] @ coefficients
        assert_allclose(problem.offset[:, j], coefficients)
        assert_allclose(problem.unit[j] ** 2, squares / (seen.sum() - 2))
    assert_allclose(
        design[[0, 3, 5]] @ problem.offset + problem.unit * problem.rest.values, values[[0, 3, 5]]
    )
    assert_allclose(design[[0, 3, 5]] @ problem.to_coefficients, problem.rest.design)
    assert_allclose(whole_basis(problem) @ whole_basis(problem).T, np.eye(2), atol=1e-12)
    assert problem.rows == rows
    complete = problem.filled_in
    assert not complete.latent
    assert complete.rows == rows - 2
    for own in (problem, complete):
        assert_allclose(scatter(own), residual_scatter(filled, design), atol=1e-6 * rows * 25)


def test_censored_cells_start_beyond_their_limits_at_about_the_true_scale(rng):
    design = np.c_[np.ones(4000), rng.normal(size=4000)]
    true = design @ [[5.0, 5.0], [1.0, 1.0]] + 2.0 * rng.normal(size=(4000, 2))
    values = np.clip(true, rng.choice([3.0, 4.5], true.shape), [np.inf, 7.0])
    side = np.sign(true - values).astype(np.int8)
    problem, censored = problem_of(values, design, "each", side=side), side.any(axis=1)
    assert_allclose(problem.offset, [[5.0, 5.0], [1.0, 1.0]], atol=0.15)
    assert_allclose(problem.unit, 2.0, atol=0.15)
    assert_allclose(design[censored] @ problem.offset + problem.unit * problem.rest.values, values[censored])
    beyond = problem.rough_values - problem.rest.values
    assert_array_equal(np.sign(beyond.round(5)), side[censored])


def test_ordinal_cells_start_between_their_thresholds(rng):
    cuts, latent = np.array([-1.0, 0.2, 0.8]), rng.normal(size=(4000, 2))
    values = np.c_[np.ones(4000), np.searchsorted(cuts, latent[:, 0]), 10.0 * latent[:, 1]]
    values[7, 1] = np.nan
    problem, seen = problem_of(values, np.ones((4000, 1)), "each", levels=[3, 4, 0]), ~np.isnan(values[:, 1])
    assert_array_equal(problem.kept, [False, True, True])
    rough = problem.all_thresholds[problem.kept_cuts]
    assert_allclose(stats.norm.cdf(rough), stats.norm.cdf(cuts), atol=0.03)
    assert_array_equal(np.searchsorted(rough, problem.rough_values[seen, 0]), values[seen, 1])
    assert_array_equal(problem.rest.table().values[:, 0], values[:, 1])
    assert (problem.unit[0], problem.offset[0, 1]) == (1.0, 0.0)
