import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import bayesfa as bf
from bayesfa.cli import datafile
from bayesfa.cli.messages import plainly
from bayesfa.files import reader

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ITEMS = ["a1", "a2", "a3", "b1", "b2", "b3"]
SHORT = {"chains": 2, "warmup": 20, "draws": 30, "thin": 1, "n_jobs": 1, "random_state": 0}


def result(name):
    return pd.read_csv(f"out/{name}.csv", index_col=0)


def typed(values, limit):
    return values.astype(object).mask(values < limit, f"<{limit}")


def test_the_results_are_the_library_s(fit, table):
    warnings.simplefilter("always", bf.ConvergenceWarning)
    output = fit(table.assign(seen="2024-03-01"))
    with pytest.warns(bf.ConvergenceWarning):
        model = bf.FactorAnalysis(2, **SHORT).fit(table[ITEMS])
    with plainly():  # which names flags, not parameters
        assert output.stdout == f"{model.summary()}\n"
    assert_allclose(result("loadings"), model.loadings_)
    assert list(result("loadings").index) == ITEMS
    assert_allclose(result("scores"), np.hstack(model.transform(table[ITEMS], return_std=True)))
    assert list(result("scores").index) == list(table["id"])
    for line in (
        "(identifiers): 'id'",
        "(text): 'town'",
        "(dates): 'seen'",
        "Warning: The fit has not",
        "--draws",
    ):
        assert line in output.stderr


@pytest.mark.parametrize("name", ["d.xlsx", "d.sav", "d.dta", "d.parquet", "d.txt"])
def test_every_format_gives_the_same_scores(fit, table, name):
    table.loc[3, "a1"] = np.nan
    fit(table)
    expected = Path("out/scores.csv").read_text()
    writers = {
        "d.xlsx": lambda: table.to_excel(name, index=False, startrow=2),
        "d.sav": lambda: pyreadstat.write_sav(table.fillna(-9), name, missing_ranges={"a1": [-9]}),
        "d.dta": lambda: table.to_stata(name, write_index=False),
        "d.parquet": lambda: table.to_parquet(name),
        "d.txt": lambda: table.to_csv(
            name, index=False, sep=";", decimal=",", na_rep="NA", encoding="utf-16"
        ),
    }
    writers[name]()
    fit(None, "--force", data=name)
    assert Path("out/scores.csv").read_text() == expected


def test_names_stay_text_and_labels_reach_the_report(run, table):
    table = table.rename(columns={"a1": "<script>", "a2": "=1+1"}).assign(id="=cmd" + table["id"].astype(str))
    table.attrs["labels"] = {"a3": "Enjoys <b>parties"}
    table.to_parquet("d.parquet")
    run("fit d.parquet --factors 2 --draws 30 --warmup 20 --thin 1 --jobs 1")
    folder = Path("bayesfa-results")
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    for text in ("&lt;script&gt;", "Enjoys &lt;b&gt;parties", "d.parquet", "town"):
        assert text in page
    assert "\n'=1+1," in (folder / "loadings.csv").read_text()
    assert "\n'=1+1," in (folder / "loadings-intervals.csv").read_text()
    assert "\n'=cmd1001," in (folder / "scores.csv").read_text()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--model sparse --uncorrelated", {"correlated": False}),
        ("--uncorrelated", {"rotation": "varimax"}),
        ("--model ppca --rotation none", {"scale": False, "rotation": None}),
        ("--no-scale --prior MGP --seed 7", {"scale": False, "prior": "mgp", "random_state": 7}),
        ("--factors auto --max-factors 3", {"n_components": "auto", "max_components": 3}),
        ("--identification triangular --ordinal none", {"identification": "triangular", "ordinal": None}),
        ("--log 'a*' --covariates town", {"log_transform": ["a1", "a2", "a3"], "covariates": ["town"]}),
        ("--lower-limit a1,a2=4,b1=3,5", {"lower_limits": {"a1": 4.0, "a2": 4.0, "b1": 3.5}}),
        ("--upper-limit a1=b3", {"upper_limits": {"a1": "b3"}}),
    ],
)
def test_flags_reach_the_estimator(fit, table, flags, expected):
    fit(table, flags)
    assert expected.items() <= bf.load("out/fit.nc").get_params().items()


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--factors 6", "--factors 6 must be less than"),
        ("--factors 2.5", "not a whole number"),
        ("--columns a1,a2,c3", "No column matches 'c3'"),
        ("--covariates twon", "--covariates: No column matches 'twon'. Did you mean 'town'"),
        ("--columns a1", "at least two variables"),
        ("--log id", "not among the modelled columns"),
        ("--lower-limit a1", "as in lead=0.07"),
        ("--lower-limit a1=town", "Column 'town' has 'north'"),
        ("--ordinal all", "levels, and the limit is"),
        ("--model sparse --rotation varimax", "--rotation varimax would destroy"),
        ("--uncorrelated --rotation oblimin", "lets the factors correlate"),
        ("--n-samples 90", "Leave out --n-samples"),
        ("--out data.csv/sub", "not a folder"),
    ],
)
def test_a_mistake_in_the_flags_gets_a_message(fit, table, flags, error):
    fit(table, flags, error=error)
    assert os.listdir() == ["data.csv"]


