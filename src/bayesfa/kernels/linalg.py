"""Small dense linear algebra that allocates nothing.

BLAS isn't used: its call overhead and locks outweigh products of this size, and its rounding depends on its
thread count, which would tie the draws to `n_jobs`.
"""

import math
from typing import Any

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, load, spread, store, total

_PANEL = 256  # of the summed axis, so that the operands stay in the cache


@kernel
def _put(out: Floats, a: int, j: int, keep: float, scale: float, sums: Any, more: Any) -> None:
    store(out, (a, j), keep * load(out, (a, j)) + scale * sums)
    if j + LANES < out.shape[1]:
        store(out, (a, j + LANES), keep * load(out, (a, j + LANES)) + scale * more)


@kernel
def multiply(left: Floats, right: Floats, out: Floats, scale: float, keep: float) -> None:
    """out = keep * out + scale * left @ right. `right` may be narrower than `out`: it is padded with zeros."""
    rows, depth = left.shape[0], min(left.shape[1], right.shape[0])
    last = rows - 1
    for first in range(0, max(depth, 1), _PANEL):
        kept = keep if first == 0 else 1.0
        for j in range(0, out.shape[1], 2 * LANES):
            for a in range(0, rows, 4):
                # Eight sums at once hide the latency of each. The last row is repeated to make up four.
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = spread(0.0)
                for i in range(first, min(first + _PANEL, depth)):
                    x, y = load(right, (i, j)), load(right, (i, j + LANES))
                    a0, a1 = a0 + left[a, i] * x, a1 + left[a, i] * y
                    b0, b1 = b0 + left[b, i] * x, b1 + left[b, i] * y
                    c0, c1 = c0 + left[c, i] * x, c1 + left[c, i] * y
                    d0, d1 = d0 + left[d, i] * x, d1 + left[d, i] * y
                _put(out, a, j, kept, scale, a0, a1)
                if b > a:
                    _put(out, b, j, kept, scale, b0, b1)
                if c > b:
                    _put(out, c, j, kept, scale, c0, c1)
                if d > c:
                    _put(out, d, j, kept, scale, d0, d1)


