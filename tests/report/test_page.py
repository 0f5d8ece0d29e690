import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import matplotlib
import numpy as np
import pytest
from example_fits import KINDS, altered, simulate

import bayesfa as bf
from bayesfa.report import findings, methods, trust
from bayesfa.report.citations import WORKS
from bayesfa.report.page import write_report
from bayesfa.samplers.saturated import Saturated
from bayesfa.workflow.estimates import Estimates


@pytest.fixture(scope="module")
def page(example, tmp_path_factory):
    @cache
    def write(kind):
        model, X, y = example(kind)
        path = tmp_path_factory.mktemp("report") / "report.html"
        model.report(path, X, y)
        return path.read_text("utf-8")

    return write


def pictures(source):
    return set(re.findall(r'alt="([^"]*)"', source))


def statuses(model):
    found = trust.checks(Estimates(model))
    return {check.topic: check.status for check in found} | {"verdict": trust.verdict(found).status}


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_self_contained_and_cites_what_it_lists(page, kind):
    source = page(kind)
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', source))
    text = html.unescape(re.sub(r'src="[^"]*"', "", source))
    assert not re.search(r"\bnan\b|url\(|@import", text)
    assert (
        text.index("Findings") < text.index('id="trust"') < text.index("<table>") < text.index('id="methods"')
    )
    paragraphs, references = text.partition('id="methods"')[2].split("<h3>References")
    assert len(re.findall(r", \d{4}\)", paragraphs)) == references.count("<li>") > 0


def test_it_has_the_pictures_that_apply(page, example, tmp_path):
    common = {"Loadings", "Salient loadings", "Scree plot", "Variance explained", "Residual correlations"}
    assert "Path diagram" not in pictures(page("regression")) | pictures(page("unaligned"))
    assert pictures(page("regression")) > common | {
        "Coefficients",
        "Cross-validation",
        "Predicted and observed",
    }
    common.add("Path diagram")
    assert pictures(page("dense")) == common | {"Number of factors", "Biplot", "Trace"}
    assert pictures(page("sparse")) == common | {"Inclusion probabilities", "Biplot", "Trace"}
    assert pictures(page("one")) == common | {"Scores", "Trace"}
    assert pictures(page("advi")) == common | {"Biplot", "Evidence lower bound"}
    assert pictures(page("zero")) == {"Number of factors", "Scree plot", "Residual correlations"}
    example("dense").model.report(tmp_path / "bare.html")
    assert pictures((tmp_path / "bare.html").read_text("utf-8")) == pictures(page("dense")) - {"Biplot"}


def test_the_findings_name_each_factor_s_variables(example):
    estimates = Estimates(example("dense").model)
    assert findings.headline(estimates).startswith("The data point to 3 factors")
    sentences = [sentence for *_, sentence in findings.factor_findings(estimates)]
    assert sorted(sorted(re.findall(r"\d", sentence)) for sentence in sentences) == [
        *map(list, ["123", "456", "789"])
    ]
    assert sum(sentence.endswith("and with lower v2.") for sentence in sentences) == 1
    assert findings.headline(Estimates(example("zero").model)).startswith("No common factor was found")


def test_a_regression_s_findings_give_each_direction(example):
    higher, lower, *_ = findings.other_findings(Estimates(example("regression").model))
    assert re.search(r"is higher with higher v[13](,| and) v[13]", higher)
    assert "is lower with higher v2" in lower


def test_the_verdict_follows_the_checks(example, page):
    model = example("dense").model
    assert set(statuses(model).values()) == {"pass"}
    assert "Checked and passed: convergence, number of factors and fit. Not checked: linearity" in page(
        "dense"
    )
    assert "Do not rely on this fit" in page("wide")
    assert (
        statuses(altered(model, diagnostics=replace(model.diagnostics_, max_rhat=1.2)))["verdict"] == "fail"
    )
    doubtful = altered(model, count_probabilities=np.array([0, 0, 0.4, 0.6]))
    assert statuses(doubtful)["Number of factors"] == statuses(doubtful)["verdict"] == "caution"
    assert statuses(example("one").model)["Fit"] == "caution"
    assert statuses(example("mixed").model)["Data"] == "caution"
    assert statuses(example("unaligned").model)["Alignment"] == "fail"


