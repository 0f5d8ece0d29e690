"""Rows whose cells are all observed and continuous. They share one factorization, so BLAS does the work."""

from functools import cached_property

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.table import Table
from bayesfa.kernels.jit import entry
from bayesfa.kernels.lanes import LANES, load, spread, total
from bayesfa.kernels.threads import split
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.model import (
    SINGULAR,
    Conditional,
    colouring,
    fitted_variables,
    log_normalizers,
    noise_precision,
    run,
    take_draws,
    whiten,
    without_outcome,
)

_ROUNDING = 1e-13  # of the diagonal; where the noise is all but nil, rounding would swallow the prior


def score_weights(parameters: Parameters, n_threads: int = 1) -> Floats:
    """Return weights (draws, variables, factors): E[scores] = (values - design @ coefficients) @ weights."""
    draws, variables, factors = parameters.loadings.shape
    weights = np.empty((draws, variables, factors))

    def work(block: slice) -> None:
        part = take_draws(parameters, block)
        weighted, root = _factorize(whiten(part))
        weights[block] = weighted @ (root.mT @ root @ colouring(part))

    run(work, split(draws, variables * factors), n_threads)
    return weights


def regression(parameters: Parameters, n_threads: int = 1) -> tuple[Floats, Floats, Floats]:
    """Return each draw's regression of the last variable on the others.

    Returns
    -------
    coef : array of shape (draws, variables - 1)
    offset : array of shape (draws, terms)
        The mean is values[:, :-1] @ coef + design @ offset.
    variance : array of shape (draws,)
    """
    draws, variables, factors = parameters.loadings.shape
    coef, variance = np.empty((draws, variables - 1)), np.empty(draws)
    offset = np.empty(parameters.coefficients.shape[:2])

    def work(block: slice) -> None:
        part = whiten(take_draws(parameters, block))
        weighted, root = _factorize(without_outcome(part))
        reach = root @ part.loadings[:, -1, :, None]
        slopes = weighted @ (root.mT @ reach)
        coef[block] = slopes[:, :-1, 0]
        offset[block] = part.coefficients[:, :, -1] - (part.coefficients @ slopes)[:, :, 0]
        variance[block] = part.noise[:, -1] + np.square(reach).sum(axis=(1, 2))

    run(work, split(draws, variables * factors), n_threads)
    return coef, offset, variance


def _factorize(white: Parameters, prior: bool = True) -> tuple[Floats, Floats]:
    """Return loadings / noise, and the inverse Cholesky factor of the scores' precision (NaN if singular)."""
    weighted = white.loadings * noise_precision(white)[:, :, None]
    precision = white.loadings.mT @ weighted
    identity = np.eye(precision.shape[1])
    singular = np.zeros(len(precision), dtype=bool)
    if prior:
        precision += identity * (1.0 + _ROUNDING * precision)
    elif len(identity):
        scale = np.sqrt(np.diagonal(precision, axis1=1, axis2=2)) + np.finfo(np.float64).tiny
        singular = np.linalg.eigvalsh(precision / scale[:, :, None] / scale[:, None, :])[:, 0] < SINGULAR
        precision[singular] = identity
    root = np.asarray(np.linalg.inv(np.linalg.cholesky(precision)), dtype=np.float64)
    root[singular] = np.nan
    return weighted, root


class CompleteRows:
    """Conditions on complete rows, under draws whose factors are independent."""

    def __init__(self, white: Parameters, prior: bool, evidence: bool) -> None:
        self.white, self.evidence = white, evidence
        self.fitted = fitted_variables(white)
        self.precision = np.ascontiguousarray(noise_precision(white))
        weighted, self.root = _factorize(white, prior)
        self.weights = weighted @ (self.root.mT @ self.root)
        # Rows are centred once, on the average draw, so that no product carries a large offset.
        self.centre = white.coefficients.mean(axis=0)
        self.deviations = white.coefficients - self.centre
        self.shifts = self.deviations @ self.weights
        self.constant = np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1)
        self.constant -= 0.5 * log_normalizers(white).sum(axis=1)

    def condition(self, table: Table) -> Conditional:
        """Return the distribution of the rows' factors."""
        centred = np.where(self.fitted, table.values - table.design @ self.centre, 0.0)
        mean = centred @ self.weights - table.design @ self.shifts
        evidence = self._evidence(centred, table.design, mean) if self.evidence else np.empty((len(mean), 0))
        return Conditional(mean, self.root[:, None], evidence)

    def _evidence(self, centred: Floats, design: Floats, mean: Floats) -> Floats:
        squares = np.empty(mean.shape[:2])
        centred, design = (np.require(own, float, ["C", "W"]) for own in (centred, design))
        _misfits(centred, design, np.ascontiguousarray(mean), self._effects, self.precision, squares)
        return np.asarray(self.constant[:, None] - 0.5 * squares)

    @cached_property
    def _effects(self) -> Floats:
        return np.ascontiguousarray(np.concatenate([self.deviations, self.white.loadings.mT], axis=1))


@entry
def _misfits(
    centred: Floats, design: Floats, mean: Floats, effects: Floats, precision: Floats, out: Floats
) -> None:
    """Write the squares of the mean scores, plus those of the residuals over the noise.

    Woodbury's difference would cancel if some noise variance is tiny.
    """
    terms, factors = design.shape[1], mean.shape[2]
    for draw in range(out.shape[0]):
        for row in range(out.shape[1]):
            sums = spread(0.0)
            for j in range(0, centred.shape[1], LANES):
                residual = load(centred, (row, j))
                for term in range(terms):
                    residual -= design[row, term] * load(effects, (draw, term, j))
                for a in range(factors):
                    residual -= mean[draw, row, a] * load(effects, (draw, terms + a, j))
                sums += residual * residual * load(precision, (draw, j))
            for a in range(0, factors, LANES):
                sums += load(mean, (draw, row, a)) * load(mean, (draw, row, a))
            out[draw, row] = total(sums)
