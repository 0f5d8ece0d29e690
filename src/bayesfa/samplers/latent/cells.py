"""One pass that redraws every latent cell, and adds up the cross-products of the completed rows.

A cell is drawn given the rest of its row, with the scores integrated out. So no item is held in place by scores that
it nearly determines, and nothing but the values themselves is kept for a row.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.gaussian import FAR_TAIL, quantile, reflect_within
from bayesfa.kernels.jit import inlined, kernel
from bayesfa.kernels.lanes import LANES, load_whole, store, store_whole
from bayesfa.kernels.linalg import add_products, fill
from bayesfa.kernels.singles import WIDTH, anywhere, maximum, minimum, read, repeat, uniforms, where, write
from bayesfa.kernels.variates import truncated_normal
from bayesfa.samplers.latent.tiles import Latent, is_latent, is_missing, open_tile, standardize_residuals

# Cells are thrown less far than the parameters are. A mirrored cell keeps its distance from its mean, so variances
# would mix slowly.
_JITTER, _RELAX = 0.9, -0.6
_UNBOUNDED = 1e20  # stands for infinity, which would turn into NaN


@kernel
def _redraw_far(rng: Generator, scratch: Floats, x: Any, lower: Any, upper: Any) -> Any:
    """Replace the values whose intervals lie far out in a tail by exact draws, one at a time."""
    write(scratch, (2, 0), x)
    write(scratch, (3, 0), lower)
    write(scratch, (4, 0), upper)
    for lane in range(WIDTH):
        if max(scratch[3, lane], -scratch[4, lane]) > FAR_TAIL:
            scratch[2, lane] = truncated_normal(rng, scratch[3, lane], scratch[4, lane])
    return read(scratch, (2, 0))


@inlined
def _draw_variable(rng: Generator, latent: Latent, tile: int, j: int, sd: float, relax: float) -> None:
    """Each cell is normal given the rest of its row, truncated to its interval.

    The scratch's first row holds the cells' standardized values, and its second receives the changes.
    """
    tiles, values, cuts, scratch = latent.tiles, latent.values, latent.thresholds, latent.scratch
    first, count, censored = (
        tiles.first_cut[j],
        tiles.first_cut[j + 1] - tiles.first_cut[j],
        tiles.censored[j],
    )
    jitter, relax = (2.0, 0.0) if relax == 0.0 else (_JITTER, _RELAX)
    fresh, sharpness = math.sqrt(1.0 - relax * relax), 1.0 / sd
    for i in range(0, values.shape[2], WIDTH):
        codes, old, x = read(tiles.codes, (tile, j, i)), read(values, (tile, j, i)), read(scratch, (0, i))
        if not anywhere(is_latent(codes)):
            write(scratch, (1, i), repeat(0.0))
            continue
        if count == 0 and not censored:
            new = old + sd * ((relax - 1.0) * x + fresh * quantile(uniforms(latent.streams) + 0.5))
        else:
            low, high = (
                repeat(-_UNBOUNDED),
                read(tiles.limits, (tile, j, i)) if censored else repeat(cuts[first]),
            )
            for cut in range(max(count, 1)):
                above = repeat(cut + 0.5) < codes
                following = cuts[first + cut + 1] if cut + 1 < count else _UNBOUNDED
                low, high = where(above, high, low), where(above, following, high)
            low = where(is_missing(codes), -_UNBOUNDED, low)
            lower, upper = x + sharpness * (low - old), x + sharpness * (high - old)
            step = reflect_within(x, lower, upper, jitter * uniforms(latent.streams), count < 2)
            if anywhere(minimum(upper, 0.0 - lower) < -FAR_TAIL):
                step = _redraw_far(rng, scratch, step, lower, upper)
            new = maximum(minimum(old + sd * (step - x), high), low)
        new = where(is_latent(codes), new, old)
        write(values, (tile, j, i), new)
        write(scratch, (1, i), new - old)


@inlined
def _add_changes(latent: Latent, j: int) -> None:
    """Add the changes in a variable's values to its residuals, and their part to the scores."""
    residuals, scores = latent.residuals, latent.scores
    for i in range(0, residuals.shape[1], 2 * LANES):
        first, second = load_whole(latent.scratch, (1, i)), load_whole(latent.scratch, (1, i + LANES))
        store_whole(residuals, (j, i), load_whole(residuals, (j, i)) + first)
        store_whole(residuals, (j, i + LANES), load_whole(residuals, (j, i + LANES)) + second)
        for a in range(len(scores)):
            weight = latent.root[a, j]
            store_whole(scores, (a, i), load_whole(scores, (a, i)) + weight * first)
            store_whole(scores, (a, i + LANES), load_whole(scores, (a, i + LANES)) + weight * second)


@kernel
def draw_cells(
    rng: Generator, latent: Latent, relax: float, cross: Floats, scatter: Floats, rows: Floats, first: int
) -> None:
    """Redraw every latent cell, overrelaxed unless `relax` is zero, and hand on the rows' residuals about the mean.

    Their products with the basis are added to `cross` (variable, term). Their products with one another are added to
    the lower triangle of `scatter` or, if that is empty, they are themselves written to `rows` from column `first` on.
    """
    residuals, size = latent.residuals, latent.residuals.shape[1]
    for tile in range(len(latent.values)):
        open_tile(latent, tile)
        for j in range(len(residuals)):
            if latent.tiles.latent[tile, j]:
                precision = latent.precision[j]
                for a in range(len(latent.root)):
                    precision -= latent.root[a, j] ** 2
                sd = 1.0 / math.sqrt(max(precision, 1e-12 * latent.precision[j]))
                standardize_residuals(latent, j, sd)
                _draw_variable(rng, latent, tile, j, sd, relax)
                _add_changes(latent, j)
        add_products(residuals, latent.tiles.basis[tile], cross, np.intp(0), np.bool_(False))
        add_products(residuals, residuals[: len(scatter)], scatter, np.intp(0), np.bool_(True))
        for j in range(0 if len(scatter) else len(residuals)):
            for i in range(0, min(size, rows.shape[1] - first - tile * size), LANES):
                store(rows, (j, first + tile * size + i), load_whole(residuals, (j, i)))
    fill(latent.shift, 0.0)
    fill(latent.slope, 1.0)
