import io
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfa as bf
from bayesfa.files import reader

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ITEMS = ["a1", "a2", "a3", "b1", "b2", "b3"]
SHORT = {"chains": 2, "warmup": 20, "draws": 30, "thin": 1, "n_jobs": 1, "random_state": 0}


@pytest.fixture
def apply(run):
    def apply(command, frame, flags="", error=None):
        frame.to_csv("new.csv", index=False)
        output = run(f"{command} out/fit.nc new.csv {flags}", error).stdout
        return pd.read_csv(io.StringIO(output)) if output else None

    return apply


def test_columns_are_matched_by_name(fit, apply, table):
    fit(table, "--covariates town")
    scores = pd.read_csv("out/scores.csv")
    pd.testing.assert_frame_equal(apply("transform", table.iloc[:, ::-1].assign(extra="x")), scores)
    pd.testing.assert_frame_equal(apply("transform", table[:1]), scores[:1])
    apply("transform", table.drop(columns=["a2", "town"]), error="needs: 'a2', 'town'")
    apply("transform", table.rename(columns={"a2": "A2"}), error="It has 'A2'")
    apply("transform", table.assign(a2="high"), error="'a2' has 'high' in row 1")
    apply("transform", table.assign(town="west"), error="'west' in column 'town', row 1")
    assert apply("transform", table.assign(town=np.nan))["F1"].isna().all()
    assert apply("transform", table.assign(a2=np.nan))["F1"].notna().all()


@pytest.mark.parametrize("at_fit", [False, True])
@pytest.mark.parametrize("later", [False, True])
def test_typed_limits_work_in_either_file_beside_a_flag_s(fit, apply, table, at_fit, later):
    def typed(wanted):
        return table.assign(a1=table["a1"].astype(object).mask(wanted & (table.index == 0), "<5.5"))

    fit(typed(at_fit), "--lower-limit a1=4 --exclude id")
    scores = apply("transform", typed(later))
    limits = np.where(later & (table.index == 0), 5.5, 4.0)
    rows = table[ITEMS].assign(a1=table["a1"].mask(limits == 5.5, 5.5), limit=limits)
    reference = bf.FactorAnalysis(2, lower_limits={"a1": "limit"}, **SHORT).fit(rows)
    reference._adopt(replace(reference.fit_, posterior=bf.load("out/fit.nc").fit_.posterior))
    assert_allclose(scores[["F1", "F2"]], reference.transform(rows))


def test_a_limit_typed_only_in_the_new_file_is_censoring(fit, apply, table):
    fit(table)
    scores = apply("transform", table.loc[[0, 0, 0]].assign(a1=["<4", 4, ">4"]))
    factor = bf.load("out/fit.nc").loadings_.loc["a1"].idxmax()
    assert (scores[factor].diff()[1:] > 0.02).all()


def test_the_fit_s_missing_codes_apply_to_the_model_s_columns_of_new_files(fit, apply, table):
    table = table.assign(count=np.arange(90) % 4 * 33).rename(columns={"a2": "a, <2>"})
    table.loc[0, ["a1", "a, <2>"]] = 99, 77
    fit(table, "--exclude count --missing 99 --missing 'a1:a3=77'")
    assert_allclose(apply("transform", table[:1].iloc[:, ::-1]), pd.read_csv("out/scores.csv")[:1])
    filled = apply("impute", table)
    assert filled.loc[0, ["a1", "a, <2>"]].between(2, 8).all()
    assert filled["count"].equals(table["count"])


def test_impute_changes_only_the_missing_cells(fit, run, table):
    table = table.assign(a1=table["a1"].astype(object), b1=(table["b1"] > 5).astype("Int64"), note=pd.NA)
    table.loc[[0, 1], "a1"] = "<4", np.nan
    table.loc[2, "b1"] = pd.NA
    fit(table, "--exclude note")
    before, after = (
        Path("data.csv").read_text().splitlines(),
        run("impute out/fit.nc data.csv").stdout.splitlines(),
    )
    assert [i for i, pair in enumerate(zip(before, after, strict=True)) if pair[0] != pair[1]] == [2, 3]
    output = run("impute out/fit.nc data.csv --imputations 3").stdout
    copies = pd.read_csv(io.StringIO(output))
    assert copies["imputation"].tolist() == [1] * 90 + [2] * 90 + [3] * 90
    assert copies["a1"][1::90].nunique() == 3
    assert set(copies["b1"]) == {0, 1}
    assert output == run("impute out/fit.nc data.csv --imputations 3").stdout
    assert output != run("impute out/fit.nc data.csv --imputations 3 --seed 1").stdout