@kernel
def add_products(left: Floats, right: Floats, out: Floats, begin: Any, lower: Any) -> None:
    """out += left[:, begin:] @ right[:, begin:].T, over the columns that both have.

    If `lower`, only the lower triangle is sure to be worked out. Both are NumPy scalars, since a literal would have
    the kernel compiled once for each value.
    """
    last = left.shape[0] - 1
    depth = min(left.shape[1], right.shape[1])
    for first in range(begin, depth, _PANEL):
        for j in range(0, right.shape[0], 2):
            k = min(j + 1, right.shape[0] - 1)
            for a in range(j if lower else 0, last + 1, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = spread(0.0)
                for i in range(first, min(first + _PANEL, depth), LANES):
                    x, y = load(right, (j, i)), load(right, (k, i))
                    row_a, row_b = load(left, (a, i)), load(left, (b, i))
                    row_c, row_d = load(left, (c, i)), load(left, (d, i))
                    a0, a1, b0, b1 = a0 + row_a * x, a1 + row_a * y, b0 + row_b * x, b1 + row_b * y
                    c0, c1, d0, d1 = c0 + row_c * x, c1 + row_c * y, d0 + row_d * x, d1 + row_d * y
                # All are read before any is written, as a repeated row must count once.
                out[a, j], out[b, j], out[c, j], out[d, j], out[a, k], out[b, k], out[c, k], out[d, k] = (
                    out[a, j] + total(a0), out[b, j] + total(b0), out[c, j] + total(c0), out[d, j] + total(d0),
                    out[a, k] + total(a1), out[b, k] + total(b1), out[c, k] + total(c1), out[d, k] + total(d1),
                )  # fmt: skip


@kernel
def inner_products(left: Floats, right: Floats, out: Floats, begin: int) -> None:
    """out = left[:, begin:] @ right[:, begin:].T, over the columns that both have."""
    fill(out, 0.0)
    add_products(left, right, out, np.intp(begin), np.bool_(False))


@kernel
def self_products(matrix: Floats, out: Floats, begin: int) -> None:
    """out = matrix[:, begin:] @ matrix[:, begin:].T."""
    fill(out, 0.0)
    add_products(matrix, matrix, out, np.intp(begin), np.bool_(True))
    for a in range(len(out)):
        for b in range(a):
            out[b, a] = out[a, b]


@kernel
def fill(out: Floats, value: float) -> None:
    """Set every entry of a matrix."""
    for a in range(out.shape[0]):
        for j in range(0, out.shape[1], LANES):
            store(out, (a, j), spread(value))


@kernel
def copy(source: Floats, out: Floats) -> None:
    """Copy one matrix into another."""
    for a in range(out.shape[0]):
        for j in range(0, out.shape[1], LANES):
            store(out, (a, j), load(source, (a, j)))


@kernel
def row_dot(left: Floats, a: int, right: Floats, b: int) -> float:
    """Return the inner product of left[a] and right[b]."""
    sums = spread(0.0)
    for j in range(0, left.shape[1], LANES):
        sums += load(left, (a, j)) * load(right, (b, j))
    return float(total(sums))


@kernel
def add_row(matrix: Floats, a: int, b: int, multiple: float) -> None:
    """Add a multiple of row b to row a."""
    for j in range(0, matrix.shape[1], LANES):
        store(matrix, (a, j), load(matrix, (a, j)) + multiple * load(matrix, (b, j)))


@kernel
def mix_rows(matrix: Floats, a: int, b: int, aa: float, ab: float, ba: float, bb: float) -> None:
    """Multiply rows a and b by [[aa, ab], [ba, bb]]. If a is b, the first row of that matrix is what counts."""
    for j in range(0, matrix.shape[1], LANES):
        first, second = load(matrix, (a, j)), load(matrix, (b, j))
        store(matrix, (b, j), ba * first + bb * second)
        store(matrix, (a, j), aa * first + ab * second)


@kernel
def mix_symmetric(matrix: Floats, a: int, b: int, aa: float, ab: float, ba: float, bb: float) -> None:
    """Do to both the rows and the columns what `mix_rows` does to the rows."""
    for i in range(matrix.shape[0]):
        first, second = matrix[a, i], matrix[b, i]
        matrix[b, i], matrix[a, i] = ba * first + bb * second, aa * first + ab * second
    for i in range(matrix.shape[0]):
        first, second = matrix[i, a], matrix[i, b]
        matrix[i, b], matrix[i, a] = ba * first + bb * second, aa * first + ab * second


@kernel
def identity(out: Floats) -> None:
    """Write the identity matrix."""
    fill(out, 0.0)
    for a in range(out.shape[0]):
        out[a, a] = 1.0


@kernel
def cholesky(matrix: Floats) -> None:
    """Replace a positive definite matrix by its lower Cholesky factor."""
    size = matrix.shape[0]
    for b in range(size):
        diagonal = remainder = matrix[b, b]
        for c in range(b):
            remainder -= matrix[b, c] * matrix[b, c]
        # Rounding can leave a nearly singular matrix with a pivot just below zero.
        matrix[b, b] = math.sqrt(max(remainder, 1e-15 * diagonal))
        scale = 1.0 / matrix[b, b]
        for a in range(b + 1, size, 2):
            other = min(a + 1, size - 1)
            first, second = matrix[a, b], matrix[other, b]
            for c in range(b):
                first -= matrix[a, c] * matrix[b, c]
                second -= matrix[other, c] * matrix[b, c]
            matrix[a, b], matrix[other, b] = scale * first, scale * second
            matrix[b, a] = matrix[b, other] = 0.0


@kernel
def invert_lower(lower: Floats, out: Floats) -> None:
    """Write the inverse of a lower triangular matrix."""
    size = lower.shape[0]
    for a in range(size):
        for j in range(0, size, LANES):
            sums = spread(0.0)
            for b in range(a):
                sums -= lower[a, b] * load(out, (b, j))
            store(out, (a, j), sums * (1.0 / lower[a, a]))
        out[a, a] = 1.0 / lower[a, a]


@kernel
def transpose(matrix: Floats) -> None:
    """Transpose a square matrix in place."""
    for a in range(matrix.shape[0]):
        for b in range(a):
            matrix[a, b], matrix[b, a] = matrix[b, a], matrix[a, b]
