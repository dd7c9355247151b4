"""Shorten a traceback for the page to what its author can act on. The terminal shows the whole of it."""

import os
import re
import sysconfig
from itertools import groupby
from pathlib import Path

import tgbelt_cli

# A frame, with the lines of source under it. Those of an exception group stand behind bars.
_FRAME = re.compile(r'^([ |]*)File "(?P<file>[^"\n]+)", line (?P<line>\d+).*\n(?:\1 +.*\n)*', re.M)
_ROOT = Path(tgbelt_cli.__file__).parent.parent
_LIBRARIES = [
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib", "scripts")),
    *(_ROOT / name for name in ("tgbelt_cli", "tgbelt_core", "worker_kit")),
]


def shortened(text: str) -> str:
    """Fold each run of library frames into one line. A text with no frame of the author's stays whole."""
    text += "\n"
    frames = list(_FRAME.finditer(text))
    if not any(map(_is_authors, frames)):
        return text.rstrip()
    pieces: list[str | re.Match[str]] = []
    end = 0
    for frame in frames:
        pieces += filter(None, [text[end : frame.start()], frame[0] if _is_authors(frame) else frame])
        end = frame.end()
    shown = ""
    for kept, run in groupby([*pieces, text[end:]], key=lambda piece: isinstance(piece, str)):
        parts = list(run)
        if kept:
            shown += "".join(map(str, parts))
        else:
            shown += f"{parts[0][1]}({len(parts)} library frame{'s' * (len(parts) > 1)})\n"
    return shown.replace(f'File "{Path.cwd()}{os.sep}', 'File "').rstrip()


def headline(text: str) -> str:
    """The author's last line and the error that came of it, as in `bot.py, line 3: KeyError: 'x'`, or ""."""
    text += "\n"
    frames = list(_FRAME.finditer(text))
    if not (own := list(filter(_is_authors, frames))):
        return ""
    later = [frame for frame in frames if frame.start() >= own[-1].start()]
    # The error follows the last frame of that same traceback.
    end = next(frame.end() for frame in later if not _FRAME.match(text, frame.end()))
    error = text[end:].partition("\n")[0].lstrip(" |")
    return f"{own[-1]['file'].removeprefix(f'{Path.cwd()}{os.sep}')}, line {own[-1]['line']}: {error}"


def _is_authors(frame: re.Match[str]) -> bool:
    path = Path(frame["file"])
    if path.is_relative_to(_ROOT / "worker_kit" / "examples"):
        return True
    # Compiled extensions name their sources by relative paths, and frozen modules by none.
    return path.is_absolute() and not any(map(path.is_relative_to, _LIBRARIES))
