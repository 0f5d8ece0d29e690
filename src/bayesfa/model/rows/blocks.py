"""Work cut into blocks that bound its memory and can run on threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")

_FLOATS = 2**18  # in a block's largest array, so that it stays in the cache


def split(count: int, width: int, least: int = 1, most: int = _FLOATS) -> list[slice]:
    """Cut `count` items of `width` floats each into blocks of between `least` and `most` items."""
    size = min(max(_FLOATS // max(width, 1), least), most)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def run(work: Callable[[Block], None], blocks: Sequence[Block], n_threads: int) -> None:
    """Call `work` on every block. BLAS is held to one thread, since its rounding depends on their number."""
    with _libraries().limit(limits=1, user_api="blas"):
        if n_threads == 1 or len(blocks) < 2:
            for block in blocks:
                work(block)
        else:
            with ThreadPoolExecutor(n_threads) as pool:
                list(pool.map(work, blocks))


def streams(rng: Generator) -> Callable[[int], Generator]:
    """Give each block, named by its first row, its own generator, so that threads can't reorder draws."""
    entropy = rng.integers(2**63, size=2).tolist()
    return lambda first: np.random.default_rng([*entropy, int(first)])
