"""NumPy archives from anywhere."""

from __future__ import annotations

import lzma
import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np

from ..errors import InputError

DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, EOFError, OSError, RuntimeError, MemoryError, OverflowError),
    *(SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)
"""What reading a damaged archive can raise. So can a bug, so catch these around the reading alone."""


def check_unpacked_size(archive: zipfile.ZipFile, most_bytes: int) -> None:
    """Raises `ValueError`, before anything is unpacked."""
    if sum(entry.file_size for entry in archive.infolist()) > most_bytes:
        raise ValueError("too large")


def read_npz(file: IO[bytes], most_unpacked_bytes: int, complaint: str) -> dict[str, np.ndarray]:
    """Every array, already read, so that what the caller does with them cannot pass for damage.

    :param complaint: the message of the `InputError` for a damaged archive.
    """
    try:
        with open_npz(file, most_unpacked_bytes) as arrays:
            return dict(arrays)
    except DAMAGE as error:
        raise InputError(complaint) from error


def open_npz(file: IO[bytes], most_unpacked_bytes: int) -> np.lib.npyio.NpzFile:
    """An archive that reads each array when it is asked for it, and never unpickles."""
    check_unpacked_size(zipfile.ZipFile(file), most_unpacked_bytes)
    return np.lib.npyio.NpzFile(file, allow_pickle=False)
