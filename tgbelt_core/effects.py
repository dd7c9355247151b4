"""An effect as it is stored in an output stream, and a mark as its waiter reads it."""

from typing import NamedTuple

import msgspec

# Telegram's limit for an upload.
MAX_FILE = 50 << 20


class File(msgspec.Struct):
    """A file of an effect. Its parameters point to it as `attach://<name>`."""

    name: str
    filename: str
    blob: str
    size: int


class StoredEffect(msgspec.Struct, omit_defaults=True):
    # Its number among the marks of its input.
    n: int
    method: str
    params: msgspec.Raw
    # Whether someone will be told of a refusal, so that it needs no dead letter.
    awaited: bool = False
    resend: bool | None = None
    files: list[File] = []
    # Why it must not be sent at all, but kept as a dead letter.
    withheld: str = ""


encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(list[StoredEffect]).decode


class Mark(NamedTuple):
    """`result` is JSON: Telegram's result if the call was made, its error if it was refused, else empty."""

    status: str
    method: str
    detail: str
    result: bytes

    @classmethod
    def parse(cls, mark: bytes, result: bytes) -> "Mark":
        status, method, detail = [*mark.decode(errors="replace").split(" ", 2), ""][:3]
        return cls(status, method, detail, result)

    @property
    def settled(self) -> bool:
        return self.status not in ("queued", "started")
