"""Compiled rotations that improve one pair of factors at a time.

A group of loadings is an array (factor, variable x draw). It holds either eight draws, one in each vector
lane, or, when `pooled`, a single draw whose variables fill the lanes. The first layout keeps small problems
from waiting on square roots; the second keeps large ones in the cache.

A target is two such groups: weights, which are zero for a free loading, and the values that are aimed at.
"""

from typing import Any

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import entry, kernel
from bayesfa.kernels.lanes import LANES, below, load, root, spread, store, total

GEOMIN_DELTA = 0.01
QUARTIMIN, GEOMIN, TARGET = range(3)

_TINY = 1e-280  # turns 0 / 0, from an empty factor, into no step
# Factors that the data don't need lie in an almost flat valley. Following it to the end takes hundreds of
# sweeps and only moves noise about, so a long search stops once a sweep gains a negligible share.
_PATIENCE, _FLAT = 15, 1e-5
_BARRIER = 1e-11  # the weight of -log det(Phi), which keeps an empty factor from merging with others


@kernel
def _per_draw(sums: Any, pooled: bool) -> Any:
    """Finish a sum over variables."""
    return spread(total(sums)) if pooled else sums


@kernel
def _turn(groups: Floats, g: int, a: int, b: int, cos: Any, sin: Any) -> None:
    """Rotate a pair of factors."""
    for j in range(0, groups.shape[2], LANES):
        x, y = load(groups, (g, a, j)), load(groups, (g, b, j))
        store(groups, (g, a, j), cos * x + sin * y)
        store(groups, (g, b, j), cos * y - sin * x)


@entry
def triangular_sweep(groups: Floats, others: Floats) -> None:
    """Turn eight draws at a time until variable a loads on no factor after a, and turn `others` with them."""
    n_groups, n_factors, _ = groups.shape
    for g in range(n_groups):
        for a in range(n_factors):
            for b in range(a + 1, n_factors):
                x, y = load(groups, (g, a, a * LANES)), load(groups, (g, b, a * LANES))
                x += below(x * x + y * y, _TINY)
                shrink = 1.0 / root(x * x + y * y)
                _turn(groups, g, a, b, x * shrink, y * shrink)
                _turn(others, g, a, b, x * shrink, y * shrink)
        # Rotations leave only the last diagonal entry's sign open.
        last = n_factors - 1
        sign = 1.0 - 2.0 * below(load(groups, (g, last, last * LANES)), 0.0)
        _turn(others, g, last, last, sign, spread(0.0))


@entry
def varimax_sweeps(groups: Floats, pooled: bool, tolerance: float, max_sweeps: int) -> None:
    """Rotate loadings whose rows have length one or zero to a maximum of the varimax criterion."""
    n_groups, n_factors, width = groups.shape
    for g in range(n_groups):
        n_variables = spread(_TINY)
        for a in range(n_factors):
            for j in range(0, width, LANES):
                x = load(groups, (g, a, j))
                n_variables += x * x
        share = 1.0 / _per_draw(n_variables, pooled)
        moved = spread(0.0)
        for _ in range(max_sweeps):
            before, moved = moved, spread(0.0)
            for a in range(1, n_factors):
                for b in range(a):
                    # With z = (x + iy)^2, the best angle is a quarter of the argument of z's pseudo-variance.
                    sum_u = sum_v = real = imaginary = spread(0.0)
                    for j in range(0, width, LANES):
                        x, y = load(groups, (g, a, j)), load(groups, (g, b, j))
                        u, v = x * x - y * y, 2.0 * x * y
                        sum_u += u
                        sum_v += v
                        real += u * u - v * v
                        imaginary += u * v
                    sum_u, sum_v = _per_draw(sum_u, pooled), _per_draw(sum_v, pooled)
                    # The constant holds still a pair that every angle suits equally.
                    cos = _per_draw(real, pooled) - (sum_u * sum_u - sum_v * sum_v) * share + 1e-10
                    sin = 2.0 * (_per_draw(imaginary, pooled) - sum_u * sum_v * share) + 1e-20
                    # Adding a vector's length to its first coordinate halves its angle.
                    cos += root(cos * cos + sin * sin)
                    cos += root(cos * cos + sin * sin)
                    shrink = 1.0 / root(cos * cos + sin * sin)
                    cos, sin = cos * shrink, sin * shrink
                    _turn(groups, g, a, b, cos, sin)
                    moved += sin * sin
            if _is_near(moved, before, tolerance):
                break


