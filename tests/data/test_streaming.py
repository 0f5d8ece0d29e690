import tracemalloc
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesfa.data import partial as tally
from bayesfa.data.distributed import map_rows, reduce_dask
from bayesfa.data.learning import learn_schema
from bayesfa.data.reduction import absent_variables, reduce_table
from bayesfa.data.roles import Roles
from bayesfa.data.source import is_dask
from bayesfa.data.streaming import reduce_chunks

ROLES = Roles(covariates=["site", "dose"], ordinal=None, lower_limits={"b": -1.5})


@pytest.fixture
def rows(rng):
    """The reference site comes last, one column starts late, and one never does."""
    frame = pd.DataFrame(rng.normal(size=(90, 4)), columns=["a", "b", "late", "y"])
    frame.loc[:24, "late"] = frame.loc[40, "y"] = np.nan
    dose = pd.Categorical(np.repeat(["high", "low"], 45), ["none", "low", "high"])
    frame = frame.assign(never=np.nan, site=np.repeat(["z", "m", "a"], 30), dose=dose)
    return frame.drop(columns="y"), frame.y


def assert_as_in_memory(result, X, y, roles, folds):
    schema, parts = result
    assert schema == learn_schema(X, roles, y)
    table = schema.encode(X, y)
    assert len(parts) == folds
    for fold, part in enumerate(parts):
        expected = reduce_table(table.take(slice(fold, None, folds)), absent_variables(table))
        assert part.count == expected.count
        assert part.root.shape[0] <= part.root.shape[1]
        assert_allclose(part.root.T @ part.root, expected.root.T @ expected.root, atol=1e-10)
        assert_array_equal([part.low, part.high], [expected.low, expected.high])
        for name in ("values", "design", "side"):
            assert_array_equal(getattr(part.rest.table(), name), getattr(expected.rest.table(), name))


@pytest.mark.parametrize("cuts", [[0, 90], [0, 0, 1, 20, 20, 57, 90], range(0, 91, 2)])
@pytest.mark.parametrize(("folds", "center"), [(1, True), (4, False)])
def test_any_chunking_gives_the_result_in_memory(rows, cuts, folds, center):
    X, y = rows
    roles = Roles(**(vars(ROLES) | {"center": center}))
    chunks = ((X[start:stop], y[start:stop]) for start, stop in pairwise(cuts))
    assert_as_in_memory(reduce_chunks(chunks, roles, outcome=True, folds=folds), X, y, roles, folds)


def test_a_reader_may_reuse_its_buffer(rng):
    X = rng.normal(size=(12, 4))
    X[np.arange(6), np.arange(6) % 4] = np.nan

    def chunks():
        buffer = np.empty((3, 4))
        for start in range(0, 12, 3):
            buffer[:] = X[start : start + 3]
            yield buffer

    assert_as_in_memory(reduce_chunks(chunks(), Roles(), outcome=False), X, None, Roles(), 1)


def test_memory_does_not_grow_with_the_rows(rng):
    chunk = rng.normal(size=(5000, 10))
    tracemalloc.start()
    _, [reduced] = reduce_chunks((chunk.copy() for _ in range(100)), Roles(), outcome=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert reduced.count == 500_000
    assert peak < 8 * chunk.nbytes


def test_the_limit_on_kept_rows_spares_a_wholly_missing_column(rng, monkeypatch):
    monkeypatch.setattr(tally, "MAX_KEPT_CELLS", 100)
    X = rng.normal(size=(400, 3))
    X[:, 0] = X[7, 1] = np.nan
    result = reduce_chunks(np.split(X, 40), Roles(), outcome=False, folds=2)
    assert_as_in_memory(result, X, None, Roles(), 2)
    for row in (0, -1):
        X[row, 0] = 1.5
        with pytest.raises(ValueError, match="limit is 100 cells"):
            reduce_chunks(np.split(X, 40), Roles(), outcome=False)
        X[row, 0] = np.nan


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda X: [], "no rows"),
        (lambda X: [X[:0]], "no rows"),
        (lambda X: [X[:1]], "1 sample"),
        (lambda X: X, "single table"),
        (lambda X: [(X, X.a)], "X alone"),
        (lambda X: [X, X.rename(columns={"a": "A"})], "chunk 1.*adds 'A' and lacks 'a'"),
        (lambda X: [X, X[X.columns[::-1]]], "chunk 1.*moves 'dose'"),
        (lambda X: [X, X.to_numpy()], "chunk 1.*no column names"),
        (lambda X: [X, X, X.assign(a=np.inf)], "chunk 2.*infinity in column 'a'"),
        (lambda X: [X, X.assign(site=1)], "chunk 1.*'site' holds numbers in some"),
    ],
)
def test_bad_chunks(rows, make, message):
    with pytest.raises(ValueError, match=message):
        reduce_chunks(make(rows[0]), ROLES, outcome=False)


@pytest.fixture
def items(rng):
    """Sorted, so that levels turn up late, and with columns that only look ordinal at first."""
    late = np.arange(300)
    frame = pd.DataFrame({"item": np.sort(rng.integers(1, 6, 300)), "flag": rng.random(300) < 0.3})
    frame = frame.assign(
        count=late // 30, halves=np.where(late < 299, late % 3, 0.5), one=4, x=rng.normal(size=300)
    )
    frame["mood"] = pd.Categorical(np.where(late < 200, "good", "bad"), ["bad", "fair", "good"], ordered=True)
    return frame.assign(item=frame["item"].mask((late < 45) | (late % 7 == 0)))


