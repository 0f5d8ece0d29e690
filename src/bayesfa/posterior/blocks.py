"""Work through stacks of matrices a block at a time, so that nothing the size of the draws is allocated."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.kernels.threads import map_threads

Result = TypeVar("Result")

_BLOCK_ENTRIES = 2**17
_AT_ONCE = 32


def map_blocks(function: Callable[[slice], Result], draws: Floats, n_threads: int = 1) -> list[Result]:
    """Call a function on slices of the first axis. The slices, and so the results, ignore `n_threads`."""
    return map_threads(function, _blocks(draws), n_threads)


def iterate_blocks(
    function: Callable[[slice], Result], draws: Floats, n_threads: int = 1
) -> Iterator[Result]:
    """Do the same for results that are too large to hold all at once."""
    blocks = _blocks(draws)
    for first in range(0, len(blocks), _AT_ONCE):
        yield from map_threads(function, blocks[first : first + _AT_ONCE], n_threads)


def _blocks(draws: Floats) -> list[slice]:
    size = max(1, _BLOCK_ENTRIES // max(1, draws[:1].size))
    if size > 8:
        size -= size % 8  # rotations take eight small draws at a time
    return [slice(first, first + size) for first in range(0, len(draws), size)]


def multiply_in_place(draws: Floats, matrices: Floats, n_threads: int = 1) -> None:
    """Multiply each draw on the right by its own square matrix."""

    def multiply(block: slice) -> None:
        draws[block] = draws[block] @ matrices[block].astype(draws.dtype)

    map_blocks(multiply, draws, n_threads)


def cross_products(draws: Floats, reference: Floats, n_threads: int = 1) -> Floats:
    """Return draw' reference for each draw."""
    reference = np.ascontiguousarray(reference, dtype=draws.dtype)
    return np.concatenate(map_blocks(lambda block: draws[block].mT @ reference, draws, n_threads))
