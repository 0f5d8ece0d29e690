"""Rows that a fit leaves out, and the effects that the other rows don't determine."""

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import QUICK, from_loadings, questionnaire

import bayesfa as bf

RNG = np.random.default_rng(0)
X = from_loadings(np.full((4, 1), 0.7), 600).assign(site=RNG.choice(list("abcd"), 600))
Y = (25 + X.v0 + (X.site == "c") + RNG.normal(size=600)).rename("y")
USED = X.site != "a"


def regression(**settings):
    return bf.FactorRegression(1, cv=2, grid=[0.5], **{"covariates": ["site"]} | QUICK | settings)


@pytest.mark.parametrize("how", ["weight", "outcome"])
def test_a_category_that_does_not_count_is_as_if_its_rows_were_dropped(how, tmp_path):
    y = Y.where(USED) if how == "outcome" else Y
    fit = regression().fit(X, y, sample_weight=1.0 * USED if how == "weight" else None)
    pd.testing.assert_frame_equal(fit.effects(), regression().fit(X[USED], Y[USED]).effects())
    assert fit.score(X, y, sample_weight=1.0 * USED) == fit.score(X[USED], Y[USED])
    fit.report(tmp_path / "report.html", X, y)
    with pytest.raises(ValueError, match=r"'a' .* saw in no row with a weight and an outcome"):
        fit.predict(X)


def test_a_stream_stops_at_a_category_without_an_outcome():
    with pytest.raises(ValueError, match=r"don't determine the effects of 'site\[b\]'"):
        regression().fit_chunks([(X, Y.where(USED))])


def test_a_subgroups_estimates_are_weighted_least_squares_of_its_own_rows():
    weights = USED * RNG.uniform(1, 5, 600)
    rows = X.assign(w=weights, v1=X.v1.where(USED, -999))
    fit = regression(survey=bf.Survey("w")).fit(rows, Y)
    columns = (
        np.c_[X.iloc[:, :4], X.site == "c", X.site == "d", np.ones(600)] * weights.to_numpy()[:, None] ** 0.5
    )
    assert_allclose(fit.effects()["mean"][:-1], np.linalg.lstsq(columns, Y * weights**0.5)[0][:-1])
    halved = rows.assign(v0=rows.v0 / 2 + (weights > 3))
    change = np.average(rows.v0 - halved.v0, weights=weights)
    assert fit.contrast(rows, halved)["mean"] == pytest.approx(change * fit.coef_[0])
    with pytest.raises(ValueError, match="Only one of the two tables has the survey's weights"):
        fit.contrast(rows[USED].drop(columns="w"), halved)


@pytest.mark.parametrize("outcome_variance", ["average", "sampled"])
def test_nested_and_constant_covariates_are_named_and_get_no_interval(outcome_variance):
    rows = X.assign(region=np.where(X.site > "b", "west", "east"), year=2020.0)
    model = regression(covariates=["site", "region", "year"], outcome_variance=outcome_variance)
    lost = ["site[c]", "site[d]", "region[west]", "year"]
    with pytest.warns(UserWarning, match="are not identified") as caught:
        effects = model.fit(rows, Y).effects()
    assert ", ".join(map(repr, lost)) in str(caught[0].message)
    assert effects.index[effects["upper"].isna()].tolist() == lost
    assert np.isnan(model.coef_[-2:]).all()
    plain = regression(outcome_variance=outcome_variance).fit(X, Y)
    assert_allclose(effects["mean"].dropna(), plain.effects()["mean"].drop(lost[:2]), atol=0.03)
    assert_allclose(model.predict(rows.assign(year=2021.0)), plain.predict(X), atol=0.1)
    west = rows.assign(region="west")
    assert model.contrast(west.assign(site="c"), west.assign(site="d"))["mean"] == pytest.approx(1, abs=0.3)
    assert model.contrast(west, rows.assign(region="east")).isna().all()
    assert "NA" in str(model.summary())


def test_a_coefficient_per_standard_deviation_counts_what_covariates_explain():
    age = 0.9 * X.v0 + 0.19**0.5 * RNG.normal(size=600)
    rows = X.drop(columns="site").assign(age=50 + 10 * age)
    for fit in (
        regression(covariates="age").fit(rows, Y),
        regression(covariates="age").fit_chunks([(rows, Y)]),
    ):
        drawn = fit.summary().predictor_effects["mean"]
        assert_allclose(drawn, (fit.coef_ * rows.std())[:4], rtol=0.03)


def test_the_score_reads_the_outcome_as_the_fit_does():
    y = Y.mask(Y.index < 8, -999)
    fit = regression(missing=[-999]).fit(X, y)
    assert fit.score(X, y) == fit.score(X[8:], Y[8:]) > 0.4


