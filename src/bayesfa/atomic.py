"""Writing a file so that an interruption loses nothing."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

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


class DeferringFile(io.FileIO):
    """A file that holds back a failed write until its `with` block ends. HDF5 crashes if it hears of one."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while len(rest) and self._failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return size or 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._failure is not None:
            raise self._failure
