"""Groups and measurement invariance. The reference values are lavaan 0.6.14's, on the same rows."""

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from confirmatory_models import THREE, confirm, pupils, simple_structure, simulate
from sklearn.base import clone

import bayesfa as bf

SCALAR = {"groups": "school", "equal": ["loadings", "intercepts"]}
LOADINGS, CORRELATIONS, ONE = simple_structure(1, 6)


@pytest.fixture(scope="module")
def schools():
    return bf.invariance(THREE, pupils(), "school", random_state=0, n_jobs=1)


def shifted(means, rows=400):
    """Return groups with these factor means, in the last of which x2 is half a standard deviation higher."""
    parts = [simulate(LOADINGS, CORRELATIONS, rows, seed) + 0.7 * mean for seed, mean in enumerate(means)]
    parts[-1]["x2"] += 0.5
    return pd.concat(parts, keys=range(len(means)), names=["school"]).reset_index(0).reset_index(drop=True)


def test_the_textbook_example(schools):
    table = schools.table
    np.testing.assert_allclose(table["chi-square"], [115.937, 124.121, 164.042, 181.429], atol=2e-3)
    np.testing.assert_allclose(table["CFI"], [0.923, 0.921, 0.882, 0.873], atol=6e-4)
    np.testing.assert_allclose(table["RMSEA"], [0.097, 0.093, 0.107, 0.104], atol=6e-4)
    assert table["df"].tolist() == [48, 54, 60, 69]
    assert table["holds"].tolist() == [True, True, False, False]
    assert set(schools.violations["variable"] + " " + schools.violations["parameter"]) == {
        "x3 intercept",
        "x7 intercept",
    }
    np.testing.assert_allclose(schools.factor_means["mean"], [-0.051, -0.576, 0.071], atol=0.04)
    np.testing.assert_allclose(schools.factor_means["sd"], [0.129, 0.117, 0.089], rtol=0.15)


def test_free_gives_the_partial_model_and_rows_get_their_groups_scores(tmp_path):
    data = pupils().sample(frac=1.0, random_state=0)
    confirm(THREE, free=["x3~1", "x7~1"], **SCALAR).fit(data).save(tmp_path / "fit.nc")
    fit = bf.load(tmp_path / "fit.nc")
    assert fit.fit_indices().loc["chi-square", "estimate"] == pytest.approx(129.494, abs=2e-3)
    assert fit.loadings_.index[-1] == ("Pasteur", "x9")
    unit = fit.parameters().query("lhs == rhs and group == 'Grant-White'").set_index("lhs")["mean"] ** 0.5
    scores = pd.DataFrame(fit.transform(data), data["school"], fit.loadings_.columns)
    np.testing.assert_allclose(
        scores.groupby("school").mean(), fit.factor_means_ / unit[scores.columns], atol=0.03
    )
    np.testing.assert_allclose(fit.score_samples(data)[:5], fit.score_samples(data[:5]))
    assert fit.loo(data).elpd == pytest.approx(fit.score_samples(data).sum() - 50, abs=8)
    assert set(fit.sample(50)["school"]) == {"Grant-White", "Pasteur"}
    assert fit.summary().loadings.index.names == ["group", "variable", "factor"]
    with pytest.raises(ValueError, match=r"'Lincoln'.*a group that the fit never saw"):
        fit.transform(data.assign(school="Lincoln"))


def test_streamed_groups_reduce_to_the_same_moments():
    data = pupils()  # whose first chunks have only the second group
    expected = confirm(THREE, draws=20, **SCALAR).fit(data).fit_.solution.products
    for fit in (
        confirm(THREE, draws=20, **SCALAR).fit_chunks(
            data[first : first + 70] for first in range(0, 301, 70)
        ),
        confirm(THREE, draws=20, **SCALAR).fit(dask.dataframe.from_pandas(data, 4)),
    ):
        np.testing.assert_allclose(fit.fit_.solution.products, expected, atol=1e-8)


def test_a_tolerance_lies_between_equal_and_free():
    def gap(tolerance):
        table = confirm(THREE, tolerance=tolerance, draws=300, **SCALAR).fit(pupils()).parameters()
        return np.diff(table.query("lhs == 'x3' and op == '~1'")["mean"])[0]

    assert gap(None) == 0.0 < gap(0.03) < 0.1 < gap(0.2)


def test_one_group_of_several_is_named_for_its_shift():
    result = bf.invariance(ONE, shifted([0.0, 0.5, -0.5, 0.3]), "school", random_state=0, n_jobs=1, draws=300)
    assert result.violations[["variable", "parameter", "group"]].to_numpy().tolist() == [
        ["x2", "intercept", 3]
    ]
    np.testing.assert_allclose(result.factor_means["mean"], 0.7 * np.array([0.5, -0.5, 0.3]), atol=0.13)


