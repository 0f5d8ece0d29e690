"""Files as survey platforms and journals give them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from simulated import questionnaire

import bayesfa as bf

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ITEMS = questionnaire()
RNG = np.random.default_rng(1)
AGREEMENT = dict(enumerate(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], start=1))
GERMAN = dict(enumerate(["nie", "selten", "mal so, mal so", "oft", "immer"], start=1))


def loadings():
    return pd.read_csv("out/loadings.csv", index_col=0)


@pytest.fixture
def same(fit):
    """Require the loadings that the items alone give, and return the notes that were printed."""

    def same(frame, flags="", shared="--ordinal all", data="data.csv"):
        fit(ITEMS, f"{shared} --force", data="items.csv")
        expected = loadings()
        output = fit(frame, f"{shared} {flags} --force", data=data)
        assert_allclose(loadings(), expected)
        return output.stderr

    return same


def test_background_variables_are_listed_and_not_modelled(same, fit, reports):
    extra = {
        "sex": RNG.integers(1, 3, 200),
        "Gewicht": RNG.normal(70, 9, 200),
        "kids": RNG.integers(0, 2, 200),
    }
    note = "Not modelled (not among the items): 'sex', 'Gewicht', 'kids'."
    assert note in same(ITEMS.assign(**extra))
    assert note in reports[-1]["notes"]
    fit(None, "--columns '*' --force")
    assert list(loadings().index) == [*ITEMS, *extra]


def test_items_need_no_numbers_in_their_names(same):
    named = ITEMS.set_axis(["calm", "tense", "sad", "glad", "shy", "bold", "warm", "school"], axis=1)
    assert "items): 'height', 'age'." in same(
        named.assign(height=RNG.normal(170, 9, 200), age=RNG.integers(18, 22, 200))
    )


def test_a_qualtrics_export_s_details_are_not_modelled(same):
    details = {"StartDate": "2024-03-10", "Status": 0, "Progress": RNG.integers(90, 101, 200), "Finished": 1}
    frame = pd.DataFrame(details | {"LocationLatitude": RNG.normal(40, 2, 200), "Q9_Click Count": 3}).join(
        ITEMS
    )
    questions = pd.DataFrame([["Start Date", *"ABCDEFGHIJKLM"]], columns=frame.columns)
    assert "export): 'Status', 'Progress', 'Finished', 'Loc" in same(pd.concat([questions, frame]))


def test_a_surveymonkey_export_is_named_by_both_rows(same):
    frame = ITEMS.assign(**{"Open-Ended Response": RNG.integers(18, 70, 200)}).set_axis(
        np.arange(200) * 7 + 10**9
    )
    Path("d.csv").write_text("Respondent ID,First,,,,Second,,,,Age\n" + frame.to_csv())
    assert "items): 'Age'" in same(None, data="d.csv")
    assert pd.read_csv("out/scores.csv").columns[0] == "Respondent ID"


def test_a_parquet_file_s_index_is_an_identifier(fit, table):
    table.iloc[:, :6].set_axis(pd.Index(RNG.permutation(90), name="pnr")).to_parquet("d.parquet")
    assert "(identifiers): 'pnr'" in fit(None, data="d.parquet").stderr


def test_long_format_is_named(fit):
    long = (
        ITEMS.set_axis(range(8), axis=1)
        .reset_index(names="id")
        .melt("id", var_name="item", value_name="response")
    )
    fit(long.assign(rt=RNG.gamma(9, 99, len(long))), error="long format, with a row for each 'id' and 'item'")


@pytest.mark.parametrize("shared", ["--ordinal all", "--ordinal none", "--model ppca"])
def test_answers_in_words_give_the_results_of_their_numbers(same, run, shared):
    words = ITEMS.map(AGREEMENT.get)
    assert "Read in the order 'Strongly disagree', 'Disagree'" in same(words, shared=shared)
    words[:1].to_csv("new.csv", index=False)
    scores = pd.read_csv(io.StringIO(run("transform out/fit.nc new.csv").stdout))
    assert_allclose(scores, pd.read_csv("out/scores.csv")[:1])
    words.mask(np.eye(200, 8) > 0).to_csv("new.csv", index=False)
    assert (
        pd.read_csv(io.StringIO(run("impute out/fit.nc new.csv").stdout))
        .isin(AGREEMENT.values())
        .all(axis=None)
    )
    words[:1].assign(B2="Maybe").to_csv("new.csv", index=False)
    run("transform out/fit.nc new.csv", error="'B2' has 'Maybe' in row 1")


@pytest.mark.parametrize("words", [GERMAN, {1: "Never", 2: "2", 3: "3", 4: "4", 5: "Always"}])
def test_another_scales_answers_are_listed_and_no_order_is_guessed(same, fit, words):
    frame = ITEMS.map(words.get)
    message = fit(frame, error="--levels LOWEST,...,HIGHEST").stderr
    assert ", ".join(map(repr, sorted(words.values()))) in message
    fit(frame, "--levels LOWEST,...,HIGHEST", error="In alphabetical order")
    mark = "|" if "," in "".join(words.values()) else ","
    same(frame, f"--levels '{mark.join(words.values())}'")


def test_a_stray_answer_does_not_cost_an_item(same, fit):
    words = ITEMS.map(AGREEMENT.get)
    words.loc[4, "B2"] += "."
    same(words)
    words.loc[4, "B2"] = "Agre"
    fit(words, "--force", error="'B2' has 'Agre' in row 5")


def test_labelled_endpoints_are_their_numbers(same):
    same(ITEMS.astype(object).replace({1: "1 - Strongly disagree", 5: "5 - Strongly agree"}))


def test_labelled_codes_of_a_covariate_are_categories(fit, table):
    fit(table.assign(town=["1 - North", "2 - South", "3 - East"] * 30), "--covariates town")
    assert bf.load("out/fit.nc").fit_.schema.terms == ["intercept", "town[2]", "town[3]"]


def test_a_column_that_is_not_used_stops_nothing(same, fit):
    repeated = pd.concat([ITEMS, ITEMS[["A1", "A2"]].set_axis(["Other", "Other"], axis=1)], axis=1)
    same(repeated, "--columns 'A*,B*'")
    fit(repeated, "--force", error="duplicate column names: 'Other'")
    pyreadstat.write_sav(
        ITEMS.assign(seen=[6.3e12] + [1.39e10] * 199), "d.sav", variable_format={"seen": "DATE11"}
    )
    assert "'seen'" in same(None, data="d.sav")


def test_a_note_about_a_participant_is_not_kept(fit, reports):
    frame = ITEMS.reset_index(names="id").astype(object)
    frame.iloc[7] = ["withdrew, call 555-0100", *[None] * 8]
    Path("d.csv").write_text("Call 555-0100\n" + frame.to_csv(index=False) + "Ask 555-0100 again\n")
    fit(None, data="d.csv")
    assert "Skipped a line of text after row 7." in reports[0]["notes"]
    assert b"555-0100" not in Path("out/fit.nc").read_bytes() + str(reports[0]["notes"]).encode()


def test_published_and_spss_matrices_are_fitted(fit):
    matrix = ITEMS.corr().round(2)
    fit(matrix, "--n-samples 200")
    expected = loadings()
    starred = matrix.map("{:.2f}**".format).where(np.tri(8, k=-1) > 0).set_axis(range(1, 9), axis=1)
    journal = pd.concat(
        [ITEMS.agg(["mean", "std"]).T.set_axis(["M", "SD"], axis=1).round(2), starred], axis=1
    )
    journal.insert(0, "Variable", [f"{j + 1}. {name}" for j, name in enumerate(ITEMS)])
    spss = pd.concat([ITEMS.agg(["mean", "std", "count"]), matrix], ignore_index=True)
    spss.insert(0, "VARNAME_", ["", "", "", *ITEMS])
    spss.insert(0, "ROWTYPE_", ["MEAN", "STDDEV", "N", *["CORR"] * 8])
    pyreadstat.write_sav(spss, "d.sav")
    for frame, data in ((journal, "data.csv"), (None, "d.sav")):
        fit(frame, "--force", data=data, error="--n-samples")
        fit(frame, "--n-samples 200 --force", data=data)
        pd.testing.assert_frame_equal(loadings(), expected, atol=0.06)


def test_codes_stop_a_fit_and_new_rows_until_they_are_settled(fit, run):
    labels = {"A1": {5: "Refused"}}
    pyreadstat.write_sav(ITEMS, "d.sav", variable_value_labels=labels)
    fit(
        None,
        data="d.sav",
        error="labelled 'Refused'). Correct them, mark them as missing with --missing A1=5,",
    )
    fit(ITEMS.mask(np.eye(200, 8, 7) > 0, 55), error="55 in 'B4' (row 1 of the data")
    fit(ITEMS)
    ITEMS[:2].assign(A2=[3, -999]).to_csv("new.csv", index=False)
    run(
        "transform out/fit.nc new.csv",
        error="-999 in 'A2' (row 2 of the data; the fitted values run from 1 to 5)",
    )
    blanked, kept = (
        run(f"transform out/fit.nc new.csv {flag}").stdout for flag in ("--missing -999", "--keep-codes")
    )
    assert blanked != kept


def test_empty_rows_are_counted(fit):
    fit(ITEMS.mask(pd.Series(ITEMS.index % 50 == 1), axis=0))
    assert bf.load("out/fit.nc").fit_.record.empty_rows == 4


@pytest.mark.parametrize("data", ["data.csv", "data.sav"])
def test_numbers_out_of_their_answers_order_stop_until_the_words_are_given(same, fit, data):
    codes = {1: 1, 2: 2, 3: 6, 4: 3, 5: 4}
    if data == "data.csv":
        ITEMS.map(lambda level: f"{AGREEMENT[level]} ({codes[level]})").to_csv(data, index=False)
    else:
        labels = {code: AGREEMENT[level] for level, code in codes.items()}
        pyreadstat.write_sav(ITEMS.map(codes.get), data, variable_value_labels=dict.fromkeys(ITEMS, labels))
    fit(None, data=data, error="the numbers don't follow the order of the answers")
    Path(data).rename(f"kept-{data}")
    same(None, f"--levels '{','.join(AGREEMENT.values())}'", data=f"kept-{data}")


def test_blocks_may_spell_an_answer_differently(same):
    other = AGREEMENT | {3: "Neither agree nor disagree", 5: "Agree strongly"}
    same(ITEMS.filter(like="A").map(AGREEMENT.get).join(ITEMS.filter(like="B").map(other.get)))


def test_checkboxes_and_a_column_of_codes_are_not_items(same):
    others = {f"{name}___{box}": RNG.integers(2, size=200) for name in ("race", "heard") for box in (1, 2)}
    others |= {"batch": RNG.integers(1, 6, 200), "arm": RNG.integers(1, 4, 200)}
    assert f"(not among the items): {', '.join(map(repr, others))}" in same(ITEMS.assign(**others))


def test_a_zero_among_ones_and_twos_stops(fit):
    items = (questionnaire(500) > 2) + 1
    fit(items.mask(RNG.random(items.shape) < 0.05, 0), error="--missing 0")
    fit(questionnaire(500).clip(2, 4) - 2)


def test_uniform_rows_have_a_flag(fit):
    frame = ITEMS.assign(A1=6 - ITEMS["A1"])
    frame[:10] = 5
    assert "--drop-uniform-rows" in fit(frame).stdout
    assert "Left out: " in fit(frame, "--drop-uniform-rows --force").stdout
    assert pd.read_csv("out/scores.csv")["F1"].isna().equals(frame.nunique(axis=1) == 1)


@pytest.mark.parametrize("flag", ["--weights", "--survey-weights"])
def test_rows_of_zero_weight_get_no_scores_and_stop_nothing(fit, table, flag):
    table["w"] = 1 * (table["town"] != "east")
    table.loc[2, "a1"] = -999
    fit(table, f"{flag} w --covariates town")
    assert pd.read_csv("out/scores.csv")["F1"].notna().equals(table["w"] > 0)


def test_the_positive_class_has_a_flag(fit, run, table):
    table["ill"] = np.where(table.pop("a1") > 5, "case", "control")
    table.loc[table.index[table["ill"] == "case"][0], "ill"] = "Case"
    assert "that ill is case" in " ".join(
        fit(table, "--target ill --pos-label case --cv 2", "regress").stdout.split()
    )
    predicted = pd.read_csv(io.StringIO(run("predict out/fit.nc data.csv").stdout))
    assert predicted["probability"].corr(table["a2"]) > 0.5
    assert (predicted["prediction"] == "case").equals(predicted["probability"] > 0.5)


def test_the_positive_class_is_named_as_the_file_spells_it(fit, table):
    fit(
        table.assign(ill=np.where(table["a1"] + table["b1"].iloc[::-1].values > 10, "TRUE", "FALSE")),
        "--target ill --pos-label FALSE --cv 2",
        "regress",
    )
    assert pd.read_csv("out/coefficients.csv", index_col=0).loc["a1", "mean"] < 0


def test_disordered_answers_can_be_listed_as_the_cells_have_them_and_hold_for_new_files(fit, run):
    answers = ["Strongly disagree (1)", "Disagree (2)", "Neutral (6)", "Agree (3)", "Strongly agree (4)"]
    fit(questionnaire(100).map(lambda level: answers[int(level) - 1]), f"--levels '{','.join(answers)}'")
    assert bf.load("out/fit.nc").fit_.schema.ordinal["A1"][2] == "Neutral"
    assert run("transform out/fit.nc data.csv").stdout == Path("out/scores.csv").read_text()
