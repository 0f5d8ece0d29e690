"""How a message names a setting: as a parameter in Python, and as a flag on the command line."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_FLAGS: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)


@contextmanager
def with_flags(flags: Mapping[str, str]) -> Iterator[None]:
    """Word messages for the command line, which has these flags for Python's parameters."""
    token = _FLAGS.set(flags)
    try:
        yield
    finally:
        _FLAGS.reset(token)


def setting(name: str, *value: object) -> str:
    """Spell a parameter, with its value if one is given, as the reader would type it."""
    flag = (_FLAGS.get() or {}).get(name)
    if not value:
        return flag or f"`{name}`"
    return (
        f"{flag} {'none' if value[0] is None else shlex.quote(str(value[0]))}"
        if flag
        else f"{name}={value[0]!r}"
    )


def either(python: str, command: str) -> str:
    """Choose between two wordings, where the remedy itself differs."""
    return python if _FLAGS.get() is None else command
