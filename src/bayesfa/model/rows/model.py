"""The form of the model that this package works in: factors that are independent standard normals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.table import Table
from bayesfa.kernels.threads import Item, map_threads, single_blas
from bayesfa.model.parameters import Parameters

Function = TypeVar("Function", bound=Callable[..., Any])

# A Cholesky pivot whose square is below this share of its diagonal entry is rounding error.
SINGULAR = 1e-13
_OWN_NOISE = 0.95  # of the most that correlated noise can leave independent


@dataclass(frozen=True)
class Conditional:
    """The distribution of some rows' independent factors, given each draw.

    Attributes
    ----------
    mean : array of shape (draws, rows, factors)
    root : array of shape (draws, rows, factors, factors)
        The covariance is root' root. The row axis has length one if all rows share it, and may be empty if
        it wasn't asked for.
    evidence : array of shape (draws, rows)
        The log likelihood of each row. The row axis is empty if it wasn't asked for.
    """

    mean: Floats
    root: Floats
    evidence: Floats

    def sample(self, rng: np.random.Generator) -> Floats:
        """Draw the factors once for each draw and row."""
        normals = rng.standard_normal(self.mean.shape)
        if self.root.shape[1] == 1:
            return self.mean + normals @ self.root[:, 0]
        spread: Floats = np.einsum("dra,drab->drb", normals, self.root)
        return self.mean + spread

    def project(self, rows: Ints, loadings: Floats) -> Floats:
        """Return the variance of loadings[:, i] @ factors in row rows[i], of shape (draws, len(rows))."""
        root = self.root if self.root.shape[1] == 1 else self.root[:, rows]
        spread = np.einsum("drab,drb->dra", root, loadings)
        variance: Floats = np.einsum("dra,dra->dr", spread, spread)
        return variance


def run(work: Callable[[Item], None], blocks: Sequence[Item], n_threads: int) -> None:
    """Call `work` on every block, with a result that doesn't depend on the number of threads."""
    with single_blas():
        map_threads(work, blocks, n_threads)


def streams(rng: np.random.Generator) -> Callable[[int], np.random.Generator]:
    """Give each block, named by its first row, its own generator, so that threads can't reorder draws."""
    entropy = rng.integers(2**63, size=2).tolist()
    return lambda first: np.random.default_rng([*entropy, int(first)])


def by_group(axis: int) -> Callable[[Function], Function]:
    """Make a function of parameters and a table, whose result has the rows on this axis, go group by group."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def grouped(parameters: Parameters, table: Table, *rest: Any, **options: Any) -> Any:
            if not parameters.others or table.groups is None:
                return function(parameters, table, *rest, **options)
            groups = replace(parameters, others=()), *parameters.others
            rows = {group: np.flatnonzero(table.groups == group) for group in np.unique(table.groups)}
            parts = [
                function(groups[group], table.take(own), *rest, **options) for group, own in rows.items()
            ]
            return np.concatenate(parts, axis).take(np.argsort(np.concatenate(list(rows.values()))), axis)

        return cast(Function, grouped)

    return decorate


def whiten(parameters: Parameters) -> Parameters:
    """Move the factors' correlations into the loadings. Correlated noise becomes further factors, after the others."""
    loadings, noise = parameters.loadings, parameters.noise
    if parameters.correlations is not None:
        loadings = loadings @ np.linalg.cholesky(parameters.correlations)
    if parameters.pairs is not None:
        linked, (first, second) = (
            np.unique(parameters.pairs),
            np.searchsorted(np.unique(parameters.pairs), parameters.pairs),
        )
        spread, identity = np.sqrt(noise[:, linked]), np.eye(len(linked))
        correlations = np.tile(identity, (len(noise), 1, 1))
        correlations[:, first, second] = correlations[:, second, first] = parameters.pair_covariances / (
            spread[:, first] * spread[:, second]
        )
        own = _OWN_NOISE * np.linalg.eigvalsh(correlations)[:, :1]
        further, noise = np.zeros((*noise.shape, len(linked))), noise.copy()
        further[:, linked] = spread[:, :, None] * np.linalg.cholesky(
            correlations - own[:, :, None] * identity
        )
        noise[:, linked] *= own
        loadings = np.concatenate([loadings, further], axis=2)
    return Parameters(loadings, noise, parameters.coefficients, None, parameters.thresholds)


def colouring(parameters: Parameters) -> Floats:
    """Return the matrices that turn independent factors, as row vectors, into the model's own scores."""
    draws, _, factors = parameters.loadings.shape
    further = 0 if parameters.pairs is None else len(np.unique(parameters.pairs))
    if parameters.correlations is None:
        return np.broadcast_to(np.eye(factors + further, factors), (draws, factors + further, factors))
    return np.asarray(
        np.eye(factors + further, factors) @ np.linalg.cholesky(parameters.correlations).mT, np.float64
    )


def take_draws(parameters: Parameters, draws: slice | Ints) -> Parameters:
    """Return some of the draws."""
    taken: dict[str, Any] = {
        name: own[draws]
        for name, own in vars(parameters).items()
        if isinstance(own, np.ndarray) and name != "pairs"
    }
    return replace(parameters, **taken)


def without_outcome(parameters: Parameters) -> Parameters:
    """Mark the last variable as left out, so that its cells are ignored."""
    noise = parameters.noise.copy()
    noise[:, -1] = 0.0
    return replace(parameters, noise=noise)


def fitted_variables(parameters: Parameters) -> Bools:
    """Flag the variables that took part in the fit."""
    return np.asarray((parameters.noise > 0.0).any(axis=0))


def noise_precision(parameters: Parameters) -> Floats:
    """Return the reciprocal noise variances, with zero for the variables that were left out."""
    return 1.0 / np.where(parameters.noise > 0.0, parameters.noise, np.inf)


def log_normalizers(parameters: Parameters) -> Floats:
    """Return log(2 pi noise), with zero for the variables that were left out."""
    return np.log(np.where(parameters.noise > 0.0, 2.0 * np.pi * parameters.noise, 1.0))
