"""Small data sets with a known truth, and settings for fits that needn't be long."""

import numpy as np
import pandas as pd

from bayesfa.model.spec import LoadingPattern, ModelSpec, NoiseSpec

QUICK = {"chains": 2, "warmup": 100, "draws": 200, "random_state": 0}

BASE_LOADINGS = 0.7 * np.repeat(np.eye(3), 4, axis=0)


def specify(
    factors, prior, noise_prior=None, *, pooled=False, triangular=False, outcome_variance=None, **others
):
    """A specification from flat options."""
    noise = NoiseSpec(noise_prior, pooled, others.pop("noise_unit", "working"))
    spec = ModelSpec(LoadingPattern(factors, triangular), prior, noise, **others)
    return spec if outcome_variance is None else spec.with_outcome_variance(outcome_variance)


def from_loadings(loadings, rows=500, correlations=None, seed=0):
    """Rows with unit variances and these standardized loadings."""
    rng = np.random.default_rng(seed)
    correlations = np.eye(loadings.shape[1]) if correlations is None else correlations
    covariance = loadings @ correlations @ loadings.T
    np.fill_diagonal(covariance, 1.0)
    values = rng.multivariate_normal(np.zeros(len(loadings)), covariance, rows, method="cholesky")
    return pd.DataFrame(values, columns=[f"v{j}" for j in range(len(loadings))])


def base(rows=500, seed=0):
    """Three factors with four variables each."""
    return from_loadings(BASE_LOADINGS, rows, seed=seed)


def matched(estimate, truth):
    """Reorder and flip the columns of an estimate to face the truth's."""
    products = np.asarray(truth).T @ np.asarray(estimate)
    order = np.abs(products).argmax(axis=1)
    assert len(set(order)) == len(order)
    return np.asarray(estimate)[:, order] * np.sign(products[np.arange(len(order)), order])


def questionnaire(rows=200, seed=0):
    """Eight five-point items on two uncorrelated factors."""
    rng = np.random.default_rng(seed)
    latent = 0.75 * rng.normal(size=(rows, 2)).repeat(4, axis=1) + 0.66 * rng.normal(size=(rows, 8))
    names = [f"{scale}{number}" for scale in "AB" for number in range(1, 5)]
    return pd.DataFrame(np.digitize(latent, [-1.3, -0.45, 0.45, 1.3]) + 1, columns=names)
