"""How kernels are compiled and cached."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Not "nnan" or "ninf": bounds are infinite, and a NaN must stay detectable.
    # Nor "reassoc": code fresh from the compiler would add in another order than the same code from the cache.
    "fastmath": {"contract", "arcp", "nsz"},
    # Kernels allocate nothing, so reference counting would be pure cost.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_DAMAGE = (OSError, EOFError, pickle.UnpicklingError, ValueError)


def source_hash(package: Path) -> str:
    """Hash every file that can end up inside a kernel; numba's own key sees only the caller's file."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "kernels" or b"bayesfa.kernels" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


def _cache_folder() -> str | None:
    """Return a writable folder for this version of the kernels, or None to compile in every process."""
    base = numba.config.CACHE_DIR or platformdirs.user_cache_dir("bayesfa")
    folder = Path(base, f"{source_hash(Path(__file__).parents[1])}-numba{numba.__version__}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return str(folder) if os.access(folder, os.W_OK) else None


_CACHE = _cache_folder()


class _Cache(FunctionCache):  # type: ignore[misc]
    """A cache that only ever saves time: a damaged file is compiled again, and a full disk is passed over."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first load all that its compiler needs, which takes a quarter of a second.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except _DAMAGE:
            self._forget()  # saving reads the index too
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except _DAMAGE:
            self._forget()  # the index is written first, and may now point to some older code

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    if _CACHE is not None:
        # numba reads this setting as it makes a cache, so other packages' caches stay where they are.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
        try:
            dispatcher._cache = _Cache(function)
        finally:
            numba.config.CACHE_DIR = previous
    return cast(Function, dispatcher)


def entry(function: Function) -> Function:
    """Compile a function that Python calls."""
    return _compile(function)


def kernel(function: Function) -> Function:
    """Compile a function that only compiled code may call; leaving out the wrapper halves compile time."""
    return _compile(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """Compile a kernel into each of its callers, so that its vectors stay in registers."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def implements(generic: Callable[..., Any], owner: type) -> Callable[[Function], Function]:
    """Make a function the compiled body of `generic` when its first argument is an `owner` named tuple."""

    def register(function: Function) -> Function:
        def choose(first: Any, *_: Any) -> Function | None:
            return function if getattr(first, "instance_class", None) is owner else None

        overload(generic, jit_options=dict(_OPTIONS), strict=False)(choose)
        return function

    return register


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once that the wait is compilation. numba sends no event when it loads from the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        # Other packages' functions come here too, and generated ones have no module.
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.said and module.startswith("bayesfa."):
            self.said = True
            print("bayesfa: compiling for this machine (once; up to half a minute)...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
