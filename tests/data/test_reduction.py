import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesfa.data.collinearity import dependent_columns
from bayesfa.data.learning import learn_schema
from bayesfa.data.reduction import absent_variables, merge, reduce_covariance, reduce_table
from bayesfa.data.roles import Roles


def table_of(X, y=None, **roles):
    return learn_schema(X, Roles(drops_derived=False, **roles), y).encode(X, y)


def scatter(root):
    return root.T @ root


def centred_root(reduced):
    return np.linalg.qr(reduced.root, mode="r")[1:, 1:]


@pytest.mark.parametrize("shape", [(3, 6), (7, 6), (8, 6), (30_000, 6), (700, 300)])
@pytest.mark.parametrize("roles", [{}, {"center": False}, {"covariates": [0]}])
@pytest.mark.parametrize("duplicate", [False, True])
def test_root_has_the_scatter_of_the_rows(rng, shape, roles, duplicate):
    X = rng.normal(1, 2, shape)
    X[:, 4] = 0.1
    if duplicate:
        X[:, 2] = X[:, 1]
    table = table_of(X, **roles)
    reduced = reduce_table(table)
    assert_allclose(scatter(reduced.root), scatter(np.hstack([table.design, table.values])), atol=1e-8)
    assert reduced.root.shape[0] <= reduced.root.shape[1]
    assert (reduced.count, len(reduced.rest)) == (len(X), 0)
    assert_array_equal([reduced.low, reduced.high], [table.values.min(axis=0), table.values.max(axis=0)])


@pytest.mark.parametrize("gap", [1, 1e-3, 1e-8])
def test_awkward_scales_and_near_duplicates_keep_their_precision(rng, gap):
    X = rng.normal(size=(40_000, 4))
    X[:, 3] = X[:, 2] + gap * X[:, 3]
    expected = np.abs(np.linalg.qr(X - X.mean(axis=0), mode="r").diagonal()) * [1e6, 1, 1, 1]
    table = table_of(X * [1e6, 1, 1, 1] + [0, 1e9, 0, 0])
    parts = [reduce_table(table.take(slice(start, None, 7))) for start in range(7)]
    for reduced in (reduce_table(table), merge(parts)):
        assert_allclose(np.abs(centred_root(reduced).diagonal()), expected, rtol=1e-6)


def test_only_complete_uncensored_rows_collapse(rng):
    X = rng.normal(size=(50, 4))
    X[:, 3] = X[0] = X[1, 0] = np.nan
    X[2, 1] = -20
    reduced = reduce_table(table_of(X, lower_limits={1: -9}))
    assert reduced.count == 47
    assert_allclose(scatter(reduced.root), scatter(np.c_[np.ones(47), X[3:, :3], np.zeros(47)]), atol=1e-12)
    assert_array_equal(reduced.rest.values, [[np.nan, *X[1, 1:3], 0], [X[2, 0], -9, X[2, 2], 0]])
    assert_array_equal(reduced.rest.table().side[:, 1], [0, -1])
    assert_array_equal(reduced.low, [X[2:, 0].min(), -9, X[1:, 2].min(), np.nan])


def test_no_row_collapses_beside_an_ordinal_variable(rng):
    reduced = reduce_table(table_of(np.c_[rng.normal(size=20), np.arange(20) % 2]))
    assert (reduced.count, reduced.root.shape, len(reduced.rest)) == (0, (0, 3), 20)


def test_a_variable_missing_from_one_part_needs_the_shared_mask(rng):
    X = rng.normal(size=(40, 3))
    X[:20, 0] = np.nan
    table = table_of(X)
    halves = [table.take(slice(20)), table.take(slice(20, None))]
    with pytest.raises(ValueError, match="only some parts"):
        merge([reduce_table(half) for half in halves])
    merged = merge([reduce_table(half, absent_variables(table)) for half in halves])
    assert_array_equal(merged.rest.values, X[:20])
    assert_allclose(scatter(merged.root), scatter(reduce_table(table).root))


