from dataclasses import replace
from operator import itemgetter

import numpy as np
import pytest
from simulated import specify

from bayesfa import datasets
from bayesfa.data.problem import prepare
from bayesfa.data.reduction import reduce_table
from bayesfa.data.table import Table
from bayesfa.kernels.threads import Runner
from bayesfa.model.spec import NoiseSpec, OutcomeSpec
from bayesfa.priors import MGP, InverseGamma
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.gibbs.mixture import record_mixture
from bayesfa.samplers.method import Job, Schedule
from bayesfa.workflow.targeting.curve import bootstrap_support
from bayesfa.workflow.targeting.grid import default_grid, neighbours
from bayesfa.workflow.targeting.pilot import run_pilot
from bayesfa.workflow.targeting.selection import stratify
from bayesfa.workflow.targeting.starts import component_start, outcome_start


def problem_of(*columns):
    values = np.column_stack(columns)
    table = Table(values, np.ones((len(values), 1)), np.zeros(values.shape[1], dtype=np.intp))
    return prepare(reduce_table(table), "each")


def silent(steps):
    pass


@pytest.fixture(scope="module")
def example():
    data = datasets.make_two_factor_example(2000, random_state=0)
    return problem_of(data.data, data.target)


@pytest.mark.parametrize(("variance", "winner"), [(0.02, outcome_start), (0.09, component_start)])
def test_mass_favours_the_outcomes_factor_only_under_the_jump(example, variance, winner):
    rng, model, masses = np.random.default_rng(0), specify(1, MGP(), outcome_variance=variance), {}
    for start in (component_start, outcome_start):
        chain = Chain(example, model, start(example, model, rng), rng)
        chain.warm_up(60, silent)
        draws = chain.run(30)
        assert (abs(draws.loadings[:, -1].mean()) > 0.5) == (start is outcome_start)
        masses[start] = chain.log_mass(draws)
    assert max(masses, key=masses.get) is winner


def test_a_mixture_matches_its_parts(example):
    rng, model = np.random.default_rng(0), specify(2, MGP(), outcome_variance=0.1)
    variances, start = np.array([0.1, 0.6]), outcome_start(example, model, rng)
    chain = Chain(example, model, start, rng)
    out = replace(chain.allocate(1, 800).map(itemgetter(0)), component=np.empty(800, np.intp))
    chain.warm_up(100, silent)
    record_mixture(chain, OutcomeSpec(tuple(variances), (0.25, 0.75)), out, 3, silent)
    low = np.isclose(out.noise[:, -1], 0.1)
    assert low.tolist() == (out.component == 0).tolist() == [True] * 100 + [False] * 600 + [True] * 100
    for variance, own in zip(variances, (low, ~low), strict=True):
        single = Chain(example, model.with_outcome_variance(variance), start, rng)
        single.warm_up(100, silent)
        ours, wanted = out.loadings[own, -1], single.run(400, 3).loadings[:, -1]
        assert np.square(ours).sum(axis=1).mean() == pytest.approx(
            np.square(wanted).sum(axis=1).mean(), abs=0.01
        )


def test_support_is_the_power_of_the_error_when_every_row_agrees():
    squares = np.outer([1.0, 1.1, 2.0], np.arange(1.0, 21.0))
    wanted = np.array([1.0, 1.1, 2.0]) ** -10.0
    np.testing.assert_allclose(
        bootstrap_support(squares, 20, np.random.default_rng(0)), wanted / wanted.sum()
    )


def test_support_doubts_a_lead_that_rests_on_one_row():
    squares = np.ones((2, 200))
    squares[0, 0], squares[1, 1] = 30.0, 40.0
    assert 0.5 < bootstrap_support(squares, 200, np.random.default_rng(0))[0] < 0.7


def test_strata_keep_the_weights_to_a_twentieth():
    weights = np.random.default_rng(0).dirichlet(np.full(12, 0.5))
    assert stratify(weights).sum() == pytest.approx(1.0)
    assert np.abs(stratify(weights) - weights).max() <= 0.05


def test_the_grid_reaches_lower_for_a_well_determined_outcome(example):
    assert default_grid(example, True, 0.5).values[[0, -1]].tolist() == [0.01, 1.0]
    assert default_grid(example, True, 1e-4).values[0] < 1e-4


def test_only_close_values_share_draws():
    np.testing.assert_allclose(neighbours(np.array([1e-4, 1e-3, 0.5, 0.9])), np.eye(4), atol=1e-9)
    assert neighbours(np.linspace(0.01, 1, 100))[50].max() < 0.2


def test_the_noise_prior_follows_each_variables_residual_variance(example):
    truth = datasets.make_two_factor_example(10).covariance
    wanted = 1.0 / (np.linalg.inv(truth).diagonal() * truth.diagonal())
    np.testing.assert_allclose(example.unexplained_shares, wanted, rtol=0.15)
    given = NoiseSpec(InverseGamma(1.0, 0.3))
    assert given.guided(example) is given


@pytest.mark.parametrize(
    ("factors", "most", "least", "greatest"), [(1, 29, 3, 8), (10, 29, 11, 18), (10, 5, 5, 5)]
)
def test_columns_grow_until_some_are_idle(factors, most, least, greatest):
    rng = np.random.default_rng(0)
    problem = problem_of(
        rng.normal(size=(600, factors)) @ rng.normal(size=(factors, 30)) + rng.normal(size=(600, 30))
    )
    job = Job(
        (problem,), replace(specify(0, MGP()), noise=NoiseSpec().guided(problem)), Schedule(), Runner(), rng
    )
    assert least <= run_pilot(job, most).columns <= greatest
