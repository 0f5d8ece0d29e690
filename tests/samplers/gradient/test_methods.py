import sys
from importlib.util import find_spec

import numpy as np
import pytest
from simulated import specify
from sklearn.exceptions import ConvergenceWarning

import bayesfa as bf
from bayesfa.data.cells import Cells
from bayesfa.data.problem import prepare
from bayesfa.data.reduction import Reduced, reduce_table
from bayesfa.data.table import Table
from bayesfa.kernels.threads import Runner
from bayesfa.priors import HalfNormal, Normal, OrderedDiagonal
from bayesfa.samplers.gibbs.driver import Gibbs
from bayesfa.samplers.method import Job, Schedule

needs_nutpie = pytest.mark.skipif(find_spec("nutpie") is None, reason="needs the nuts extra")
NUTS = pytest.param(bf.NUTS(), marks=needs_nutpie)

# The free loadings, factor by factor, and then sigma, from 400,000 random-walk steps on the marginal likelihood.
REFERENCE_MEANS = [4.66, 2.18, 8.56, 7.77, 5.40, 5.13, 11.92, 2.65, 3.22]
REFERENCE_MEANS += [4.78, -0.18, 13.27, 4.22, 4.44, 23.56, 0.76, 5.65, 3.93]
REFERENCE_SDS = [0.22, 0.37, 0.39, 0.93, 0.41, 0.45, 1.59, 0.27, 0.45]
REFERENCE_SDS += [0.23, 0.52, 0.73, 0.43, 0.47, 1.16, 0.33, 0.41, 0.07]


def simulate(rows=500, factors=2, missing=0.0, first=0.7):
    """Return rows sorted by the first factor, with four variables to each factor."""
    rng, loadings = np.random.default_rng(0), np.kron(np.eye(factors), np.full((4, 1), 0.7))
    scores = rng.normal(size=(rows, factors))
    loadings[0, 0] = first
    values = scores[scores[:, 0].argsort()] @ loadings.T + 0.7 * rng.normal(size=(rows, len(loadings)))
    return np.where(rng.random(values.shape) < missing, np.nan, values)


def start(method, values, model, *, terms=1, units="each", seed=0, threads=1, **schedule):
    table = Table(values, np.ones((len(values), terms)), np.zeros(values.shape[1], np.intp))
    reduced = reduce_table(table)
    if method.wants_rows:
        reduced = Reduced(reduced.root[:0], 0, Cells.from_table(table), reduced.low, reduced.high)
    problem = prepare(reduced, units, method.wants_rows)
    return method.start(
        Job((problem,), model, Schedule(**schedule), Runner(threads), np.random.default_rng(seed))
    )


def invariants(draws):
    """Return the common covariances and the noise variances, which no rotation changes."""
    common = draws.loadings @ draws.loadings.mT
    return np.concatenate([common.reshape(*common.shape[:2], -1), draws.noise], axis=-1)


def assert_matches(draws, means, sds, mean_tolerance, sd_tolerance):
    np.testing.assert_allclose((draws.mean(axis=(0, 1)) - means) / sds, 0.0, atol=mean_tolerance)
    np.testing.assert_allclose(draws.std(axis=(0, 1)) / sds, 1.0, atol=sd_tolerance)


def assert_agree(draws, others, mean_tolerance=0.2, sd_tolerance=0.15):
    assert_matches(draws, others.mean(axis=(0, 1)), others.std(axis=(0, 1)), mean_tolerance, sd_tolerance)


@pytest.mark.parametrize("method", [Gibbs(), NUTS, bf.ADVI(50), bf.ADVI(250), bf.ADVI(rank=8)], ids=str)
def test_the_notebooks_reference_posterior(method):
    model = specify(2, OrderedDiagonal(), HalfNormal(), pooled=True, triangular=True)
    sampler = start(method, bf.datasets.make_notebook_data().data, model, terms=0, units="given")
    draws = sampler.draw()
    loadings = draws.loadings
    free = np.concatenate([loadings[..., 0], loadings[..., 1:, 1], np.sqrt(draws.noise[..., :1])], axis=-1)
    assert_matches(free, REFERENCE_MEANS, REFERENCE_SDS, 0.2, 0.15)
    assert not sampler.run.failures


