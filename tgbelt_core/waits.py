"""Why work is kept waiting, as a process tells it to `tgbelt status`."""

from dataclasses import dataclass

import msgspec


@dataclass(frozen=True)
class Wait:
    # One of a few fixed words, for programs.
    cause: str
    words: str
    # About how long the last of them will wait, where that can be told.
    seconds: float | None = None


encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(list[Wait]).decode
