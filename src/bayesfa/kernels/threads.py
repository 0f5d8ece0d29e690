"""Running pieces of work side by side, with a progress bar and a prompt Ctrl-C."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

Tick = Callable[[int], None]
"""Called with each few steps that were done. It raises once the run has been interrupted."""

_BLOCK_FLOATS = 2**18
_QUIET_SECONDS = 1.0  # quicker fits show no bar
_LOCAL = (joblib.parallel.LokyBackend, joblib.parallel.ThreadingBackend, joblib.parallel.SequentialBackend)


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def thread_count(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for. None is joblib's setting or every core; one in its workers."""
    if n_jobs is None:
        backend, configured = get_active_backend()
        n_jobs = 1 if backend.nesting_level else configured or -1
    return int(n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1))


def single_blas() -> Any:
    """Return a context that holds BLAS to one thread, since its rounding depends on their number."""
    return _libraries().limit(limits=1, user_api="blas")


def map_threads(work: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    """Return `work(item)` for each item."""
    if n_threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(n_threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def split(count: int, width: int, least: int = 1, most: int = _BLOCK_FLOATS) -> list[slice]:
    """Cut `count` items of `width` floats each into blocks that fit the cache, whatever the number of threads."""
    size = min(max(_BLOCK_FLOATS // max(width, 1), least), most)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


class Runner:
    """Maps functions over threads, or over the workers of a joblib backend such as Dask's if one is active."""

    def __init__(self, n_jobs: int | None = 1, progress: bool | str = False) -> None:
        self.n_threads = thread_count(n_jobs)
        watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
        self._shown = progress is True or (progress == "auto" and watched)
        self._due = time.monotonic() + (0.0 if progress is True else _QUIET_SECONDS)
        self._bar: Any = None
        self._stage, self._done, self._total = "", 0, 0
        self._lock, self._stopped = threading.Lock(), False

    @contextmanager
    def active(self) -> Iterator["Runner"]:
        """Hold BLAS to one thread, and clear the bar afterwards."""
        try:
            with single_blas():
                yield self
        finally:
            if self._bar is not None:
                self._bar.stop()

    def map(
        self, work: Callable[[Item, Tick], Result], items: Sequence[Item], stage: str, steps: int
    ) -> list[Result]:
        """Return `work(item, tick)` for each item. Together they tick off about `steps` steps.

        Remote workers get copies, so whatever `work` changes it must also return.
        """
        self._stage, self._done, self._total = stage, 0, steps
        if not isinstance(get_active_backend()[0], _LOCAL):
            return list(
                deepcopy(joblib.Parallel(n_jobs=-1)(joblib.delayed(_remote)(work, item) for item in items))
            )
        try:
            return map_threads(lambda item: work(item, self._tick), items, self.n_threads)
        except BaseException:
            self._stopped = True
            raise

    def _tick(self, steps: int) -> None:
        if self._stopped:
            raise KeyboardInterrupt
        with self._lock:
            self._done += steps
            if self._shown and time.monotonic() >= self._due:
                self._bar = self._bar or _start_bar()
                self._bar.update(0, description=self._stage, completed=self._done, total=self._total)


def _start_bar() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    bar.start()
    return bar


def _remote(work: Callable[[Item, Tick], Result], item: Item) -> Result:
    # Arrays that came over a network can be read-only, hence the copy.
    with single_blas():
        return work(deepcopy(item), lambda steps: None)
