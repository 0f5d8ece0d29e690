import io
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from example_fits import AWKWARD, KINDS
from rich.cells import cell_len
from rich.console import Console
from sklearn.exceptions import NotFittedError

import bayesfa as bf
from bayesfa import wording
from bayesfa.posterior import intervals


def words(summary):
    return " ".join(str(summary).split())


@pytest.mark.parametrize("kind", KINDS)
def test_it_fits_a_terminal_and_ends_with_convergence(example, kind):
    model = example(kind).model
    summary = model.summary()
    lines = str(summary).splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert len(lines) < 150
    assert not re.search(r"\bnan\b|…", str(summary))
    assert repr(summary) == str(summary)
    assert "Convergence" in lines[-8:]
    assert len(summary.loadings) == model.loadings_.size


def test_the_tables_describe_the_draws(example, monkeypatch):
    monkeypatch.setattr(intervals, "_BLOCK_VALUES", 9000)
    model = example("dense").model
    summary, draws = model.summary(0.8), model.fit_.posterior.loadings.reshape(-1, 27).astype(float)
    expected = [draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, [0.1, 0.9], axis=0)]
    np.testing.assert_allclose(summary.loadings[["mean", "sd", "lower", "upper"]].T, expected)
    assert summary.loadings.loc[("v5", "F2"), "mean"] == pytest.approx(model.loadings_.loc["v5", "F2"])
    np.testing.assert_allclose(summary.uniquenesses["mean"], model.uniquenesses_)
    np.testing.assert_allclose(summary.communalities["mean"], model.communalities_)
    shares = model.explained_variance_ratio_
    np.testing.assert_allclose(summary.variance_explained["mean"], [*shares, shares.sum()])
    pair = summary.factor_correlations.loc[("F1", "F3"), "mean"]
    assert pair == pytest.approx(model.factor_correlations_.loc["F1", "F3"])
    assert summary.coefficients is None


def test_a_printed_row_has_the_loadings_and_the_main_one_s_interval(example):
    model = example("dense").model
    summary, means = model.summary(0.9), model.loadings_.loc["v2"]
    main = summary.loadings.loc[("v2", means.abs().idxmax())]
    numbers = " ".join(f"{value:z.2f}" for value in means)
    assert f"v2 {numbers} [{main.lower:.2f}, {main.upper:.2f}] {model.uniquenesses_['v2']:.2f}" in words(
        summary
    )
    assert "90% interval" in words(summary)
    assert "Number of factors" in words(summary)


def test_a_sparse_model_s_zeros_are_zeros(example):
    model = example("sparse").model
    summary = model.summary()
    rows = [line.split()[1:4] for line in str(summary).splitlines() if re.match(r"v\d ", line)]
    assert sum(row.count("0") for row in rows) == (model.inclusion_probabilities_ < 0.5).sum().sum() == 18
    np.testing.assert_allclose(summary.loadings["inclusion"].unstack(), model.inclusion_probabilities_)


def test_it_says_what_was_done_to_each_column(example):
    model, X, _ = example("mixed")
    text = words(model.summary())
    for phrase in (
        "ordered categories: v1.",
        "log scale: v4.",
        f"Censored: v7 ({(X['v7'] <= -1).sum()} at or below -1).",
        "Adjusted for: age.",
        "no variation to model: constant.",
        "Missing: 20 cells",
        *model.fit_.record.warnings,
    ):
        assert phrase in text


def test_unaligned_draws_get_a_warning(example):
    assert "not aligned" in words(example("unaligned").model.summary())
    assert "not aligned" not in words(example("dense").model.summary())


def test_a_large_fit_shows_its_leading_loadings_without_describing_the_rest(example):
    model = example("wide").model
    summary = model.summary()
    assert f"F1 {model.loadings_['F1'].abs().idxmax()} " in words(summary)
    assert "20 of 25" in words(summary)
    assert "loadings" not in vars(summary)


def test_a_regression_shows_its_coefficients_and_hides_idle_factors(example):
    model = example("regression").model
    summary = model.summary(0.5)
    assert summary.coefficients.equals(model.effects(0.5))
    np.testing.assert_allclose(summary.outcome_loadings["mean"], model.outcome_loadings_)
    assert 3 <= len(summary.shown_factors) < model.n_components_
    assert "Only the factors that matter are shown" in words(summary)
    assert model.effects().index[-1] in words(summary)


def test_names_stay_text(example):
    summary = example("awkward").model.summary()
    screen = io.StringIO()
    Console(file=screen, width=200, force_terminal=True).print(summary)
    assert all(name in screen.getvalue() for name in AWKWARD[:4])
    assert "\x1b[2J" not in screen.getvalue()
    html = summary._repr_html_()
    assert "&lt;script&gt;" in html
    assert "Likes &lt;b&gt;parties" in html
    assert "<script" not in html


@pytest.mark.parametrize("ci_prob", [0, 1, 95, -0.5, np.nan, "0.9", None, True])
def test_a_bad_probability_is_refused(example, ci_prob):
    with pytest.raises(ValueError, match="ci_prob must be a number between 0 and 1"):
        example("dense").model.summary(ci_prob)


def test_it_needs_a_fit():
    with pytest.raises(NotFittedError):
        bf.FactorAnalysis().summary()


def test_it_imports_no_heavy_library(example):
    code = (
        "import pickle, sys; str(pickle.load(sys.stdin.buffer).summary());"
        "print([name for name in ('matplotlib', 'xarray', 'arviz_stats') if name in sys.modules])"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    model = pickle.dumps(example("dense").model)
    done = subprocess.run([sys.executable, "-c", code], input=model, capture_output=True, env=environment)
    assert done.stdout.strip() == b"[]", done.stderr


def test_numbers_and_lists_read_well():
    assert wording.fixed(-0.001) == "0.00"
    values = (0, 0.5, -99.97, 123456.7, 1.5e-7)
    assert [wording.significant(value) for value in values] == ["0", "0.500", "-100", "123,457", "1.50e-07"]
    assert [wording.joined("abcde"[:count], 3) for count in (1, 2, 4, 5)] == [
        "a", "a and b", "a, b, c and d", "a, b, c and 2 more",
    ]  # fmt: skip
    assert wording.plain("question_number_17", 9) == "quest…_17"


def test_long_names_of_factors_leave_room_for_the_variables_and_their_numbers(example):
    def first_row(model):
        return next(line.split() for line in str(model.summary()).splitlines() if line.startswith("v2"))

    model = example("dense").model
    named = model.rename_factors({name: f"Conscientiousness and more {name}" for name in model.loadings_})
    assert first_row(named) == first_row(model)
