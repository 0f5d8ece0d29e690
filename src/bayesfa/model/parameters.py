"""Draws of everything that defines the distribution of a row."""

from dataclasses import dataclass

from bayesfa.arrays import Floats, Ints


@dataclass(frozen=True)
class Parameters:
    """Draws in the data's units: a row's latent values are design @ coefficients + loadings @ scores + noise.

    A variable that was left out of the fit has zero loadings and zero noise, and its cells are ignored.

    Attributes
    ----------
    loadings : array of shape (draws, variables, factors)
    noise : array of shape (draws, variables)
        Noise variances.
    coefficients : array of shape (draws, terms, variables)
    correlations : array of shape (draws, factors, factors), or None if factors are uncorrelated
    thresholds : array of shape (draws, cuts)
        The increasing cuts between the levels of each ordinal variable, one variable after another.
    pairs, pair_covariances : arrays of shape (2, pairs) and (draws, pairs), or None
        The variables whose noise is correlated, and its covariances.
    score_placing : array of shape (draws, 1 + terms, factors), or None
        Scores are reported as the first row times themselves, plus the design times the other rows.
    others : tuple
        The same draws for the later groups of rows, if there are groups. The rest is the first group's.
    """

    loadings: Floats
    noise: Floats
    coefficients: Floats
    correlations: Floats | None
    thresholds: Floats
    pairs: Ints | None = None
    pair_covariances: Floats | None = None
    score_placing: Floats | None = None
    others: tuple["Parameters", ...] = ()
