"""Writing a file so that an interruption loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_UNFINISHED: set[Path] = set()


def discard_unfinished() -> None:
    """Remove the temporary files of the writes in progress, for a process that is about to end abruptly."""
    for path in list(_UNFINISHED):
        with suppress(OSError):
            path.unlink()


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` when the block succeeds and is removed otherwise.

    A file that is replaced keeps its permissions, and a link keeps pointing to it.
    """
    given = Path(path).expanduser()
    if given.is_dir():
        raise IsADirectoryError(f"Cannot write {given}: it is a folder.")
    if given.exists() and not given.is_file():
        yield given  # a pipe or a device cannot be replaced
        return
    target = given.resolve()
    temporary = target.with_name(f".{target.stem[:40]}-{secrets.token_hex(4)}{target.suffix}")
    _UNFINISHED.add(temporary)
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(temporary)):
            raise
        raise type(error)(error.errno, error.strerror, str(given)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
        _UNFINISHED.discard(temporary)
