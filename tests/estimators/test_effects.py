"""Effects, contrasts, covariates with gaps, weights and survey designs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfa as bf

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

BRIEF = {"chains": 2, "warmup": 60, "draws": 150, "random_state": 0, "n_jobs": 1}
DESIGN = bf.Survey("weight", "stratum", "psu")


def brief(**settings):
    return bf.FactorRegression(2, cv=2, grid=[0.4, 0.9], **(BRIEF | settings))


def exposures(rng, rows=800):
    return pd.DataFrame(
        0.8 * rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, 5)), columns=list("abcde")
    )


def least_squares(X, y, weights=1.0):
    """Return the columns, with the intercept last, the estimate, and the inverse of the cross-products."""
    columns = np.column_stack([X, np.ones(len(X))])
    inverse = np.linalg.inv(columns.T * weights @ columns)
    return columns, inverse @ (columns.T @ (weights * np.asarray(y))), inverse


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = exposures(rng)
    X = X.assign(a=1.0 * (X.a > 0.3), b=np.exp(X.b), age=rng.normal(50, 10, 800) + 3 * X.c)
    y = (X.a + 0.02 * X.age + rng.normal(size=800)).rename("y")
    return X, y, brief(covariates="age", log_transform="b").fit(X, y)


def test_a_yes_no_exposure_has_its_own_effect_and_lends_none(study):
    effects = study[2].effects()
    assert effects["mean"]["a"] == pytest.approx(1.0, abs=0.2)
    assert (effects.lower * effects.upper)[list("bcde")].max() < 0
    assert study[2].effects("a", (0.1, 0.2))["mean"].iloc[-1] == pytest.approx(effects["mean"]["a"])


def test_the_unshrunk_estimate_is_least_squares(study):
    X, y, fit = study
    columns, estimate, inverse = least_squares(X.assign(b=np.log(X.b)), y)
    errors = np.sqrt(inverse.diagonal() * np.sum((y - columns @ estimate) ** 2) / 793)
    assert_allclose(fit.effects()[["unshrunk", "sd"]][:-1], np.c_[estimate, errors][:-1], rtol=1e-6)
    assert_allclose(fit.effects()["mean"][:-1], fit.coef_)
    assert abs(np.mean(y - fit.predict(X))) < 1e-9


def test_the_joint_effect_moves_the_chosen_exposures_between_the_values_shown(study):
    X, _, fit = study
    effects, (low, high) = (
        fit.effects(["b", "c"], (0.1, 0.9)),
        X[["b", "c"]].quantile([0.1, 0.9]).to_dict("records"),
    )
    assert_allclose(effects[["from", "to"]].dropna().T, [list(low.values()), list(high.values())], rtol=1e-4)
    contrast = fit.contrast(X.assign(**high), X.assign(**low))
    assert_allclose(effects.iloc[-1][contrast.index], contrast, atol=1e-4)
    assert contrast["mean"] == pytest.approx(
        np.mean(fit.predict(X.assign(**high)) - fit.predict(X.assign(**low)))
    )
    curve = bf.plots.mixture_effect(fit, ["b", "c"]).lines[-1].get_ydata()
    assert curve[-1] - curve[0] == pytest.approx(effects["mean"].iloc[-1])
    assert fit.effects(0.5).equals(fit.effects(ci_prob=0.5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["age"], "not among the predictors"),
        (["z"], "not a column"),
        ([[]], "no column"),
        ([None, (0, 1)], "between"),
    ],
)
def test_bad_exposures_and_quantiles_are_named(study, arguments, message):
    with pytest.raises(ValueError, match=message):
        study[2].effects(*arguments)


def test_ordered_categories_act_through_their_levels(study):
    X, y, _ = study
    levels = np.digitize(X.c, [-0.5, 0.5])
    worded = pd.Categorical.from_codes(levels, ["low", "mid", "high"], ordered=True)
    assert_allclose(*(brief().fit(X.assign(c=own), y).coef_ for own in (levels, worded)))


def test_too_few_rows_leave_credible_intervals_and_say_so(study):
    fit = brief(keep_codes=True).fit(study[0][:12], study[1][:12])
    assert "unshrunk" not in fit.effects()
    assert any("may miss an effect" in note for note in fit.fit_.record.notes)


def test_a_value_at_the_limit_is_detected_where_others_are_filled_in(study):
    X = study[0][list("bcde")].assign(b=study[0].b.round(1))
    filled, clipped = X.assign(b=X.b.mask(X.b < 0.5, 0.35)), X.assign(b=X.b.clip(0.5))
    for rows, count in ((filled, (X.b < 0.5).sum()), (clipped, (X.b <= 0.5).sum())):
        fit = bf.FactorAnalysis(1, lower_limits={"b": 0.5}, **BRIEF).fit(rows)
        assert fit.fit_.record.censored_cells == {"b": count}


@pytest.mark.parametrize("kind", ["number", "category"])
def test_a_confounder_with_gaps_is_adjusted_for(kind, tmp_path):
    rng = np.random.default_rng(1)
    level = rng.integers(3, size=2000)
    X, y = exposures(rng, 2000).add(level, axis=0), 1.5 * level + rng.normal(size=2000)
    confounder = pd.Series(level + 0.0 if kind == "number" else np.array(list("uvw"))[level])
    X["z"] = confounder.mask(rng.random(2000) < np.where(y > 1.5, 0.5, 0.1))
    fit = brief(covariates="z").fit(X, y)
    effects = fit.effects()
    assert fit.fit_.record.n_samples == 2000
    assert effects.lower.iloc[-1] < 0 < effects.upper.iloc[-1] < 0.3
    assert effects["mean"].iloc[-2] == pytest.approx(1.5 if kind == "number" else 3.0, rel=0.06)
    gaps, sds = X.z.isna(), fit.predict(X, return_std=True)[1]
    assert sds[gaps].min() > 1.15 * sds[~gaps].max()
    fit.save(tmp_path / "fit.nc")
    assert_allclose(bf.load(tmp_path / "fit.nc").predict(X), fit.predict(X))
    factors = bf.FactorAnalysis(1, covariates="z", **BRIEF).fit(X)
    assert_allclose(factors.loadings_, 0.8, atol=0.03)
    assert f"z ({gaps.sum()})" in " ".join(str(factors.summary()).split())


def test_cells_that_are_missing_by_the_outcome_bias_nothing():
    rng = np.random.default_rng(2)
    X = exposures(rng, 3000)
    y = 1.5 * X.a + rng.normal(size=3000)
    effects = brief().fit(X.assign(a=X.a.mask((y > 0.5) & (rng.random(3000) < 0.8))), y).effects()
    assert_allclose(effects.unshrunk[:5], [1.5, 0, 0, 0, 0], atol=0.1)


def test_whole_weights_are_repeated_rows_and_fractions_scale_the_likelihood(study):
    X, y = study[0][list("bcde")][:200], study[1][:200]
    counts = np.arange(200) % 4
    rows, gappy = X.index.repeat(counts), X.assign(c=X.c.mask(X.index % 7 == 0), d=np.sign(X.d))
    assert (
        brief()
        .fit(gappy, y, sample_weight=counts)
        .effects()
        .equals(brief().fit(gappy.loc[rows], y[rows]).effects())
    )
    for model in (bf.FactorAnalysis(1, **BRIEF), bf.ConfirmatoryFactorAnalysis(**BRIEF)):
        assert model.fit(X, sample_weight=counts).loadings_.equals(model.fit(X.loc[rows]).loadings_)
    halves = brief().fit(X.loc[rows.repeat(2)], y[rows.repeat(2)].to_numpy(), sample_weight=0.5)
    assert halves.fit_.record.n_samples == 300
    assert_allclose(
        *(own.effects()[["unshrunk", "sd"]][:-1] for own in (halves, brief().fit(X.loc[rows], y[rows])))
    )
    for weights, message in ((-counts, "not negative"), (counts[1:], "one number for each"), (0, "all zero")):
        with pytest.raises(ValueError, match=message):
            brief().fit(X, y, sample_weight=weights)


@pytest.fixture(scope="module")
def survey():
    rng, cluster = np.random.default_rng(3), np.arange(800) // 20
    X = exposures(rng) + 0.5 * rng.normal(size=(40, 5))[cluster]
    y = X.a + rng.normal(size=40)[cluster] + rng.normal(size=800)
    return X.assign(weight=rng.uniform(1e3, 9e3, 800), stratum=cluster // 2, psu=cluster % 2), y


def test_a_surveys_effects_are_weighted_and_their_errors_come_from_its_clusters(survey, tmp_path):
    X, y = survey
    brief(survey=DESIGN).fit(X, y).save(tmp_path / "fit.nc")
    fit, weights = bf.load(tmp_path / "fit.nc"), X.weight.to_numpy()
    columns, estimate, inverse = least_squares(X[list("abcde")], y, weights)
    totals = (
        (columns * (weights * (y.to_numpy() - columns @ estimate))[:, None]).reshape(20, 2, 20, 6).sum(axis=2)
    )
    errors = np.linalg.norm((totals[:, 0] - totals[:, 1]) @ inverse, axis=0) * np.sqrt(800 / 794)
    effects = fit.effects()[:-1]
    assert_allclose(effects[["mean", "sd"]], np.c_[estimate, errors][:-1], rtol=1e-6)
    assert_allclose(effects.upper - effects["mean"], 2.086 * effects.sd, rtol=1e-4)
    assert_allclose(fit.predict(X[list("abcde")]), columns @ estimate)
    assert fit.survey == DESIGN
    fit.report(tmp_path / "report.html")
    assert "linearization over the design" in (tmp_path / "report.html").read_text()


def test_a_surveys_loadings_gain_nothing_from_copies_in_one_cluster(survey, tmp_path):
    X, settings = survey[0][list("abcde")][:300], BRIEF | {"draws": 1000}
    plain = bf.FactorAnalysis(1, **settings).fit(X).summary().loadings
    copies = X.loc[X.index.repeat(4)].assign(weight=7.0).reset_index()
    bf.FactorAnalysis(1, survey=bf.Survey("weight", clusters="index"), **settings).fit(copies).save(
        tmp_path / "fit.nc"
    )
    fit = bf.load(tmp_path / "fit.nc")
    assert_allclose(fit.summary().loadings[["mean", "sd"]], plain[["mean", "sd"]], rtol=0.25)
    assert fit.transform(X).shape == (300, 1)


@pytest.mark.parametrize("gaps", [0.0, 0.1])
def test_weights_undo_a_sample_that_favours_agreeing_rows(gaps):
    rng = np.random.default_rng(4)
    X = exposures(rng, 6000)
    chances = np.where(X.a * X.b > 0.5, 0.9, 0.2)
    X = X.assign(e=X.e.mask(rng.random(6000) < gaps), weight=1 / chances)[rng.random(6000) < chances]
    assert_allclose(
        bf.FactorAnalysis(1, survey=bf.Survey("weight"), **BRIEF).fit(X).loadings_, 0.8, atol=0.03
    )
    assert bf.FactorAnalysis(1, **BRIEF).fit(X.drop(columns="weight")).loadings_.F1["a"] > 0.85


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"psu": 1}, "single cluster"),
        ({"weight": -1.0}, "missing or negative"),
        ({"stratum": np.nan}, "is missing in"),
    ],
)
def test_a_faulty_design_is_named(survey, change, message):
    with pytest.raises(ValueError, match=message):
        brief(survey=DESIGN).fit(survey[0].assign(**change), survey[1])
