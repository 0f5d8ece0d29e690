"""A covariance matrix and means, given in place of rows."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.source import Source, is_reordering, listing

# How far a correlation may be off before rounding no longer explains it.
_ROUNDING = 1e-4


def read_covariance(source: Source) -> Floats:
    """Return a matrix that is square, finite and symmetric, with no negative variance."""
    shape, columns = source.data.shape, source.columns
    if shape[0] != shape[1]:
        raise ValueError(f"A covariance or correlation matrix must be square, but its shape is {shape}.")
    if isinstance(source.data, pd.DataFrame) and is_reordering(source.data.index, source.data.columns):
        raise ValueError("The matrix lists its rows and its columns in different orders.")
    matrix = source.floats()
    if not np.isfinite(matrix).all():
        row, position = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"The matrix must be finite, but has {matrix[row, position]} in {source.cell(row, position)}."
        )
    return symmetrized(matrix, columns)


def symmetrized(matrix: Floats, columns: list[str]) -> Floats:
    """Return the average of a matrix's two triangles, which may differ only by rounding."""
    scales = np.sqrt(np.abs(matrix.diagonal()))
    uneven = np.abs(matrix - matrix.T) > _ROUNDING * np.outer(scales, scales)
    if uneven.any():
        first, second = np.argwhere(uneven)[0]
        raise ValueError(
            f"The matrix is not symmetric: for {columns[first]!r} and {columns[second]!r} it has both "
            f"{matrix[first, second]:g} and {matrix[second, first]:g}."
        )
    return (matrix + matrix.T) / 2


def read_mean(mean: Any, source: Source) -> Floats:
    """Return the mean of each of the matrix's columns, matched by name where both have names."""
    columns = source.columns
    if mean is None:
        return np.zeros(len(columns))
    if source.names and (
        isinstance(mean, dict) or (isinstance(mean, pd.Series) and mean.index.dtype.kind != "i")
    ):
        if absent := [name for name in columns if name not in mean]:
            raise ValueError(f"mean has no entry for {listing(absent)}.")
        mean = [mean[name] for name in columns]
    values = np.asarray(mean, dtype=np.float64).ravel()
    if len(values) != len(columns) or not np.isfinite(values).all():
        raise ValueError(f"mean must hold one finite number for each of the matrix's {len(columns)} columns.")
    return values


def covariance_root(matrix: Floats, n_samples: int) -> Floats:
    """Return a root of the scatter about the mean, with fewer rows than `n_samples`."""
    scales = np.sqrt(np.abs(matrix.diagonal()))
    # On the scale of correlations, one tolerance suits columns in any units.
    divisors = np.where(scales > 0, scales, 1.0)
    tolerance = _ROUNDING * np.sqrt(len(matrix))
    eigenvalues, vectors = _spectrum(matrix / divisors / divisors[:, None], n_samples, tolerance)
    if eigenvalues[0] < -tolerance:
        raise ValueError(
            "No data have this covariance or correlation matrix: it is not positive semidefinite, as its "
            f"smallest eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.3g}. Look for a mistyped entry. "
            "If it was computed pair by pair from incomplete rows, fit the rows instead."
        )
    rank = int((eigenvalues > tolerance).sum())
    if rank >= n_samples:
        raise ValueError(
            f"The matrix has rank {rank}, so it cannot be the covariance of n_samples={n_samples} rows, "
            f"whose rank is at most {n_samples - 1}."
        )
    noise = np.finfo(np.float64).eps * len(matrix) * eigenvalues[-1]
    kept = np.flatnonzero(eigenvalues > noise)[::-1][: n_samples - 1]
    return np.asarray(np.sqrt((n_samples - 1) * eigenvalues[kept])[:, None] * vectors[:, kept].T * scales)


def _spectrum(matrix: Floats, rank: int, tolerance: float) -> tuple[Floats, Floats]:
    """Return increasing eigenvalues and their vectors. Those within the tolerance of zero may be left out."""
    if 4 * rank < len(matrix):
        # A few more probes than the rank span the matrix's range, for far less than the whole decomposition.
        probes = np.random.default_rng(0).standard_normal((len(matrix), rank + 10))
        basis = np.linalg.qr(matrix @ np.linalg.qr(matrix @ probes).Q).Q
        values, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
        vectors = basis @ vectors
        if np.linalg.norm(matrix - vectors * values @ vectors.T) <= tolerance:
            return values, vectors
    return np.linalg.eigh(matrix)