@pytest.mark.parametrize(("shape", "copies"), [((200_000, 20), 0.2), ((50, 20_000), 4)])
def test_little_extra_memory(rng, shape, copies):
    X = rng.normal(size=shape)
    tracemalloc.start()
    reduce_table(table_of(X))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < copies * X.nbytes


@pytest.mark.parametrize("rows", [3, 50])
@pytest.mark.parametrize("center", [True, False])
def test_moments_are_as_good_as_rows(rng, rows, center):
    frame = pd.DataFrame(rng.normal(2, [1, 1e5, 1, 0, 1], (rows, 5)), columns=["a", "y", "b", "flat", "age"])
    roles = Roles(covariates="age", center=center)
    schema, reduced = reduce_covariance(frame.cov(), rows, frame.mean()[::-1], roles, outcome="y")
    X = frame.drop(columns="y")
    assert schema == learn_schema(X, roles, frame.y)
    assert_allclose(scatter(reduced.root), scatter(reduce_table(schema.encode(X, frame.y)).root), rtol=1e-9)
    assert len(reduced.root) <= reduced.count == rows
    assert_array_equal(reduced.low == reduced.high, [False, False, True, False])


def test_a_rounded_singular_matrix_is_accepted(rng):
    matrix = np.corrcoef(rng.normal(size=(12, 6))).round(4)
    _, reduced = reduce_covariance(matrix, 6, None, Roles())
    assert_allclose(scatter(reduced.root)[1:, 1:] / 5, matrix, atol=2e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"matrix": np.ones((2, 3))}, "square"),
        ({"matrix": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"matrix": [[1, np.nan], [0.5, 1]]}, "finite, but has nan in column 'x1', row 0"),
        ({"matrix": [[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]}, "smallest eigenvalue is -0.8"),
        ({"matrix": [[1, 0], [0, -1e-9]]}, "smallest eigenvalue is -1e-09"),
        ({"matrix": pd.DataFrame(np.eye(2), list("ab"), list("ba"))}, "different orders"),
        ({"n_samples": 3}, "rank 3"),
        ({"n_samples": 10.5}, "whole number"),
        ({"mean": [0, 0]}, "3 columns"),
        ({"roles": Roles(ordinal="all")}, "not enough for ordinal"),
        ({"roles": Roles(log_transform=0, lower_limits={1: 0})}, "log_transform or limits"),
        ({"outcome": "z"}, "outcome names 'z'"),
        ({"matrix": np.diag([1, 1, 0]), "outcome": 2}, "constant"),
    ],
)
def test_bad_moments(changes, message):
    with pytest.raises(ValueError, match=message):
        reduce_covariance(
            **({"matrix": np.eye(3), "n_samples": 10, "mean": None, "roles": Roles()} | changes)
        )


@pytest.mark.parametrize(
    ("rows", "groups"), [(200, [["x0", "x7"], ["x1", "x2", "x3", "x8"]]), (6, [["x0", "x7"]])]
)
def test_dependent_columns(rng, rows, groups):
    X = rng.normal(size=(rows, 10)).astype(np.float32)
    names = [f"x{position}" for position in range(10)]
    assert dependent_columns(centred_root(reduce_table(table_of(X))), names, rows - 1) == []
    X[:, 7], X[:, 8], X[:, 9] = 1 - 3 * X[:, 0], X[:, 1:4].sum(axis=1), X[:, 5] + 0.01 * X[:, 9]
    assert dependent_columns(centred_root(reduce_table(table_of(X))), names, rows - 1) == groups


def test_a_wide_covariance_matrix_is_reduced_exactly_or_refused():
    matrix = np.cov(np.random.default_rng(0).normal(size=(8, 60)) * np.geomspace(1e-3, 1e3, 60), rowvar=False)
    root = reduce_covariance(matrix, 8, None, Roles())[1].root[:, 1:]
    np.testing.assert_allclose(root.T @ root / 7, matrix, rtol=1e-7)
    with pytest.raises(ValueError, match="rank 60"):
        reduce_covariance(matrix + np.diag(matrix.diagonal()), 8, None, Roles())
