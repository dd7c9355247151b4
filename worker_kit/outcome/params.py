"""Turn a call's parameters into what is stored, with its files set apart."""

import hashlib
import json
import os
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from tgbelt_core.belt import blobs
from tgbelt_core.effects import MAX_FILE, File, StoredEffect
from tgbelt_core.telegram.methods import Traits, traits_of

# Telegram's limits for one request.
MAX_PARAMS = 1 << 20
MAX_FILES = 50


class Upload:
    """A file to send: bytes, a path or an open binary file. It is read at once, so the source may then go."""

    def __init__(
        self, source: bytes | str | os.PathLike[str] | IO[bytes], filename: str | None = None
    ) -> None:
        if isinstance(source, bytes | bytearray | memoryview):
            self.data, name = bytes(source), "file"
        elif isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:
                self.data, name = file.read(MAX_FILE + 1), os.fspath(source)
        else:
            self.data, name = source.read(MAX_FILE + 1), str(getattr(source, "name", "file"))
        self.filename = (filename or Path(name).name).encode(errors="replace").decode()
        if not isinstance(self.data, bytes):
            raise TypeError(f"{self.filename!r} is open as text. Open it with mode 'rb'.")
        if not self.data:
            raise ValueError(f"{self.filename!r} is empty, and Telegram takes no empty file.")
        if len(self.data) > MAX_FILE:
            raise ValueError(
                f"{self.filename!r} is over Telegram's limit of {MAX_FILE >> 20} MB for an upload."
            )


class Prepared(NamedTuple):
    stored: StoredEffect
    traits: Traits
    # One for each of `stored.files`.
    uploads: list[Upload]

    def fingerprint(self) -> str:
        """The same for the same method and parameters, files by their content."""
        digest = hashlib.blake2b(self.stored.params, digest_size=12)
        for upload in self.uploads:
            digest.update(hashlib.sha256(upload.data).digest())
        return f"{self.stored.method.lower()}:{digest.hexdigest()}"


def prepare(method: str, params: dict[str, Any], resend: bool | None = None) -> Prepared:
    # Telegram would read a null as the text "null".
    params = {name: value for name, value in params.items() if value is not None}
    traits = traits_of(method, params)
    if traits.reserved:
        # It will not be sent, and a webhook's address often holds the token.
        params = {}
    uploads: list[Upload] = []

    def attach(value: object) -> str:
        if not isinstance(value, Upload):
            hint = " Wrap a file in Upload(...)." if isinstance(value, bytes | os.PathLike) else ""
            raise TypeError(f"{method}: a parameter holds a {type(value).__name__}, which is not JSON.{hint}")
        uploads.append(value)
        return f"attach://file{len(uploads) - 1}"

    text = json.dumps(
        params, default=attach, ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
    )
    # Half a surrogate pair is not UTF-8, and Telegram would refuse the whole message for it.
    encoded = text.encode(errors="replace")
    if len(encoded) > MAX_PARAMS or len(uploads) > MAX_FILES:
        raise ValueError(
            f"{method}: Telegram takes up to 1 MiB of parameters and {MAX_FILES} files in a call."
        )
    files = [File(f"file{i}", u.filename, blobs.new_id(), len(u.data)) for i, u in enumerate(uploads)]
    return Prepared(
        StoredEffect(0, method, msgspec.Raw(encoded), resend=resend, files=files), traits, uploads
    )