def test_ordinal_items_with_a_level_that_one_group_never_uses():
    data = shifted([0.0, 0.6], rows=400)
    data.iloc[:, 1:] = np.digitize(data.iloc[:, 1:], [-0.7, 0.2, 1.0])
    data.loc[data.index[-3:], "x6"] = 4
    result = bf.invariance(ONE, data, "school", random_state=0, n_jobs=1)
    assert result.violations["variable"].tolist() == ["x2"]
    assert result.table["holds"].tolist() == [True, True, False, False]
    assert result.table.loc["metric", "RMSEA"] < 0.03 < result.table.loc["scalar", "RMSEA"]
    assert result.factor_means["mean"].item() == pytest.approx(0.42, abs=0.1)


def test_a_threshold_beyond_a_groups_answers_converges():
    data = shifted([0.0, 0.0], rows=150)
    data.iloc[:, 1:] = np.digitize(data.iloc[:, 1:], [-0.7, 0.2, 1.0])
    data["x6"] = data["x6"].mask(data["school"] == 0, data["x6"].clip(upper=2))
    fit = confirm(ONE, groups="school").fit(data)
    assert fit.diagnostics_.converged
    assert fit.thresholds_.loc[(0, "x6"), 3] > 2.5 > fit.thresholds_.loc[(1, "x6"), 3]


def test_the_reports(schools, tmp_path):
    schools.report(tmp_path / "levels.html")
    schools.fits["scalar"].report(tmp_path / "scalar.html", pupils())
    assert "The intercepts of x3 and x7 differ." in (tmp_path / "levels.html").read_text(encoding="utf-8")
    assert "were equal across groups" in (tmp_path / "scalar.html").read_text(encoding="utf-8")
    assert "metric invariance only" in " ".join(str(schools).split())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"school": lambda rows: rows["school"].mask(rows.index < 4, "tiny")}, "'tiny' has 4 rows"),
        ({"school": lambda rows: rows["school"].mask(rows.index == 7)}, "group is missing in 1 row"),
        ({"school": "Pasteur"}, "has one value"),
        ({"x4": lambda rows: rows["x4"].mask(rows["school"] == "Pasteur")}, "'Pasteur' has no value of 'x4'"),
    ],
)
def test_a_group_that_cannot_be_fitted_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        confirm(THREE, **SCALAR).fit(pupils().assign(**change))


def test_a_covariate_with_gaps_keeps_each_groups_own_effect(tmp_path):
    rows, rng = shifted([0.0, 0.0], rows=1500), np.random.default_rng(0)
    age = rng.normal(size=len(rows)) + 2.0 * rows["school"]
    items = rows.columns.drop("school")
    rows[items] = rows[items].add(0.7 * np.where(rows["school"], -0.5, 0.5) * age, axis=0)
    rows["age"] = age.mask(rng.random(len(rows)) < np.where(rows["x1"] > 0, 0.5, 0.2))
    model = f"f =~ {' + '.join(items)}; f ~ age"
    fit = bf.ConfirmatoryFactorAnalysis(model, groups="school", std_lv=True, random_state=0).fit(rows)
    np.testing.assert_allclose(fit.parameters().query("op == '~'")["mean"], [0.5, -0.5], atol=0.08)
    assert fit.fit_.record.n_samples == len(rows)
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_allclose(bf.load(tmp_path / "fit.nc").transform(rows), fit.transform(rows))
    np.testing.assert_allclose(fit.transform(rows[-9:]), fit.transform(rows)[-9:])
    with pytest.raises(ValueError, match="needs all their covariates"):
        bf.invariance(model, rows, "school", random_state=0)
    with pytest.raises(ValueError, match=r"'age' is missing in all but 0 row\(s\) of group 1"):
        fit.fit(rows.assign(age=rows["age"].where(rows["school"] == 0)))


@pytest.mark.parametrize(
    ("text", "settings", "df"),
    [
        ("f =~ x1 + x2 + x3 + x4 + x5", {}, 14),
        ("f =~ c(NA, NA)*x1 + x2 + x3 + x4 + x5; f ~~ c(1, NA)*f", {}, 14),
        ("f =~ x1 + c(NA, NA)*x2 + x3 + x4 + x5", {}, 14),
        ("f =~ x1 + c(a, b)*x2 + x3 + x4 + x5", {}, 13),
        ("f =~ x1 + x2 + x3 + x4 + x5", {"free": ["f=~x1"]}, 13),
    ],
)
def test_markers_are_freed_as_in_lavaan(text, settings, df):
    fit = confirm(text, groups="school", equal=["loadings"], draws=20, **settings)
    assert fit.fit(pupils().sort_values("school")).fit_indices().loc["df", "estimate"] == df


