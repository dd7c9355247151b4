"""Put a Lua script together from its file and the includes that its contract names.

`-- Flags` in a contract gives the script's Redis flags, and `-- Uses` the files of `lua/` that it needs
besides `base.lua` and `keys.lua`. An include is a module: its locals are its own, and what it returns goes
by its file's name.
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


def _include(name: str, included: dict[str, str]) -> None:
    """Add it to `included`, after those that it uses."""
    if name not in included:
        body = _text(f"lua/{name}")
        for other in _declared("Uses", body):
            _include(other, included)
        included[name] = f"local {name} = (function()\n{body}end)()"


def assemble(body: str, *, even_if_full: bool = False) -> Script:
    flags = _declared("Flags", body) or (["allow-oom"] if even_if_full else [])
    shebang = f"#!lua flags={','.join(flags)}" if flags else "#!lua"
    included: dict[str, str] = {}
    for name in ["keys", *_declared("Uses", body)]:
        _include(name, included)
    source = "\n".join([shebang, _text("lua/base"), *included.values(), body])
    return Script(source, hashlib.sha1(source.encode()).hexdigest(), "no-writes" not in flags)


@cache
def load(name: str, even_if_full: bool = False) -> Script:
    """`name` is a path in this package, such as "belt/commit"."""
    return assemble(_text(name), even_if_full=even_if_full)
