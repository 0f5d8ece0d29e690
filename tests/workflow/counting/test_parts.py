import numpy as np
import pytest
from scipy.stats import truncnorm
from sklearn.decomposition import FactorAnalysis

from bayesfa.data.intervals import truncated_normal
from bayesfa.datasets import make_factor_data
from bayesfa.workflow.counting.evidence import log_bayes_factor, noise_eigenvalues, strength
from bayesfa.workflow.counting.nested import NestedFits, Sample


@pytest.mark.parametrize(("rows", "variables"), [(400, 15), (60, 200)])
def test_nested_fits_reach_the_maximum_likelihood(rows, variables):
    data = make_factor_data(rows, variables, 3, standardize=True, random_state=0).data
    reference = FactorAnalysis(3, tol=1e-6, svd_method="lapack").fit(data)
    fit = NestedFits(Sample(data.T, rows - 1), pooled=False)[3]
    np.testing.assert_allclose(fit.noise, reference.noise_variance_ / data.var(axis=0), rtol=0.05)


def test_strength_undoes_the_bias_of_a_sample_eigenvalue():
    assert strength((1 + 3.0) * (1 + 0.5 / 3.0), 0.5) == pytest.approx(3.0)
    assert strength(1.2, 0.25) == pytest.approx(0.5)


@pytest.mark.parametrize(("rows", "variables"), [(600, 150), (150, 600)])
def test_noise_eigenvalues_match_simulated_ones(rows, variables):
    data = np.random.default_rng(0).normal(size=(rows, variables))
    simulated = np.linalg.svd(data, compute_uv=False) ** 2 / rows
    np.testing.assert_allclose(noise_eigenvalues(variables, rows), simulated, rtol=0.08)


@pytest.mark.parametrize("signal", [1.0, 1.5, 3.0])
def test_bayes_factor_is_near_the_exact_one(signal):
    rows, variables = 400, 100
    data = np.random.default_rng(1).normal(size=(rows, variables))
    data[:, 0] *= np.sqrt(1.0 + signal)
    values = np.linalg.eigvalsh(data.T @ data / rows)
    # The mean over directions is a Bingham constant, which is an integral along a line in the complex plane.
    least = np.sqrt(variables / rows)
    strengths = np.geomspace(least, 20.0, 300)

    def log_constant(exponents):
        shifts = exponents.max() + np.geomspace(0.05, 400.0, 400)
        shift = shifts[np.argmin(shifts - 0.5 * np.log(shifts[:, None] - exponents).sum(axis=1))]
        line = shift + 1j * np.linspace(0.0, 80.0, 400)
        logs = line - 0.5 * np.log(line[:, None] - exponents).sum(axis=1)
        return logs[0].real + np.log(np.trapezoid(np.exp(logs - logs[0]).real))

    logs = np.array([log_constant(0.5 * rows * t / (1 + t) * values) for t in strengths])
    logs -= log_constant(0.0 * values) + 0.5 * rows * np.log1p(strengths)
    exact = logs.max() + np.log(np.trapezoid(np.exp(logs - logs.max()) * least / strengths**2, strengths))
    assert log_bayes_factor(values[-1], variables, rows) == pytest.approx(exact, abs=2.0, rel=0.05)


def test_truncated_moments_hold_far_into_the_tails():
    lower, upper = np.array([[-np.inf, -np.inf, 0.3, 12.0, -40.0], [np.inf, -1.0, 0.9, np.inf, -39.0]])
    mean, information = truncated_normal(lower, upper)
    np.testing.assert_allclose(mean, truncnorm.mean(lower, upper), atol=1e-8)
    np.testing.assert_allclose(information, 1.0 - truncnorm.var(lower, upper), atol=1e-5)
