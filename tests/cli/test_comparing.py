from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfa as bf

ITEMS = ["a1", "a2", "a3", "b1", "b2", "b3"]


def test_a_range_is_fitted_and_compared(run, reports, table):
    table.to_csv("data.csv", index=False)
    command = "fit data.csv --factors 0:2 --seed 3 --out out"
    assert "The fit with 2 factors predicts best" in run(command).stdout
    fits = {count: bf.load(f"out/factors-{count}/fit.nc") for count in range(3)}
    assert [fit.n_components_ for fit in fits.values()] == [0, 1, 2]
    expected = bf.compare(fits, table[ITEMS]).sort_index()
    assert_allclose(pd.read_csv("out/comparison.csv", index_col="factors"), expected)
    assert Path("out/comparison.html").read_text("utf-8").count("<figure") == 2
    run(command, error="--force")
    run(f"{command} --force")


def test_a_matrix_is_compared_by_its_indices(run, reports, table):
    table[ITEMS].corr().to_csv("data.csv")
    assert (
        "only the fit indices" in run("fit data.csv --factors 1:2 --n-samples 90 --seed 0 --out out").stdout
    )
    assert pd.read_csv("out/comparison.csv")["RMSEA"].diff().iloc[1] < -0.1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit data.csv --factors 3:2", "rising range"),
        ("fit data.csv --factors 1:500", "at most 20"),
        ("fit data.csv --factors 2:9", "factors"),
        ("regress data.csv --target a1 --factors 1:2", "one number"),
    ],
)
def test_a_bad_range_is_refused_before_any_fit(run, table, command, cause):
    table.to_csv("data.csv", index=False)
    run(f"{command} --out out", error=cause)
    assert not Path("out").exists()