@kernel
def _summarize_rows(groups: Floats, g: int, criterion: int, rows: Floats) -> Any:
    """Write each variable's sum of squared loadings, or geomin's mean, and return the criterion's scale."""
    _, n_factors, width = groups.shape
    scale = spread(0.0)
    for j in range(0, width, LANES):
        row = spread(0.0)
        for a in range(n_factors):
            x = load(groups, (g, a, j))
            row += x * x
        if criterion == GEOMIN:
            # Dividing by the arithmetic mean keeps the product from overflowing.
            mean, product = row * (1.0 / n_factors) + GEOMIN_DELTA, spread(1.0)
            for a in range(n_factors):
                x = load(groups, (g, a, j))
                product *= (x * x + GEOMIN_DELTA) / mean
            store(rows, (0, j), product)
            for i in range(j, j + LANES):
                rows[0, i] **= 1.0 / n_factors
            geometric = load(rows, (0, j)) * mean
            scale += geometric * row / mean
            row = geometric
        else:
            scale += row if criterion == TARGET else row * row
        store(rows, (0, j), row)
    return scale * (1.0 / n_factors)


@kernel
def _quartimin_terms(groups: Floats, g: int, a: int, b: int, rows: Floats, phi: Any) -> Any:
    """Expand the sum of x^2 y^2 + rest (x^2 + y^2) as `oblique_sweeps` says, and leave rest in `rows`."""
    x4 = x3y = x2y2 = xy3 = y4 = rest_xx = rest_xy = rest_yy = spread(0.0)
    for j in range(0, groups.shape[2], LANES):
        x, y = load(groups, (g, a, j)), load(groups, (g, b, j))
        xx, xy, yy = x * x, x * y, y * y
        rest = load(rows, (0, j)) - xx - yy
        store(rows, (0, j), rest)
        x4, x3y, x2y2, xy3, y4 = x4 + xx * xx, x3y + xx * xy, x2y2 + xy * xy, xy3 + xy * yy, y4 + yy * yy
        rest_xx, rest_xy, rest_yy = rest_xx + rest * xx, rest_xy + rest * xy, rest_yy + rest * yy
    return (
        phi * (x2y2 + rest_xx) - x3y - rest_xy,
        phi * (x2y2 + rest_yy) - xy3 - rest_xy,
        x4 + x2y2 + 2.0 * rest_xx - 4.0 * phi * x3y,
        (4.0 + 2.0 * phi * phi) * x2y2 + rest_xx + rest_yy - 2.0 * phi * (x3y + xy3 + 2.0 * rest_xy),
        y4 + x2y2 + 2.0 * rest_yy - 4.0 * phi * xy3,
    )


@kernel
def _geomin_terms(groups: Floats, g: int, a: int, b: int, rows: Floats, phi: Any) -> Any:
    """Expand k times the sum of the rows' geometric means as `oblique_sweeps` says."""
    power = 1.0 / groups.shape[1]
    d = e = dd = de = ee = spread(0.0)
    for j in range(0, groups.shape[2], LANES):
        x, y, row = load(groups, (g, a, j)), load(groups, (g, b, j)), load(rows, (0, j))
        xx, xy, yy = x * x, x * y, y * y
        over_both = 1.0 / ((xx + GEOMIN_DELTA) * (yy + GEOMIN_DELTA))
        over_x, over_y = over_both * (yy + GEOMIN_DELTA), over_both * (xx + GEOMIN_DELTA)
        # A unit of d changes log(x^2 + delta) by 2 x_d and log(y^2 + delta) by -2 y_d; e does the reverse.
        x_d, y_d, x_e, y_e = phi * xx * over_x, xy * over_y, xy * over_x, phi * yy * over_y
        by_d, by_e = x_d - y_d, y_e - x_e
        d += row * by_d
        e += row * by_e
        dd += row * (xx * (over_x + over_y) + 2.0 * (power * by_d * by_d - x_d * x_d - y_d * y_d))
        ee += row * (yy * (over_x + over_y) + 2.0 * (power * by_e * by_e - x_e * x_e - y_e * y_e))
        mixed = power * by_d * by_e + x_d * x_e + y_d * y_e - phi * (x_e + y_d)
        de += row * (xx * over_x + yy * over_y + 2.0 * mixed)
    return d, e, dd, de, ee


@kernel
def _weighted_misses(target: Floats, a: int, j: int, x: Any) -> Any:
    """Return the weights of some loadings, and those times their distances from the target."""
    weight = load(target, (0, a, j))
    return weight, weight * (x - load(target, (1, a, j)))


