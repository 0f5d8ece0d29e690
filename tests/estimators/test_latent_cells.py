"""Missing, ordinal and censored cells, through the estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import BASE_LOADINGS, QUICK, base, from_loadings, matched

import bayesfa as bf


def fit(data, **options):
    return bf.FactorAnalysis(3, **(QUICK | options)).fit(data)


def with_gaps(data, share=0.3):
    return data.mask(np.random.default_rng(1).random(data.shape) < share)


@pytest.fixture(scope="module")
def gappy():
    return fit(with_gaps(base()))


def test_missing_cells_leave_the_communalities(gappy):
    assert_allclose(gappy.communalities_.mean(), fit(base()).communalities_.mean(), atol=0.03)


def test_means_are_unbiased_when_missingness_depends_on_another_column():
    whole = base(3000)
    data = whole.assign(v0=whole["v0"].mask(whole["v1"] > 0))
    assert data["v0"].mean() < -0.3
    assert_allclose(fit(data).mean_, whole.mean(), atol=0.06)


def test_a_wholly_missing_row_gets_the_prior_score():
    rows = base(3).set_axis(["a", "b", "c"])
    rows.loc["b"] = np.nan
    scores = fit(base()).set_output(transform="pandas").transform(rows)
    assert list(scores.index) == ["a", "b", "c"]
    assert (scores == 0).all(axis=1).tolist() == [False, True, False]


def test_a_row_scores_alike_alone_and_in_a_batch(gappy):
    rows = with_gaps(base(8, seed=5), 0.1)
    assert 0 < rows.isna().any(axis=1).sum() < 8
    assert_allclose(np.vstack([gappy.transform(rows[i : i + 1]) for i in range(8)]), gappy.transform(rows))


def test_imputations_cover_the_hidden_values(gappy):
    whole = base()
    data = with_gaps(whole)
    hidden = data.isna().to_numpy()
    assert np.std((gappy.impute(data) - whole).to_numpy()[hidden]) < 0.87
    tables = np.array(gappy.impute(data, n_imputations=200))
    low, high = np.quantile(tables, [0.025, 0.975], axis=0)
    assert 0.92 < ((low < whole) & (whole < high)).to_numpy()[hidden].mean() < 0.97
    assert (tables[:, ~hidden] == whole.to_numpy()[~hidden]).all()


def test_skewed_items_give_the_latent_loadings_and_thresholds():
    cuts = [0.3, 0.9, 1.5]
    model = fit(base(2000).apply(np.digitize, bins=cuts))
    assert len(model.fit_.schema.ordinal) == 12
    assert_allclose(matched(model.loadings_, BASE_LOADINGS).max(axis=1).mean(), 0.7, atol=0.025)
    assert_allclose(model.thresholds_.mean(), cuts, atol=0.04)


def test_odd_items_have_ordered_finite_thresholds():
    data = base(300)
    data["v0"] = np.array([1, 2, 5])[np.digitize(data["v0"], [-0.5, 0.5])]
    data["v1"] = np.where(data["v1"] == data["v1"].max(), 3, data["v1"] > 0)
    data["v2"] = data["v2"] > 0
    data["v3"] = pd.Categorical(
        np.where(data["v3"] > 0, "high", "low"), ["low", "middle", "high"], ordered=True
    )
    model = fit(data)
    draws = model.idata_.posterior["thresholds"]
    assert np.isfinite(draws).all()
    assert list(model.thresholds_.index) == ["v0", "v1", "v2", "v3"]
    assert (draws.sel(cut="v0: 1|2") < draws.sel(cut="v0: 2|5")).all()
    assert (draws.sel(cut="v1: 0|1") < draws.sel(cut="v1: 1|3")).all()
    assert set(model.sample(200)["v0"]) == {1, 2, 5}


def test_detection_limits_on_the_log_scale_with_a_covariate():
    rng = np.random.default_rng(2)
    dilution, limits = rng.normal(size=2000), rng.choice([0.8, 1.2], 2000)
    data = np.exp(base(2000).add(0.8 * dilution, axis=0))
    data["v0"] = data["v0"].mask(data["v0"] < 1.0, 1.0 / np.sqrt(2))
    data["v4"] = data["v4"].mask(data["v4"] < limits, 0.0)
    data["v8"] = data["v8"].clip(upper=1.0)
    model = fit(
        data.assign(dilution=dilution, limit=limits),
        covariates=["dilution"],
        log_transform="all",
        lower_limits={"v0": 1.0, "v4": "limit"},
        upper_limits={"v8": 1.0},
    )
    assert_allclose(matched(model.loadings_, BASE_LOADINGS), BASE_LOADINGS, atol=0.08)
    slopes = model.idata_.posterior["mean_coefficients"].sel(term="dilution").mean(["chain", "draw"])
    assert_allclose(slopes, 0.8, atol=0.1)
    assert_allclose(model.mean_, 0.0, atol=0.12)


def test_a_sparse_fit_finds_its_zeros_among_all_kinds_of_cell():
    data = base(800)
    data["v1"], data["v5"] = np.digitize(data["v1"], [-0.5, 0.5]), data["v5"].clip(lower=0.0)
    model = bf.SparseFactorAnalysis(3, lower_limits={"v5": 0.0}, **QUICK).fit(with_gaps(data, 0.1))
    assert_allclose(matched(model.inclusion_probabilities_ > 0.5, BASE_LOADINGS), BASE_LOADINGS > 0)


def test_items_at_the_ceiling_and_the_floor_are_one_factor():
    latent = from_loadings(np.full((10, 1), 0.8), 600) + np.repeat([1.6, -1.6], 5)
    items = latent.apply(np.digitize, bins=[-1.5, -0.5, 0.5, 1.5]) + 1
    assert bf.FactorAnalysis(**QUICK).fit(items).n_components_ == 1
    assert bf.FactorAnalysis(ordinal=None, **QUICK).fit(items).n_components_ == 2


@pytest.mark.parametrize(
    ("model", "ordinal"),
    [
        (bf.FactorAnalysis(1, **QUICK), ["v0", "v1"]),
        (bf.SparseFactorAnalysis(1, **QUICK), ["v0", "v1"]),
        (bf.FactorAnalysis(1, method="advi", **QUICK), []),
        (bf.FactorRegression(1, outcome_variance="sampled", **QUICK), []),
        (bf.ProbabilisticPCA(1, **QUICK), []),
    ],
)
def test_up_to_seven_levels_are_ordinal_in_factor_analysis_by_gibbs(model, ordinal):
    data = base(300).iloc[:, :4]
    for name, levels in (("v0", 5), ("v1", 7), ("v2", 8)):
        data[name] = pd.qcut(data[name], levels, labels=False)
    assert list(model.fit(data, base(300)["v4"]).fit_.schema.ordinal) == ordinal


def test_chunks_of_items_give_the_fit_of_the_whole():
    items = base(300).apply(np.digitize, bins=[-1.0, -0.3, 0.3, 1.0])
    streamed = bf.FactorAnalysis(3, **QUICK).fit_chunks([items[:10], items[10:200], items[200:]])
    pd.testing.assert_frame_equal(streamed.thresholds_, fit(items).thresholds_)


def test_empty_rows_are_counted_in_the_summary():
    assert "no value to model: 16 empty rows" in str(fit(base(100).reindex(range(116))).summary())
