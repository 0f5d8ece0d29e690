"""Give draws of the loadings, which the likelihood leaves free to spin, one interpretable orientation."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.model.rotation import (
    ROTATIONS,
    Rotation,
    best_start,
    is_oblique,
    lower_turns,
    nearest_orthogonal,
    principal_axes,
    rotate,
)
from bayesfa.model.rotation_target import RotationTarget
from bayesfa.posterior.alignment import align_columns, align_signs, column_signs, sign
from bayesfa.posterior.blocks import map_blocks, multiply_in_place
from bayesfa.posterior.triangular import triangularize as triangularize

_REFERENCE_DRAWS = 100
_REFERENCE_ENTRIES = 2**20
_REFERENCE_PASSES = 4


@dataclass(frozen=True)
class Oriented:
    """Draws in a common orientation.

    Attributes
    ----------
    loadings : array of shape (chain, draw, variable, factor)
    correlations : array of shape (chain, draw, factor, factor), or None if factors are uncorrelated
    order : array of shape (chain, draw, factor), or None
        The input column behind each output column, if columns were at most reordered and flipped.
    """

    loadings: Floats
    correlations: Floats | None
    order: Ints | None


def orient(
    loadings: Floats,
    correlations: Floats | None,
    *,
    rotation: Rotation | None,
    align: bool,
    fixed_axes: bool,
    n_threads: int = 1,
) -> Oriented:
    """Rotate and align draws without changing the covariance that any of them implies.

    Parameters
    ----------
    loadings : array of shape (chain, draw, variable, factor)
        Overwritten. The result has the same dtype.
    correlations : array of shape (chain, draw, factor, factor), or None
    rotation : one of `ROTATIONS`, a target or None
        A target's factors keep its order, and a bifactor rotation's general factor stays first.
    align : bool
        Whether to match factors across draws, order them by variance explained and fix their signs.
    fixed_axes : bool
        Whether the prior singles out the axes, as a sparse one does. If so, aligning without a rotation
        only reorders and flips columns. If not, it turns each draw to face the pooled principal axes.
    n_threads : int
        Has no effect on the result.
    """
    targeted = isinstance(rotation, RotationTarget)
    if not targeted and not (isinstance(rotation, str | None) and rotation in (*ROTATIONS, None)):
        raise ValueError(
            f"rotation must be one of {', '.join(map(repr, ROTATIONS))} or None; got {rotation!r}."
        )
    n_chains, n_draws, n_variables, n_factors = loadings.shape
    draws = loadings.reshape(n_chains * n_draws, n_variables, n_factors)
    phi = None if correlations is None else np.concatenate(correlations, dtype=np.float64)
    free = rotation is not None or (align and not fixed_axes)
    turned = free and n_factors > 1 and bool(draws[0].any() or draws.any())
    if turned:
        if phi is not None:
            multiply_in_place(draws, np.asarray(np.linalg.cholesky(phi), float), n_threads)
        if rotation is None:
            _face_draws(draws, n_threads)
            phi = None
        else:
            phi = _rotate_draws(draws, rotation, align or targeted, n_threads)
    elif free:
        phi = None
    order = np.tile(np.arange(n_factors), (len(draws), 1))
    if isinstance(rotation, RotationTarget):
        _point_to_target(draws, phi, rotation, n_threads)
    elif align and turned and rotation == "bifactor":
        for part in np.split(draws, [1], axis=2):
            align_columns(part, None, _typical_draw(part), n_threads)
    elif align and n_factors:
        matched = turned and rotation is None
        order = align_columns(draws, phi, None if matched else _typical_draw(draws), n_threads)
    return Oriented(
        draws.reshape(loadings.shape),
        None if phi is None else phi.reshape(n_chains, n_draws, n_factors, n_factors),
        None if turned else order.reshape(n_chains, n_draws, n_factors),
    )


def align(draws: Any, rotation: str | None = "varimax") -> Any:
    """Rotate and align draws of a loadings matrix from any sampler, so that they can be averaged.

    Factors come out ordered by variance explained, each signed so that its loadings add up to a positive number.

    Parameters
    ----------
    draws : array or xarray.DataArray of shape (draw, variable, factor) or (chain, draw, variable, factor)
        Loadings on uncorrelated factors. They are not changed. In a DataArray, dimensions named "chain",
        "draw" or "sample" may be anywhere; the other two are the variables and then the factors.
    rotation : {"varimax", "oblimin", "geomin", "promax", "bifactor", "principal"} or None, default="varimax"
        Applied to every draw. The oblique ones give pattern matrices. None only reorders and flips columns,
        which keeps the zeros of a sparse model.

    Returns
    -------
    array or xarray.DataArray
        Of the same shape and kind as `draws`.

    Examples
    --------
    >>> import numpy as np
    >>> import bayesfa as bf
    >>> loadings = np.array([[0.9, 0.0], [0.8, 0.0], [0.0, 0.7], [0.0, 0.6]])
    >>> spins = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 2, 2))).Q
    >>> np.allclose(bf.align(loadings @ spins).mean(axis=0), loadings)
    True
    """
    xarray = sys.modules.get("xarray")  # whoever holds a DataArray has imported it
    if xarray is not None and isinstance(draws, xarray.DataArray):
        ordered = draws.transpose("chain", "draw", "sample", ..., missing_dims="ignore")
        if {"chain", "draw", "sample"} & set(ordered.dims[-2:]):
            raise ValueError(f"draws needs a variable and a factor dimension; it has {draws.dims}.")
        return ordered.copy(data=align(ordered.to_numpy(), rotation)).transpose(*draws.dims)
    values = _checked_copy(draws)
    chains = values if values.ndim == 4 else values[None]
    return orient(chains, None, rotation=rotation, align=True, fixed_axes=True).loadings.reshape(values.shape)


def _checked_copy(draws: Any) -> Floats:
    values = np.asarray(draws)
    if values.dtype.kind not in "fiu":
        raise ValueError(
            f"draws must be an array of real numbers; got a {type(draws).__name__} of {values.dtype}."
        )
    if values.ndim not in (3, 4) or 0 in values.shape[:-1]:
        raise ValueError(
            "draws must have shape (draw, variable, factor) or (chain, draw, variable, factor), "
            f"with at least one draw and variable; got {values.shape}."
        )
    if values.shape[-1] > values.shape[-2]:
        raise ValueError(
            f"draws has {values.shape[-1]} factors but only {values.shape[-2]} variables. "
            "The last two axes must be (variable, factor): are they swapped?"
        )
    if (absent := ~np.isfinite(values) | np.ma.getmask(draws)).any():
        raise ValueError(f"draws has a missing or infinite value at {np.argwhere(absent)[0].tolist()}.")
    return values.astype(np.float32 if values.dtype == np.float32 else np.float64, order="C")


def _facing(loadings: Floats, reference: Floats) -> Floats:
    """Turn draws to face a reference whose columns are orthogonal and decreasing.

    For such a reference QR comes close to the Procrustes solution, at a fraction of the cost.
    """
    turns = lower_turns(reference.T.astype(loadings.dtype) @ loadings)
    return np.asarray(loadings @ turns.astype(loadings.dtype, copy=False))


def _face_draws(draws: Floats, n_threads: int) -> None:
    """Turn the draws in place to face their pooled principal axes."""
    reference = _pooled_reference(draws)

    def face_block(block: slice) -> None:
        draws[block] = _facing(draws[block], reference)

    map_blocks(face_block, draws, n_threads)


def _point_to_target(draws: Floats, phi: Floats | None, target: RotationTarget, n_threads: int) -> None:
    """Fix the signs that a target leaves open, which are those of the factors that only zeros bear on."""
    values = np.nan_to_num(target.values)
    if target.n_factors == 1 and values.any():  # nothing was rotated
        draws *= sign(draws.mT @ values).astype(draws.dtype)
    align_signs(draws, phi, _typical_draw(draws), np.asarray(~values.any(axis=0)), n_threads)


def _rotate_draws(draws: Floats, rotation: Rotation, together: bool, n_threads: int) -> Floats | None:
    """Rotate in place and return any correlations.

    Criteria have local optima. Draws that are to be compared all start from the best optimum of their pooled
    reference, so that where a chain happened to point doesn't decide which optimum it reports.
    """
    reference = start = None
    if together and rotation != "principal":
        reference = _pooled_reference(draws)
        start = best_start(reference, rotation)

    phi = np.empty((len(draws), draws.shape[2], draws.shape[2])) if is_oblique(rotation) else None

    def rotate_block(block: slice) -> None:
        loadings = draws[block] if reference is None else _facing(draws[block], reference)
        draws[block], correlations = rotate(loadings, rotation, start)
        if phi is not None:
            phi[block] = correlations

    map_blocks(rotate_block, draws, n_threads)
    return phi


def _sample(draws: Floats) -> Floats:
    """Return evenly spaced draws from all chains."""
    count = min(len(draws), _REFERENCE_DRAWS, max(8, _REFERENCE_ENTRIES // draws[0].size))
    return np.asarray(draws[np.linspace(0, len(draws) - 1, count).astype(int)], dtype=np.float64)


def _typical_draw(draws: Floats) -> Floats:
    """Return a draw whose weakest factor is of median strength."""
    sample = _sample(draws)
    weakest = np.einsum("djh,djh->dh", sample, sample).min(axis=1)
    return np.asarray(sample[np.argsort(weakest)[len(sample) // 2]])


def _pooled_reference(draws: Floats) -> Floats:
    """Return the principal axes of the draws' generalized Procrustes mean."""
    sample = _sample(draws)
    reference = _typical_draw(sample)
    for _ in range(_REFERENCE_PASSES):
        reference = (sample @ nearest_orthogonal(sample.mT @ reference)).mean(axis=0)
    axes = principal_axes(reference)
    return axes * column_signs(axes)
