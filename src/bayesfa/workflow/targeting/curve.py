"""The cross-validated error along the grid, and how far it favours each value."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from bayesfa.arrays import Floats
from bayesfa.dialect import setting
from bayesfa.samplers.method import Job
from bayesfa.workflow.targeting.folds import Fold
from bayesfa.workflow.targeting.walk import Errors, Walk, fold_errors

_RESAMPLES = 400
_LEAST_OWN = 0.25  # of the error; the rest may be put down to latent cells


@dataclass(frozen=True)
class Curve:
    """Arrays with an entry for each grid value. Errors are in the outcome's units.

    Attributes
    ----------
    mse, mse_se
        The mean squared error of held-out rows, and its standard error.
    support
        Weights in proportion to mse^(-n / 2), averaged over a Bayesian bootstrap.
    expected, latent_variance
        The mean squared error that the model's own predictive variance implies, in two parts: that of exact
        predictors, and what latent cells add, which is one number.
    """

    mse: Floats
    mse_se: Floats
    support: Floats
    expected: Floats
    latent_variance: float

    def calibration(self, weights: Floats) -> float:
        """Return the factor that brings the first part of the expected error into line with the measured one."""
        mse = weights @ self.mse
        return float(max(mse - self.latent_variance, _LEAST_OWN * mse) / (weights @ self.expected))


def cross_validate(job: Job, walk: Walk, folds: list[Fold]) -> Curve:
    """Walk every fold along the grid."""
    tasks = list(zip(folds, job.rng.spawn(len(folds)), strict=True))
    results = job.runner.map(partial(fold_errors, walk), tasks, "Cross-validating", len(folds) * walk.sweeps)
    scored = [(fold, errors) for fold, errors in zip(folds, results, strict=True) if errors is not None]
    if not scored:
        raise ValueError(
            "There are too few samples to cross-validate: no fold has a held-out outcome and training rows in "
            f"which the outcome varies. Use {setting('outcome_variance', 'sampled')}, or a number."
        )
    squares, counts, rows = _by_unit(scored)
    mse = squares.sum(axis=1) / counts.sum()
    spread = np.square(squares - np.outer(mse, counts)).sum(axis=1) * len(counts) / max(len(counts) - 1, 1)
    expected = np.sum([errors.expected for _, errors in scored], axis=0) / counts.sum()
    support = bootstrap_support(squares, min(rows, job.problem.residual_df), job.rng)
    latent_variance = float(sum(errors.latent_variance for _, errors in scored) / counts.sum())
    return Curve(mse, np.sqrt(spread) / counts.sum(), support, expected, latent_variance)


def bootstrap_support(squares: Floats, rows: float, rng: Generator) -> Floats:
    """Average the weights mse^(-rows / 2) over random reweightings of the units in `squares` (grid, units)."""
    mse = squares @ rng.standard_exponential((squares.shape[1], _RESAMPLES))
    return np.asarray(softmax(-0.5 * rows * np.log(np.maximum(mse, 1e-300)), axis=0).mean(axis=1))


def _by_unit(scored: list[tuple[Fold, Errors]]) -> tuple[Floats, Floats, float]:
    """Total the squared errors by row or, failing that, by fold. Also count each unit's errors, and the rows."""
    places = [fold.rows for fold, _ in scored if fold.rows is not None]
    if not places:
        counts = np.array([fold.count for fold, _ in scored], dtype=float)
        return np.column_stack([errors.squares.sum(axis=1) for _, errors in scored]), counts, counts.sum()
    # Repeated splits hold a row out more than once, which is no new evidence.
    owners = np.unique(np.concatenate(places), return_inverse=True)[1]
    squares = np.hstack([errors.squares for _, errors in scored])
    counts = np.bincount(owners).astype(float)
    return np.array([np.bincount(owners, own) for own in squares]), counts, len(counts)