def test_a_pattern_that_the_factors_miss_is_noticed_without_fit_indices(example):
    model = example("wide").model
    assert statuses(model)["Fit"] == "unchecked"
    assert "Loadings" not in statuses(model)
    missed = altered(model, saturated=Saturated(3 * model.fit_.saturated.eigenvalues))
    assert statuses(missed)["Loadings"] == "caution"


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        (
            "dense",
            ["N = 400", "oblimin", "4 chains of 500 draws", "seed 0", "sampling error, 3"],
            "censored",
        ),
        ("sparse", ["inverse gammas", "LKJ", "fixed at 3"], "rotated"),
        ("ppca", ["Tipping", "own units", "principal axes", "common noise variance"], "standardized"),
        ("one", ["lower triangular"], "MatchAlign"),
        ("mixed", ["adjusted for age", "logarithm of v4", "v1 as ordered", "censored", "(20 in all)"], "LKJ"),
        ("regression", ["Palmer", "3 values", "3-fold", "varimax", "multiplicative gamma"], "most probable"),
        ("joint", ["sampled like the others"], "Palmer"),
        ("advi", ["variational"], "R-hat"),
        ("wide", ["2 chains of 6 draws", "did not pass"], "one iteration in"),
    ],
)
def test_the_methods_describe_this_very_fit(example, kind, said, unsaid):
    text = " ".join(methods.methods(Estimates(example(kind).model), tables=()))
    assert [phrase for phrase in said if phrase not in text] == []
    assert unsaid not in text


def test_every_prior_and_rotation_has_its_words_and_its_reference():
    from bayesfa.model.priors.mgp import WidenedMGP
    from bayesfa.model.rotation import ROTATIONS

    assert set(methods._PRIORS) == {kind.__name__ for kind in (*bf.priors.PRIORS.values(), WidenedMGP)}
    assert set(methods._ROTATIONS) == set(ROTATIONS)
    phrases = " ".join([*methods._PRIORS.values(), *methods._ROTATIONS.values()])
    assert set(re.findall(r"\(([^)]*\d{4})\)", phrases)) <= set(WORKS)


def test_names_labels_and_notes_stay_text(example, page, tmp_path):
    assert "&lt;script&gt;alert(1)" in page("awkward")
    assert "Likes &lt;b&gt;parties" in page("awkward")
    write_report(example("zero").model, tmp_path / "report.html", notes=["Not modelled: <u>id</u>."])
    noted = (tmp_path / "report.html").read_text("utf-8")
    assert "Not modelled: &lt;u&gt;id" in noted
    assert not re.search("<(script|b|i|u)>", page("awkward") + page("regression") + noted)


def test_a_loaded_fit_gives_the_same_page_whatever_the_plot_settings(example, page, tmp_path):
    model, X, y = example("regression")
    model.save(tmp_path / "fit.nc")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        before = matplotlib.rcParams.copy()
        bf.load(tmp_path / "fit.nc").report(tmp_path / "report.html", X, y)
        assert dict.__eq__(matplotlib.rcParams, before)
    assert (tmp_path / "report.html").read_text("utf-8") == page("regression")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_to_a_matrix_with_too_few_draws_has_a_report(tmp_path):
    model = bf.FactorAnalysis(3, chains=1, draws=1, random_state=0).fit_covariance(simulate().corr(), 400)
    model.report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert "correlation matrix" in text
    assert "too few draws" in text


def test_a_failure_leaves_the_earlier_file_whole(example, tmp_path):
    model, X, _ = example("dense")
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="v9"):
        model.report(path, X.drop(columns="v9"))
    with pytest.raises(ValueError, match="only together with X"):
        model.report(path, y=X["v1"])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


# A report runs no script, so a page around it takes the measurements.
MEASURE = """<script>onload = () => { document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({title, contentDocument: page}) => {
    const all = selector => [...page.querySelectorAll(selector)], root = page.documentElement;
    const boxes = all("figure, .grid, h2, .verdict").map(element => element.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    return {
      title, width: root.clientWidth, spill: root.scrollWidth - root.clientWidth,
      pictures: all("img").length, drawn: all("img").filter(image => image.naturalWidth > 0).length,
      overlaps: boxes.filter(a => boxes.some(b => a !== b && meet(a, b))).length,
      scrolling: all(".scroll").filter(table => table.scrollWidth > table.clientWidth + 1).length,
    };
  })) }</script>"""


def test_in_a_browser_nothing_overlaps_or_spills(page, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("Chromium is not installed")
    frames = [
        f'<iframe title="{kind}" width="{width}" srcdoc="{html.escape(page(kind))}"></iframe>'
        for kind in ("dense", "sparse", "ppca", "zero", "wide", "awkward", "regression", "named")
        for width in (1200, 360)
    ]
    (tmp_path / "frames.html").write_text(
        f'<!doctype html><meta charset="utf-8">{MEASURE}{"".join(frames)}', "utf-8"
    )
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", f"user-data-dir={tmp_path / 'profile'}", "dump-dom"]
    if os.name == "posix" and os.geteuid() == 0:
        flags.append("no-sandbox")  # Chromium won't start as root otherwise
    command = [browser, *(f"--{flag}" for flag in flags), (tmp_path / "frames.html").as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    results = json.loads(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1])
    assert len(results) == len(frames)
    for result in results:
        assert result["spill"] == result["overlaps"] == 0, result
        assert result["drawn"] == result["pictures"] > 0, result
        assert result["width"] < 600 or not result["scrolling"], result
