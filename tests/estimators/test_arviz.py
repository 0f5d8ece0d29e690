import arviz_stats
import numpy as np
import pytest
import scipy.stats
from simulated import QUICK, base, questionnaire

import bayesfa as bf


@pytest.fixture(scope="module")
def data():
    rows = base(150)
    return rows.assign(v0=np.digitize(rows["v0"], [-0.5, 0.5]), v1=rows["v1"].mask(rows.index % 5 == 0))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the constants on the correlations' diagonal
def test_summary_takes_the_whole_tree(data):
    model = bf.FactorAnalysis(3, **QUICK).fit(data)
    table = arviz_stats.summary(model.idata_, round_to="none")
    assert table.loc["loadings[v4, F2]", "mean"] == pytest.approx(model.loadings_.loc["v4", "F2"])
    assert model.idata_.sample_stats["lp"].shape == (2, 200)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_rows_give_what_loo_compare_and_predictive_checks_need(data):
    models = {str(count): bf.FactorAnalysis(count, **QUICK).fit(data) for count in (1, 3)}
    trees = {name: model.to_arviz(data) for name, model in models.items()}
    assert arviz_stats.loo(trees["3"]).elpd == pytest.approx(models["3"].loo(data).elpd, abs=1.0)
    assert list(arviz_stats.compare(trees).index) == ["3", "1"]
    replicates, observed = (trees["3"][group]["rows"] for group in ("posterior_predictive", "observed_data"))
    assert replicates.shape == (2, 200, 150, 12)
    assert set(np.unique(replicates.sel(feature="v0"))) == {0, 1, 2}
    np.testing.assert_allclose(replicates.std(("chain", "draw", "row")), observed.std("row"), rtol=0.1)


def test_a_regressions_groups_are_of_its_outcome(data):
    X, y = data.drop(columns="v11"), data["v11"]
    model = bf.FactorRegression(3, outcome_variance="sampled", **QUICK).fit(X, y)
    tree = model.to_arviz(X, y)
    np.testing.assert_array_equal(tree["observed_data"]["rows"], y)
    np.testing.assert_allclose(
        tree["posterior_predictive"]["rows"].mean(("chain", "draw")), model.predict(X), atol=0.2
    )
    assert arviz_stats.loo(tree).elpd == pytest.approx(model.loo(X, y).elpd, abs=1.0)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_loo_is_what_arviz_itself_returns(data):
    model = bf.FactorAnalysis(3, **QUICK).fit(data)
    ours, theirs = model.loo(data), arviz_stats.loo(model.to_arviz(data), pointwise=True)
    assert type(ours) is type(theirs)
    assert (ours.kind, ours.n_samples, ours.n_data_points) == ("loo", 400, 150)
    assert (ours.elpd, ours.se, ours.p) == pytest.approx((theirs.elpd, theirs.se, theirs.p), abs=0.5)
    assert f"{ours.elpd:.2f}" in str(ours)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("feature", ["v0", "v1"])
def test_one_variables_pit_is_uniform_whether_it_is_ordinal_or_has_gaps(data, feature):
    tree = bf.FactorAnalysis(3, **QUICK).fit(data).to_arviz(data, feature=feature)
    pit = arviz_stats.loo_pit(tree)["rows"]
    assert len(pit) == data[feature].count()
    assert scipy.stats.kstest(pit, "uniform").pvalue > 0.01


def test_answers_are_counts_for_a_rootogram_with_the_same_gaps_in_the_replicates():
    items = questionnaire(100).mask(np.eye(100, 8, dtype=bool))
    model = bf.FactorAnalysis(2, **QUICK).fit(items)
    tree = model.to_arviz(items)
    observed, replicates = (tree[group]["rows"] for group in ("observed_data", "posterior_predictive"))
    assert observed.dtype.kind == replicates.dtype.kind == "i"
    np.testing.assert_array_equal(observed, items.fillna(0) - 1)
    assert ((replicates < 0) == (observed < 0)).all()
    plots = pytest.importorskip("arviz_plots")
    one = model.to_arviz(items, feature=items.columns[0])
    assert "observed_markers" in plots.plot_ppc_rootogram(one, backend="none").viz
    assert "ecdf_lines" in plots.plot_loo_pit(one, backend="none").viz
