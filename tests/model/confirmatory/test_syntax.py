import contextlib

import numpy as np
import pytest
from confirmatory_models import table_of
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesfa.model.confirmatory.identification import check_identified
from bayesfa.model.confirmatory.scaling import release_markers
from bayesfa.model.confirmatory.syntax import model_text, parse_model
from bayesfa.model.confirmatory.tokens import ModelError


def spelled(text):
    return [(str(s), s.modifiers) for s in parse_model(text).statements]


def test_layout_and_comments_change_nothing():
    plain = spelled("f =~ a + b + c\na ~~ b")
    assert spelled("# a scale\nf =~ a +  ! first\n\n  b\n + c; a~~b;") == plain
    assert spelled("\ufefff = ~ a\r\nf =~ b + c\r\na ~~ b\r\nb ~~ a") == plain


def test_modifiers():
    assert spelled("f =~ -0.5*a + l*b + c(p, 2e1)*c + 1*d + m*d; a + b ~ 0; f ~ (-1)*1") == [
        ("f =~ a", ((-0.5,),)),
        ("f =~ b", (("l",),)),
        ("f =~ c", (("p", 20.0),)),
        ("f =~ d", ((1.0,), ("m",))),
        ("a ~ 1", ((0.0,),)),
        ("b ~ 1", ((0.0,),)),
        ("f ~ 1", ((-1.0,),)),
    ]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("a - b - 1", -2),
        ("-a^2", -4),
        ("a^b^2", 512),
        ("a/b*6", 4),
        ("sqrt(abs(1 - (a + b)))", 2),
        ("a^-1", 0.5),
    ],
)
def test_definitions_follow_the_precedence_of_r(expression, value):
    (definition,) = parse_model(f"d := {expression}").definitions
    assert definition.evaluate({"a": np.array([2.0]), "b": np.array([3.0])}) == pytest.approx([value])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("g =~ x4 + X5", "'X5' is neither a column nor a factor. Did you mean 'x5'"),
        ("g =~ x4 x5", r"Expected \+ after 'x4', but found 'x5'"),
        ("g =~ x4 +", "the formula ends"),
        ("g = x4 + x5", "'=' is not an operator"),
        ("g <~ x4 + x5", "Formative"),
        ("a == b", "one label"),
        ("x1 | t1", "Thresholds"),
        ("group: 1", "blocks"),
        ("g =~ start(1)*x4", r"'start\(\)' is not supported"),
        ("g =~ item-1", "backticks"),
        ("x4 =~ x5 + x6", "name of a column"),
        ("x4 ~ f", "'f =~ x4'"),
        ("f ~ x1", "can't also be a predictor"),
        ("f ~~ x1", "can't covary"),
        ("x1 ~~ x9", "'x9' measures no factor"),
        ("g =~ f + x4; f ~ age; g ~ f", "form a loop"),
        ("f =~ 2*x2 + 3*x2", "two different values"),
        ("f =~ a*x1 + 2*x2 + a*x2", "fixed at another value"),
        ("f =~ c(a, b)*x2", "2 modifiers in c.., for 1 group"),
        ("x1 ~~ -1*x1", "can't be negative"),
        ("f =~ 1e999*x2", "out of range"),
        ("d := 2*b", "'b' is neither a label"),
        ("d := __import__('os')", "is not a function here"),
        ("d := " + "(" * 500, "nested"),
    ],
)
def test_a_mistake_gets_its_line_and_its_cause(line, cause):
    with pytest.raises(ModelError, match=f"^Line 3 of the model: .*{cause}"):
        table_of(f"\nf =~ x1 + x2 + x3\n{line}")


def test_long_text_is_read_without_recursion():
    assert len(parse_model("f =~ " + " + ".join(f"x{j}" for j in range(5000))).items) == 5000
    assert parse_model("d := " + " + ".join(["1"] * 5000)).definitions[0].evaluate({}) == 5000


_names = st.text(st.characters(exclude_characters="\r\n"), min_size=1, max_size=8)


@given(st.lists(_names, min_size=2, max_size=6, unique=True))
@settings(deadline=None)
def test_any_names_survive_a_mapping(names):
    formulas = parse_model(model_text({names[0]: names[1:]}))
    assert [*formulas.factors, *formulas.items] == names


