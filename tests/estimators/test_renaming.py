import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from example_fits import altered, simulate
from numpy.testing import assert_allclose

import bayesfa as bf
from bayesfa.plots.canvas import ElasticFigure

NAMES = {"F3": "speed, <timed>", "F1": "verbal", "F2": "spatial"}
SIGNS = np.array([1, -1, 1])


def moved(values):
    return np.asarray(values)[..., [2, 0, 1]] * SIGNS


@pytest.mark.parametrize("kind", ["dense", "sparse", "mixed", "joint"])
def test_every_result_follows_its_factor_and_survives_saving(example, kind, tmp_path):
    model, X, _ = example(kind)
    scores = model.transform(X)
    named = model.rename_factors(NAMES, reverse="verbal")
    named.save(tmp_path / "fit.nc")
    for own in (named, bf.load(tmp_path / "fit.nc")):
        for names in (own.loadings_, own.get_feature_names_out(), own.idata_.posterior["factor"].values):
            assert list(names) == list(NAMES.values())
        assert_allclose(own.loadings_, moved(model.loadings_))
        assert_allclose(own.factor_correlations_, moved(moved(model.factor_correlations_).T))
        assert_allclose(own.transform(X), moved(scores), atol=1e-6)
        assert_allclose(own.get_covariance(), model.get_covariance(), atol=1e-9)
    if kind == "sparse":
        assert_allclose(named.inclusion_probabilities_, np.abs(moved(model.inclusion_probabilities_)))
    assert list(model.loadings_) == ["F1", "F2", "F3"]


def test_no_old_name_is_left_in_the_summary_or_the_report(example, tmp_path):
    model, X, _ = example("dense")
    listed = [("loadings[v2, F3]", 1.0, 900, 900), ("factor_correlations[F1, F3]", 1.0, 900, 900)]
    model = altered(model, diagnostics=replace(model.diagnostics_, listed=listed))
    named = model.rename_factors(NAMES, ["F1"])
    named.report(tmp_path / "report.html", X)
    page = re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text("utf-8"))
    assert not re.search(r"\bF\d|<timed>", page)
    assert not re.search(r"\bF\d", str(named.summary()))
    assert "reversed the direction of verbal" in page
    for old, new, sign in zip(
        model.diagnostics_.worst.index, named.diagnostics_.worst.index, (1, -1), strict=True
    ):
        before, after = (
            bf.plots.traces(*pair, ax=ElasticFigure().add_subplot()).lines[0].get_ydata()
            for pair in ((model, old), (named, new))
        )
        assert_allclose(after, sign * before)


def test_unnamed_factors_follow_and_a_second_call_undoes_the_first(example):
    model = example("dense").model
    named = model.rename_factors({"F2": "F1", "F1": "F2"}, ["F1"])
    assert_allclose(named.loadings_, model.loadings_[["F2", "F1", "F3"]] * [-1, 1, 1])
    back = named.rename_factors({"F2": "F1", "F1": "F2"}, ["F2"])
    pd.testing.assert_frame_equal(back.loadings_, model.loadings_)
    assert back.fit_.record == model.fit_.record


@pytest.mark.parametrize(
    ("mapping", "reverse", "message"),
    [
        ({"F4": "a"}, (), "no factor 'F4'. The factors are 'F1'"),
        ({"F1": "a"}, ["b"], "no factor 'b'"),
        ({"F1": "F2"}, (), "Several factors would be named 'F2'"),
        ({"F1": " "}, (), "one line of text"),
        (["a", "b", "c"], (), "mapping must"),
    ],
)
def test_mistakes_are_explained(example, mapping, reverse, message):
    with pytest.raises(ValueError, match=message):
        example("dense").model.rename_factors(mapping, reverse)


def test_a_confirmatory_fit_takes_new_names_only(tmp_path):
    X = simulate().assign(half=np.arange(400) % 2)
    text = "old1 =~ v1 + v2 + v3; old2 =~ v4 + v5 + v6; old3 =~ v7 + v8 + v9; old3 ~ old1"
    settings = {"groups": "half", "equal": ["loadings", "intercepts"], "free": "old1=~v2", "draws": 50}
    model = bf.ConfirmatoryFactorAnalysis(text, **settings, random_state=0).fit(X)
    names = {"old1": "a", "old2": "b c", "old3": "d"}
    model.rename_factors(names).save(tmp_path / "fit.nc")
    named = bf.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(named.parameters(), model.parameters().replace(names), check_dtype=False)
    assert list(named.factor_means_) == list(named.get_feature_names_out()) == list(names.values())
    named.report(tmp_path / "report.html")
    assert not re.search(
        r"\bold\d", re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text("utf-8"))
    )
    for arguments in (({"old2": "b", "old1": "a"},), ({}, ["old1"])):
        with pytest.raises(ValueError, match="text sets its factors' order"):
            model.rename_factors(*arguments)
    with pytest.raises(ValueError, match="a column's name"):
        model.rename_factors({"old1": "v1"})
