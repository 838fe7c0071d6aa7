"""NumPy archives from anywhere."""

from __future__ import annotations

import lzma
import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np

DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, EOFError, OSError, RuntimeError, MemoryError, OverflowError),
    *(SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)
"""What reading a damaged archive, or using what it holds, can raise."""


def check_unpacked_size(archive: zipfile.ZipFile, most_bytes: int) -> None:
    if sum(entry.file_size for entry in archive.infolist()) > most_bytes:
        raise ValueError("too large")


def open_npz(file: IO[bytes], most_unpacked_bytes: int) -> np.lib.npyio.NpzFile:
    check_unpacked_size(zipfile.ZipFile(file), most_unpacked_bytes)
    return np.lib.npyio.NpzFile(file, allow_pickle=False)
