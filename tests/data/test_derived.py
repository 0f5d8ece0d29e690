import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import base, from_loadings, questionnaire

from bayesfa.data.learning import learn_schema
from bayesfa.data.reduction import reduce_covariance
from bayesfa.data.roles import Roles

ITEMS = questionnaire()
A, B = ITEMS.filter(like="A"), ITEMS.filter(like="B")


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    ("made", "parts"),
    [
        (B.sum(axis=1), B),
        (B.mean(axis=1).round(1), B),
        (B.mean(axis=1).round(), B),
        ((ITEMS.mean(axis=1) * 20).round(), ITEMS),
        (((A.sum(axis=1) + 24 - B.sum(axis=1)) / 8).round(2), ITEMS),
        (A @ [0.3, 0.2, 0.4, 0.1], A),
    ],
)
def test_a_total_or_a_rounded_mean_is_found_wherever_it_stands(made, parts, first):
    frame = ITEMS.mask(np.eye(200, 8) > 0)
    frame.insert(0 if first else 8, "made", made)
    derived = learn_schema(frame, Roles()).derived
    assert {name: sorted(own) for name, own in derived.items()} == {"made": list(parts)}


def test_scales_and_their_total_and_a_reversed_copy():
    frame = ITEMS.assign(
        a=A.mean(axis=1).round(1), b=B.sum(axis=1), all=ITEMS.sum(axis=1), A1r=6 - ITEMS["A1"]
    )
    schema = learn_schema(frame, Roles(detected_levels=5))
    assert set(schema.derived) == {"a", "b", "all", "A1r"}
    assert list(schema.ordinal) == list(ITEMS)
    assert not np.ptp(schema.encode(frame).values[:, 8:], axis=0).any()


def test_a_copy_is_found_among_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(20, 300))
    X[:, 200] = 1 - 2 * X[:, 7]
    assert learn_schema(X, Roles()).derived == {"x200": ["x7"]}


def test_columns_that_are_merely_alike_stay():
    close = from_loadings(np.full((6, 1), 0.97))
    rare = np.zeros((50_000, 2))
    rare[::700], rare[1::9000, 0] = 1, 1
    low_rank = base().iloc[:, :3] @ np.random.default_rng(0).normal(size=(3, 12))
    tables = (
        close.round(2),
        (close * 1.2).round(),
        np.c_[base(50_000), rare],
        low_rank,
        close.iloc[:, [0] * 4].to_numpy(),
    )
    for table in tables:
        assert not learn_schema(table, Roles()).derived


@pytest.mark.parametrize("places", [2, 15])
def test_a_total_is_found_in_a_matrix(places):
    schema, reduced = reduce_covariance(
        ITEMS.assign(b=B.sum(axis=1)).corr().round(places), 200, None, Roles()
    )
    assert list(schema.derived) == ["b"]
    assert (reduced.high > reduced.low).tolist() == [True] * 8 + [False]


@pytest.mark.parametrize("rows", [42, 25])
def test_a_matrix_that_rounding_made_indefinite_is_mended(rows):
    matrix = from_loadings(0.85 * np.repeat(np.eye(4), 10, axis=0), rows).corr().round(2)
    assert np.linalg.eigvalsh(matrix)[0] < 0
    schema, reduced = reduce_covariance(matrix, rows, None, Roles())
    root = reduced.root[:, 1:]
    assert_allclose(root.T @ root / (rows - 1), matrix, atol=0.01)
    assert np.linalg.matrix_rank(root) == min(40, rows - 1)
    assert ("Rounding" in schema.notes[0], schema.derived) == (True, {})


def test_reliabilities_on_the_diagonal_stop_a_fit():
    matrix = ITEMS.corr().round(2) - np.diag(np.linspace(0.1, 0.3, 8).round(2))
    with pytest.raises(ValueError, match=r"reliabilities on its diagonal \(0.9, 0.87"):
        reduce_covariance(matrix, 200, None, Roles())
    reduce_covariance(matrix, 200, None, Roles(keep_codes=True))
    reduce_covariance(0.8 * ITEMS.corr(), 200, None, Roles())