_PIECES = [*"fgac01+-*/^(),;~#`'\n", "x1", "x2", "x3", "age", "NA", ".5", "=~", "~~", ":=", "sqrt"]
_modifiers = st.sampled_from(["", "", "", "0*", "1*", "-2*", "NA*", "a*", "b*", "c(a,1)*"])
_formulas = st.tuples(
    st.sampled_from(["f", "g", "h", "x1", "x4"]),
    st.sampled_from(["=~", "=~", "~~", "~"]),
    _modifiers,
    st.sampled_from(["f", "g", "x1", "x2", "x4", "x7", "age", "1"]),
).map("".join)
_texts = st.one_of(
    st.text(),
    st.lists(st.sampled_from(_PIECES), max_size=25).map(" ".join),
    st.lists(_formulas, max_size=4).map(lambda lines: ";".join(["f=~x1+x2+x3;g=~x4+x5+x6", *lines])),
)


@given(_texts, st.integers(1, 2), st.booleans())
@settings(deadline=None, max_examples=600)
def test_any_text_gives_a_model_or_a_model_error(text, n_groups, std_lv):
    with contextlib.suppress(ModelError):
        table = table_of(text, n_groups, std_lv=std_lv, equal=("loadings",) * (n_groups - 1))
        check_identified(table)
        released, _ = release_markers(table)
        assert len(set(released.parameter) - {-1}) == len(set(table.parameter) - {-1})


@pytest.mark.parametrize(
    "pasted",
    [
        "f =\u02dc a + b\u200b + \u22120.5\u2217c\na \u223c\u223c b",
        "f = \u0303 a\u00a0+ b + \u20130.5*c\na ~ ~ b",
        "model <- '\n  f =~ a + b + -0.5*c\n  a ~~ b\n'\n",
        '# first try\nm.1 = "f =\u02dc a + b + -0.5*c; a ~~ b";',
        "m <- \u2018f =~ a + b + -0.5*c\na ~~ b\u2019",
        "'f =~ a + b + -0.5*c; a ~~ b'",
    ],
)
def test_pasted_text_reads_as_typed(pasted):
    assert spelled(pasted) == spelled("f =~ a + b + -0.5*c\na ~~ b")


def test_names_keep_their_marks_and_whatever_is_quoted():
    names = [
        "\u092a\u094d\u0930\u0936\u094d\u09281",
        "\u0645\u06cc\u200c\u0631\u0648\u0645",
        "a\u2013b",
        "c d",
    ]
    assert parse_model("'the f' =~ {} + {} + `{}` + '{}'".format(*names)).items == names


@pytest.mark.parametrize("text", ["f =\u00a7 a", "f =~ a\u2022b", "f =~ a \u2192 b", "f =~ a + \x00"])
def test_any_other_character_is_named_by_its_code_point(text):
    (stray,) = (letter for letter in text if not " " <= letter <= "~")
    with pytest.raises(ModelError, match=rf"^Line 2 .*U\+{ord(stray):04X}"):
        parse_model(f"m <- '\n{text}'")


def test_a_huge_model_is_refused_before_its_parameters_are_listed():
    names = " + ".join(f"x{j}" for j in range(20_000))
    with pytest.raises(ModelError, match="more than 6,000 parameters"):
        parse_model(f"{names} ~~ {names}")
    with pytest.raises(ModelError, match="more than 6,000 parameters"):
        table_of("\n".join(f"f{h} =~ x1" for h in range(5000)))


@pytest.mark.parametrize(
    ("text", "depends"),
    [
        ("f =~ c(NA, NA)*a + c(p, p)*b + q*c", False),
        ("f =~ c(p, q)*a + c(p, q)*b", False),
        ("f =~ c(1, NA)*a", True),
        ("f =~ c(p, q)*a + p*b", True),
        ("f =~ c(p, q)*a; d := p - q", True),
    ],
)
def test_the_groups_order_matters_only_to_some_modifiers(text, depends):
    assert (parse_model(text).meaning("xy") != parse_model(text).meaning("yx")) == depends


def test_ligatures_are_letters_and_r_code_beside_the_model_is_named():
    assert spelled("\ufb02uency =~ a + b\nfluency =~ c") == spelled("fluency =~ a + b + c")
    with pytest.raises(ModelError, match="is R code"):
        parse_model("m <- 'f =~ a + b'\nfit <- cfa(m, std.lv = TRUE)")
