"""Maximum likelihood fits with 0, 1, 2... factors, and what each leaves unexplained."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from bayesfa.arrays import Floats

_LEAST_NOISE = 1e-9  # of a variable's variance; below it, rounding would pass for factors
_MOST_STEPS = 30
_FULL_SCORING = 150  # variables; with more, their noise estimates hardly depend on one another
_SETTLED = 0.05  # log likelihood still to be gained
_SPARE_AXES = 30  # principal components past a principal axis; later ones hardly turn it


class Sample(NamedTuple):
    """Complete, continuous rows."""

    root: Floats  # their scatter is root @ root.T
    rows: int  # its degrees of freedom


class Solution(NamedTuple):
    """One fit."""

    noise: Floats
    directions: Floats  # (variables, factors + 1): eigenvectors of the covariance over the noise
    values: Floats  # their eigenvalues; the last is the largest that the fit leaves over
    deviance: float  # per row, up to a constant

    @property
    def loadings(self) -> Floats:
        """The loadings, strongest factor first."""
        strengths = np.maximum(self.values[:-1] - 1.0, 0.0)
        return np.asarray(self.directions[:, :-1] * np.sqrt(strengths * self.noise[:, None]))


class NestedFits:
    """Fits by their number of factors, in units of standard deviations, or in one common unit if `pooled`."""

    def __init__(self, sample: Sample, pooled: bool) -> None:
        root, rows = sample
        squares = np.square(root).sum(axis=1, keepdims=True)
        root = root / np.sqrt(squares.mean() if pooled else squares)
        self.root, self.rows, self.pooled = root, rows, pooled
        self.variances = np.square(root).sum(axis=1)
        self.covariance = root @ root.T if len(root) <= root.shape[1] else None
        values, vectors = np.linalg.eigh(root.T @ root if self.covariance is None else self.covariance)
        self.eigenvalues, self._vectors = np.maximum(values[::-1], _LEAST_NOISE), vectors[:, ::-1]
        self._known: dict[int, Solution] = {}

    def __getitem__(self, size: int) -> Solution:
        if size not in self._known:
            fits = [self._climb(noise, size) for noise in self._starts(size)]
            self._known[size] = min(fits, key=lambda fit: fit.deviance)
        return self._known[size]

    def leftover(self, size: int) -> tuple[float, Floats]:
        """Return the largest eigenvalue that a fit leaves, and the share of each variable that it leaves."""
        fit = self[size]
        if self.pooled:  # variances that are merely unequal are no sign of a common factor
            fit = self._solve(self.variances - np.square(fit.loadings).sum(axis=1), size)
        return float(fit.values[-1]), fit.noise / self.variances

    def principal_axis(self, noise: Floats, index: int) -> float:
        """Return an eigenvalue of the covariance less this noise, within the leading principal components."""
        values, components = self.eigenvalues[: index + _SPARE_AXES], self._components(index + _SPARE_AXES)
        reduced = np.diag(values) - (components.T * noise) @ components / np.sqrt(np.outer(values, values))
        return float(np.linalg.eigvalsh(reduced)[::-1][index])

    def _components(self, size: int) -> Floats:
        """Return the loadings of the leading principal components."""
        vectors = self._vectors[:, :size]
        wide = self.covariance is None
        return np.asarray(self.root @ vectors if wide else vectors * np.sqrt(self.eigenvalues[:size]))

    def _starts(self, size: int) -> list[Floats]:
        """Return what the principal components leave of each variable, and what the other variables do."""
        variables = len(self.root)
        left = (
            (self.variances - np.square(self._components(size)).sum(axis=1)) * variables / (variables - size)
        )
        if self.pooled:
            return [np.full(variables, left.mean())]
        if self.covariance is None or variables > _FULL_SCORING or not size:
            return [left]
        return [left, (1.0 - 0.5 * size / variables) / (np.square(self._vectors) @ (1.0 / self.eigenvalues))]

    def _solve(self, noise: Floats, size: int) -> Solution:
        """Return the best fit that has this noise."""
        noise = np.clip(noise, _LEAST_NOISE, None if self.pooled else self.variances)
        spread = np.sqrt(noise)[:, None]
        if self.covariance is None:
            whitened = self.root / spread
            small = whitened.T @ whitened
        else:
            small = self.covariance / spread / spread.T
        values, vectors = eigh(small, subset_by_index=(len(small) - size - 1, len(small) - 1))
        values, vectors = np.maximum(values[::-1], _LEAST_NOISE), vectors[:, ::-1]
        if self.covariance is None:
            vectors = whitened @ vectors / np.sqrt(values)
        used = np.maximum(values[:-1], 1.0)
        deviance = np.sum(np.log(noise) + self.variances / noise) - np.sum(used - 1.0 - np.log(used))
        return Solution(noise, vectors, values, float(deviance))

    def _climb(self, noise: Floats, size: int) -> Solution:
        """Fisher scoring on the log noise variances, with the loadings profiled out."""
        fit = self._solve(noise, size)
        for _ in range(0 if self.pooled else _MOST_STEPS):
            slope = (self.variances - np.square(fit.loadings).sum(axis=1)) / fit.noise - 1.0
            slope[(fit.noise <= _LEAST_NOISE) & (slope < 0.0)] = 0.0
            directions = fit.directions[:, :-1]
            # The small ridge steadies a variance that the data don't fix, as in a factor of two variables.
            if len(slope) > _FULL_SCORING:
                step = slope / ((1.0 - np.square(directions).sum(axis=1)) ** 2 + 1e-4)
            else:
                identity = np.eye(len(slope))
                step = np.linalg.solve((identity - directions @ directions.T) ** 2 + 1e-4 * identity, slope)
            if 0.25 * self.rows * (slope @ step) < _SETTLED * max(len(slope) / 25, 1.0):
                break
            for length in (1.0, 0.3, 0.1):
                trial = self._solve(fit.noise * np.maximum(1.0 + length * step, 0.2), size)
                if trial.deviance < fit.deviance:
                    break
            else:
                break
            fit = trial
        return fit
