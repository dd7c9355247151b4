"""Parse markup as the Bot API does: the same text, the same entities, and the same words for a refusal.

Length is left to the caller, who may mean to cut the result. Time is linear in the input.
"""

from tgbelt_core.telegram.markup.formatted import Formatted, MarkupError
from tgbelt_core.telegram.markup.html import parse_html
from tgbelt_core.telegram.markup.links import SURROGATE
from tgbelt_core.telegram.markup.markdown import parse_markdown
from tgbelt_core.telegram.markup.markdown_v2 import parse_markdown_v2

_PARSERS = {"html": parse_html, "markdown": parse_markdown, "markdownv2": parse_markdown_v2}


def parse(text: str, mode: str) -> Formatted:
    """Raises MarkupError. As at Telegram, the modes "" and "none" mean plain text."""
    mode = mode.lower()
    if not text or mode in ("", "none"):
        return Formatted(text, [])
    if mode not in _PARSERS:
        raise MarkupError("unsupported parse_mode")
    if SURROGATE.search(text):
        raise MarkupError("text must be encoded in UTF-8")
    return _PARSERS[mode](text)
