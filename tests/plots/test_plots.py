from itertools import combinations

import matplotlib
import numpy as np
import pytest
from example_fits import simulate
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import bayesfa as bf
from bayesfa.data.learning import learn_schema
from bayesfa.data.roles import Roles
from bayesfa.plots.canvas import ElasticFigure
from bayesfa.plots.selection import MOST_POINTS, some_rows

pytestmark = pytest.mark.filterwarnings("ignore:Glyph", "error:constrained_layout not applied")

OF_FACTORS = ["loadings", "path_diagram", "loading_intervals", "variance_explained", "scores", "biplot"]
GENERAL = [*OF_FACTORS, "scree", "residual_correlations", "traces"]
CASES = [
    *((kind, name) for kind in ("dense", "wide", "awkward") for name in GENERAL),
    *(("named", name) for name in OF_FACTORS),
    ("dense", "n_components"),
    ("sparse", "inclusion_probabilities"),
    ("one", "scores"),
    ("advi", "elbo"),
    *(("regression", name) for name in ("coefficients", "cross_validation", "mixture_effect", "predictions")),
]


def draw(name, fitted, **options):
    with_rows = {"scores": 1, "biplot": 1, "residual_correlations": 1, "predictions": 2}
    ax = ElasticFigure(layout="constrained").add_subplot()
    assert getattr(bf.plots, name)(*fitted[: 1 + with_rows.get(name, 0)], ax=ax, **options) is ax
    return ax


def names(labels):
    return [label.get_text() for label in labels]


def test_every_picture_has_a_case():
    assert {name for _, name in CASES} == set(bf.plots.__all__) - {"differences"}  # which is not of one fit


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_no_text_overlaps_or_is_cut_off(example, monkeypatch, kind, name):
    figure, boxes, paint = draw(name, example(kind)).figure, {}, Text.draw

    def measure(text, renderer):
        paint(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = Text.get_window_extent(text, renderer).padded(-1)

    monkeypatch.setattr(Text, "draw", measure)
    FigureCanvasAgg(figure).draw()
    assert len(boxes) > 3
    assert [text for text, box in boxes.items() if figure.bbox.count_contains(box.corners()) < 4] == []
    # Slanted names are parallel, so only their boxes meet.
    pairs = [pair for pair in combinations(boxes, 2) if not all(text.get_rotation() % 90 for text in pair)]
    assert [(a, b) for a, b in pairs if boxes[a].overlaps(boxes[b])] == []


def test_the_heat_map_has_the_loadings_grouped_by_factor(example):
    ax = draw("loadings", example("dense"))
    expected = example("dense").model.loadings_.loc[names(ax.get_yticklabels())]
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)
    assert list(expected.abs().to_numpy().argmax(axis=1)) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_the_heat_map_is_standardized_and_leaves_zeros_blank(example):
    assert 0.5 < np.abs(draw("loadings", example("ppca")).collections[0].get_array()).max() < 1
    assert draw("loadings", example("sparse")).collections[0].get_array().count() == 9


def test_a_large_fit_says_what_part_is_shown(example):
    assert draw("loadings", example("wide")).get_title("left") == "Leading 40 of 1,000 variables"


@pytest.mark.parametrize("factor", ["F2", 1])
def test_the_intervals_are_the_summary_s(example, factor):
    ax = draw("loading_intervals", example("dense"), factor=factor, ci_prob=0.8)
    table = example("dense").model.summary(0.8).loadings.xs("F2", level="factor")
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, table.loc[names(ax.get_yticklabels()), ["lower", "upper"]])
    assert len(ends) == 9


@pytest.mark.parametrize("kind", ["one", "wide"])
def test_residuals_are_the_sample_s_correlations_less_the_model_s(example, kind):
    model, X, _ = example(kind)
    ax = draw("residual_correlations", example(kind))
    covariance = model.get_covariance()
    residuals = X.corr() - covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2))
    expected = residuals.loc[names(ax.get_yticklabels()), names(ax.get_xticklabels())]
    np.testing.assert_allclose(ax.collections[0].get_array().filled(0), np.tril(expected), atol=0.01)


def test_scores_are_those_of_the_chosen_factors(example):
    model, X, _ = example("dense")
    ax = draw("scores", example("dense"), factors=("F3", 0))
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), model.transform(X)[:, [2, 0]])
    assert ax.get_xlabel() == "F3 score"


