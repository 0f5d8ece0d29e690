"""The manual's examples run, and its links lead somewhere."""

import doctest
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.utils import Bunch

import bayesfa as bf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def small_nhanes(survey):
    """Stand in for the download, with simulated people."""
    values, names = np.exp(bf.datasets.make_factor_data(100, 6, 1, random_state=0).data), ["a", "b", "c"]
    frame = pd.DataFrame(values, columns=[*names, "BMI", "age", "income"]).assign(
        sex=["female", "male"] * 50, weight=1.0, stratum=np.arange(100) // 20, psu=np.arange(100) // 10
    )
    frame = frame.assign(BMI=30 + np.log(frame["BMI"]), income=frame["income"].mask(frame.index < 9))
    return Bunch(frame=frame, feature_names=names, detection_limits={"a": 0.5})


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bf.datasets, "fetch_nhanes", small_nhanes)
    pyreadstat.write_sav(pd.DataFrame({"a": [1, 2, -999], "b": [2, 3, 4]}), "survey.sav")
    exec(compile("\n".join(examples(page)), page.name, "exec"), {})


@pytest.mark.parametrize(
    "name",
    [
        "FactorAnalysis",
        "SparseFactorAnalysis",
        "ProbabilisticPCA",
        "FactorRegression",
        "align",
        "ConfirmatoryFactorAnalysis",
        "invariance",
    ],
)
def test_docstring_examples_run(name):
    (own,) = doctest.DocTestFinder(recurse=False).find(getattr(bf, name), globs={})
    result = doctest.DocTestRunner().run(own)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
