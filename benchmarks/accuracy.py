"""Bias and interval coverage over repeated data sets, beside the usual shortcuts for incomplete data.

Each data set has three factors correlated 0.3, with four variables each that load 0.5 to 0.8. Bias is the mean
error of those twelve loadings. Coverage is that of 95% intervals for all 36 oblimin loadings.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import bayesfa as bf

LOADINGS = np.kron(np.eye(3), [[0.8], [0.7], [0.6], [0.5]])
COVARIANCE = LOADINGS @ (0.3 + 0.7 * np.eye(3)) @ LOADINGS.T
np.fill_diagonal(COVARIANCE, 1.0)
UNITS = np.geomspace(0.1, 100.0, 12)
CENSORED = [0, 1, 4, 5, 8, 9]


def with_gaps(values, rng):
    """Lose 30% of the cells, more of them where the first variable, which is kept, is high."""
    chance = np.where(values[:, :1] > 0, 0.5, 0.155) * (np.arange(12) > 0)
    return np.where(rng.random(values.shape) < chance, np.nan, values)


def substituted(values):
    """Exponentiate, and put limit / sqrt(2) in the half of some columns that lies under a limit of one."""
    return np.where(np.isin(np.arange(12), CENSORED) & (values < 0), 0.5**0.5, np.exp(values))


def cases(values, rng):
    gaps, items, exposures = with_gaps(values, rng), np.digitize(values, [0.3, 0.9, 1.5]), substituted(values)
    logged = {"log_transform": "all"}
    return {
        ("complete", "modelled"): (values * UNITS, {}),
        ("30% missing at random", "modelled"): (gaps, {}),
        ("30% missing at random", "listwise deletion"): (gaps[~np.isnan(gaps).any(axis=1)], {}),
        ("skewed four-level items", "modelled"): (items, {}),
        ("skewed four-level items", "as continuous"): (items, {"ordinal": None}),
        ("half censored", "modelled"): (exposures, logged | {"lower_limits": dict.fromkeys(CENSORED, 1.0)}),
        ("half censored", "limit / sqrt(2)"): (exposures, logged),
    }


def covers(draws, truth):
    low, high = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
    return np.mean((low <= truth) & (truth <= high))


def covariance_draws(model, variables=slice(None)):
    draws = model.idata_.posterior.isel(feature=variables)
    components = draws["components"].values
    common = components.mT @ draws["factor_correlations"].values @ components
    return common + draws["noise_variance"].values[..., None] * np.eye(common.shape[-1])


def fit(data, factors, seed, **options):
    with warnings.catch_warnings(action="ignore"):
        return bf.FactorAnalysis(factors, chains=2, draws=500, random_state=seed, **options).fit(data)


def assess(seed, rows):
    rng, results = np.random.default_rng(seed), []
    for key, (data, options) in cases(rng.multivariate_normal(np.zeros(12), COVARIANCE, rows), rng).items():
        model = fit(data, 3, seed, **options)
        products = LOADINGS.T @ model.loadings_.to_numpy()
        order = linear_sum_assignment(-np.abs(products))[1]
        draws = model.idata_.posterior["loadings"].values[..., order] * np.sign(products[range(3), order])
        error = (draws.mean(axis=(0, 1)) - LOADINGS)[LOADINGS > 0]
        units = UNITS if key[0] == "complete" else np.ones(12)
        covered = covers(covariance_draws(model), COVARIANCE * np.outer(units, units))
        results.append((*key, error.mean(), np.sqrt(np.mean(error**2)), covers(draws, LOADINGS), covered))
    return results


def assess_wide(seed):
    truth = bf.datasets.make_factor_data(200, 1000, 10, sparsity=0.7, random_state=seed)
    covariance = truth.loadings[:60] @ truth.loadings[:60].T + np.diag(truth.noise_variance[:60])
    return covers(covariance_draws(fit(truth.data, 10, seed), slice(60)), covariance)


def assess_imputation(path):
    whole = pd.read_csv(path).loc[:, "A1":"O5"].dropna().to_numpy(dtype=float)
    hidden = np.random.default_rng(0).random(whole.shape) < 0.1
    data = np.where(hidden, np.nan, whole)
    print(
        f"IterativeImputer: RMSE {np.sqrt(np.mean((IterativeImputer().fit_transform(data) - whole)[hidden] ** 2)):.3f}"
    )
    for options in ({}, {"n_components": 10}):
        model = bf.FactorAnalysis(random_state=0, **options).fit(data)
        error = np.sqrt(np.mean((model.impute(data) - whole)[hidden] ** 2))
        tables = np.array(model.impute(data, n_imputations=200))[None, :, hidden]
        print(
            f"{options}, {model.n_components_} factors: RMSE {error:.3f}, coverage {covers(tables, whole[hidden]):.3f}"
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--data-sets", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--data", type=Path, help="folder with classic/bfi.csv, to check imputation too")
    arguments, parallel = parser.parse_args(), Parallel(n_jobs=-1)
    results = parallel(delayed(assess)(seed, arguments.rows) for seed in range(arguments.data_sets))
    columns = ["data", "treatment", "bias", "rmse", "coverage", "covariance coverage"]
    table = pd.DataFrame([row for own in results for row in own], columns=columns)
    print(table.groupby(columns[:2], sort=False).mean().round(3).to_string())
    wide = parallel(delayed(assess_wide)(seed) for seed in range(max(arguments.data_sets // 10, 1)))
    print(f"200 x 1000 with 10 factors: covariance coverage {np.mean(wide):.3f}")
    if arguments.data:
        assess_imputation(arguments.data / "classic/bfi.csv")


if __name__ == "__main__":
    main()
