"""A private copy of unsaved work on the disk, for when the app ends before the user has saved."""

from __future__ import annotations

import hashlib
import logging
import secrets
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_state_path

from ..errors import InputError
from ..files.atomic import replacing
from ..files.npz import read_npz
from ..history.archive import read_archive, write_archive
from ..image.volume import Volume
from .document import Document

SCAN, SCENE, CHANGES = "scan.npz", "scene.mrb", "changes.npz"
MOST_SCAN_BYTES = 2**35


class Recovery:
    """Each running app locks one folder. It holds what was opened, written once, and the changes since.

    :param source: the file that the app was started on, if any.
    :param series: which scan of it the user asked for.
    """

    def __init__(self, document: Document, source: Path | None, series: str | None) -> None:
        self._document, self._prefix = document, _fingerprint(source, series) if source else ""
        self._root = user_state_path("NUIBSSegment") / "unsaved"
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._folder: Path | None = None
        self._kept_at: object = None
        self._kept_origin: object = None

    def recover(self) -> bool:
        """Open the latest unsaved work on the source or, without one, on any scan. Returns whether there was any."""
        for folder, lock in self._abandoned(self._prefix):
            try:
                self._open(folder)
            except Exception:  # whatever was left behind, the app must start
                logging.getLogger(__name__).exception("The unsaved work in %s could not be opened.", folder)
            else:
                self._folder, self._lock, self._kept_origin = folder, lock, self._document.origin
                return True
        return False

    @property
    def others_wait(self) -> bool:
        """Whether unsaved work is kept that no running app has open."""
        return any(self._abandoned(""))

    def forget_source(self) -> None:
        """The user has opened something else."""
        self._prefix = ""

    def keep(self) -> None:
        """Bring the copy up to date in the background. Raises `InputError` if the last attempt failed."""
        document, stamp = self._document, self._document.stamp()
        if self._writing and not self._writing.done():
            return
        failure, self._writing = self._writing and self._writing.exception(), None
        if document.is_saved or document.origin is not self._kept_origin:
            self._discard()
        if not document.is_saved and stamp != self._kept_at:
            self._kept_at, self._kept_origin = stamp, document.origin
            self._writing = self._writer.submit(self._write, document.origin, document.changes())
        if failure:
            logging.getLogger(__name__).error("The copy of unsaved work failed.", exc_info=failure)
            raise InputError(f"No copy of your unsaved work could be kept in {self._root}. Save the scene now.")

    def close(self) -> None:
        """Write the last changes, and wait for the disk."""
        wait([self._writing] if self._writing else [])
        with suppress(InputError):
            self.keep()
        self._writer.shutdown()

    def _open(self, folder: Path) -> None:
        with (folder / CHANGES).open("rb") as file:
            changes = read_archive(file, CHANGES)
        if (folder / SCENE).exists():
            self._document.open(folder / SCENE)
        else:
            with (folder / SCAN).open("rb") as file:
                arrays = read_npz(file, MOST_SCAN_BYTES, f"{SCAN} is damaged.")
            self._document.open(Volume(arrays["array"], arrays["ijk_to_ras"]))
        self._document.restore(changes)

    def _write(self, origin: Volume | bytes, changes: dict[str, Any]) -> None:
        if not self._folder:
            self._root.mkdir(0o700, parents=True, exist_ok=True)
            (folder := self._root / f"{self._prefix}-{secrets.token_hex(4)}").mkdir()
            self._folder, self._lock = folder, _lock_of(folder)
            self._lock.acquire()
        if not (base := self._folder / (SCAN if isinstance(origin, Volume) else SCENE)).exists():
            with replacing(base) as scratch:
                if isinstance(origin, Volume):
                    np.savez(scratch, array=origin.array, ijk_to_ras=origin.ijk_to_ras)
                else:
                    scratch.write_bytes(origin)
        with replacing(self._folder / CHANGES) as scratch, scratch.open("wb") as file:
            write_archive(file, changes)

    def _discard(self) -> None:
        if self._folder:
            (self._folder / CHANGES).unlink(missing_ok=True)
            self._lock.release()
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder = self._kept_at = None

    def _abandoned(self, prefix: str) -> Iterator[tuple[Path, FileLock]]:
        """The latest first. Each stays locked for as long as its lock object lives."""
        for changes in sorted(self._root.glob(f"{prefix}*/{CHANGES}"), key=lambda path: -path.stat().st_mtime):
            with suppress(Timeout):
                (lock := _lock_of(changes.parent)).acquire()
                yield changes.parent, lock


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder / "lock", timeout=0, thread_local=False)


def _fingerprint(source: Path, series: str | None) -> str:
    """A file that has been replaced, perhaps by another patient's, counts as another."""
    written_ns = max(path.stat().st_mtime_ns for path in [source, *source.rglob("*")]) if source.exists() else 0
    return hashlib.sha256(f"{source.resolve()!r} {written_ns}{series or ''}".encode()).hexdigest()[:16]
