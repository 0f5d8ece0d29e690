"""Rotate stacks of loadings (draw, variable, factor), each to the optimum nearest to where it starts."""

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.kernels.lanes import LANES, aligned_zeros
from bayesfa.kernels.rotations import (
    GEOMIN,
    GEOMIN_DELTA,
    QUARTIMIN,
    TARGET,
    oblique_sweeps,
    orthogonal_sweeps,
    triangular_sweep,
    varimax_sweeps,
)
from bayesfa.model.rotation_target import RotationTarget

Rotation = str | RotationTarget

ROTATIONS = ("oblimin", "geomin", "varimax", "promax", "bifactor", "principal")
OBLIQUE = ("oblimin", "geomin", "promax")

_TOLERANCE = 1e-4  # radians for each factor, on the distance that is left to the optimum
_MAX_SWEEPS = 200
_POOL_FROM = 8000  # loadings in a draw; eight larger draws would overflow the second cache
_STARTS = 16
_BIFACTOR_STARTS = 64  # it has a local optimum for every factor that could pass for the general one


def is_oblique(rotation: Rotation | None) -> bool:
    """Tell whether a rotation lets the factors correlate."""
    return rotation.general is None if isinstance(rotation, RotationTarget) else rotation in OBLIQUE


def rotate(loadings: Floats, rotation: Rotation, start: Floats | None = None) -> tuple[Floats, Floats | None]:
    """Return the rotated loadings of uncorrelated factors and, if the rotation is oblique, the correlations.

    The search begins at `loadings @ start`, where `start` comes from `best_start`.
    """
    if rotation == "principal":
        return principal_axes(loadings), None
    start = np.eye(loadings.shape[2]) if start is None else start
    loadings = loadings @ start.astype(loadings.dtype, copy=False)
    if rotation == "varimax":
        return _varimax(loadings), None
    if rotation == "promax":
        return _promax(_varimax(loadings))
    if not is_oblique(rotation):
        return _orthogonal(loadings, rotation), None
    return _oblique(loadings, np.asarray(np.linalg.inv(start.T @ start), float), rotation)


def best_start(reference: Floats, rotation: Rotation) -> Floats:
    """Return the matrix that takes one set of loadings to the best optimum from several fixed starts."""
    n_factors, count = reference.shape[1], _BIFACTOR_STARTS if rotation == "bifactor" else _STARTS
    starts = np.linalg.qr(np.random.default_rng(0).standard_normal((count, n_factors, n_factors))).Q
    starts[0] = _toward(reference, rotation) if isinstance(rotation, RotationTarget) else np.eye(n_factors)
    if rotation in ("varimax", "promax"):
        rotated = _varimax(reference @ starts)
        squares = _unit_rows(rotated[:, reference.any(axis=1)])[0] ** 2
        best = rotated[squares.var(axis=1).sum(axis=1).argmax()]
        return nearest_orthogonal(reference.T @ best)
    rotated, correlations = rotate(reference @ starts, rotation)
    least = _losses(rotated, rotation).argmin()
    # Going through the correlations' root gives a valid start even if the reference has an empty column.
    root = np.eye(n_factors) if correlations is None else np.linalg.cholesky(correlations[least])
    turn = nearest_orthogonal(reference.T @ rotated[least] @ root)
    return np.asarray(turn @ np.linalg.inv(root))


def _losses(patterns: Floats, rotation: Rotation) -> Floats:
    if isinstance(rotation, RotationTarget):
        return np.asarray(np.nansum((patterns - rotation.values) ** 2, axis=(1, 2)))
    squares = patterns[:, :, int(rotation == "bifactor") :] ** 2
    if rotation == "geomin":
        return np.asarray(np.exp(np.log(squares + GEOMIN_DELTA).mean(axis=2)).sum(axis=1))
    return np.asarray((squares * (squares.sum(axis=2, keepdims=True) - squares)).sum(axis=(1, 2)))


def _toward(reference: Floats, target: RotationTarget) -> Floats:
    """Return the turn nearest to the axes that would each meet their own column of the target best.

    Random starts would hardly ever put many factors in the target's order.
    """
    left, _, right = np.linalg.svd(reference, full_matrices=False)
    axes = np.zeros((target.n_factors, target.n_factors))
    for h, specified in enumerate(target.specified.T):
        own, values = left[specified], target.values[specified, h]
        if values.any():
            axes[:, h] = right.T @ (own.T @ values)
        elif specified.any():
            axes[:, h] = right.T @ np.linalg.eigh(own.T @ own).eigenvectors[:, 0]
    return nearest_orthogonal(axes)


def principal_axes(loadings: Floats) -> Floats:
    """Rotate to orthogonal columns of decreasing length."""
    loadings = loadings.astype(np.float64, copy=False)
    return np.asarray(loadings @ np.linalg.eigh(-loadings.mT @ loadings).eigenvectors)


def lower_turns(squares: Floats) -> Floats:
    """Return the orthogonal matrices that make square ones lower triangular, with no negative diagonal entry."""
    identities = np.broadcast_to(np.eye(squares.shape[2]), squares.shape)
    matrices, turns = _pack(squares, LANES), _pack(identities, LANES)
    triangular_sweep(matrices, turns)
    return _unpack(turns, LANES, squares)


