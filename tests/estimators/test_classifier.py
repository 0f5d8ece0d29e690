import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, ndtr
from sklearn.metrics import get_scorer
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesfa as bf

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

BRIEF = {"chains": 2, "warmup": 60, "draws": 200, "random_state": 0, "n_jobs": 1, "cv": 2, "grid": [0.2, 0.8]}


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        0.8 * rng.normal(size=(1500, 1)) + 0.6 * rng.normal(size=(1500, 4)), columns=list("abcd")
    )
    X = X.assign(d=1.0 * (X.d > 0), site=rng.choice(["east", "north", "west"], 1500))
    index = 0.5 * X.a + 0.6 * X.d + 0.5 * (X.site == "west") - 0.8
    y = pd.Series(np.where(rng.normal(size=1500) < index, "yes", "no"), name="ill")
    return X, y, ndtr(index), bf.FactorClassifier(2, covariates="site", **BRIEF).fit(X, y.mask(y.index < 20))


def test_probits_and_probabilities_are_recovered(study):
    X, y, truth, fit = study
    effects = fit.effects()[:-1]
    assert (abs(effects["mean"] - [0.5, 0, 0, 0.6, 0, 0.5]) < 3 * effects.sd).all()
    assert fit.classes_.tolist() == ["no", "yes"]
    assert np.abs(fit.predict_proba(X)[:, 1] - truth).mean() < 0.05
    assert fit.score(X, y) == np.mean(fit.predict(X) == y) > 0.7
    blank = fit.predict_proba(X.assign(**dict.fromkeys("abcd", np.nan)))
    assert blank[:, 1].mean() == pytest.approx(truth.mean(), abs=0.03)


def test_risks_are_those_of_the_predicted_probabilities(study):
    X, _, _, fit = study
    rows = X[list("abcd")].mean().to_frame().T
    west, east = (fit.predict_proba(rows.assign(site=site))[0, 1] for site in ("west", "east"))
    effect = fit.effects().loc["site[west]"]
    assert effect.risk_difference == pytest.approx(west - east, abs=0.003)
    assert np.log(effect.odds_ratio) == pytest.approx(logit(west) - logit(east), abs=0.02)
    contrast = fit.contrast(X.assign(d=1.0), X.assign(d=0.0))
    difference = fit.predict_proba(X.assign(d=1.0)) - fit.predict_proba(X.assign(d=0.0))
    assert contrast["mean"] == pytest.approx(difference[:, 1].mean(), abs=0.003)
    assert 0.1 < contrast.lower < 0.2 < contrast.upper < 0.3


def test_it_is_saved_and_reported(study, tmp_path):
    X, y, _, fit = study
    fit.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert_allclose(loaded.predict_proba(X), fit.predict_proba(X))
    pd.testing.assert_frame_equal(loaded.effects(), fit.effects())
    assert "odds ratio" in str(loaded.summary())
    assert set(loaded.sample(50)["ill"]) == {"no", "yes"}
    loaded.report(tmp_path / "report.html", X, y)
    assert "probit link" in (tmp_path / "report.html").read_text()


def test_the_joint_model_scores_its_rows_by_their_probabilities(study):
    X, y = study[0][list("abcd")][:300], study[1][:300]
    fit = bf.FactorClassifier(2, outcome_variance="sampled", **BRIEF).fit(X, y)
    fitted = np.log(fit.predict_proba(X)[np.arange(300), (y == "yes") * 1]).sum()
    assert fitted - 8 < fit.loo(X, y).elpd < fitted
    with pytest.raises(ValueError, match="neither of the classes"):
        fit.score(X, y.replace("no", "maybe"))


def test_separated_classes_give_finite_effects(study):
    X = study[0][list("abc")][:100]
    fit = bf.FactorClassifier(2, **BRIEF).fit(X, X.a > 0)
    assert np.isfinite(fit.effects()[["mean", "lower", "upper"]]).all(axis=None)
    assert fit.score(X, X.a > 0) > 0.95


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [bf.FactorClassifier(2, **BRIEF | {"chains": 1, "warmup": 20, "draws": 30, "grid": [0.3]})]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("classes", "pos_label", "positive"),
    [
        (pd.CategoricalDtype(["low", "high"], ordered=True), None, "high"),
        (pd.CategoricalDtype(["low", "high"]), None, "low"),
        (object, None, "low"),
        (object, "high", "high"),
    ],
)
def test_classes_are_sorted_and_effects_name_theirs(study, classes, pos_label, positive):
    X = study[0][list("abcd")][:300]
    y = study[1][:300].map({"no": "low", "yes": "high"}).astype(classes)
    fit = bf.FactorClassifier(2, pos_label=pos_label, **BRIEF).fit(X, y)
    assert fit.classes_.tolist() == ["high", "low"]
    assert get_scorer("roc_auc")(fit, X, y) > 0.7
    assert fit.score(X, y) == np.mean(fit.predict(X) == y)
    assert fit.effects().columns.name == f"ill = {positive}"
    assert (fit.effects().risk_difference["a"] > 0) == (positive == "high")
    with pytest.raises(ValueError, match="pos_label='yes' is neither of the classes"):
        fit.set_params(pos_label="yes").fit(X, y)


def test_a_risk_differences_interval_stays_within_its_range(study):
    X = study[0][list("abcd")][:60]
    fit = bf.FactorClassifier(2, **BRIEF).fit(X, X.a + 3 * X.d > 1.5)
    risks = fit.effects(quantiles=(0.05, 0.95)).filter(like="risk_difference")
    contrast = fit.contrast(X.assign(d=1.0, a=1.0), X.assign(d=0.0, a=-1.0))
    assert risks.max(axis=None) == contrast.upper == 1.0
