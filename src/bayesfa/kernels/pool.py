"""Random numbers made in bulk by the vector generator, and handed out eight at a time.

They have single precision, so a normal one never lies beyond 5.4, where 6 in 100 million would.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayesfa.arrays import Floats
from bayesfa.kernels.elementary import exp, log
from bayesfa.kernels.gaussian import quantile
from bayesfa.kernels.jit import inlined, kernel
from bayesfa.kernels.lanes import LANES, aligned_zeros, below, choose, load_whole, spread, total
from bayesfa.kernels.singles import WIDTH, write
from bayesfa.kernels.singles import uniforms as centred_uniforms

_UNIFORM, _NORMAL = 0, 1
_SIZE, _LEFT = 256, 4


class Pool(NamedTuple):
    streams: NDArray[np.uint32]  # the generators' four words, and a row that says how many values are left
    values: Floats  # a row of each kind


def make_pool(rng: Generator) -> Pool:
    """Return an empty pool, seeded from a generator."""
    streams = np.pad(rng.integers(2**32, size=(_LEFT, WIDTH), dtype=np.uint32), ((0, 1), (0, 0)))
    return Pool(streams, aligned_zeros(2, _SIZE))


@kernel
def _refill(pool: Pool, kind: Any) -> None:
    for i in range(0, _SIZE, WIDTH):
        drawn = centred_uniforms(pool.streams) + 0.5
        write(pool.values, (kind, i), quantile(drawn) if kind == _NORMAL else drawn)


@inlined
def _take(pool: Pool, kind: int, count: int) -> int:
    """Return where in their row the next few values are."""
    left: Any = np.intp(pool.streams[_LEFT, kind]) - count
    if left < 0:
        _refill(pool, np.intp(kind))
        left = _SIZE - count
    pool.streams[_LEFT, kind] = left
    return int(left)


@inlined
def uniforms(pool: Pool) -> Any:
    """Draw `Lanes` from (0, 1]."""
    return load_whole(pool.values, (_UNIFORM, _take(pool, _UNIFORM, LANES)))


@inlined
def normals(pool: Pool) -> Any:
    """Draw `Lanes` from N(0, 1)."""
    return load_whole(pool.values, (_NORMAL, _take(pool, _NORMAL, LANES)))


@inlined
def one_normal(pool: Pool) -> float:
    """Draw one value from N(0, 1)."""
    return float(pool.values[_NORMAL, _take(pool, _NORMAL, 1)])


@inlined
def gammas(pool: Pool, shape: float) -> Any:
    """Draw `Lanes` from Gamma(shape, 1), by Marsaglia and Tsang's rejection from a cubed normal."""
    if shape == 2.0:
        return 1e-300 - log(uniforms(pool) * uniforms(pool))
    centre = shape + (shape < 1.0) - 1.0 / 3.0
    result = done = spread(0.0)
    while total(done) < LANES:
        x = normals(pool)
        root = 1.0 + x * (1.0 / math.sqrt(9.0 * centre))
        cube = root * root * root
        shortfall = log(uniforms(pool)) - 0.5 * x * x - centre * (1.0 - cube + log(cube))
        result = choose(done, result, centre * cube)
        done = choose(done, done, below(shortfall, 0.0) * below(0.0 - cube, 0.0))
    return result * exp(log(uniforms(pool)) / shape) if shape < 1.0 else result