def test_stray_text_and_extra_rows_are_named(fit, table):
    stray = table.astype({"a2": object})
    stray.loc[4, "a2"] = "oops"
    fit(stray, error="'a2' has 'oops' in row 5")
    units = pd.DataFrame([dict.fromkeys(ITEMS, "mg")])
    fit(pd.concat([units, table]), error="row 1")
    fit(pd.concat([table, table[ITEMS].sum().to_frame().T]), error="row 91")
    table.loc[4, "a2"] = -1.0
    fit(table, "--log all", error="--log needs positive values, but found -1 in column 'a2', row 5")


def test_missing_codes_must_be_settled(fit, table):
    table.loc[[2, 8], "a1"] = -999
    fit(table, error="--missing -999")
    fit(table, "--missing -999")
    assert bf.load("out/fit.nc").fit_.record.missing_cells == {"a1": 2}
    fit(table, "--keep-codes --force")
    assert not bf.load("out/fit.nc").fit_.record.missing_cells


def test_a_newcomer_hears_of_background_and_skewed_columns(fit, table):
    table = table.assign(age=np.arange(90) % 40 + 20, a1=np.exp(3 * table["a1"]))
    stderr = fit(table.rename(columns=dict(zip(ITEMS[1:], "vwxyz", strict=True)))).stderr
    assert "--exclude age" in stderr
    assert "'a1'. Consider --log" in stderr
    stderr = fit(table, "--columns a1:b3 --log a1 --force").stderr
    assert "--exclude" not in stderr
    assert "--log" not in stderr
    assert "(not chosen): 'town', 'age'" in stderr


def test_typed_limits_are_censoring(fit, table):
    fit(table.assign(a1=typed(table["a1"], 4.5)))
    model = bf.FactorAnalysis(2, lower_limits={"a1": 4.5}, **SHORT).fit(table[ITEMS])
    assert_allclose(result("loadings"), model.loadings_)
    assert_allclose(result("scores"), np.hstack(model.transform(table[ITEMS], return_std=True)))
    fit(None, "--covariates a1 --force", error="only a modelled variable can be censored")


def test_rows_that_lack_a_covariate_are_kept(fit, table):
    table["clinic"] = pd.Series([1, 2, 7] * 30).mask(table.index < 2)
    fit(table, "--covariates clinic", error="add --categorical clinic")
    assert "clinic (2)" in fit(None, "--categorical clinic").stdout
    assert result("scores")["F1"].notna().all()
    fit(None, "--continuous clinic --force")
    assert bf.load("out/fit.nc").fit_.schema.terms == ["intercept", "clinic"]


def test_a_stream_stops_where_it_would_give_another_model_than_the_rows_in_memory(fit, table):
    table["clinic"] = pd.Series([1, 2, 7] * 30).mask(table.index == 40)
    fit(table, "--categorical clinic --stream", error="'clinic' is missing in row 41")
    for target in (1 * (table["a1"] > 5), np.where(table["a1"] > 5, "ill", "well")):
        frame = table[ITEMS].assign(a1=target)
        fit(frame, "--target a1 --stream", "regress", error="has two values, and its probit model needs")


def test_zero_factors_leave_the_row_numbers(fit, table):
    fit(table[ITEMS], "--factors 0")
    assert Path("out/scores.csv").read_text().split() == ["row", *map(str, range(1, 91))]


def test_a_matrix_needs_its_number_of_rows(fit, run, table):
    matrix = table[ITEMS].corr()
    fit(matrix.reset_index(names=""), error="--n-samples")
    fit(None, "--n-samples 90 --exclude a1")
    model = bf.FactorAnalysis(2, **SHORT).fit_covariance(matrix.iloc[1:, 1:], 90)
    assert_allclose(result("loadings"), model.loadings_, atol=1e-6)
    assert not Path("out/scores.csv").exists()
    run("transform out/fit.nc data.csv", error="fitted to a matrix")
    fit(None, "--n-samples 90 --target a2 --outcome-variance sampled --force", "regress")
    assert bf.load("out/fit.nc").fit_.schema.outcome == "a2"


def test_regress_writes_the_library_s_coefficients(fit, table, reports):
    fit(table, "--target A1 --outcome-variance 0.3 --log a1 --ci-prob 0.9", "regress")
    model = bf.FactorRegression(2, outcome_variance=0.3, **SHORT).fit(table[ITEMS[1:]], np.log(table["a1"]))
    assert_allclose(result("coefficients"), model.effects(0.9))
    assert reports[0]["y"].name == "log(a1)"
    fit(table, "--target town --force", "regress", error="Column 'town' has 'north'")
    fit(table, "--target 'a*' --force", "regress", error="takes one column")


