"""A quick start for the program's own process, in which loading libraries takes longer than most fits."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def hasten() -> None:
    """Spare the process work that it has no use for."""
    # The libraries make a million objects that last, and Python would look through them again and again.
    gc.set_threshold(2_000_000)
    atexit.register(gc.freeze)
    _defer("scipy.stats")  # scikit-learn imports it, for functions that no command calls


def _defer(name: str) -> None:
    """Let a module be imported without running it, until one of its names is asked for."""
    placeholder = ModuleType(name)

    def load(attribute: str) -> Any:
        if attribute == "__file__":  # `inspect` asks every module for it
            raise AttributeError(attribute)
        if sys.modules.get(name) is placeholder:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    vars(placeholder)["__getattr__"] = load
    sys.modules.setdefault(name, placeholder)
