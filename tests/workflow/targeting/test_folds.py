import numpy as np
import pytest
from scipy.stats import truncnorm

from bayesfa.data.cells import truncated_moments
from bayesfa.data.reduction import reduce_table
from bayesfa.data.table import Table
from bayesfa.model import rows
from bayesfa.model.parameters import Parameters
from bayesfa.workflow.targeting import folds


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(60, 4))
    values[::6, -1] = values[1::10, 0] = np.nan
    return Table(values, np.ones((60, 1)), np.zeros(4, dtype=np.intp))


def test_each_outcome_is_held_out_once_and_all_other_rows_train(table):
    dealt = folds.deal(table, 7)
    held = np.concatenate([fold.rows for fold in dealt])
    assert sorted(held) == np.flatnonzero(~np.isnan(table.values[:, -1])).tolist()
    for fold in dealt:
        ours, wanted = (
            folds.training_data(fold),
            reduce_table(table.take(np.delete(np.arange(60), fold.rows))),
        )
        assert (ours.count, len(ours.rest)) == (wanted.count, len(wanted.rest))
        np.testing.assert_allclose(ours.root.T @ ours.root, wanted.root.T @ wanted.root, atol=1e-10)


def test_an_outcome_that_alternates_still_varies_in_each_fold(table):
    table.values[:, -1] = np.arange(60) % 2
    assert [fold.held_out.values[:, -1].mean() for fold in folds.deal(table, 2)] == [0.5, 0.5]


def test_collapsed_folds_have_the_same_squared_errors(table, monkeypatch):
    def total(fold):
        errors = (
            np.nan_to_num(fold.held_out.values) @ [0.3, -1.0, 2.0, 1.0] - 0.7 * fold.held_out.design[:, 0]
        )
        return fold.count, errors @ errors

    by_row = folds.deal(table, 3)
    monkeypatch.setattr(folds, "MOST_ROWS", 10)
    collapsed = folds.deal(table, 3)
    assert all(len(fold.held_out) < fold.count for fold in collapsed)
    np.testing.assert_allclose(list(map(total, collapsed)), list(map(total, by_row)))


def test_a_split_with_no_outcome_to_predict_is_dropped(table):
    splits = [(np.arange(1, 60), np.array([0])), (np.arange(30), np.arange(30, 60))]
    (fold,) = folds.from_splits(table, splits)
    assert fold.count == 25
    assert fold.rows.min() > 30


def test_truncated_means_hold_in_the_far_tails():
    low, high = np.array([[-np.inf, np.inf], [-np.inf, -40.0], [40.0, np.inf], [-1.0, 2.0], [9.0, 9.5]]).T
    np.testing.assert_allclose(truncated_moments(low, high)[0], truncnorm.mean(low, high), rtol=1e-9)


def test_completed_rows_predict_as_the_inexact_ones_do():
    rng, draws = np.random.default_rng(1), 2
    one = rng.normal(size=(5, 2)), np.full(5, 0.5), rng.normal(size=(1, 5)), np.array([-0.5, 0.7])
    loadings, noise, means, cuts = (np.repeat(own[None], draws, axis=0) for own in one)
    parameters = Parameters(loadings, noise, means, None, cuts)
    values, side = rng.normal(size=(12, 5)), np.zeros((12, 5), dtype=np.int8)
    values[:, 0], values[::3, 1], side[::2, 2], side[1::4, 3] = np.arange(12) % 3, np.nan, -1, 1
    table = Table(values, np.ones((12, 1)), np.array([3, 0, 0, 0, 0]), side)
    filled, added, _ = rows.expected_predictors(parameters, table)
    coef, offset, _ = rows.regression(parameters)
    wanted = rows.outcome_moments(parameters, table)[0][0]
    np.testing.assert_allclose(filled @ coef[0] + offset[0], wanted, atol=0.03)
    residual = rows.regression(parameters)[2][0]
    np.testing.assert_allclose(residual * (1 + added), rows.outcome_moments(parameters, table)[1][0])
