"""What the scripts for Palmer and Dunson's (2025) TEB-FAR paper share."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV

import bayesfa as bf

PAPER_GRID = np.linspace(0.01, 1, 100)
PAPER_NOISE = bf.priors.InverseGamma(1, 0.3)

# The paper's data are standardized beforehand, and its models have no intercept. Its outliers are real.
UNSCALED = {"center": False, "scale": False, "keep_codes": True}
# Predictions need neither aligned loadings nor a run long enough for them.
BRIEF = {"identification": None, "chains": 2, "warmup": 150, "draws": 1000, "thin": 3}


def options(description, data=True):
    """Return a parser with the options that all the scripts take."""
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("--data", type=Path, required=True, help="a folder with nhanes/ in it")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "output", help="for the results")
    parser.add_argument("--jobs", type=int, default=None, help="threads")
    return parser


def start(parser):
    """Read the options, and get ready to write."""
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    pd.set_option("display.width", 200, "display.max_columns", 30, "display.max_rows", 200)
    return arguments


def nhanes(folder):
    """Return the paper's standardized log metabolites and BMI."""
    sample = bf.datasets.fetch_nhanes(folder / "nhanes" / "raw")
    return sample.data, sample.target


def nhanes_splits(folder, sizes, count):
    """Yield (ntrain, seed, training, test), where the last two are (X, y), for the paper's first few splits."""
    X, y = (np.asarray(part) for part in nhanes(folder))
    splits = pd.read_csv(folder / "nhanes" / "nhanes_2017_2018_paper_splits.csv")
    for row in splits[splits.ntrain.isin(sizes) & (splits.seed <= count)].sort_values("seed").itertuples():
        training = np.isin(np.arange(len(y)), np.array(row.train_rows.split(), dtype=int))
        yield row.ntrain, row.seed, (X[training], y[training]), (X[~training], y[~training])


def fit_briefly(training, **settings):
    """Fit with a run that is too short for the convergence checks, and so without their warning."""
    with warnings.catch_warnings(action="ignore", category=bf.ConvergenceWarning):
        return bf.FactorRegression(**(BRIEF | settings)).fit(*training)


def factor_models(training, **settings):
    """Return the three kinds of fit. "cv" takes the best value on the curve that "average" has already traced."""
    average = fit_briefly(training, outcome_variance="average", **settings)
    curve, same = average.cv_results_, settings | {"n_components": average.n_components_}
    best = curve.outcome_variance[curve.mse.idxmin()]
    return {
        "average": average,
        "cv": fit_briefly(training, outcome_variance=best, **same),
        "sampled": fit_briefly(training, outcome_variance="sampled", **same),
    }


def linear_models(training):
    """Return lasso tuned by ten folds, ridge tuned by leaving one row out, and least squares."""
    models = {
        "lasso": LassoCV(alphas=np.geomspace(1e-3, 1, 20), cv=10, fit_intercept=False, tol=1e-3),
        "ridge": RidgeCV(np.geomspace(1e-2, 1e6, 60), fit_intercept=False),
        "ols": LinearRegression(fit_intercept=False),
    }
    with warnings.catch_warnings(action="ignore", category=bf.ConvergenceWarning):
        return {name: model.fit(*training) for name, model in models.items()}


def squared_error(model, rows):
    """Return the mean squared error on some (X, y)."""
    return float(np.mean((rows[1] - model.predict(rows[0])) ** 2))
