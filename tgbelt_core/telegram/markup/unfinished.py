"""Read markup that is still being written, as if what is open had been closed."""

import re

from tgbelt_core.telegram.markup.formatted import Formatted, MarkupError
from tgbelt_core.telegram.markup.parse import parse

# Each costs a parse of the whole text.
MOST_OPEN = 8

_OPEN_TAG = re.compile(r'corresponding to start tag "([\w-]+)"')
_OPEN_AT = re.compile(r"Can't find end of (.*) at byte offset (\d+)")
_OPENER = re.compile(rb"```|`|\|\||__|[*_~]")
_HALF_WRITTEN_HTML = re.compile(r"<[^<>]*\Z|&#?\w*\Z")


def parse_unfinished(text: str, mode: str) -> Formatted:
    """Raises MarkupError if something else is wrong with it."""
    try:
        return parse(text, mode)
    except MarkupError:
        text = _HALF_WRITTEN_HTML.sub("", text) if mode.lower() == "html" else text.rstrip("*_~|`\\![")
    for _ in range(MOST_OPEN):
        try:
            return parse(text, mode)
        except MarkupError as error:
            text += _closer(text, error)
    return parse(text, mode)


def _closer(text: str, error: MarkupError) -> str:
    if tag := _OPEN_TAG.search(str(error)):
        return f"</{tag[1]}>"
    if not (place := _OPEN_AT.search(str(error))):
        raise error
    if place[1].endswith("URL"):
        return ")"
    opener = _OPENER.match(text.encode(errors="replace"), int(place[2]))
    return opener[0].decode() if opener else "]"
