import numpy as np
import pytest
from example_fits import simulate
from matplotlib.patches import Ellipse, FancyArrowPatch

import bayesfa as bf
from bayesfa.plots.canvas import ElasticFigure
from bayesfa.workflow.estimates import Estimates
from bayesfa.workflow.paths import find_paths

FIRST_ORDER = "a =~ v1 + v2 + v3; b =~ v4 + v5 + v6; c =~ v7 + v8 + v9;"


def confirm(text, **settings):
    rng = np.random.default_rng(1)
    X = simulate() + 0.7 * rng.normal(size=(400, 1)) * [1, -1, 1, 1, 1, 1, 1, 1, 1]
    X["age"], X["sex"] = rng.normal(size=(2, 400))
    return bf.ConfirmatoryFactorAnalysis(text, chains=2, draws=50, random_state=0, **settings).fit(X)


def arrows(model, threshold=0.3):
    found = find_paths(Estimates(model), threshold, 60, 12).arrows
    return {(own.source.name, "~~" if own.mutual else "->", own.target.name): own.value for own in found}


def draw(model, **options):
    ax = bf.plots.path_diagram(model, ax=ElasticFigure().add_subplot(), **options)
    return ax, {text.get_text(): np.array(text.get_position()) for text in ax.texts}


def test_an_exploratory_fit_has_an_arrow_for_each_large_loading(example):
    model = example("dense").model
    loadings = model.loadings_.stack()
    for threshold in (0.3, 0.02):
        large = loadings[loadings.abs() >= threshold]
        assert arrows(model, threshold) == pytest.approx({(f, "->", v): x for (v, f), x in large.items()})
    ax, texts = draw(model)
    assert sum(isinstance(patch, Ellipse) for patch in ax.patches) == 3
    dashed = [
        own
        for own in ax.patches
        if isinstance(own, FancyArrowPatch) and own.get_linestyle() not in ("-", "solid")
    ]
    assert len(dashed) == 1
    # The reversed item's number is nearest to that item.
    heights = {
        name: abs(texts[name][1] - texts[f"{loadings.min():.2f}"][1]) for name in model.loadings_.index
    }
    assert min(heights, key=heights.get) == "v2"
    with pytest.raises(ValueError, match="threshold must be"):
        draw(model, threshold=30)


def test_a_confirmatory_fit_has_its_own_paths_with_their_standardized_values():
    model = confirm(FIRST_ORDER + "a =~ v9; b ~ a + age; v4 ~~ v5; v1 ~ age", covariates="sex")
    expected = {}
    for row in model.parameters().query("op != '~1' and lhs != rhs and rhs != 'sex'").itertuples():
        ends = (row.rhs, row.lhs) if row.op != "=~" else (row.lhs, row.rhs)
        expected[ends[0], "~~" if row.op == "~~" else "->", ends[1]] = row.standardized
    assert arrows(model) == pytest.approx(expected)
    assert set(draw(model)[1]) >= {f"{value:z.2f}" for value in expected.values()}


def test_higher_factors_stand_further_left_and_a_general_one_on_the_right():
    _, texts = draw(confirm(FIRST_ORDER + "g =~ a + b + c; g ~ age"))
    assert texts["age"][0] < texts["g"][0] < texts["a"][0] == texts["c"][0] < texts["v1"][0]
    every = " + ".join(f"v{j}" for j in range(1, 10))
    _, texts = draw(confirm(f"g =~ {every}; {FIRST_ORDER}", orthogonal=True))
    assert texts["a"][0] < texts["v1"][0] < texts["g"][0]
    assert texts["b"][1] == pytest.approx(texts["v5"][1])


def test_small_cross_loadings_are_left_out():
    model = confirm(FIRST_ORDER, cross_loadings=0.05)
    assert sum(op == "->" for _, op, _ in arrows(model)) == 9
    assert sum(op == "->" for _, op, _ in arrows(model, 0.0)) == 27