@pytest.mark.parametrize("ordinal", ["auto", ["item", "mood", "one"]])
@pytest.mark.parametrize("through", ["chunks", "dask"])
def test_ordinal_columns_are_streamed_as_bytes(items, ordinal, through):
    roles = Roles(ordinal=ordinal, detected_levels=7)
    if through == "dask":
        schema, (ours,) = reduce_dask(
            pytest.importorskip("dask.dataframe").from_pandas(items, 10), None, roles
        )
    else:
        schema, (ours,) = reduce_chunks((items[i : i + 20] for i in range(0, 300, 20)), roles, outcome=False)
    assert schema == learn_schema(items, roles)
    assert list(schema.ordinal) == (["item", "flag", "mood"] if ordinal == "auto" else ["item", "mood"])
    wanted = reduce_table(schema.encode(items))
    assert ours.rest.codes.dtype == np.uint8
    assert ours.rest.values.shape == (300, 7 - len(schema.ordinal))
    for name in ("codes", "values", "design", "levels"):
        assert_array_equal(getattr(ours.rest, name), getattr(wanted.rest, name))
    assert_array_equal([ours.low, ours.high], [wanted.low, wanted.high])


def test_items_too_many_to_keep_are_continuous_unless_they_were_asked_for(rng, monkeypatch):
    monkeypatch.setattr("bayesfa.data.partial.MAX_KEPT_CELLS", 500)
    chunks = list(rng.integers(0, 3, (6, 100, 4)))
    with pytest.warns(UserWarning, match="modelled as continuous"):
        schema, (reduced,) = reduce_chunks(chunks, Roles(), outcome=False)
    rows = np.c_[np.ones(600), np.vstack(chunks)]
    assert not schema.ordinal
    assert_allclose(reduced.root.T @ reduced.root, rows.T @ rows)
    with pytest.raises(ValueError, match="limit is 500"):
        reduce_chunks(chunks, Roles(ordinal="all"), outcome=False)


def test_the_outcome_is_judged_over_all_chunks(rng):
    chunks = [(rng.normal(size=(5, 2)), np.full(5, level)) for level in range(3)]
    assert reduce_chunks(chunks, Roles(), outcome=True)[0].outcome == "y"
    with pytest.warns(UserWarning, match="binary"):
        reduce_chunks(chunks[:2], Roles(), outcome=True)
    with pytest.raises(ValueError, match="constant"):
        reduce_chunks(chunks[:1], Roles(), outcome=True)
    with pytest.raises(ValueError, match=r"pair \(X, y\)"):
        reduce_chunks([chunks[0][0]], Roles(), outcome=True)


@pytest.mark.parametrize("lazy_outcome", [False, True])
def test_a_dask_array_chunked_on_both_axes(rng, lazy_outcome):
    X, y = rng.normal(size=(100, 5)), rng.normal(size=100)
    lazy = da.from_array(X, chunks=(7, 2))
    assert is_dask(lazy)
    assert not is_dask(X)
    result = reduce_dask(lazy, da.from_array(y, chunks=30) if lazy_outcome else y, Roles(), 3)
    assert_as_in_memory(result, X, y, Roles(), 3)


def test_a_dask_array_of_unknown_length(rng):
    X = rng.normal(size=(100, 5))
    lazy = da.from_array(X, chunks=(3, 2))
    lazy, X = lazy[lazy[:, 0] > 0], X[X[:, 0] > 0]
    assert_as_in_memory(reduce_dask(lazy[:, 1:], lazy[:, 0], Roles(), 3), X[:, 1:], X[:, 0], Roles(), 3)
    assert_array_equal(map_rows(lambda block: block[:, 0], lazy, None).compute(), X[:, 0])
    with pytest.raises(ValueError, match="y must be a Dask collection"):
        reduce_dask(lazy, X[:, 0], Roles(), 1)


def test_a_dask_frame_is_read_once(rows):
    X, y = rows
    reads = []

    def read(start):
        reads.append(start)
        return X.assign(y=y)[start : start + 9]

    frame = dd.from_map(read, range(0, 99, 9), meta=X.assign(y=y)[:0])
    assert_as_in_memory(reduce_dask(frame.drop(columns="y"), frame.y, ROLES, 4), X, y, ROLES, 4)
    assert sorted(reads) == list(range(0, 99, 9))


def test_on_worker_processes(rng):
    from distributed import Client, LocalCluster

    X = rng.normal(size=(100, 4))
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster):
        result = reduce_dask(da.from_array(X, chunks=(9, 4)), None, Roles(), 2)
    assert_as_in_memory(result, X, None, Roles(), 2)


@pytest.mark.parametrize("columns", [None, [], ["f1", "f2"]])
def test_map_rows_is_lazy(rng, columns):
    frame = pd.DataFrame(rng.normal(size=(20, 3)), columns=list("abc"), index=np.arange(20) * 2)
    weights = rng.normal(size=3 if columns is None else (3, len(columns)))
    calls = []

    def function(block):
        calls.append(len(block))
        return np.asarray(block) @ weights

    inputs = da.from_array(frame.to_numpy(), chunks=(6, 2)), dd.from_pandas(frame, npartitions=3)
    lazy = [map_rows(function, X, columns) for X in inputs]
    assert not calls
    assert lazy[0].shape == (20, *weights.shape[1:])
    array, labelled = (dask.compute(result)[0] for result in lazy)
    assert_allclose(array, frame.to_numpy() @ weights)
    assert_allclose(labelled, array)
    assert labelled.index.equals(frame.index)
