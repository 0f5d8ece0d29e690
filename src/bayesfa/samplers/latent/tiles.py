"""Rows with latent cells, laid out in tiles that fit the cache: variable by variable, a row in each lane."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.cells import EXACT, MISSING
from bayesfa.data.problem import Problem
from bayesfa.kernels.jit import inlined, kernel
from bayesfa.kernels.lanes import LANES, aligned_zeros, load_whole, store_whole
from bayesfa.kernels.linalg import multiply
from bayesfa.kernels.singles import WIDTH, read, repeat, where, write

MEAN_VARIANCE = 100.0
"""The prior variance of a variable's mean about a rough estimate, over the variable's own variance."""
THRESHOLD_VARIANCE = 9.0
"""Thresholds are, a priori, a sorted sample from a normal with this variance."""

_MOST_ROWS = 256
_SORT_KEYS = 16


class Tiles(NamedTuple):
    """What is known of the cells, which chains share. The last tile is padded with exact zeros."""

    codes: NDArray[np.uint8]  # (tile, variable, row)
    limits: NDArray[np.float32]  # (tile, variable, row); no tiles if nothing is censored
    basis: Floats  # (tile, term, row)
    first_cut: Ints  # of each variable, and then the total
    censored: Bools  # by variable
    latent: Bools  # (tile, variable): whether any cell is not exact
    order: Ints  # of the rows, which brings like patterns together
    counts: Floats  # (variable, level)
    constant: Floats  # the coordinates in the basis of a column of ones; zeros if there is no intercept


class Latent(NamedTuple):
    """One chain's latent values, and the normal model of a row that they are drawn under.

    That model has the mean `means` @ basis and the precision diag(`precision`) - `root`.T @ `root`. For a factor
    model these are the noise precisions, and the map from a row to its scores' standardized conditional mean.
    """

    tiles: Tiles
    values: NDArray[np.float32]  # (tile, variable, row)
    shift: Floats  # (variable, level): ordinal values are yet to become shift + slope * value
    slope: Floats  # in both, a variable's missing cells follow its levels
    thresholds: Floats
    means: Floats  # (variable, term)
    mean_variance: Floats  # a priori, by variable
    precision: Floats
    root: Floats
    streams: NDArray[np.uint32]
    residuals: Floats  # (variable, row) of one tile; this and the rest are work space
    scores: Floats  # (len(root), row)
    scratch: Floats
    moments: Floats


def lay_out(problem: Problem) -> Tiles:
    """Return the tiles of a problem's rows with latent cells."""
    cells, censored, levels = problem.rest, problem.rest.censored, problem.rest.levels
    counts = np.zeros((len(levels), max(levels.max(), 1)))
    for j in np.flatnonzero(levels):
        counts[j, : levels[j]] = np.bincount(cells.codes[:, j], minlength=levels[j])[: levels[j]]
    limits = np.zeros((len(cells) * censored.any(), len(levels)), np.float32)
    limits[:, levels == 0] = np.nan_to_num(cells.values[: len(limits)])
    inexact = cells.codes != EXACT
    order = np.lexsort(inexact[:, np.argsort(inexact.sum(axis=0), kind="stable")[-_SORT_KEYS:]].T)
    codes = _tiled(cells.codes[order], EXACT)
    return Tiles(
        codes,
        _tiled(limits[order] if len(limits) else limits, 0.0),
        _tiled(cells.design[order], 0.0),
        np.cumsum([0, *np.maximum(levels - 1, 0)]),
        np.asarray(censored.any(axis=0)),
        np.asarray((codes != EXACT).any(axis=2)),
        order,
        counts,
        problem.constant,
    )


def _tiled(rows: NDArray[Any], filler: float) -> NDArray[Any]:
    count, width = math.ceil(len(rows) / _MOST_ROWS), rows.shape[1]
    size = WIDTH * math.ceil(len(rows) / (WIDTH * max(count, 1)))
    result = aligned_zeros(count, width, size, dtype=rows.dtype)
    result[:] = filler
    for tile, own in enumerate(result):
        block = rows[tile * size : (tile + 1) * size]
        own[:, : len(block)] = block.T
    return result


