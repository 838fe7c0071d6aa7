"""Files on their way into the page: uploads that are arriving, and a folder whose series the user has yet to choose."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import InputError, SeveralSeriesError

HEADER_ENDINGS = ".mhd", ".nhdr", ".hdr"


class Opening:
    """Calls `open_source` with a path and a series, until one opens or the user gives up.

    :ivar choices: the series that the user is being asked about, if any.
    """

    def __init__(self, open_source: Callable[[Path, str | None], None]) -> None:
        self._open_source = open_source
        self.choices: list[str] = []
        self._source, self._uploads_path = Path(), ""
        self._uploads: tempfile.TemporaryDirectory[str] | None = None

    def receive(self, files: list[dict[str, Any]]) -> None:
        """Files arrive in batches, and an empty one ends them."""
        if self.choices:
            self.cancel()
        self._uploads = self._uploads or tempfile.TemporaryDirectory()
        folder = Path(self._uploads.name)
        self._uploads_path = str(folder)
        for file in files:
            path = folder / Path(file["name"]).name
            path = Path(tempfile.mkdtemp(dir=folder), path.name) if path.exists() else path
            path.write_bytes(file["content"])
        if not files and (paths := list(folder.iterdir())):
            headers = [path for path in paths if path.suffix.lower() in HEADER_ENDINGS]
            self.open((headers or paths)[0] if headers or len(paths) == 1 else folder)

    def open(self, source: Path, series: str | None = None) -> None:
        """Open the source or, if it holds several series, fill `choices`."""
        self._source, self.choices = source, []
        try:
            self._open_source(source, series)
        except SeveralSeriesError as error:
            self.choices = error.choices
        except InputError as error:
            raise InputError(self.in_users_words(str(error))) from error
        finally:
            if not self.choices:
                self.cancel()

    def choose(self, index: int) -> None:
        """Open one of `choices`."""
        if self.choices:
            self.open(self._source, str(index + 1))

    def cancel(self) -> None:
        """Drop the question and the uploaded files."""
        if self._uploads:
            self._uploads.cleanup()
        self._uploads, self.choices = None, []

    def in_users_words(self, message: str) -> str:
        """Without the path of the latest upload, which the user has never seen."""
        if not self._uploads_path:
            return message
        plain = message.replace(self._uploads_path + os.sep, "")
        if plain.startswith(self._uploads_path):
            plain = plain.replace(self._uploads_path, "The folder", 1)
        return plain.replace(self._uploads_path, "the folder")
