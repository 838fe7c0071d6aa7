"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path with the same suffix, which takes the place of `path` when the block ends without an error."""
    with _scratch_beside(Path(path)) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)


def check_writable(path: Path) -> None:
    """Raise the `InputError` that writing `path` would, without touching it."""
    with _scratch_beside(path):
        pass


@contextmanager
def cleaning_up_on_termination() -> Iterator[None]:
    """In the block SIGTERM raises `SystemExit`, so that scratch files are removed. A program's own handler stays."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """An ordinary new file, with its folder's permissions.

    What `tempfile` makes is private to its owner, and on Windows it retries for hours where writing is denied.
    """
    scratch = path.parent / f".nuibs-{secrets.token_hex(8)}{path.suffix.lower()}"
    try:
        if path.is_dir():
            raise IsADirectoryError(0, "it is a folder")
        with cleaning_up_on_termination():
            scratch.touch(exist_ok=False)
            try:
                yield scratch
            finally:
                scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from error
