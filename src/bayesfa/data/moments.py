"""A covariance matrix and means, given in place of rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.derived import derived_in_matrix
from bayesfa.data.ranges import decimals
from bayesfa.data.schema import Schema
from bayesfa.data.source import Source, is_reordering, listing
from bayesfa.dialect import either, setting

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


def screen_matrix(
    matrix: Floats, n_samples: int, schema: Schema, variables: list[int], drops_derived: bool
) -> tuple[Floats, Schema]:
    """Return a matrix that is fit to model, and the schema with what was done to it.

    `variables` are the places of the schema's variables in the matrix. A derived one is made constant.
    """
    variances = matrix.diagonal()
    if (variances <= 0).any():
        return matrix, schema
    rounding = _rounding(matrix)
    if not schema.codes.keep and rounding and _are_reliabilities(matrix):
        raise ValueError(
            f"The matrix looks like correlations with reliabilities on its diagonal ({variances[0]:g}, "
            f"{variances[1]:g} and so on). Replace those by 1, or use "
            f"{either('keep_codes=True', setting('keep_codes'))} if they are variances."
        )
    found = (
        derived_in_matrix(matrix[np.ix_(variables, variables)], n_samples, rounding) if drops_derived else {}
    )
    derived = {schema.variables[j]: [schema.variables[part] for part in parts] for j, parts in found.items()}
    kept = np.setdiff1d(np.arange(len(matrix)), [variables[j] for j in found])
    block, notes = np.ix_(kept, kept), []
    own = matrix[block] if found else matrix
    if rounding and (mended := _unrounded(own, n_samples, rounding)) is not None:
        change = np.abs((mended - own) / np.sqrt(np.outer(own.diagonal(), own.diagonal()))).max()
        own = mended
        notes.append(
            "Rounding left the matrix singular or indefinite, so the nearest proper one was fitted. No correlation "
            f"moved by more than {change:.2g}."
        )
    if found:
        matrix = np.zeros_like(matrix)
        matrix[block] = own
    return matrix if found else own, replace(schema, derived=derived, notes=notes)


def _rounding(matrix: Floats) -> float:
    """Return the step to which the correlations or the covariances were rounded, as a correlation, or zero."""
    corner = matrix[:30, :30]
    scales = np.sqrt(corner.diagonal())
    for entries, unit in ((corner / np.outer(scales, scales), 1.0), (corner, np.median(scales) ** 2)):
        places = decimals(entries[entries != 0]).max()
        if places <= 4 and (step := 10.0**-places / unit) > 1e-5:
            return float(min(step, 0.01))
    return 0.0


def _are_reliabilities(matrix: Floats) -> bool:
    diagonal = matrix.diagonal()
    return bool(
        len(matrix) > 2 and diagonal.min() >= 0.5 and diagonal.max() <= 1 and np.median(diagonal) < 0.99
    )


def _unrounded(matrix: Floats, n_samples: int, rounding: float) -> Floats | None:
    """Return the matrix with the eigenvalues that rounding has spoiled put right, if rounding explains them."""
    scales = np.sqrt(matrix.diagonal())
    values, vectors = np.linalg.eigh(matrix / np.outer(scales, scales))
    # Independent errors within half a step move an eigenvalue by up to about 0.6 steps times the root of the size.
    reach, floor = 0.75 * rounding * np.sqrt(len(matrix)), rounding / 2
    void = max(len(matrix) - n_samples + 1, 0)  # the eigenvalues that so few rows leave at zero
    if values[0] < -reach or (values[:void] > reach).any() or (not void and values[0] > floor / 5):
        return None
    values = np.where(np.arange(len(values)) < void, 0.0, np.maximum(values, floor))
    mended = vectors * values @ vectors.T
    factors = scales / np.sqrt(mended.diagonal())
    return np.asarray(mended * np.outer(factors, factors))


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
            f"The matrix has rank {rank}, so it cannot be the covariance of {n_samples} rows ({setting('n_samples')}), "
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