@kernel
def _target_terms(groups: Floats, g: int, a: int, b: int, target: Floats, phi: Any) -> Any:
    """Expand the weighted squared distance from a target as `oblique_sweeps` says."""
    rx = ry = sx = sy = dd = de = ee = spread(0.0)
    for j in range(0, groups.shape[2], LANES):
        x, y = load(groups, (g, a, j)), load(groups, (g, b, j))
        w, r = _weighted_misses(target, a, j, x)
        v, s = _weighted_misses(target, b, j, y)
        rx, ry, sx, sy = rx + r * x, ry + r * y, sx + s * x, sy + s * y
        dd += (w * phi * phi + v) * x * x
        de += (w + v) * x * y
        ee += (v * phi * phi + w) * y * y
    unshared = 1.0 - phi * phi
    return (
        phi * rx - sx,
        phi * sy - ry,
        dd + unshared * rx,
        rx + sy - phi * (ry + sx + de),
        ee + unshared * sy,
    )


@kernel
def _damped_newton(terms: Any, phi: Any, barrier: Any, damping: float, pooled: bool) -> Any:
    """Return two steps, downhill whatever the curvature and shorter than 1 / damping, and their gain."""
    d, e = _per_draw(terms[0], pooled) + barrier * phi, _per_draw(terms[1], pooled) + barrier * phi
    dd, de, ee = _per_draw(terms[2], pooled), _per_draw(terms[3], pooled), _per_draw(terms[4], pooled)
    least_eigenvalue = 0.5 * (dd + ee - root((dd - ee) * (dd - ee) + 4.0 * de * de))
    ridge = damping * root(d * d + e * e) - below(least_eigenvalue, 0.0) * least_eigenvalue + 2.0 * barrier
    dd, ee = dd + ridge, ee + ridge
    inverse = 1.0 / (dd * ee - de * de + _TINY)
    step_d, step_e = (de * e - ee * d) * inverse, (de * d - dd * e) * inverse
    return step_d, step_e, 0.0 - step_d * d - step_e * e


@entry
def oblique_sweeps(
    groups: Floats,
    phi: Floats,
    rows: Floats,
    criterion: int,
    target: Floats,
    pooled: bool,
    tolerance: float,
    max_sweeps: int,
) -> None:
    """Move patterns and their correlations (group, factor, factor, lane) to a minimum of a criterion.

    Factors a and b become a + d b and b + e a, rescaled to unit variance, so their loadings x and y become
    multiples of x - e y and y - d x. To second order the criterion changes by a quadratic whose five terms
    multiply 2d, 2e, d^2, 2de and e^2. Both steps are taken together because weak factors are nearly free
    to spin (d = -e), a valley along which single steps would crawl. `rows` is scratch space.
    """
    n_groups, n_factors, width = groups.shape
    damping = 6.0 if criterion == GEOMIN else 3.0
    for g in range(n_groups):
        moved = spread(0.0)
        for sweep in range(max_sweeps):
            scale = _per_draw(_summarize_rows(groups, g, criterion, rows), pooled) + _TINY
            relaxation = _relaxation(sweep)
            before, moved, gained = moved, spread(0.0), spread(0.0)
            for a in range(1, n_factors):
                for b in range(a):
                    ab = load(phi, (g, a, b, 0))
                    if criterion == GEOMIN:
                        terms = _geomin_terms(groups, g, a, b, rows, ab)
                    elif criterion == TARGET:
                        terms = _target_terms(groups, g, a, b, target, ab)
                    else:
                        terms = _quartimin_terms(groups, g, a, b, rows, ab)
                    d, e, gain = _damped_newton(terms, ab, _BARRIER * scale, damping, pooled)
                    d, e = relaxation * d, relaxation * e
                    length_a, length_b = root(1.0 + d * (2.0 * ab + d)), root(1.0 + e * (2.0 * ab + e))
                    inverse = 1.0 / (1.0 - d * e)
                    stretch_x, stretch_y = length_a * inverse, length_b * inverse
                    for j in range(0, width, LANES):
                        x, y = load(groups, (g, a, j)), load(groups, (g, b, j))
                        x, y = stretch_x * (x - e * y), stretch_y * (y - d * x)
                        store(groups, (g, a, j), x)
                        store(groups, (g, b, j), y)
                        if criterion == QUARTIMIN:
                            store(rows, (0, j), load(rows, (0, j)) + x * x + y * y)
                    shrink_a, shrink_b = 1.0 / length_a, 1.0 / length_b
                    for c in range(n_factors):
                        if c != a and c != b:
                            ac, bc = load(phi, (g, a, c, 0)), load(phi, (g, b, c, 0))
                            _set_correlation(phi, g, a, c, (ac + d * bc) * shrink_a)
                            _set_correlation(phi, g, b, c, (bc + e * ac) * shrink_b)
                    _set_correlation(phi, g, a, b, (ab * (1.0 + d * e) + d + e) * shrink_a * shrink_b)
                    moved, gained = moved + d * d + e * e, gained + gain
            if _is_near(moved, before, tolerance) or _is_flat(sweep, gained / scale):
                break


