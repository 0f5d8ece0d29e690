import pandas as pd
import pytest

from bayesfa.files.matrix import looks_like_matrix, read_matrix
from bayesfa.files.reader import read_table

MATRIX = pd.DataFrame([[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]], index=list("abc"), columns=list("abc"))


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "m.csv").write_text(content)
        return read_table(tmp_path / "m.csv")

    return run


@pytest.mark.parametrize(
    "content",
    [
        MATRIX.to_csv(),
        MATRIX.to_csv(index=False),
        MATRIX.to_csv(sep=";", decimal=",", index_label="Variable"),
        MATRIX.iloc[::-1].to_csv(),
        ",a,b,c\na,1,,\nb,.5,1,\nc,-.3,.2,1\n",
        ",a,b,c\na,1,.5,-.3\nb,,1,.2\nc,,,1\n",
        ",a,b,c\na,1\nb,.5,1\nc,-.3,.2,1\n",
        "a b c\na 1\nb .5 1\nc -.3 .2 1\n",
        "a,b,c\n1\n.5,1\n-.3,.2,1\n",
        ",a,b,c\na,,,\nb,.5,,\nc,-.3,.2,\n",
        "Variable,1,2,3\na,-,,\nb,.5**,-,\nc,-.3*,.2,-\n",
        "Variable,1,2,3\n1. a,\u2014,,\n2. b,.5**,\u2014,\n3. c,\u2212.3\u2020,.2,\u2014\n",
        "Variable,1.,2.\n1. a,,\n2. b,.5**,\n3. c,-.3*,.2\n",
        ",Variable,(1),(2),(3)\n1,a,1,,\n2,b,.5,1,\n3,c,-.3,.2,1\n",
        ",a,b,c\na,(.81),,\nb,.5**,(.77),\nc,-.3,.2,(.90)\n",
        "Variable;1;2;3\n1. a;1;;\n2. b;0,5**;1;\n3. c;-0,3*;0,2;1\n",
        "Table 1\nVariable,N,1,2,3\n1. a,90,1,,\n2. b,90,.5,1,\n3. c,90,-.3,.2,1\nNote. *p < .05,,,,\n",
    ],
)
def test_layouts_give_the_same_matrix(read, content):
    table = read(content)
    pd.testing.assert_frame_equal(read_matrix(table).frame, MATRIX)
    assert looks_like_matrix(table)


@pytest.mark.parametrize(
    "content",
    [
        ",M,SD,a,b,c\na,3,1,1,.5,-.3\nb,4,2,.5,1,.2\nc,5,3,-.3,.2,1\n",
        "Variable,M,SD,1,2,3\n1. a,3,1,-,,\n2. b,4,2,.5**,-,\n3. c,5,3,-.3,.2,-\n",
        ",a,b,c\na,1,,\nb,.5,1,\nc,-.3,.2,1\nMean,3,4,5\nSD,1,2,3\n",
        "ROWTYPE_,VARNAME_,a,b,c\nMEAN,,3,4,5\nSTDDEV,,1,2,3\nN,a,9,9,9\nN,b,9,9,9\nN,c,9,9,9\n"
        "CORR,a,1,.5,-.3\nCORR,b,.5,1,.2\nCORR,c,-.3,.2,1\n",
    ],
)
def test_means_and_standard_deviations_give_the_units(read, content):
    matrix = read_matrix(read(content))
    pd.testing.assert_frame_equal(matrix.frame, MATRIX.mul([1, 2, 3], axis=0) * [1, 2, 3])
    assert matrix.means.to_dict() == {"a": 3, "b": 4, "c": 5}
    assert looks_like_matrix(read(content))


def test_a_variable_may_be_called_like_a_statistic(read):
    matrix = MATRIX.rename(index={"a": "N", "b": "M"}, columns={"a": "N", "b": "M"})
    for content in (matrix.to_csv(), matrix.to_csv(index=False)):
        pd.testing.assert_frame_equal(read_matrix(read(content)).frame, matrix)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3,4\n5,6\n", "3 rows and 2 columns"),
        (",a,b\na,1,.4\nb,.5,1\n", "not symmetric: for 'a' and 'b'"),
        (",a,b,c\na,1,,\nb,.5,1,\nc,,.2,1\n", "no value for 'a' and 'c'"),
        (",a,b\na,1,.4\nb,x,1\n", "'x' for 'b' and 'a'"),
    ],
)
def test_other_tables_are_refused(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_matrix(read(content))
    assert not looks_like_matrix(read(content))
