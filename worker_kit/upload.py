"""A file to send."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from tgbelt_core.effects import MAX_FILE

# A larger file waits for its turn in Redis on disk, so that a crowd of them takes no memory.
IN_MEMORY = 64 << 10
_CHUNK = 1 << 20


class Upload:
    """A file to send: bytes, a path or an open binary file. It is read at once, so the source may then go."""

    def __init__(
        self, source: bytes | str | os.PathLike[str] | IO[bytes], filename: str | None = None
    ) -> None:
        self.size = 0
        self._data = b""
        self._spool: IO[bytes] | None = None
        is_path = isinstance(source, str | os.PathLike)
        name = os.fspath(source) if is_path else str(getattr(source, "name", "file"))  # type: ignore[arg-type]
        self.filename = (filename or Path(name).name).encode(errors="replace").decode()
        if isinstance(source, bytes | bytearray | memoryview):
            self._keep([bytes(source)])
        elif isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:
                self._keep(self._chunks(file))
        else:
            self._keep(self._chunks(source))
        if not self.size:
            raise ValueError(f"{self.filename!r} is empty, and Telegram takes no empty file.")

    def read(self, offset: int = 0, size: int = MAX_FILE) -> bytes:
        size = min(size, self.size - offset)
        if self._spool is None:
            return self._data[offset : offset + size]
        # By position, since handlers, threads and forks may share one Upload.
        return os.pread(self._spool.fileno(), size, offset)

    def _chunks(self, file: IO[bytes]) -> Iterator[bytes]:
        while chunk := file.read(_CHUNK):
            if not isinstance(chunk, bytes):
                raise TypeError(f"{self.filename!r} is open as text. Open it with mode 'rb'.")
            yield chunk

    def _keep(self, chunks: Iterable[bytes]) -> None:
        digest = hashlib.sha256()
        for chunk in chunks:
            self.size += len(chunk)
            if self.size > MAX_FILE:
                raise ValueError(
                    f"{self.filename!r} is over Telegram's limit of {MAX_FILE >> 20} MB for an upload."
                )
            digest.update(chunk)
            if self._spool is None and self.size > IN_MEMORY:
                self._move_to_disk()
            if self._spool is None:
                self._data += chunk
            else:
                self._spool.write(chunk)
        if self._spool is not None:
            self._spool.flush()
        self.digest = digest.digest()

    def _move_to_disk(self) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._spool.write(self._data)
        self._data = b""
