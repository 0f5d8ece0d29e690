"""Notes, warnings and errors on standard error, in the command line's own terms."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bayesfa.atomic import discard_unfinished
from bayesfa.dialect import with_flags

_INTERRUPTED = 130
FLAGS = {
    "n_components": "--factors",
    "max_components": "--max-factors",
    "cross_loadings": "--cross-loadings",
    "std_lv": "--std-lv",
    "random_state": "--seed",
    "n_samples": "--n-samples",
    "keep_codes": "--keep-codes",
    "log_transform": "--log",
    "lower_limits": "--lower-limit",
    "upper_limits": "--upper-limit",
    "outcome_variance": "--outcome-variance",
    "pos_label": "--pos-label",
    "sample_weight": "--weights",
    "exposures": "--exposures",
    "quantiles": "--quantiles",
    **{
        name: f"--{name}"
        for name in (
            "chains",
            "cv",
            "decimal",
            "draws",
            "encoding",
            "equal",
            "free",
            "groups",
            "identification",
            "levels",
            "method",
            "missing",
            "ordinal",
            "prior",
            "rotation",
            "sheet",
            "solution",
            "thin",
            "tolerance",
        )
    },
}


def say(message: str) -> None:
    """Print a line of progress."""
    click.echo(message, err=True)


def warn(message: str) -> None:
    """Print something that the user should weigh before relying on the results."""
    say(f"{click.style('Warning:', fg='yellow')} {message}")


@contextmanager
def _ending_at_ctrl_c() -> Iterator[None]:
    """End the process at Ctrl-C. An exception raised inside LLVM's or HDF5's callbacks is lost, or breaks them."""

    def end(*_: Any) -> None:
        discard_unfinished()
        cursor = b"\x1b[?25h" if sys.stderr.isatty() else b""  # a progress bar hides it
        try:
            os.write(2, cursor + b"\nInterrupted.\n")
        finally:
            os._exit(_INTERRUPTED)

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def plainly() -> Iterator[None]:
    """Show warnings without their source lines, and turn a user's mistake into one message."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        warn(str(message))

    try:
        with warnings.catch_warnings(), with_flags(FLAGS), _ending_at_ctrl_c():
            warnings.showwarning = show
            yield
    except BrokenPipeError:
        raise  # as in `bayesfa transform ... | head`, which click ends quietly
    except OSError as error:
        known = error.filename and error.strerror
        raise click.ClickException(f"{error.filename}: {error.strerror}." if known else str(error)) from error
    except (ValueError, ImportError) as error:
        raise click.ClickException(str(error)) from error
    except MemoryError as error:
        advice = "Use --stream for a long file, or fewer --columns, --chains or --draws."
        raise click.ClickException(f"There is not enough memory. {advice}") from error