def test_groups_keep_a_declared_order_and_an_order_in_doubt_stops():
    rows = shifted([0.0, 0.2, 1.0]).assign(school=np.repeat(["low", "medium", "high"], 400))
    text = f"{ONE}\nf1 ~ c(0, m, h)*1\nrise := h - m"
    model = confirm(text, free=["x2~1"], draws=100, **SCALAR)
    with pytest.raises(ValueError, match=r"'high', 'low', 'medium', but lavaan .* 'low', 'medium', 'high'"):
        model.fit(rows)
    with pytest.raises(ValueError, match="order is in doubt"):
        model.fit_chunks([rows[:500], rows[500:]])
    rows["school"] = pd.Categorical(rows["school"], ["low", "medium", "high"])
    for fit in (model.fit(rows[::-1]), clone(model).fit_chunks([rows[900:], rows[:900]])):
        assert fit.factor_means_.index.tolist() == ["low", "medium", "high"]
        assert fit.parameters()["mean"].iloc[-1] == pytest.approx(0.56, abs=0.12)


def test_one_groups_spellings_are_one_group():
    rows = shifted([0.0, 0.0], rows=100)
    rows["school"] = np.repeat(["North ", "north", "south", " SOUTH"], [30, 70, 80, 20])
    fit = confirm(ONE, groups="school", draws=20).fit(rows)
    assert (fit.fit_.schema.grouping.labels, fit.fit_.solution.counts.tolist()) == (
        ["north", "south"],
        [100, 100],
    )
    assert "were read as one" in " ".join(str(fit.summary()).split())
    np.testing.assert_array_equal(fit.transform(rows[:3].assign(school="NORTH")), fit.transform(rows[:3]))
    assert fit.fit_chunks([rows[:30], rows[30:]]).fit_.solution.counts.tolist() == [100, 100]
    rows["school"] = np.repeat(["AA", "Aa", "aa", "aa"], 50)
    assert fit.fit(rows).fit_.solution.counts.tolist() == [50, 50, 100]


@pytest.mark.parametrize(
    ("labels", "code"),
    [([1, 2, -99], -99), ([0, 1, 9], 9), (["a", "b", "-99"], "-99"), ([-1, 0, 1], None), ([3, 6, 9], None)],
)
def test_a_group_that_is_a_missing_code_stops(labels, code):
    rows, model = (
        shifted([0.0] * 3, rows=40).assign(school=labels * 40),
        confirm(ONE, groups="school", draws=20),
    )
    if code is not None:
        with pytest.raises(ValueError, match=f"In 'school', {code!r} looks like a code"):
            model.fit(rows)
    assert len(model.set_params(keep_codes=code is not None).fit(rows).fit_.groups) == 3


@pytest.mark.parametrize(("text", "free"), [(ONE, ["x2~1"]), (ONE + "\nx2 ~ c(a, b)*1", [])])
def test_an_intercept_that_the_user_frees_makes_invariance_partial(text, free):
    result = bf.invariance(text, shifted([0.0, 0.3]), "school", free=free, random_state=0, n_jobs=1)
    words = " ".join(str(result).split())
    assert result.table.loc["scalar", "holds"]
    assert "invariance holds, with the intercept of x2 left free to differ" in words
    assert "don't compare them" in words
    assert "so can the means of sum scores" not in words


def test_no_conclusion_is_drawn_from_a_configural_model_that_misfits_or_has_not_converged():
    two = simulate(*simple_structure(2, 3, correlation=0.0)[:2], 600).assign(school=[0, 1] * 300)
    misfit = bf.invariance(ONE, two, "school", random_state=0, n_jobs=1)
    brief = bf.invariance(ONE, shifted([0.0, 0.0], 100), "school", random_state=0, n_jobs=1, draws=20)
    assert misfit.table["holds"].tolist() == [False, pd.NA, pd.NA, pd.NA]
    assert brief.table["holds"].isna().all()
    for result, cause in ((misfit, "misfits even where"), (brief, "has not converged")):
        words = " ".join(str(result).split())
        assert "No conclusion" in words
        assert cause in words
        assert "can be compared" not in words


def test_a_covariate_that_is_constant_in_a_group_has_no_effect_there():
    rows = shifted([0.0, 0.0], rows=100)
    rows["dose"] = np.where(rows["school"], np.arange(200) % 9, 2.0)
    with pytest.warns(UserWarning, match="'dose in 0' are not identified"):
        fit = confirm(ONE + "\nf1 ~ dose", groups="school", draws=50).fit(rows)
    assert fit.parameters().query("op == '~'")["upper"].isna().tolist() == [True, False]
    assert "NA" in str(fit.summary())
