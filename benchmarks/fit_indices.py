"""Fit indices of true and wrong models over repeated data sets, for each kind of cell.

The population has three factors with four variables each, which load 0.5 to 0.8. The true model has three factors.
The slightly wrong one has three too, where the population has two pairs of correlated residuals as well, and the
other two have two factors. In the wrong one's population the third factor is weaker. In the very wrong one's all are
alike, so that it has several best fits.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import minimize

import bayesfa as bf
from benchmarks.accuracy import COVARIANCE, with_gaps
from benchmarks.adapters import lavaan

DOUBLETS = COVARIANCE.copy()
DOUBLETS[[2, 7, 3, 10], [7, 2, 10, 3]] += 0.17
WEAKER = np.outer(*[np.repeat([1.0, 1.0, 0.8], 4)] * 2) * (COVARIANCE - np.eye(12)) + np.eye(12)
MODELS = {
    "true": (COVARIANCE, 3),
    "slightly wrong": (DOUBLETS, 3),
    "very wrong": (COVARIANCE, 2),
    "wrong": (WEAKER, 2),
}
LAVAAN = {"binary": "ordinal", "five levels": "ordinal", "40% missing": "missing"}


def kinds(values, rng):
    return {
        "complete": (values, {}),
        "binary": (1.0 * (values > np.linspace(-0.8, 0.8, 12)[::-1]), {}),
        "five levels": (1.0 * np.digitize(values, [-1.2, -0.3, 0.4, 1.1]), {}),
        "censored": (np.maximum(values, -0.25), {"lower_limits": dict.fromkeys(range(12), -0.25)}),
        "40% missing": (np.where(rng.random(values.shape) < 0.4, np.nan, values), {}),
        "five levels, gaps that depend on an item": (
            with_gaps(1.0 * np.digitize(values, [-1.2, -0.5, 0, 1]) - 2, rng),
            {},
        ),
    }


def population_indices(covariance, factors):
    def implied(point):
        loadings = point[12:].reshape(12, factors)
        return loadings @ loadings.T + np.diag(np.exp(point[:12]))

    def discrepancy(point):
        ratio = np.linalg.solve(implied(point), covariance)
        return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - 12

    starts = np.random.default_rng(0).normal(0.0, 0.4, (5, 12 * factors + 12))
    best = min((minimize(discrepancy, start) for start in starts), key=lambda found: found.fun)
    df = ((12 - factors) ** 2 - 12 - factors) / 2
    srmr = np.sqrt(np.sum(np.tril(covariance - implied(best.x)) ** 2) / 78)
    cfi = 1.0 + best.fun / np.linalg.slogdet(covariance)[1]
    return pd.Series({"RMSEA": np.sqrt(max(best.fun, 0.0) / df), "SRMR": srmr, "CFI": cfi}).round(4)


def assess(seed, rows, truths, with_lavaan):
    rng, results = np.random.default_rng(seed), []
    for name, (covariance, factors) in MODELS.items():
        for kind, (data, options) in kinds(
            rng.multivariate_normal(np.zeros(12), covariance, rows), rng
        ).items():
            with warnings.catch_warnings(action="ignore"):  # the indices don't depend on the draws
                table = (
                    bf.FactorAnalysis(factors, chains=1, warmup=3, draws=4, **options).fit(data).fit_indices()
                )
            ends, estimate = table.loc[["RMSEA", "SRMR"]], table["estimate"]
            covered = (ends["lower"] <= truths[name][:2]) & (truths[name][:2] <= ends["upper"])
            row = {
                "model": name,
                "cells": kind,
                "RMSEA": estimate["RMSEA"],
                "CFI": estimate["CFI"],
                "PPP < 0.05": estimate["PPP"] < 0.05,
            }
            row |= {f"{index} covered": value for index, value in covered.items()}
            if with_lavaan and kind in LAVAAN and name != "true":
                theirs = lavaan.robust_indices(data, factors, LAVAAN[kind])
                row |= dict(
                    zip(
                        ("RMSEA less lavaan's", "CFI less lavaan's"),
                        estimate[["RMSEA", "CFI"]] - theirs,
                        strict=True,
                    )
                )
            results.append(row)
    return results


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_indices", description=__doc__)
    parser.add_argument("--data-sets", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--lavaan", type=int, default=0, help="how many of the data sets lavaan fits too")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    truths = {name: population_indices(*model) for name, model in MODELS.items()}
    print(pd.DataFrame(truths).to_string())
    work = (
        delayed(assess)(seed, arguments.rows, truths, seed < arguments.lavaan)
        for seed in range(arguments.data_sets)
    )
    groups = pd.DataFrame([row for own in Parallel(arguments.jobs)(work) for row in own]).groupby(
        ["model", "cells"], sort=False
    )
    print(groups.mean().round(3).to_string())
    if arguments.lavaan:
        print("The largest differences:")
        print(
            groups[["RMSEA less lavaan's", "CFI less lavaan's"]]
            .agg(lambda own: own.abs().max())
            .dropna()
            .round(3)
            .to_string()
        )


if __name__ == "__main__":
    main()