@pytest.mark.parametrize("method", [NUTS, bf.ADVI()], ids=str)
def test_missing_cells_and_a_weak_first_variable_agree_with_gibbs(method):
    values, model = simulate(missing=0.2, first=0.05), specify(2, Normal(None))
    draws = start(method, values, model, chains=2).draw()
    assert_agree(invariants(draws), invariants(start(Gibbs(), values, model).draw()))
    assert draws.means.shape == (2, 1000, 8, 1)


@needs_nutpie
def test_the_jacobian_holds_where_the_prior_matters():
    values, model = simulate(rows=10)[:, 2:6], specify(3, Normal(0.5), HalfNormal(), pooled=True)
    draws = start(bf.NUTS(), values, model, chains=2, draws=2000).draw()
    assert_agree(invariants(draws), invariants(start(Gibbs(), values, model).draw()), 0.12)


def test_sorted_rows_give_one_posterior_at_any_batch_size():
    values, model = simulate(rows=20_000), specify(2, Normal())
    exact = invariants(start(bf.ADVI(), values, model).draw())
    for batch_size in (50, 500):
        sampler = start(bf.ADVI(batch_size), values, model)
        assert_agree(invariants(sampler.draw()), exact, 0.12, 0.08)
        assert sampler.run.batch_size == batch_size
        assert not sampler.run.failures


def test_the_elbo_rises_and_is_lower_for_a_smaller_family():
    values, model = simulate(), specify(2, Normal())
    full, low, diagonal = (start(bf.ADVI(rank=rank), values, model).run.elbo for rank in (None, 6, 0))
    assert full[:32].mean() < full[-1000:].mean()
    assert diagonal[-1000:].mean() < low[-1000:].mean() < full[-1000:].mean()


@pytest.mark.parametrize("steps", [1, 100])
def test_advi_warns_when_cut_short(steps):
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        model = bf.FactorAnalysis(2, method=bf.ADVI(max_steps=steps), random_state=0).fit(simulate())
    assert len(model.elbo_) == steps


def test_batches_of_complete_rows_give_the_count_and_indices_of_any_other_fit():
    batched, plain = (bf.FactorAnalysis(method=own, random_state=0) for own in (bf.ADVI(50), "gibbs"))
    indices = [model.fit(simulate()).fit_indices().loc["KMO"].iloc[0] for model in (batched, plain)]
    assert batched.n_components_ == plain.n_components_ == 2
    assert indices[0] == pytest.approx(indices[1])


def test_advi_says_when_the_posterior_is_far_from_normal():
    (failure,) = start(bf.ADVI(), simulate(rows=4), specify(2, Normal())).run.failures
    assert "far from normal" in failure


@pytest.mark.parametrize("method", [NUTS, bf.ADVI()], ids=str)
def test_a_seed_fixes_the_draws_on_any_number_of_threads(method):
    values, schedule = simulate(rows=3000, missing=0.3), {"chains": 2, "warmup": 20, "draws": 7, "thin": 2}
    one, two, other = (
        start(method, values, specify(1, Normal()), threads=threads, seed=seed, **schedule).draw().loadings
        for threads, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert one.shape == (2, 7, 8, 1)
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


@needs_nutpie
def test_nuts_extends_only_a_run_of_automatic_length():
    values, model = simulate(factors=1), specify(1, Normal())
    fixed, automatic = (start(bf.NUTS(), values, model, chains=1, draws=draws) for draws in (50, None))
    fixed.draw()
    automatic.draw()
    assert not fixed.extend(2.0, apart=None)
    assert automatic.extend(1.5, apart=None)
    assert automatic.draw().noise.shape == (1, 1000, 4)
    assert automatic.run.thin == 2


@pytest.mark.parametrize("method", [pytest.param("nuts", marks=needs_nutpie), "advi"])
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prior": "mgp"}, "'mgp' prior"),
        ({"ordinal": "all"}, "ordinal"),
        ({"lower_limits": {0: -1}}, "limit"),
    ],
)
def test_unsupported_models_are_refused(method, settings, cause):
    with pytest.raises(ValueError, match=f"{cause}.*method='gibbs'"):
        bf.FactorAnalysis(2, method=method, **settings).fit(simulate().round())


def test_a_missing_nutpie_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    with pytest.raises(ImportError, match=r'pip install "bayesfa\[nuts\]"'):
        bf.FactorAnalysis(2, method="nuts").fit(simulate())


@pytest.mark.parametrize("settings", [{"batch_size": 0}, {"rank": -1}, {"max_steps": 2.5}])
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        bf.ADVI(**settings)