def start_latent(problem: Problem, tiles: Tiles, rank: int, rng: Generator) -> Latent:
    """Return the state at the problem's rough values, for a precision whose root has `rank` rows."""
    (variables, levels), size = tiles.counts.shape, tiles.codes.shape[2]
    return Latent(
        tiles,
        _tiled(problem.rough_values[tiles.order], 0.0),
        np.zeros((variables, levels + 1)),
        np.ones((variables, levels + 1)),
        problem.all_thresholds[problem.kept_cuts],
        np.zeros((variables, problem.rank)),
        MEAN_VARIANCE * problem.rows * problem.variance,
        np.ones(variables),
        np.zeros((rank, variables)),
        rng.integers(2**32, size=(4, WIDTH), dtype=np.uint32),
        aligned_zeros(variables, size),
        aligned_zeros(rank, size),
        aligned_zeros(5, size),
        np.zeros((variables, levels, 4)),
    )


def current_values(latent: Latent) -> Floats:
    """Return the values (row, variable), in the problem's order of rows. Only rescaling may be pending."""
    order, values = latent.tiles.order, latent.values.mT.reshape(-1, len(latent.slope))
    return np.asarray(values[np.argsort(order)] * latent.slope[:, 0])


@inlined
def is_missing(codes: Any) -> Any:
    """Flag the missing cells, and the exact ones too."""
    return repeat(MISSING - 0.5) < codes


@inlined
def is_latent(codes: Any) -> Any:
    return codes < EXACT - 0.5


@inlined
def _carry_out(latent: Latent, tile: int, j: int) -> None:
    """Apply an ordinal variable's pending changes to its values."""
    tiles, values, shifts, slopes = latent.tiles, latent.values, latent.shift, latent.slope
    levels = tiles.first_cut[j + 1] - tiles.first_cut[j] + 1
    alike = True
    for level in range(levels):
        alike &= shifts[j, level] == shifts[j, levels] and slopes[j, level] == slopes[j, levels]
    for i in range(0, values.shape[2], WIDTH):
        codes, old = read(tiles.codes, (tile, j, i)), read(values, (tile, j, i))
        shift, slope = repeat(shifts[j, levels]), repeat(slopes[j, levels])
        for level in range(-1 if alike else levels - 1, -1, -1):
            inside = codes < level + 0.5
            shift, slope = where(inside, shifts[j, level], shift), where(inside, slopes[j, level], slope)
        write(values, (tile, j, i), where(is_latent(codes), shift + slope * old, old))


@kernel
def open_tile(latent: Latent, tile: int) -> None:
    """Bring a tile's values up to date, and fill in its `residuals` about the mean and its `scores`."""
    residuals, basis = latent.residuals, latent.tiles.basis
    for j in range(len(residuals)):
        if latent.tiles.first_cut[j + 1] > latent.tiles.first_cut[j]:
            _carry_out(latent, tile, j)
        for i in range(0, residuals.shape[1], WIDTH):
            write(residuals, (j, i), read(latent.values, (tile, j, i)))
        for term in range(basis.shape[1]):
            mean = latent.means[j, term]
            for i in range(0, residuals.shape[1], LANES):
                store_whole(
                    residuals,
                    (j, i),
                    load_whole(residuals, (j, i)) - mean * load_whole(basis, (tile, term, i)),
                )
    multiply(latent.root, residuals, latent.scores, 1.0, 0.0)


@inlined
def standardize_residuals(latent: Latent, j: int, scale: float) -> None:
    """Write scale * (precision[j] * residuals[j] - root[:, j] @ scores) to the first row of the scratch."""
    scores, own = latent.scores, scale * latent.precision[j]
    for i in range(0, scores.shape[1], 2 * LANES):
        first, second = (
            own * load_whole(latent.residuals, (j, i)),
            own * load_whole(latent.residuals, (j, i + LANES)),
        )
        for a in range(len(scores)):
            weight = scale * latent.root[a, j]
            first -= weight * load_whole(scores, (a, i))
            second -= weight * load_whole(scores, (a, i + LANES))
        store_whole(latent.scratch, (0, i), first)
        store_whole(latent.scratch, (0, i + LANES), second)