def test_predictions_are_the_library_s_and_ignore_the_outcome(fit, apply, table):
    fit(table, "--target b3 --outcome-variance sampled", "regress")
    model, found = bf.load("out/fit.nc"), apply("predict", table.assign(b3="unknown"), "--ci-prob 0.5")
    assert list(found) == ["id", "prediction", "lower", "upper"]
    assert_allclose(found["prediction"], model.predict(table[ITEMS[:5]]))
    assert_allclose(found[["lower", "upper"]], model.predict_interval(table[ITEMS[:5]], 0.5))
    table.loc[0, "b1"] = np.nan
    assert_allclose(apply("impute", table)["b1"], model.impute(table[ITEMS[:5]], table["b3"])["b1"])
    fit(table, "--force")
    apply("predict", table, error="has no outcome")


def test_a_fit_made_in_python_takes_files(run, apply, table):
    os.mkdir("out")
    X = table[[*ITEMS, "town"]].assign(a1=pd.cut(table["a1"], 3, labels=["low", "mid", "high"]))
    model = bf.FactorAnalysis(2, covariates="town", **SHORT).fit(X)
    model.save("out/fit.nc")
    assert_allclose(apply("transform", X)[["F1", "F2"]], model.transform(X))
    X.loc[0, "a1"] = np.nan
    assert apply("impute", X)["a1"].tolist() == model.impute(X)["a1"].tolist()
    model = bf.FactorAnalysis(2, **SHORT).fit(table[ITEMS].to_numpy())
    model.save("out/fit.nc")
    renamed = table[ITEMS].set_axis([f"x{j}" for j in range(6)], axis=1)
    assert_allclose(apply("transform", renamed)[["F1", "F2"]], model.transform(renamed.to_numpy()))


@pytest.mark.parametrize("command", ["transform", "impute"])
def test_streaming_changes_no_result(fit, apply, table, monkeypatch, command):
    fit(table)
    table["a1"] = table["a1"].astype(object).mask(table.index == 40, "<4").mask(table.index == 70)
    monkeypatch.setattr(reader, "_CHUNK_CELLS", 200)
    pd.testing.assert_frame_equal(apply(command, table, "--stream"), apply(command, table))


def test_no_file_is_replaced_unasked_or_left_half_written(fit, apply, table, monkeypatch):
    fit(table)
    apply("transform", table, "--out more/s.csv")
    written = Path("more/s.csv").read_text()
    assert written == Path("out/scores.csv").read_text()
    apply("transform", table, "--out more/s.csv", error="--force")
    for name in ("new.csv", "out/fit.nc"):
        apply("impute", table, f"--out {name} --force", error="replace the input")
    apply("transform", table, "--out s.xlsx", error="not .xlsx")
    apply("transform", table, "--out more --force", error="is a folder")
    monkeypatch.setattr(reader, "_CHUNK_CELLS", 200)
    late = table.assign(a1=table["a1"].astype(object).mask(table.index == 80, "oops"))
    apply("transform", late, "--out more/s.csv --force --stream", error="row 81")
    assert (os.listdir("more"), Path("more/s.csv").read_text()) == (["s.csv"], written)


def test_a_later_report_has_the_fit_s_notes_and_a_name_of_its_own(fit, run, table, reports):
    fit(table)
    run("report out/fit.nc")
    run("report out/fit.nc data.csv")
    assert Path("out/report-3.html").exists()
    assert reports[1]["X"] is None
    assert "Not modelled (text): 'town'." in reports[1]["notes"]
    assert reports[2]["notes"] == reports[0]["notes"]
    assert reports[2]["X"].equals(reports[0]["X"])
    run("report out/fit.nc --out out/report.html", error="--force")


def test_a_bad_fit_file_gets_a_message(fit, run, table):
    fit(table)
    run("transform data.csv out/fit.nc", error="data.csv is not a saved bayesfa fit")
    Path("cut.nc").write_bytes(Path("out/fit.nc").read_bytes()[:5000])
    run("report cut.nc", error="cut.nc is truncated")
