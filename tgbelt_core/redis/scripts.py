"""Put a Lua script together from its file and the shared pieces that its contract names.

`-- Flags` in a contract gives the script's Redis flags, and `-- Uses` the files of `lua` that it
needs besides `base.lua`.
"""

import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Script(NamedTuple):
    source: str
    sha: str
    writes: bool


def _text(name: str) -> str:
    return files("tgbelt_core").joinpath(f"{name}.lua").read_text(encoding="utf-8")


def _declared(label: str, body: str) -> list[str]:
    line = re.search(rf"^-- {label} +(.+)$", body, re.MULTILINE)
    return line[1].split(", ") if line else []


@cache
def load(name: str) -> Script:
    body = _text(name)
    flags = _declared("Flags", body)
    shebang = f"#!lua flags={','.join(flags)}" if flags else "#!lua"
    pieces = [_text(f"lua/{piece}") for piece in ["base", *_declared("Uses", body)]]
    source = "\n".join([shebang, *pieces, body])
    return Script(source, hashlib.sha1(source.encode()).hexdigest(), "no-writes" not in flags)
