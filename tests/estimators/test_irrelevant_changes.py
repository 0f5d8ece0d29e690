"""What must not matter, where features meet. BAYESFA_DESIGNS sets how many random designs each property gets."""

import os
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from studies import ITEMS, ROWS, Design, designs, results, simulate

import bayesfa as bf

COUNT = int(os.environ.get("BAYESFA_DESIGNS", "8"))


def has_one_imputation(design):
    return design.covariates == "gappy", "a covariate's gaps get one random imputation"


def has_rounded_weights(design):
    is_latent = design.cells != "complete" or design.estimator == "classifier"
    return (
        design.weights == "survey" and is_latent,
        "the weights of rows with latent cells are rounded in their order",
    )


def streams_worded_predictors(design):
    is_worded = design.has_outcome and design.cells == "worded"
    return is_worded and design.route != "rows", "a streamed regression takes no ordered categories"


def for_designs(applies=lambda design: True, known=(), always=()):
    """Run a property on random designs, and `always` on some. One that has a `known` fault is expected to fail."""

    def parametrize(test):
        cases = []
        for design in [*always, *designs(COUNT, zlib.crc32(test.__name__.encode()), applies)]:
            faults = (fault(design) for fault in (*known, streams_worded_predictors))
            marks = [pytest.mark.xfail(reason=reason) for is_present, reason in faults if is_present]
            cases.append(pytest.param(simulate(design), id=str(design), marks=marks))
        return pytest.mark.parametrize("study", cases)(test)

    return parametrize


def assert_same(study, changed, restore=lambda found: found, apart_from=()):
    """Require the same results, to five Monte Carlo errors of their difference."""
    models = study.fit(), changed.fit()
    expected, found = results(study, models[0]), restore(results(changed, models[1]))
    error = np.sqrt(sum(1.0 / min(model.diagnostics_.min_ess, 1000) for model in models))
    assert sorted(map(str, found.index)) == sorted(map(str, expected.index))
    expected = expected[~expected.index.isin(apart_from, level=0)]
    found = found.loc[expected.index]
    assert found["mean"].isna().equals(expected["mean"].isna())
    gaps = ((found["mean"] - expected["mean"]) / (expected["sd"] * error)).abs()
    assert not gaps[gaps > 5].round(1).to_dict()
    return models


def rescaled(factors):
    """Return what multiplies the effects of some terms, and their errors."""

    def restore(found):
        scale = [
            factors.get(name, 1.0) if part in ("effects", "coefficients", "errors") else 1.0
            for part, name in found.index
        ]
        return found.mul(scale, axis=0)

    return restore


@for_designs(known=[has_one_imputation, has_rounded_weights])
def test_the_order_of_the_rows(study):
    assert_same(study, replace(study, table=study.table.sort_values(["q4", "q3"])))


@for_designs()
def test_the_order_of_the_columns(study):
    assert_same(study, replace(study, table=study.table.iloc[:, ::-1]))


@for_designs(lambda design: design.estimator != "pca")
def test_units(study):
    factors = {
        name: factor for name, factor in {"q3": 1e4, "q4": 1e-3, "age": 365.0}.items() if name in study.table
    }
    changed = study.changed(**{name: study.table[name] * factor for name, factor in factors.items()})
    assert_same(study, changed, rescaled(factors), apart_from=["omega"])  # which is of the sum as recorded


@for_designs(lambda design: design.estimator == "regression")
def test_a_constant_added_to_the_outcome(study):
    changed = study.changed(y=study.table["y"] + 1e4)
    before, after = assert_same(study, changed)
    X = study.parts()[0]
    expected, deviations = before.predict(X, return_std=True)
    assert np.abs((after.predict(X) - 1e4 - expected) / deviations).mean() < 0.05


@for_designs(
    lambda design: design.covariates in ("number", "gappy"),
    always=[Design("confirmatory", "ordinal", "number", "none", True, "rows", 0)],  # factor means, and omega
)
def test_a_constant_added_to_a_covariate(study):
    assert_same(study, study.changed(age=study.table["age"] + 200.0))


@for_designs(lambda design: design.weights != "none")
def test_rows_of_zero_weight(study):
    """They have other values, another level, and a category and a group that would come first."""
    others = study.table[:60].set_axis(range(ROWS, ROWS + 60))
    changes = {"count": 0, "weight": 0.0, "q3": 3 * others["q3"] + 2, "site": "_", "wave": "_"}
    changes |= {"q0": 0} if study.design.cells == "ordinal" else {}
    others = others.assign(**{name: value for name, value in changes.items() if name in others})
    assert_same(study, replace(study, table=pd.concat([others, study.table])))


@for_designs(
    lambda design: design.groups or design.estimator == "classifier" or design.covariates == "category"
)
def test_new_labels_that_sort_the_other_way(study):
    table, names = study.table.copy(), dict(zip("abcd", "zyxw", strict=True))
    if "site" in table:
        table["site"] = pd.Categorical(table["site"].map(names), list("zyxw"))
    if "wave" in table:
        table["wave"] = table["wave"].cat.rename_categories(["spring", "autumn", "advent"])
    if study.design.estimator == "classifier":
        table["y"] = table["y"].cat.rename_categories(["low", "high"])
    terms = {f"site[{new}]": f"site[{old}]" for old, new in names.items()}
    assert_same(study, replace(study, table=table), lambda found: found.rename(index=terms))


@for_designs(lambda design: design.cells == "gappy")
def test_a_code_in_place_of_a_gap(study):
    coded = [name for name in [*ITEMS, "age", "y"] if name in study.table.select_dtypes("number")]
    changed = study.changed(**{name: study.table[name].fillna(-999) for name in coded})
    assert_same(study, replace(changed, settings=study.settings | {"missing": [-999]}))


@for_designs(lambda design: design.route != "rows")
def test_chunks_against_rows(study):
    assert_same(study, replace(study, design=study.design._replace(route="rows")))


@for_designs(lambda design: design.weights == "counts")
def test_counts_against_repeated_rows(study):
    table = study.table.loc[study.table.index.repeat(study.table["count"])].drop(columns="count")
    table.index = np.where(table.index.duplicated(), ROWS + np.arange(len(table)), table.index)
    assert_same(study, replace(study, table=table))


@for_designs(lambda design: not design.has_outcome)
def test_passing_the_training_rows_again(study):
    model = study.fit()
    pd.testing.assert_frame_equal(model.fit_indices(study.parts()[0][::-1]), model.fit_indices())


# In this design, the first row of a short chunk is about as large as the count of the others.
@for_designs(always=[Design("sparse", "complete", "nested", "none", False, "chunks", 871)])
def test_saved_against_live(study, tmp_path):
    model = study.fit()
    model.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(results(study, loaded), results(study, model))
    assert str(loaded.summary()) == str(model.summary())