@kernel
def _relaxation(sweep: int) -> float:
    """Return how far to overshoot, which speeds up a search that is slow."""
    return min(1.0 + 0.03 * sweep, 1.5)


@kernel
def _is_near(moved: Any, before: Any, tolerance: float) -> bool:
    """Tell whether all the steps to come, if they shrink as the last two sweeps' did, add up to under a tolerance."""
    last, previous = root(moved), root(before)
    near = below(moved - tolerance * (previous - last), 0.0) + below(last, 0.01 * tolerance)
    return bool(total(below(near, 0.5)) == 0.0)


@kernel
def _is_flat(sweep: int, gained: Any) -> bool:
    return sweep >= _PATIENCE and bool(total(below(gained, _FLAT)) == LANES)


@kernel
def _set_correlation(phi: Floats, g: int, a: int, b: int, value: Any) -> None:
    store(phi, (g, a, b, 0), value)
    store(phi, (g, b, a, 0), value)


@kernel
def _target_turn_terms(groups: Floats, g: int, a: int, b: int, target: Floats) -> Any:
    """Expand the weighted squared distance from a target as `orthogonal_sweeps` says."""
    slope = curvature = spread(0.0)
    for j in range(0, groups.shape[2], LANES):
        x, y = load(groups, (g, a, j)), load(groups, (g, b, j))
        w, r = _weighted_misses(target, a, j, x)
        v, s = _weighted_misses(target, b, j, y)
        slope += r * y - s * x
        curvature += (w * y - s) * y + (v * x - r) * x
    return slope, curvature


@kernel
def _bifactor_turn_terms(groups: Floats, g: int, a: int, b: int, rows: Floats) -> Any:
    """Expand quartimin of all factors but the first as `orthogonal_sweeps` says, for a after b."""
    slope = curvature = spread(0.0)
    for j in range(0, groups.shape[2], LANES):
        x, y = load(groups, (g, a, j)), load(groups, (g, b, j))
        xy, gap = x * y, y * y - x * x
        # No turn changes a variable's whole sum of squares, so what the pair leaves is the other group factors'.
        weight = gap if b else load(rows, (0, j)) - x * x - y * y
        slope += weight * xy
        curvature += weight * gap - (4.0 if b else 0.0) * xy * xy
    return slope, curvature


@entry
def orthogonal_sweeps(
    groups: Floats,
    rows: Floats,
    criterion: int,
    target: Floats,
    pooled: bool,
    tolerance: float,
    max_sweeps: int,
) -> None:
    """Turn loadings to a minimum of the distance from a target or, for QUARTIMIN, of bi-quartimin.

    Turning a pair by an angle t changes the criterion by two terms that multiply 2t and t^2. `rows` is scratch space.
    """
    n_groups, n_factors, _ = groups.shape
    for g in range(n_groups):
        scale = _per_draw(_summarize_rows(groups, g, criterion, rows), pooled) + _TINY
        moved = spread(0.0)
        for sweep in range(max_sweeps):
            before, moved, gained = moved, spread(0.0), spread(0.0)
            for a in range(1, n_factors):
                for b in range(a):
                    if criterion == TARGET:
                        slope, curvature = _target_turn_terms(groups, g, a, b, target)
                    else:
                        slope, curvature = _bifactor_turn_terms(groups, g, a, b, rows)
                    slope, curvature = _per_draw(slope, pooled), _per_draw(curvature, pooled)
                    # This keeps the step downhill whatever the curvature, and shorter than a third.
                    ridge = 3.0 * root(slope * slope) - below(curvature, 0.0) * curvature + _BARRIER * scale
                    step = (0.0 - _relaxation(sweep)) * slope / (curvature + ridge)
                    cos = 1.0 / root(1.0 + step * step)
                    _turn(groups, g, a, b, cos, step * cos)
                    moved, gained = moved + step * step, gained - step * slope
            # Trading a general factor for a group factor gains little, so this search gives up later.
            if _is_near(moved, before, tolerance) or _is_flat(sweep, 1e3 * gained / scale):
                break
