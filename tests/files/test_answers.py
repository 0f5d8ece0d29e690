import pandas as pd
import pytest

from bayesfa.files.reader import read_chunks, read_table


@pytest.fixture
def save(tmp_path):
    def write(**columns):
        pd.DataFrame({name: pd.Series(cells) for name, cells in columns.items()}).to_csv(
            tmp_path / "d.csv", index=False
        )
        return tmp_path / "d.csv"

    return write


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree,Disagree,Neither agree nor disagree,Agree,Strongly agree",
        "Strongly Disagree,Disagree,Somewhat Disagree,Somewhat Agree,Agree,Strongly Agree",
        "disagree strongly,disagree slightly,neutral,agree slightly,agree strongly",
        "Very dissatisfied,Dissatisfied,Satisfied,Very satisfied",
        "Never,Rarely,Sometimes,Often,Always",
        "Not at all,Several days,More than half the days,Nearly every day",
        "No,Yes",
    ],
)
def test_the_usual_scales_are_ordered(save, scale):
    answers = scale.split(",")
    frame = read_table(save(a=answers[::-1], b=sorted(answers), c=[answers[-1].lower()] * len(answers)))
    for name in "abc":
        assert frame[name].cat.ordered
        assert [answer.lower() for answer in frame[name].cat.categories] == scale.lower().split(",")


def test_an_end_that_nobody_chose_keeps_its_place(save):
    frame = read_table(save(a=["Agree", "Strongly agree", "Neutral", "Don't know"], b=["Disagree"] * 4))
    assert frame["a"].cat.codes.tolist() == [3, 4, 2, -1]
    assert "were read as missing" in frame.attrs["notes"][1]


@pytest.mark.parametrize(
    "cells",
    [
        ["Yes", "No"],
        ["Never", "Former", "Current"],
        ["Never", "Often", "Usually"],
        ["1 Main St", "2 High St"],
    ],
)
def test_other_text_stays_text(save, cells):
    column = read_table(save(a=cells, b=range(len(cells))))["a"]
    assert (column.dtype != "category", column.tolist()) == (True, cells)


def test_any_scale_can_be_given_and_holds_for_every_chunk(save):
    path = save(a=["lo", "lo", "HI", "2"], b=[2, 2, 2, 2])
    frame = pd.concat(read_chunks(path, rows=1, levels=["lo", "2", "hi"]))
    assert frame["a"].cat.codes.tolist() == [0, 0, 2, 1]
    assert frame["b"].tolist() == [2] * 4
    with pytest.raises(ValueError, match="two or more different"):
        read_table(path, levels=["lo", "Lo"])


@pytest.mark.parametrize("form", ["{} - {}", "{} = {}", "{}. {}", "{} ({})", "{1} ({0})"])
def test_labelled_numbers_are_numbers(save, form):
    frame = read_table(save(a=[form.format(1, "Never"), 2, form.format(5, "Very often")], b=[1, 2, 3]))
    assert frame["a"].tolist() == [1, 2, 5]
    assert frame.attrs["value_labels"] == {"a": {1: "Never", 5: "Very often"}}
