import numpy as np
import pytest
from scipy.stats import truncnorm
from sklearn.decomposition import FactorAnalysis

from bayesfa.data.cells import truncated_moments
from bayesfa.datasets import make_factor_data
from bayesfa.workflow.counting.eigenvalues import (
    critical_eigenvalue,
    log_standard_error,
    noise_eigenvalues,
    strength,
)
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


def largest_eigenvalues(rows, variables, signal, count):
    data = np.random.default_rng(0).normal(size=(count, rows, variables))
    data[:, :, 0] *= np.sqrt(1.0 + signal)
    return np.linalg.svd(data, compute_uv=False)[:, 0] ** 2 / rows


@pytest.mark.parametrize(("rows", "variables"), [(100, 10), (15, 60)])
def test_noise_passes_the_critical_eigenvalue_at_the_stated_rate(rows, variables):
    passed = largest_eigenvalues(rows, variables, 0.0, 4000) > critical_eigenvalue(variables, rows)
    assert passed.mean() == pytest.approx(0.025, abs=0.008)


@pytest.mark.parametrize(("rows", "variables"), [(200, 15), (30, 90)])
@pytest.mark.parametrize("signal", [0.0, 1.0, 10.0])
def test_standard_error_matches_simulated_eigenvalues(rows, variables, signal):
    values = largest_eigenvalues(rows, variables, signal, 500)
    stated = log_standard_error(np.median(values), variables, rows)
    assert stated == pytest.approx(np.log(values).std(), rel=0.25)


@pytest.mark.parametrize(("rows", "variables", "tolerance"), [(400, 15, 1e-9), (60, 200, 0.01)])
def test_principal_axes_are_eigenvalues_of_the_reduced_correlations(rows, variables, tolerance):
    data = make_factor_data(rows, variables, 3, standardize=True, random_state=0).data
    fits = NestedFits(Sample(data.T, rows - 1), pooled=False)
    noise = fits[2].noise
    exact = np.linalg.eigvalsh(np.corrcoef(data.T) - np.diag(noise))[-3]
    assert fits.principal_axis(noise, 2) == pytest.approx(exact, rel=tolerance)


def test_truncated_moments_hold_far_into_the_tails():
    lower, upper = np.array([[-np.inf, -np.inf, 0.3, 12.0, -40.0], [np.inf, -1.0, 0.9, np.inf, -39.0]])
    mean, information = truncated_moments(lower, upper)
    np.testing.assert_allclose(mean, truncnorm.mean(lower, upper), atol=1e-8)
    np.testing.assert_allclose(information, 1.0 - truncnorm.var(lower, upper), atol=1e-5)
