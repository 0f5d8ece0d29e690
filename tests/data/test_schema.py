import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from sklearn.utils.validation import check_is_fitted

from bayesfa.data.learning import learn_schema
from bayesfa.data.roles import Roles
from bayesfa.data.schema import Schema

ROLES = Roles(covariates=["sex", "age"], lower_limits={"lead": "lod"}, log_transform="lead")


def encoded(X, y=None, **roles):
    return learn_schema(X, Roles(**roles), y).encode(X, y)


def assert_same_table(first, second):
    for name in ("values", "design", "levels", "side"):
        assert_array_equal(getattr(first, name), getattr(second, name))


def to_polars(survey):
    pain = pl.col("pain").cast(pl.String).cast(pl.Enum(list(survey.pain.cat.categories)))
    return pl.from_pandas(survey).with_columns(pain, pl.col("sex").cast(pl.Categorical))


class LeastSquares(RegressorMixin, BaseEstimator):
    """The least that an estimator can add to a schema."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X, y):
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        self.schema_ = learn_schema(X, Roles(), y)
        self.n_features_in_ = len(self.schema_.columns)
        if self.schema_.named:
            self.feature_names_in_ = np.array(self.schema_.columns, dtype=object)
        values = np.nan_to_num(self.schema_.encode(X, y).values)
        self.coef_ = np.linalg.lstsq(values[:, :-1], values[:, -1])[0]
        return self

    def predict(self, X):
        check_is_fitted(self)
        return np.nan_to_num(self.schema_.encode(X).values[:, :-1]) @ self.coef_


@pytest.mark.filterwarnings("ignore")
def test_validation_satisfies_scikit_learn():
    check_estimator(LeastSquares())
    check_dataframe_column_names_consistency("LeastSquares", LeastSquares())


def test_every_role_at_once(survey):
    y = pd.Series(np.arange(60.0), index=survey.index, name="bmi")
    schema = learn_schema(survey, ROLES, y)
    assert schema.variables == ["weight", "lead", "smokes", "pain", "item"]
    assert schema.positions == [0, 1, 5, 6, 7]
    assert schema.terms == ["intercept", "sex[M]", "age"]
    assert schema.ordinal == {"smokes": [False, True], "pain": ["none", "bad", "worst"], "item": [1, 2, 5]}
    assert (schema.outcome, schema.logged, schema.lower_limits) == ("bmi", ["lead"], {"lead": "lod"})
    table = schema.encode(survey, y)
    assert_array_equal(table.levels, [0, 0, 2, 3, 3, 0])
    assert_array_equal(table.design, np.column_stack([np.ones(60), survey.sex == "M", survey.age]))
    assert_allclose(table.values[:, 1], np.log(np.maximum(survey.lead, survey.lod)))
    assert_array_equal(table.side[:, 1], -1 * (survey.lead <= survey.lod))
    assert_array_equal(table.values[:3, 3:], [[0, 0, 0], [np.nan, np.nan, 1], [2, 2, 2]])
    assert np.isnan(schema.encode(survey).values[:, -1]).all()
    assert schema.plain_values(survey) is None


def test_rows_are_coded_alike_singly_in_polars_and_after_saving(survey):
    before = survey.copy()
    schema = learn_schema(survey, ROLES)
    table = schema.encode(survey)
    restored = Schema.from_dict(json.loads(json.dumps(schema.to_dict(), allow_nan=False)))
    assert restored == schema == learn_schema(to_polars(survey), ROLES)
    assert_same_table(restored.encode(to_polars(survey)), table)
    for row in range(4):
        single = schema.encode(survey.iloc[[row]])
        assert_array_equal(single.values[0], table.values[row])
        assert_array_equal(single.design[0], table.design[row])
    pd.testing.assert_frame_equal(survey, before)


def test_plain_data_are_not_copied(rng):
    X = rng.normal(size=(100, 3))
    for data in (X, pd.DataFrame(X, columns=list("abc"), copy=False)):
        schema = learn_schema(data, Roles())
        assert np.shares_memory(schema.encode(data).values, X)
        assert np.shares_memory(learn_schema(data, Roles(), X[:, 0]).plain_values(data), X)


@pytest.mark.parametrize("rows", [10, 200])
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.float32,
        np.ma.masked_invalid,
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pd.DataFrame(X).astype({0: "Float32", 1: "category", 2: object}),
        lambda X: pl.DataFrame(X, nan_to_null=True).cast(pl.Int32),
    ],
)
def test_storage_makes_no_difference(rng, convert, rows):
    X = rng.integers(0, 100, (rows, 3)).astype(float)
    X[3, 1] = np.nan
    X.setflags(write=False)
    assert_same_table(encoded(convert(X)), encoded(X))


def test_automatic_ordinal_columns():
    late = np.r_[np.resize([0, 1], 99), 0.5]
    columns = {"four": [1, 2, 3, 6], "five": range(5), "one": [1], "half": [0.5, 1], "late": late}
    columns |= {"limited": [1, 2], "logged": [1, 2], "sparse": np.r_[np.full(98, np.nan), 0, 1]}
    frame = pd.DataFrame({name: np.resize(cells, 100) for name, cells in columns.items()})
    roles = {"upper_limits": {"limited": 2}, "log_transform": "logged"}
    assert list(learn_schema(frame, Roles(**roles)).ordinal) == ["four", "sparse"]
    assert list(learn_schema(frame, Roles(ordinal="all", **roles)).ordinal) == [
        "four",
        "five",
        "half",
        "late",
        "sparse",
    ]
    assert learn_schema(frame, Roles(ordinal=None)).ordinal == {}


def test_a_text_item_with_one_level_is_a_constant(survey):
    rows = survey[survey.pain == "bad"]
    schema = learn_schema(rows, ROLES)
    assert "pain" not in schema.ordinal
    assert set(schema.encode(rows).values[:, 3]) == {0}


def test_unseen_levels_take_the_nearest(survey):
    schema = learn_schema(survey, ROLES)
    new = survey.iloc[2:6].assign(item=[0, 3, 4, 9], pain=["mild", "none", "worst", None])
    assert_array_equal(schema.encode(new).values[:, 3:].T, [[0, 0, 2, np.nan], [0, 1, 2, 2]])
    with pytest.raises(ValueError, match="'awful' in column 'pain', row 102"):
        schema.encode(new.assign(pain="awful"))


def test_limits():
    frame = pd.DataFrame(
        {"a": np.float32([0, 0.07, 0.5, 9, np.nan]), "b": 1.5, "top": [1, 2, np.nan, 1.5, 2]}
    )
    table = encoded(frame, lower_limits={0: 0.07}, upper_limits={"a": 5, "b": "top"}, log_transform="all")
    assert_allclose(np.exp(table.values.T), [[0.07, 0.07, 0.5, 5, np.nan], [1, 1.5, 1.5, 1.5, 1.5]])
    assert_array_equal(table.side.T, [[-1, -1, 0, 1, 0], [1, 0, 0, 1, 0]])
    assert encoded(frame, lower_limits={"a": -1}).side is None


def test_covariates_may_be_logged_or_binned(survey):
    frame = survey[["weight", "lead", "age"]].assign(band=pd.cut(survey.age, [0, 10, 40, 99]))
    schema = learn_schema(frame, Roles(["age", "band"], log_transform="age", center=False))
    schema = Schema.from_dict(json.loads(json.dumps(schema.to_dict())))
    assert (schema.terms, schema.logged) == (["log(age)", "band[(40, 99]]"], [])
    assert_allclose(schema.encode(frame).design.T, [np.log(frame.age), frame.age > 40])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"covariates": "sx"}, "'sx', which is not a column. Did you mean 'sex'"),
        ({"covariates": [8]}, "position 8, but there are only 8"),
        ({"ordinal": True}, "names or positions, not True"),
        ({"ordinal": "age"}, "both a covariate and ordinal: 'age'"),
        ({"ordinal": "lead"}, "both ordinal and censored"),
        ({"ordinal": "item", "log_transform": "item"}, "both ordinal and log-transformed"),
        ({"ordinal": "all", "log_transform": "all"}, "both ordinal and log-transformed"),
        ({"lower_limits": {"lead": "lead"}}, "both censored and a column of limits"),
        ({"lower_limits": 0.1}, "must map columns to limits"),
        ({"lower_limits": {"lead": np.nan}}, "finite number"),
        ({"upper_limits": {"lead": 0.1}}, "not below the upper limit in column 'lead'"),
        ({"log_transform": "smokes"}, "positive values, but found 0 in column 'smokes', row 10"),
        ({"ordinal": "weight"}, "59 levels, and the limit is 50"),
        ({"ordinal": "sex", "covariates": None}, "order is unknown"),
        ({"covariates": None}, "'M' in column 'sex', row 100"),
        ({"covariates": ["sex", "weight"]}, "is missing in.*'weight', row 101"),
        ({"covariates": ["sex", "pain"]}, "is missing in.*'pain', row 101"),
        ({"center": "no"}, "True or False"),
    ],
)
def test_bad_roles(survey, roles, message):
    with pytest.raises(ValueError, match=message):
        encoded(survey, **(vars(ROLES) | roles))


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("weight", np.inf, "infinity in column 'weight', row 107"),
        ("weight", "n/a", "'n/a' in column 'weight', row 107"),
        ("age", "unknown", "'unknown' in column 'age', row 107"),
        ("item", -np.inf, "infinity in column 'item', row 107"),
    ],
)
def test_bad_cells(survey, column, cell, message):
    survey[column] = survey[column].astype(object)
    survey.loc[107, column] = cell
    with pytest.raises(ValueError, match=message):
        encoded(survey, **vars(ROLES))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [], "b": []}), "0 sample"),
        ("survey.csv", "read_table"),
        (np.ones((1, 3)), "1 sample"),
        (np.ones((5, 1)), "n_features=1"),
        (pd.DataFrame(np.eye(3), columns=list("aba")), "duplicate column names: 'a'"),
        (pd.DataFrame({"a": [1, 2], "day": pd.date_range("2020", periods=2)}), "'day' holds dates"),
        ([[1, 2.5], [3, "x"]], "'x' in column 'x1', row 1"),
    ],
)
def test_bad_tables(X, message):
    with pytest.raises(ValueError, match=message):
        encoded(X)


def test_terms_must_have_distinct_names(survey):
    with pytest.raises(ValueError, match="named 'intercept'"):
        encoded(survey.rename(columns={"age": "intercept"}), covariates=["sex", "intercept"])


def test_new_rows_must_match(survey):
    schema = learn_schema(survey, ROLES)
    with pytest.raises(ValueError, match="'X' in column 'sex', row 100, a category that the fit never saw"):
        schema.encode(survey.assign(sex="X"))
    with pytest.raises(ValueError, match="Moved: 'lead', 'weight'"):
        schema.encode(survey[["lead", "weight", *survey.columns[2:]]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_same_table(schema.encode(survey.to_numpy()), schema.encode(survey))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, np.nan, 1], "constant"),
        ([None] * 4, "missing .* in every row"),
        (list("abab"), "'a' in column 'y', row 0"),
        ([1, 2, 3, np.inf], "infinity in column 'y', row 3"),
        ([1, 2, 3], "4 and 3"),
        (np.eye(4), "one outcome"),
        (pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0]), "different orders"),
    ],
)
def test_bad_outcomes(rng, y, message):
    with pytest.raises(ValueError, match=message):
        learn_schema(pd.DataFrame(rng.normal(size=(4, 2))), Roles(), y)


def test_a_binary_outcome_warns(rng):
    with pytest.warns(UserWarning, match="linear probability model"):
        learn_schema(rng.normal(size=(4, 1)), Roles(), [0, 1, np.nan, 1])


@pytest.mark.parametrize(("level", "item", "dtype"), [(1.0, 2, "Int64"), (1.4, 3.2, "Float64")])
def test_fill_changes_only_missing_cells(survey, level, item, dtype):
    schema = learn_schema(survey, ROLES)
    values = np.full((60, 5), level)
    expected = survey.astype({"item": dtype})
    expected.loc[101, schema.variables] = [level, np.exp(level), True, "bad", item]
    pd.testing.assert_frame_equal(schema.fill(survey, values), expected)
    assert_frame_equal(schema.fill(to_polars(survey), values), to_polars(expected))
    assert survey.loc[101].isna().sum() == 5


def test_fill_keeps_arrays_and_numeric_categories():
    X = np.float32([[1, 0.5], [3, np.nan], [np.nan, 0.7]])
    values = np.full((3, 2), 0.75)
    filled = learn_schema(X, Roles()).fill(X, values)
    assert_array_equal(filled, np.float32([[1, 0.5], [3, 0.75], [2.5, 0.7]]), strict=True)
    frame = pd.DataFrame(X).astype({0: "category"})
    assert learn_schema(frame, Roles()).fill(frame, values)[0].equals(frame[0].fillna(3))


def test_decode_undoes_encode(survey):
    y = np.arange(60.0)
    schema = learn_schema(survey, Roles(["sex", "age", "lod"], log_transform="lead"), y)
    expected = survey[schema.variables].reset_index(drop=True).astype({"item": float}).assign(y=y)
    pd.testing.assert_frame_equal(schema.decode(schema.encode(survey, y).values), expected)