def test_results_are_replaced_only_by_force_and_then_wholly(fit, run, table):
    fit(table)
    run("report out/fit.nc")
    Path("out/mine.txt").write_text("kept")
    assert "Fitting" not in fit(table, error="--force").stderr
    fit(table, "--target a1 --outcome-variance sampled --force", "regress")
    written = {"fit.nc", "report.html", "loadings.csv", "loadings-intervals.csv", "coefficients.csv"}
    assert set(os.listdir("out")) == {*written, "mine.txt", "report-2.html"}
    fit(None, "--force", data="out/loadings.csv", error="replace the input")


def test_force_leaves_the_user_s_files_whatever_their_names(fit, table):
    fit(table)
    mine = [Path("out", name) for name in ("coefficients.csv", "report-2.html")]
    for path in mine:
        path.write_text("mine")
    fit(table, "--force")
    fit(
        table,
        "--target a1 --force",
        "regress",
        error="coefficients.csv, which no fit saved there has written",
    )
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@pytest.mark.parametrize(
    ("name", "command", "flags"),
    [
        ("d.csv", "fit", "--covariates town"),
        ("d.parquet", "fit", ""),
        ("d.csv", "regress", "--target b3"),
    ],
)
def test_a_streamed_file_gives_the_results_of_one_in_memory(fit, table, monkeypatch, name, command, flags):
    table.loc[50, "b1"] = np.nan
    table["a1"] = table["a1"].astype(str).mask(table.index == 70, "<4")  # in a later chunk only
    table.to_csv(name, index=False) if name == "d.csv" else table.to_parquet(name)
    flags += " --draws 400 --outcome-variance 0.3" if command == "regress" else " --draws 400"
    tables = ["loadings", "scores" if command == "fit" else "coefficients"]
    fit(None, flags, command, data=name)
    expected = [result(name) for name in tables]
    monkeypatch.setattr(reader, "_CHUNK_CELLS", 200)
    monkeypatch.setattr(datafile, "_PER_BYTE", 1e12)
    monkeypatch.setattr(datafile, "_PER_CELL", 1e12)
    monkeypatch.setattr(datafile, "read_table", None)
    fit(None, f"{flags} --force", command, data=name)
    record = bf.load("out/fit.nc").fit_.record
    assert (record.source, record.n_samples, record.censored_cells) == ("chunks", 90, {"a1": 1})
    for name, frame in zip(tables, expected, strict=True):
        rows = frame.index != "all predictors, +IQR"  # a stream's quartiles are the model's
        same = frame.columns.difference(["from", "to"])
        pd.testing.assert_frame_equal(result(name).loc[rows, same], frame.loc[rows, same], atol=0.08)


def test_a_target_with_two_values_is_classified(fit, run, table):
    table["ill"] = np.where(table["a1"] > 5, "sick", "well")
    flags = "--target ill --cv 2 --exclude a1 --exposures 'a*' --quantiles 0.1,0.9"
    assert "odds ratio" in fit(table, flags, "regress").stdout
    assert result("coefficients").index[-1] == "2 exposures, quantile 0.1 to 0.9"
    run("predict out/fit.nc data.csv --out out/predicted.csv")
    assert (result("predicted")["prediction"] == table["ill"].to_numpy()).mean() > 0.75
    table.assign(a2=table["a2"] + 1).to_csv("raised.csv", index=False)
    run("contrast out/fit.nc raised.csv data.csv --out out/contrast.csv")
    assert result("contrast").index[0] < 0


def test_weights_and_designs_come_from_columns_that_new_rows_need_not_have(fit, run, table):
    table["w"] = [1, 2, 3] * 30
    fit(table, "--weights w")
    assert bf.load("out/fit.nc").fit_.record.n_samples == 180
    fit(None, "--strata town --force", error="need --survey-weights")
    assert "87 degrees of freedom" in " ".join(
        fit(None, "--survey-weights w --strata town --force").stdout.split()
    )
    table[ITEMS].to_csv("new.csv", index=False)
    run("transform out/fit.nc new.csv --out out/new.csv")
    assert_allclose(result("new"), result("scores"))


@pytest.mark.parametrize("data", ["wide.csv", "wide.parquet"])
def test_too_many_columns_are_refused_before_they_are_read(fit, table, monkeypatch, data):
    monkeypatch.setattr("bayesfa.cli.datafile.MOST_VARIABLES", 7)
    getattr(table, f"to_{data[5:]}")(data, index=False)
    fit(None, data=data, error="has 8 columns, and the limit is 7 variables")
    fit(None, "--columns a1:b3", data=data)