def triangular_turn(square: Floats) -> Floats:
    """Do for one matrix, which may be empty, what `lower_turns` does for many."""
    return lower_turns(square[None])[0] if square.size else square


def nearest_orthogonal(matrices: Floats) -> Floats:
    """Return polar factors. That of loadings' reference solves the orthogonal Procrustes problem."""
    left, _, right = np.linalg.svd(matrices)
    return np.asarray(left @ right)


def _varimax(loadings: Floats) -> Floats:
    directions, lengths = _unit_rows(loadings)
    lanes = _draws_per_group(loadings)
    groups = _pack(directions, lanes)
    varimax_sweeps(groups, lanes == 1, _TOLERANCE * loadings.shape[2], _MAX_SWEEPS)
    return _unpack(groups, lanes, loadings) * lengths


def _promax(varimax: Floats) -> tuple[Floats, Floats]:
    """Regress the signed fourth powers of varimax loadings on them, and rescale to unit factor variances."""
    sizes = np.sqrt(np.einsum("djh,djh->dh", varimax, varimax))[:, None, :]
    sizes = np.maximum(sizes, 1e-10 * sizes.max(axis=2, keepdims=True) + 1e-100)
    unit = varimax / sizes
    # The ridge leaves an empty factor where it is.
    ridge = 1e-10 * np.eye(varimax.shape[2]) * (sizes.max(axis=2, keepdims=True) / sizes) ** 2
    target = unit * np.abs(unit) * unit * unit
    transform = np.linalg.solve(unit.mT @ unit + ridge, unit.mT @ target + ridge) / sizes.mT
    inverse = np.linalg.inv(transform)
    inverse, deviations = _unit_rows(inverse)
    return varimax @ (transform * deviations.mT), inverse @ inverse.mT


def _orthogonal(loadings: Floats, rotation: Rotation) -> Floats:
    lanes = _draws_per_group(loadings)
    groups = _pack(loadings, lanes)
    rows = np.empty((1, groups.shape[2]))
    orthogonal_sweeps(
        groups, rows, *_criterion(rotation, lanes), lanes == 1, _TOLERANCE * loadings.shape[2], _MAX_SWEEPS
    )
    return _unpack(groups, lanes, loadings)


def _criterion(rotation: Rotation, lanes: int) -> tuple[int, Floats]:
    """Return a criterion as the kernels take it: its number, and any target."""
    if not isinstance(rotation, RotationTarget):
        return GEOMIN if rotation == "geomin" else QUARTIMIN, np.empty((0, 0, 0))
    both = np.stack([rotation.specified, np.nan_to_num(rotation.values)])
    return TARGET, _pack(both.repeat(lanes, axis=0), lanes)


def _oblique(pattern: Floats, correlations: Floats, rotation: Rotation) -> tuple[Floats, Floats]:
    n_draws, _, n_factors = pattern.shape
    lanes = _draws_per_group(pattern)
    groups = _pack(pattern, lanes)
    phi = np.empty((len(groups), n_factors, n_factors, LANES))
    phi[:] = np.where(np.eye(n_factors), 1.0, (correlations + correlations.T) / 2)[:, :, None]
    rows = np.empty((1, groups.shape[2]))
    oblique_sweeps(
        groups, phi, rows, *_criterion(rotation, lanes), lanes == 1, _TOLERANCE * n_factors, _MAX_SWEEPS
    )
    by_draw = np.moveaxis(phi[..., :lanes], 3, 1).reshape(-1, n_factors, n_factors)
    return _unpack(groups, lanes, pattern), by_draw[:n_draws]


def _unit_rows(matrices: Floats) -> tuple[Floats, Floats]:
    """Split rows into directions and lengths (Kaiser's normalization). Rows of zeros stay so."""
    lengths = np.sqrt(np.einsum("djh,djh->dj", matrices, matrices))[:, :, None]
    return matrices / np.where(lengths > 0, lengths, 1.0), lengths


def _draws_per_group(loadings: Floats) -> int:
    return LANES if loadings[0].size < _POOL_FROM else 1


def _pack(loadings: Floats, lanes: int) -> Floats:
    """Lay draws out as (group, factor, variable x draw), padded with zeros to whole vectors."""
    n_draws, n_variables, n_factors = loadings.shape
    if n_draws % lanes:
        loadings = np.pad(loadings, ((0, -n_draws % lanes), (0, 0), (0, 0)))
    shape = (len(loadings) // lanes, n_factors, n_variables + -n_variables % (LANES // lanes), lanes)
    groups = aligned_zeros(*shape)
    groups[:, :, :n_variables] = loadings.reshape(-1, lanes, n_variables, n_factors).transpose(0, 3, 2, 1)
    return groups.reshape(len(groups), n_factors, -1)


def _unpack(groups: Floats, lanes: int, like: Floats) -> Floats:
    n_draws, n_variables, n_factors = like.shape
    draws = groups.reshape(len(groups), n_factors, -1, lanes)[:, :, :n_variables].transpose(0, 3, 2, 1)
    return draws.reshape(-1, n_variables, n_factors)[:n_draws]
