from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesfa as bf

MODEL = "a =~ a1 + a2 + a3\nb =~ b1 + b2 + b3\n"
SHORT = "--chains 2 --draws 50 --jobs 1 --out out"


@pytest.fixture
def confirm(run, table, reports):
    table.to_csv("data.csv", index=False)
    Path("model.txt").write_text(MODEL)
    return lambda flags, error=None: run(f"confirm data.csv {SHORT} {flags}", error)


def test_the_command_gives_what_python_does(confirm, table, run):
    assert "a ~ town[north]" in confirm(f"--model '{MODEL} a ~ town' --std-lv --cross-loadings 0.1").stdout
    settings = {"std_lv": True, "cross_loadings": 0.1, "chains": 2, "draws": 50, "random_state": 0}
    fit = bf.ConfirmatoryFactorAnalysis(MODEL + "a ~ town", **settings).fit(table)
    np.testing.assert_allclose(pd.read_csv("out/parameters.csv")["mean"], fit.parameters()["mean"], atol=1e-5)
    run("transform out/fit.nc data.csv --out scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv")[["a", "b"]], fit.transform(table), atol=1e-5)


def test_groups_from_a_streamed_file_and_a_matrix(confirm, table, run):
    assert (
        "Factor means"
        in confirm("--model model.txt --groups town --equal loadings,intercepts --free a2~1 --stream").stdout
    )
    assert pd.read_csv("out/loadings.csv").columns.tolist() == ["group", "variable", "a", "b"]
    table.iloc[:, :6].corr().to_csv("matrix.csv")
    assert "Chi-square" in run(f"confirm matrix.csv --n-samples 90 --model model.txt --force {SHORT}").stdout


def test_invariance_saves_its_tables_and_the_partial_model(confirm, run):
    for force in ("", "--force"):
        assert (
            "Conclusions"
            in run(f"invariance data.csv --model model.txt --groups town {SHORT} {force}").stdout
        )
    assert pd.read_csv("out/levels.csv")["level"].tolist() == ["configural", "metric", "scalar", "strict"]
    assert bf.load("out/fit.nc").factor_means_.shape == (3, 2)


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--model modle.txt", "neither a file nor a model"),
        ("--model 'a =~ a1 + a2 + A3'", "Line 1 of the model: 'A3'"),
        ("--model model.txt --equal loadings", "--equal says what groups share, so it needs --groups"),
        ("--model model.txt --cross-loadings tiny", "--cross-loadings must be"),
        ("--model model.txt --columns a1:a3", "names its own columns"),
        ("--model model.txt --groups a1", "can't also be"),
    ],
)
def test_a_mistake_is_one_message(confirm, flags, error):
    confirm(flags, error)


@pytest.mark.parametrize(
    ("names", "gaps", "labels"),
    [
        (["EU", "NA", "AS"], True, ["AS", "EU", "NA"]),
        (["north", "NA", "south"], False, ["NA", "north", "south"]),
        (["north", "NA", "south"], True, ["north", "south"]),
        (["north", "North ", "south"], False, ["North", "south"]),
    ],
)
def test_groups_are_read_as_they_were_meant(confirm, table, names, gaps, labels):
    table.assign(town=names * 30, a1=table["a1"].mask(gaps & (table.index == 3))).to_csv(
        "data.csv", index=False, na_rep="NA"
    )
    confirm("--model model.txt --groups town")
    assert bf.load("out/fit.nc").fit_.schema.grouping.labels == labels


def test_the_remedies_for_doubtful_groups_work_as_pasted(confirm, table):
    model = f"--model '{MODEL} a =~ c(1, NA, NA)*a2' --groups town"
    confirm(model, "with --levels")
    confirm(f"{model} --levels south,north,east")
    assert bf.load("out/fit.nc").fit_.schema.grouping.labels == ["south", "north", "east"]
    table.assign(town=[1, 2, -99] * 30).to_csv("data.csv", index=False)
    confirm("--model model.txt --groups town --force", "--missing town=-99")
    assert "30 of 90" in confirm("--model model.txt --groups town --force --missing town=-99").stderr


def test_numbered_groups_take_an_order_and_a_misspelled_one_is_refused(confirm, run, table):
    confirm(
        "--model model.txt --groups town --levels south,nort,east",
        "list all of them: 'north', 'south', 'east'",
    )
    table.assign(town=[1, 2, 3] * 30).to_csv("data.csv", index=False)
    confirm("--model model.txt --groups town --levels 3,1,2")
    assert list(map(int, bf.load("out/fit.nc").fit_.schema.grouping.labels)) == [3, 1, 2]
    assert run("transform out/fit.nc data.csv").stdout == Path("out/scores.csv").read_text()


def test_a_group_called_na_is_known_in_a_new_file(confirm, run, table):
    table.assign(town=["Europe", " NA", "Asia"] * 30).to_csv("data.csv", index=False)
    confirm("--model model.txt --groups town")
    assert pd.read_csv("out/scores.csv").notna().all(axis=None)
    assert run("transform out/fit.nc data.csv").stdout == Path("out/scores.csv").read_text()


def test_answers_listed_with_their_numbers_are_not_taken_for_an_order_of_the_groups(confirm, run, table):
    answers = ["Disagree (1)", "Neutral (6)", "Agree (3)"]
    table.assign(a3=pd.qcut(table["a3"], 3, answers)).to_csv("data.csv", index=False)
    confirm(f"--model model.txt --groups town --levels '{','.join(answers)}'")
    assert bf.load("out/fit.nc").fit_.schema.ordinal["a3"] == ["Disagree", "Neutral", "Agree"]
    table.drop(columns="town").to_csv("new.csv", index=False)
    run("transform out/fit.nc new.csv", "'town'")
