"""How far the population's covariance lies from a model, whatever kinds of cell the sample has.

What a model leaves of the sample covariance is part misfit and part sampling error. Replicates of that error, passed
through the same fit, say how much it would leave by itself and how much that varies. The rest estimates the misfit.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chndtr, chndtrinc, gammaincinv, ndtri

from bayesfa.arrays import Floats
from bayesfa.posterior.structure import Structure

ROWS = ("SRMR", "RMSEA", "CFI", "TLI", "PPP", "KMO", "Bartlett chi-square", "Bartlett df", "Bartlett p")

_SINGULAR = 1e-10  # the smallest eigenvalue of a correlation matrix that can be inverted
_MOST_REPLICATES, _REPLICATE_VALUES = 400, 2e6
_LARGEST_NONCENTRALITY = 1e6  # beyond it the distribution is normal, and slow to compute

# For each index, its limit for a good fit, its limit for an acceptable one, and which way is worse.
CUTOFFS = {
    "SRMR": (0.08, 0.10, 1),
    "RMSEA": (0.06, 0.08, 1),
    "CFI": (0.95, 0.90, -1),
    "TLI": (0.95, 0.90, -1),
}


@dataclass(frozen=True)
class Chance:
    """The mean and variance that sampling error alone gives a sum of squares."""

    mean: float
    variance: float

    @classmethod
    def of(cls, replicates: Floats) -> "Chance":
        """Estimate them from rows of errors. Neighbours may be correlated, so only distant pairs are multiplied."""
        products = replicates @ replicates.T
        distant = products[np.triu_indices(len(products), max(len(products) // 8, 1))]
        return cls(float(products.diagonal().mean()), 2.0 * float(np.mean(distant**2)))

    @property
    def scale(self) -> float:
        """It is close to this times a chi-square, with `df` degrees of freedom."""
        return max(0.5 * self.variance / max(self.mean, 1e-300), 1e-300)

    @property
    def df(self) -> float:
        return max(self.mean / self.scale, 1e-3)

    def interval(self, observed: float, scale: float, ci_prob: float) -> Floats:
        """Return an interval for what the sum would be without error, by inverting a noncentral chi-square.

        Each unit of that sum adds 4 * `scale` to the variance.
        """
        df = max(0.5 * self.variance / scale**2, 1e-3)
        statistic, tails = (
            max((observed - self.mean) / scale + df, 0.0),
            0.5 + np.array([0.5, -0.5]) * ci_prob,
        )
        if statistic > _LARGEST_NONCENTRALITY:
            spread = np.sqrt(2.0 * df + 4.0 * max(statistic - df, 0.0))
            return np.asarray(scale * np.maximum(statistic - df - spread * ndtri(tails), 0.0))
        return np.asarray(
            scale * np.where(chndtr(statistic, df, 0.0) > tails, chndtrinc(statistic, df, tails), 0.0)
        )


def fit_indices(
    sample: Floats,
    rows: int,
    errors: Floats | None,
    structure: Structure | None,
    ci_prob: float = 0.95,
    model_df: float | None = None,
) -> pd.DataFrame:
    """Say how well a model reproduces the correlations, and whether they are worth factoring.

    Parameters
    ----------
    sample : array of shape (variables, variables)
        Correlations, whose scatter has `rows` degrees of freedom.
    errors : array of shape (replicates, entries of the lower triangle), or None
        Replicates of their sampling error. None is that of complete normal rows.
    structure : Structure or None
        The model, fitted to them by maximum likelihood; None if they are singular.
    model_df : float, optional
        The degrees of freedom of a model that was fitted to other rows, over which RMSEA and TLI spread the misfit.

    Returns
    -------
    DataFrame
        A row for each of `ROWS`, and the columns "estimate", "lower" and "upper". If an index can't be computed,
        a further column, "note", says why.
    """
    size = len(sample)
    if structure is None:
        return unavailable("The correlation matrix is singular: some variables are sums of others.")
    pairs, lower, complete = size * (size - 1) / 2, np.tril_indices(size), errors is None
    errors = normal_errors(sample, rows) if errors is None else _symmetric(errors, size)
    table = pd.DataFrame(np.nan, list(ROWS), ["estimate", "lower", "upper"]).assign(note="")
    table.loc["KMO":, "estimate"] = _kmo(sample), *_bartlett(sample, rows, None if complete else errors)
    df, per = structure.df, model_df or structure.df
    if df < 0.5:
        why = "With so many factors the model can reproduce any correlations, so there is nothing to test."
        return _finish(table, why)

    residual, replicates = structure.regress(sample - structure.covariance)[1], structure.regress(errors)[1]
    plain, plain_replicates = (structure.root @ own @ structure.root.T for own in (residual, replicates))
    table.loc["SRMR", :"upper"] = np.sqrt(
        sum_of_squares(plain[lower], plain_replicates[:, *lower], ci_prob) / len(lower[0])
    )

    whitened = structure.whitener @ errors @ structure.whitener.T
    chance, tangent = (
        Chance.of(own.reshape(len(own), -1) * 0.5**0.5) for own in (replicates, whitened - replicates)
    )
    if complete:  # which needs no replicates
        chance, tangent = (Chance(own / rows, 2.0 * own / rows**2) for own in (df, pairs + size - df))
    observed = 0.5 * float(np.sum(residual**2))
    table.loc["PPP", "estimate"] = predictive_p(observed, chance, tangent)

    # The residual is shrunk to the size that it would have without error. The discrepancy is then that of a matrix
    # which could be the population's, and has no bias from the logarithm's curvature.
    kept = np.sqrt(max(1.0 - chance.mean / max(observed, 1e-300), 0.0))
    values, vectors = np.linalg.eigh(max(kept, 1e-3) * residual)
    if values[0] <= -1.0:
        return _finish(
            table, "The model is too far from the correlations for their likelihood to be estimated."
        )
    discrepancy = float(np.sum(values - np.log1p(values)))
    slopes = np.einsum("rij,ij->r", whitened, vectors * (values / (1.0 + values)) @ vectors.T)
    scale = 1.0 / rows if complete else 0.25 * float(np.mean(slopes**2)) / max(discrepancy, 1e-300)
    statistic = discrepancy + chance.mean if kept else observed
    misfit = np.r_[discrepancy * (kept > 0), chance.interval(statistic, scale, ci_prob)]
    table.loc["RMSEA", :"upper"] = np.sqrt(misfit / per)

    population = sample - (1.0 - kept) * plain
    sign, log_determinant = np.linalg.slogdet(population)
    baseline = np.log(np.abs(population.diagonal())).sum() - log_determinant - (pairs - df) * chance.mean / df
    if sign <= 0 or baseline <= 0 or (df >= pairs and model_df is None):
        return _finish(table, "It compares the model with one of no factors, which is no worse here.")
    table.loc["CFI", :"upper"] = np.clip(1.0 - misfit / baseline, 0.0, 1.0)[[0, 2, 1]]
    table.loc["TLI", :"upper"] = (1.0 - misfit / per / (baseline / pairs))[[0, 2, 1]]
    return _finish(table, "")


def unavailable(why: str) -> pd.DataFrame:
    """Return the table with no index in it."""
    return pd.DataFrame(np.nan, list(ROWS), ["estimate", "lower", "upper"]).assign(note=why)


def is_singular(eigenvalues: Floats) -> bool:
    """Tell whether correlations with these eigenvalues can't be inverted."""
    return bool(eigenvalues.min() <= _SINGULAR)


