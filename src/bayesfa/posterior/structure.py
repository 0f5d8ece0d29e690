"""A model's covariance nearest to a sample's, and the directions in which its parameters can move it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfa.arrays import Bools, Floats

_LEAST_NOISE = 1e-6  # of a variable's variance
_MOST_STEPS = 50


@dataclass(frozen=True)
class Structure:
    """A fitted covariance, and the plane that touches the model there.

    Attributes
    ----------
    covariance : array of shape (variables, variables)
    left, right : arrays of shape (variables, directions)
        The covariance can move along u v' + v u', for each column u of `left` and v of `right`.
    free : array of shape (variables, factors), optional
        It can also move along u v' + v u' for each of these columns v, and any u at all.
    ties : array of shape (directions, parameters), optional
        How far each parameter moves it along each direction. By default each direction is a parameter.
    penalty : array of shape (parameters,), optional
        The precision of a parameter's prior, over the number of rows, where the prior is narrow enough to matter.
    """

    covariance: Floats
    left: Floats
    right: Floats
    free: Floats | None = None
    ties: Floats | None = None
    penalty: Floats | None = None

    @cached_property
    def root(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.covariance), float)

    @cached_property
    def whitener(self) -> Floats:
        """The matrix W for which W @ covariance @ W.T is the identity."""
        return np.asarray(np.linalg.inv(self.root), float)

    @cached_property
    def _complement(self) -> Floats:
        """The whitener, followed by the projection off the free columns."""
        if self.free is None:
            return self.whitener
        basis = np.linalg.qr(self.whitener @ self.free).Q
        return np.asarray(self.whitener - basis @ (basis.T @ self.whitener))

    @cached_property
    def _solver(self) -> tuple[Floats, Floats, Floats, float]:
        """The whitened directions, the matrix that takes their scores to a step in the parameters, and its rank."""
        left, right = self._complement @ self.left, self._complement @ self.right
        gram = (left.T @ left) * (right.T @ right) + (left.T @ right) * (right.T @ left)
        gram = gram if self.ties is None else self.ties.T @ gram @ self.ties
        penalized = gram if self.penalty is None else gram + np.diag(self.penalty)
        # Directions that repeat others must drop out whatever their lengths, so these are made equal.
        scale = 1.0 / np.sqrt(np.maximum(penalized.diagonal(), 1e-300))
        inverse = (
            np.linalg.pinv(penalized * scale * scale[:, None], 1e-10, hermitian=True) * scale * scale[:, None]
        )
        smoother = inverse @ gram
        rank = 2.0 * np.trace(smoother) - np.sum(smoother * smoother.T)
        return left, right, inverse if self.ties is None else inverse @ self.ties.T, float(rank)

    @property
    def df(self) -> float:
        """The number of variances and covariances, less that of the parameters which they determine."""
        size = len(self.covariance) - (0 if self.free is None else self.free.shape[1])
        return round(size * (size + 1) / 2 - self._solver[3], 3)

    def regress(self, changes: Floats) -> tuple[Floats, Floats]:
        """Return the parameters' steps that best match some changes to the covariance, and the whitened remainders."""
        left, right, solver, _ = self._solver
        whitened = self._complement @ changes @ self._complement.T
        steps = np.sum(left * (whitened @ right), axis=-2) @ solver.T
        fitted = (left * (steps if self.ties is None else steps @ self.ties.T)[..., None, :]) @ right.T
        return steps, whitened - fitted - fitted.mT


def free_structure(loadings: Floats, noise: Floats, pooled: bool) -> Structure:
    """Return the structure of uncorrelated factors whose loadings are all free."""
    spread = np.diag(np.sqrt(noise))
    ties = np.ones((len(noise), 1)) if pooled else None
    return Structure(loadings @ loadings.T + np.diag(noise), spread, spread, loadings, ties)


def sparse_structure(sample: Floats, loadings: Floats, free: Bools, correlations: Floats | None) -> Structure:
    """Return the structure in which only some loadings aren't zero, fitted by Fisher scoring from near the optimum."""
    size, (variables, factors) = loadings.shape[1], np.nonzero(free)
    pairs, identity = np.triu_indices(0 if correlations is None else size, 1), np.eye(len(sample))
    phi = np.eye(size) if correlations is None else correlations
    noise = np.maximum(sample.diagonal() - np.sum(loadings @ phi * loadings, axis=1), 0.05)

    def at(point: Floats) -> tuple[float, Structure]:
        own, between, pattern, upper = (
            *np.split(point[: -len(sample)], [len(factors)]),
            0.0 * loadings,
            np.eye(size),
        )
        pattern[free], upper[pairs] = own, between
        shared = pattern @ (upper + np.triu(upper, 1).T)
        covariance = shared @ pattern.T + np.diag(np.maximum(point[-len(sample) :], _LEAST_NOISE))
        left = np.hstack([identity[:, variables], pattern[:, pairs[0]], identity])
        right = np.hstack([shared[:, factors], pattern[:, pairs[1]], 0.5 * identity])
        values, vectors = np.linalg.eigh(covariance)
        loss = (
            np.sum(np.log(values) + np.sum(vectors * (sample @ vectors), axis=0) / values)
            if values[0] > 0
            else np.inf
        )
        return float(loss), Structure(covariance, left, right)

    point = np.r_[loadings[free], phi[pairs], noise]
    loss, structure = at(point)
    for _ in range(_MOST_STEPS):
        step = structure.regress(sample - structure.covariance)[0]
        tries = ((point + length * step, *at(point + length * step)) for length in (1.0, 0.3, 0.1))
        better = next((found for found in tries if found[1] < loss - 1e-7), None)
        if better is None:
            break
        point, loss, structure = better
    return structure