@pytest.mark.parametrize("method", ["advi", "nuts"])
def test_a_default_regression_fits_by_the_other_methods(method):
    fit = bf.FactorRegression(method=method, covariates="site", random_state=0).fit(X, Y)
    assert_allclose(fit.coef_[:4], [1, 0, 0, 0], atol=0.15)
    assert fit.effects().lower["v0"] < 1 < fit.effects().upper["v0"]


@pytest.fixture(scope="module")
def careless():
    """Half of the items are reversed, and the first 40 rows of 500 give one answer to all of them."""
    items = questionnaire(500)
    items.iloc[:, ::2] = 6 - items.iloc[:, ::2]
    items[:40] = np.tile(np.arange(40)[:, None] % 5 + 1, 8)
    return items.mask(np.eye(500, 8, dtype=bool))


@pytest.mark.parametrize("worded", [False, True])
def test_uniform_rows_are_counted_and_can_be_dropped(careless, worded, tmp_path):
    count = int((careless.nunique(axis=1) == 1).sum())
    if worded:
        scale = pd.CategoricalDtype(list("vwxyz"), ordered=True)
        careless = careless.map(dict(enumerate("vwxyz", start=1)).get).astype(scale)
    words = " ".join(str(bf.FactorAnalysis(2, **QUICK).fit(careless).summary()).split())
    assert f"Kept: {count} rows with one answer to all 8 rating items" in words
    assert "drop_uniform_rows=True" in words
    bf.FactorAnalysis(2, drop_uniform_rows=True, **QUICK).fit(careless).save(tmp_path / "fit.nc")
    fit, others = bf.load(tmp_path / "fit.nc"), careless[careless.nunique(axis=1) > 1]
    plain = bf.FactorAnalysis(2, **QUICK).fit(others)
    assert fit.loadings_.equals(plain.loadings_)
    assert fit.loo(careless).elpd == plain.loo(others).elpd
    assert fit.fit_indices(careless).equals(plain.fit_indices())
    fit.report(tmp_path / "report.html", careless)
    assert f"We left out {count} rows" in (tmp_path / "report.html").read_text(encoding="utf-8")
    fit.fit_chunks([careless[100:], careless[:2], careless[2:100]])
    assert (fit.fit_.record.n_samples, fit.fit_.schema.uniform.count) == (500 - count, count)


def test_right_or_wrong_items_are_not_ratings(careless):
    assert "one answer" not in str(bf.FactorAnalysis(1, **QUICK).fit(careless > 2).summary())


def test_too_many_variables_are_refused_before_any_cell_is_read():
    with pytest.raises(ValueError, match="200,001 variables"):
        bf.FactorAnalysis().fit(np.full((3, 200_001), "not read", object))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_left_out_predictor_and_a_constant_covariate_get_no_effect_or_odds_ratio():
    rows = X.assign(area=X.site.map({"a": 1.5, "b": 0.2, "c": 7.1, "d": 3.3}), year=2020.0)
    fit = bf.FactorClassifier(1, cv=2, grid=[0.5], covariates=["site", "year"], **QUICK).fit(rows, Y > 25)
    effects = fit.effects(["area"]).drop(columns=["from", "to"])
    assert effects.index[effects.isna().all(axis=1)].tolist() == ["area", "year", "1 exposure, +IQR"]
    assert fit.effects().iloc[-1].drop(["from", "to"]).notna().all()


def test_a_survey_counts_its_own_cells_and_knows_its_subgroup():
    rows = X.drop(columns="site").assign(w=USED * np.where(X.v0 < 0, 9.0, 1.0), v1=X.v1.mask(X.v0 < -1))
    fit = bf.FactorAnalysis(1, survey=bf.Survey("w"), lower_limits={"v2": -0.5}, **QUICK).fit(rows)
    text = " ".join(str(fit.summary()).split())
    assert f"Missing: {rows.v1[USED].isna().sum()} cells" in text
    assert f"v2 ({(rows.v2[USED] <= -0.5).sum()} at or below" in text
    pd.testing.assert_frame_equal(fit.fit_indices(rows[USED]), fit.fit_indices())


def test_a_contrast_of_dask_frames_goes_by_their_names():
    fit, more = regression().fit(X, Y), X.assign(v0=X.v0 + 1)
    lazy = [dask.dataframe.from_pandas(rows, 2) for rows in (more, X)]
    pd.testing.assert_series_equal(fit.contrast(*lazy), fit.contrast(more, X))
    with pytest.raises(ValueError, match="same order"):
        fit.contrast(*(rows[["v1", "v0", "v2", "v3", "site"]] for rows in lazy))