def _finish(table: pd.DataFrame, why: str) -> pd.DataFrame:
    table.loc[table["estimate"].isna(), "note"] = why or "The variables are uncorrelated."
    return table if table["note"].any() else table.drop(columns="note")


def _symmetric(lower: Floats, size: int) -> Floats:
    result, (first, second) = np.empty((len(lower), size, size)), np.tril_indices(size)
    result[:, first, second] = result[:, second, first] = lower
    return result


def normal_errors(sample: Floats, rows: int) -> Floats:
    """Return replicates of the error in the covariance of complete normal rows."""
    count, root = (
        int(np.clip(_REPLICATE_VALUES / sample.size, 16, _MOST_REPLICATES)),
        np.linalg.cholesky(sample),
    )
    shocks = np.random.default_rng(0).standard_normal((count, *sample.shape))
    return np.asarray(root @ (shocks + shocks.mT) @ root.T / np.sqrt(2.0 * rows))


def sum_of_squares(residual: Floats, replicates: Floats, ci_prob: float) -> Floats:
    """Return an estimate of the residual's squared length without its error, and an interval."""
    observed, chance = float(residual @ residual), Chance.of(replicates)
    scale = max(float(np.mean((replicates @ residual) ** 2)) / max(observed, 1e-300), 1e-300)
    return np.asarray(np.r_[max(observed - chance.mean, 0.0), chance.interval(observed, scale, ci_prob)])


def predictive_p(observed: float, residual: Chance, tangent: Chance) -> float:
    """Return the chance that replicated data lie further from a posterior draw than the sample does.

    In large samples the draw's own distance from the best fit is distributed like the error that a fit absorbs.
    """
    total = Chance(residual.mean + tangent.mean, residual.variance + tangent.variance)
    distances = 2.0 * tangent.scale * gammaincinv(0.5 * tangent.df, (np.arange(200) + 0.5) / 200)
    return float(chdtrc(total.df, (observed + distances) / total.scale).mean())


def _bartlett(sample: Floats, rows: int, errors: Floats | None) -> tuple[float, float, float]:
    """Test for no correlation at all. With latent cells, the rows count for as much as their errors say."""
    size, upper = len(sample), np.triu_indices(len(sample), 1)
    effective = rows - (2 * size + 5) / 6
    if errors is not None:
        variances = errors.diagonal(axis1=1, axis2=2)
        own = errors[:, *upper] - 0.5 * sample[upper] * (variances[:, upper[0]] + variances[:, upper[1]])
        effective = min(effective, float(np.mean((1.0 - sample[upper] ** 2) ** 2) / np.mean(own**2)))
    statistic = max(-effective * np.linalg.slogdet(sample).logabsdet, 0.0)
    return statistic, len(upper[0]), chdtrc(len(upper[0]), statistic)


def _kmo(sample: Floats) -> float:
    """Return the squared correlations' share of the squared correlations and partial correlations."""
    precision = np.linalg.inv(sample)
    partial = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    plain, controlled = np.sum(np.triu(sample, 1) ** 2), np.sum(np.triu(partial, 1) ** 2)
    return float(plain / (plain + controlled)) if plain else np.nan


def clearly_misfits(table: pd.DataFrame) -> bool:
    """Tell whether the whole interval of some index is past its limit for an acceptable fit."""
    return any(
        (table.loc[name, "lower" if worse > 0 else "upper"] - limit) * worse > 0
        for name, (_, limit, worse) in CUTOFFS.items()
    )
