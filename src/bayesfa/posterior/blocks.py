"""Work through stacks of matrices a block at a time, so that nothing the size of the draws is allocated."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.kernels.threads import map_threads

Result = TypeVar("Result")

_BLOCK_ENTRIES = 2**16


def map_blocks(function: Callable[[slice], Result], draws: Floats, n_threads: int = 1) -> list[Result]:
    """Call a function on slices of the first axis. The slices, and so the results, ignore `n_threads`."""
    size = max(1, _BLOCK_ENTRIES // max(1, draws[:1].size))
    if size > 8:
        size -= size % 8  # rotations take eight small draws at a time
    blocks = [slice(first, first + size) for first in range(0, len(draws), size)]
    return map_threads(function, blocks, n_threads)


def multiply_in_place(draws: Floats, matrices: Floats, n_threads: int = 1) -> None:
    """Multiply each draw on the right by its own square matrix."""

    def multiply(block: slice) -> None:
        draws[block] = draws[block] @ matrices[block].astype(draws.dtype)

    map_blocks(multiply, draws, n_threads)


def cross_products(draws: Floats, reference: Floats, n_threads: int = 1) -> Floats:
    """Return draw' reference for each draw."""
    reference = np.ascontiguousarray(reference, dtype=np.float64)
    return np.concatenate(map_blocks(lambda block: draws[block].mT @ reference, draws, n_threads))