def test_traces_follow_the_worst_quantity_or_a_named_one(example):
    model = example("dense").model
    assert draw("traces", example("dense")).get_title("left") == model.diagnostics_.worst_rhat
    posterior = model.fit_.posterior
    for quantity, draws in {
        "loadings[v4, F2]": posterior.loadings[:, :, 3, 1],
        "uniquenesses[v9]": posterior.uniquenesses[:, :, 8],
        "factor_correlations[F1, F3]": posterior.correlations[:, :, 0, 2],
    }.items():
        ax = draw("traces", example("dense"), quantity=quantity)
        np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], draws)


def test_coefficients_are_per_standard_deviation(example):
    model, X, _ = example("joint")
    ax = draw("coefficients", example("joint"))
    expected = (model.coef_ * X.std())[names(ax.get_yticklabels())]
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], expected, rtol=0.05, atol=0.01)


def test_predictions_are_set_against_their_own_outcomes(example):
    model, X, y = example("joint")
    points = draw("predictions", example("joint")).lines[0].get_xydata()
    np.testing.assert_allclose(points, np.column_stack([model.predict(X), y]))


@pytest.mark.parametrize("name", [*OF_FACTORS, "inclusion_probabilities"])
def test_no_factors_is_a_picture(example, name):
    assert names(draw(name, example("zero")).texts) == ["The fit has no factors."]


@pytest.mark.parametrize(
    ("kind", "name", "options", "message"),
    [
        ("dense", "inclusion_probabilities", {}, "sparse prior"),
        ("sparse", "n_components", {}, 'n_components="auto"'),
        ("dense", "elbo", {}, 'method="advi"'),
        ("dense", "coefficients", {}, "needs a FactorRegression"),
        ("joint", "cross_validation", {}, "outcome_variance"),
        ("one", "biplot", {}, "needs two factors"),
        ("dense", "scores", {"factors": ["F1", "F4"]}, "no factor 'F4'"),
        ("dense", "scores", {"factors": [0, 1, 2]}, "one or two factors"),
        ("dense", "traces", {"quantity": "loadings[v1, F9]"}, "no quantity"),
        ("dense", "variance_explained", {"ci_prob": 95}, "ci_prob"),
    ],
)
def test_a_picture_that_does_not_apply_says_why(example, kind, name, options, message):
    with pytest.raises(ValueError, match=message):
        draw(name, example(kind), **options)


def test_wrong_arguments_are_named(example):
    with pytest.raises(TypeError, match="fitted bayesfa estimator, not DataFrame"):
        bf.plots.loadings(example("dense").X)
    with pytest.raises(TypeError, match="one Matplotlib axis, not DataFrame"):
        bf.plots.loadings(*example("dense")[:2])
    with pytest.raises(ValueError, match="Pass the data as X"):
        bf.plots.residual_correlations(example("wide").model)


def test_pyplot_makes_a_figure_only_when_none_is_given(example):
    matplotlib.use("agg")
    from matplotlib import pyplot

    own = pyplot.subplots(figsize=(3, 7))[1]
    assert tuple(bf.plots.scree(example("dense").model, ax=own).figure.get_size_inches()) == (3, 7)
    made = bf.plots.scree(example("dense").model).figure
    assert made is pyplot.gcf() is not own.figure
    pyplot.close(made)
    pyplot.close(own.figure)


def test_many_rows_are_sampled_along_with_their_outcomes():
    X = simulate(3 * MOST_POINTS)
    schema = learn_schema(X, Roles())
    rows, outcomes, phrase = some_rows(X, X["v1"].to_numpy(), schema=schema)
    np.testing.assert_array_equal(rows["v1"], outcomes)
    assert len(rows) == MOST_POINTS < rows.index.max()
    assert phrase == "A random 2,000 of 6,000 rows"
    with pytest.raises(ValueError, match="6,000 rows, but y has 5"):
        some_rows(X, np.zeros(5), schema=schema)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_other_kinds_of_table_are_sampled_too():
    polars, dask = pytest.importorskip("polars"), pytest.importorskip("dask.dataframe")
    X = simulate(2 * MOST_POINTS)
    lazy = dask.from_pandas(X, npartitions=4)
    for table in (X.to_numpy(), polars.from_pandas(X), lazy, lazy.to_dask_array(lengths=True)):
        assert some_rows(table, schema=learn_schema(X, Roles()))[0].shape == (MOST_POINTS, 9)
