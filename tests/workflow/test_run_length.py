"""How a run grows, when it gives up, and what it says about modes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, stats
from simulated import base, specify

import bayesfa as bf
from bayesfa.data.learning import learn_schema
from bayesfa.data.problem import prepare
from bayesfa.data.reduction import reduce_covariance, reduce_table
from bayesfa.data.roles import Roles
from bayesfa.kernels.threads import Runner
from bayesfa.posterior.diagnostics import diagnose, watch, within_components
from bayesfa.priors import InverseGamma, MatrixT, Normal
from bayesfa.samplers.gibbs.driver import Gibbs, GibbsSampler
from bayesfa.samplers.gibbs.modes import mode_mass
from bayesfa.samplers.method import Job, Schedule
from bayesfa.samplers.starts import Point
from bayesfa.workflow.gathering import Gathering


def job_of(reduced, spec, **schedule):
    return Job((prepare(reduced, "given"),), spec, Schedule(**schedule), Runner(), np.random.default_rng(0))


def blocks(*pairs):
    """Uncorrelated blocks of equally correlated variables, of which one factor can serve only one."""
    return linalg.block_diag(
        *(np.full((size, size), value) + (1 - value) * np.eye(size) for size, value in pairs)
    )


def in_block(size, first):
    loadings = np.where((np.arange(size) < first[1]) == first[0], 0.75, 0.0)
    return Point(loadings[:, None], 1.0 - loadings**2, np.eye(1))


def test_a_longer_run_keeps_its_draws_and_thins_them_evenly():
    sampler = Gibbs().start(
        job_of(reduce_table(learn_schema(base(), Roles()).encode(base())), specify(3, MatrixT()))
    )
    gathering = Gathering(sampler)
    first, warmup = gathering.add("noise", sampler.draw().noise), sampler.run.warmup
    assert sampler.extend(1.2, None)
    second = gathering.add("noise", sampler.draw().noise)
    assert 1000 < second.shape[1] < 1500
    assert_array_equal(second[:, :1000], first)
    assert sampler.extend(3.0, None)
    kept = second[:, ::-3][:, ::-1]
    assert_array_equal(gathering.add("noise", sampler.draw().noise)[:, : kept.shape[1]], kept)
    assert (sampler.run.warmup, sampler.run.thin) == (warmup, 9)
    assert not sampler.extend(100.0, None)


def test_a_variable_that_was_hardly_seen_is_named_as_the_cause():
    data = base(3000)
    data.loc[2:, "v5"] = np.nan
    with pytest.warns(bf.ConvergenceWarning, match="too little about 'v5'.* only 2 of its 3,000"):
        model = bf.FactorAnalysis(3, random_state=0).fit(data)
    assert model.fit_.run.warmup + model.fit_.run.thin * model.fit_.posterior.n_draws / 4 < 40_000


def test_forms_that_no_row_links_are_refused_by_name():
    data = base(200)
    data.iloc[:100, :5] = data.iloc[100:, 5:] = np.nan
    with pytest.raises(ValueError, match=r"'v0', .*'v4' and one of 'v5', .* never seen together"):
        bf.FactorAnalysis().fit(data)


def laplace_mass(matrix, rows, start):
    """The log mass of a mode under N(0, 1) loadings and InverseGamma(1, 0.3) noise."""

    def loss(point):
        loadings, logs = np.split(point, 2)
        covariance = np.outer(loadings, loadings) + np.diag(np.exp(logs))
        deviance = np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, matrix))
        return 0.5 * (rows - 1) * deviance + 0.5 * loadings @ loadings + np.sum(logs + 0.3 * np.exp(-logs))

    peak = optimize.minimize(loss, np.r_[start.loadings[:, 0], np.log(start.noise)])
    steps = 1e-3 * np.eye(len(peak.x))
    curvature = [
        [
            loss(peak.x + a + b) - loss(peak.x + a - b) - loss(peak.x - a + b) + loss(peak.x - a - b)
            for a in steps
        ]
        for b in steps
    ]
    return -peak.fun - 0.5 * np.linalg.slogdet(np.array(curvature) / 4e-6)[1]


@pytest.mark.parametrize(
    "pairs", [[(4, 0.6), (4, 0.6)], [(4, 0.6), (4, 0.598)], [(3, 0.7), (6, 0.435)], [(3, 0.7), (6, 0.45)]]
)
def test_modes_are_weighed_to_within_their_error(pairs):
    matrix = blocks(*pairs)
    starts = [in_block(len(matrix), (own, pairs[0][0])) for own in (True, False)]
    job = job_of(
        reduce_covariance(matrix, 1000, None, Roles())[1],
        specify(1, Normal(), InverseGamma(1, 0.3)),
        chains=2,
    )
    sampler = GibbsSampler(job, starts)
    sampler.draw()
    first, second = (mode_mass(chain, lambda steps: None)[0] for chain in sampler.chains)
    assert first - second == pytest.approx(
        laplace_mass(matrix, 1000, starts[0]) - laplace_mass(matrix, 1000, starts[1]), abs=1.0
    )


def test_a_chain_in_a_minor_mode_is_restarted_in_warm_up_and_that_is_recorded():
    job = job_of(
        reduce_covariance(blocks((4, 0.65), (4, 0.55)), 2000, None, Roles())[1], specify(1, Normal())
    )
    sampler = GibbsSampler(job, [in_block(8, (own, 4)) for own in (True, False, True, True)])
    sweeps = sampler.draw().noise.shape[1] * sampler.run.thin
    assert sampler.extend(50.0, np.array([False, True, False, False]))
    assert (np.abs(sampler.draw().loadings[:, :, 0]) > 0.6).all()
    assert (sampler.run.restarts, sampler.run.rival_odds) == (1, None)
    assert sampler.run.warmup > sweeps


def test_a_rival_is_reported_and_can_be_had(tmp_path):
    def solve(solution):
        with pytest.warns(bf.ConvergenceWarning, match="several modes.*other `solution`"):
            return bf.FactorAnalysis(1, solution=solution, random_state=0).fit_covariance(
                blocks((4, 0.6), (4, 0.6)), 2000
            )

    best, rival = solve(1), solve(2)
    assert best.diagnostics_.several_modes
    assert best.diagnostics_.max_rhat < 1.01
    assert not best.diagnostics_.converged
    assert_allclose(np.sort(best.loadings_["F1"]), [0.0] * 4 + [0.6**0.5] * 4, atol=0.03)
    assert_allclose(best.loadings_ + rival.loadings_, 0.6**0.5, atol=0.03)
    best.save(tmp_path / "fit.nc")
    bf.load(tmp_path / "fit.nc").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<strong>Another solution fits about as well." in page
    assert "During warm-up they were all brought to one" in page
    with pytest.raises(ValueError, match="found none"):
        bf.FactorAnalysis(3, solution=2, random_state=0).fit(base())


@pytest.mark.parametrize("seed", range(8))
def test_a_rival_of_equal_mass_is_found_with_any_seed(seed):
    with pytest.warns(bf.ConvergenceWarning, match="several modes"):
        bf.FactorAnalysis(1, random_state=seed).fit_covariance(blocks((4, 0.6), (4, 0.6)), 2000)


def test_a_mixtures_slow_chain_is_not_hidden_by_its_components():
    rng, component = np.random.default_rng(0), np.tile(np.repeat([0, 1, 0], [250, 500, 250]), (4, 1))
    quick = rng.normal(size=(4, 1000, 1))
    for wander, converged in ((0.0, True), (0.2, False)):
        draws = 10.0 * component[..., None] + quick + wander * rng.normal(size=quick.shape).cumsum(axis=1)
        assert (
            diagnose([within_components(watch("x", draws, ["a"]), component)], [])[0].converged == converged
        )


@pytest.mark.parametrize("kind", ["complete", "missing and censored", "ordinal"])
def test_simulation_based_calibration(kind):
    """The truth's rank among the draws of `fit` is uniform, over data sets drawn from the prior."""
    rng, ranks = np.random.default_rng(0), []
    options = {"prior": Normal(0.7), "noise_prior": InverseGamma(4.0, 2.0), "center": False, "scale": False}
    while len(ranks) < 100:
        loadings, noise = rng.normal(0.0, 0.7, (5, 1)), 2.0 / rng.gamma(4.0, size=5)
        noise[:2] = 0.5 if kind == "ordinal" else noise[:2]
        data, limits = rng.normal(size=(30, 1)) @ loadings.T + np.sqrt(noise) * rng.normal(size=(30, 5)), None
        spread = np.sqrt(loadings[:, 0] ** 2 + noise)
        if kind == "ordinal":
            cuts = np.sort(rng.normal(0.0, 3.0, (2, 2)), axis=1)
            data[:, :2] = (data[:, :2, None] > cuts).sum(axis=2)
            if (
                min(len(set(column)) for column in data.T) < 3
            ):  # selecting by the data leaves the ranks uniform
                continue
            loadings[:2], noise[:2] = loadings[:2] / spread[:2, None], noise[:2] / spread[:2] ** 2
        elif kind != "complete":
            data[:, 0], limits = np.maximum(data[:, 0], 0.0), {0: 0.0}
            data[:, 1:][rng.random((30, 4)) < 0.3] = np.nan
        model = bf.FactorAnalysis(
            1, lower_limits=limits, chains=2, n_jobs=1, random_state=rng, **options
        ).fit(data)
        drawn = model.fit_.posterior.spaced(1000)
        shares = [
            *(drawn.noise < noise).mean(axis=0),
            *((drawn.loadings * drawn.loadings[:, :1]) < loadings * loadings[0]).mean(axis=0)[:, 0],
        ]
        ranks.append(
            shares
            + (
                [*(drawn.thresholds < (cuts / spread[:2, None]).ravel()).mean(axis=0)]
                if kind == "ordinal"
                else []
            )
        )
    for column in np.transpose(ranks):
        assert stats.kstest(column, "uniform").pvalue > 0.001
    assert np.mean(np.abs(np.array(ranks) - 0.5) < 0.45) == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize(
    "model",
    [
        bf.FactorAnalysis(3),
        bf.FactorAnalysis(3, rotation=None),
        bf.FactorAnalysis(3, identification="triangular"),
        bf.SparseFactorAnalysis(3),
    ],
    ids=repr,
)
def test_later_rounds_join_draws_that_were_already_oriented(model, monkeypatch):
    rows = base().iloc[:, np.arange(12).reshape(3, 4).T.ravel()]  # a marker of each factor comes first
    once = model.set_params(random_state=0).fit(rows).fit_.posterior
    monkeypatch.setattr("bayesfa.posterior.diagnostics.MIN_ESS", 1.3 * model.diagnostics_.min_ess)
    longer = model.fit(rows).fit_.posterior
    assert longer.n_draws > once.n_draws
    kept = once.loadings.shape[1]
    np.testing.assert_allclose(longer.communalities[:, :kept], once.communalities, atol=1e-9)
    np.testing.assert_allclose(longer.communalities + longer.uniquenesses, 1.0)
    for draws in (longer.loadings, longer.factor_correlations):
        np.testing.assert_allclose(draws[:, :kept].mean((0, 1)), draws[:, kept:].mean((0, 1)), atol=0.02)
    if longer.included is not None:
        assert longer.included[np.abs(longer.loadings) > 0.6].mean() > 0.999  # the spike has heavy tails
