"""What becomes of an author's text on its way to a call: CommonMark is rendered, and long text is cut."""

import json
from typing import Any

from tgbelt_core.telegram.markup.cut import MAX_TEXT, cut
from tgbelt_core.telegram.markup.formatted import Formatted, MarkupError, units
from tgbelt_core.telegram.updates import Json

COMMONMARK = "commonmark"
MODES = ("", "none", "html", "markdown", "markdownv2", COMMONMARK)
# Telegram's limit on a text with its markup.
MAX_BYTES = 32768


def mode_of(params: Json) -> str:
    return str(params.get("parse_mode") or "").lower()


def read(text: str, params: Json, *, unfinished: bool = False) -> Formatted:
    """The text as the call's `parse_mode` or `entities` have it. Raises MarkupError."""
    # The parsers are imported on first use, since most bots never need them.
    mode = mode_of(params)
    if mode in ("", "none"):
        entities = params.get("entities") or []
        return Formatted(text, json.loads(entities) if isinstance(entities, str) else list(entities))
    if mode == COMMONMARK:
        from tgbelt_core.telegram.markup.commonmark import render

        return render(text)
    from tgbelt_core.telegram.markup.parse import parse
    from tgbelt_core.telegram.markup.unfinished import parse_unfinished

    return (parse_unfinished if unfinished else parse)(text, mode)


def pages_of(whole: Formatted) -> list[Json]:
    """The text parameters of each message. Telegram refuses one with nothing to see."""
    from tgbelt_core.telegram.markup.clean import clean

    pages = [page for page in cut(whole) if clean(page).text]
    return [{"text": page.text, "entities": page.entities or None, "parse_mode": None} for page in pages]


def split(params: Json) -> list[Json] | None:
    """The pages of a sendMessage, or None if it is to go as it is, for Telegram to take or refuse."""
    text = params["text"]
    if not isinstance(text, str) or (units(text) <= MAX_TEXT and mode_of(params) != COMMONMARK):
        return None
    try:
        whole = read(text, params)
    except MarkupError:
        return None
    fits = units(whole.text.strip()) <= MAX_TEXT and len(text.encode(errors="replace")) <= MAX_BYTES
    return None if fits and mode_of(params) != COMMONMARK else pages_of(whole) or None


def without_commonmark(value: Any) -> Any:
    """A call's parameters with entities in place of CommonMark, however deep it stands."""
    if isinstance(value, list | tuple):
        return [without_commonmark(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {name: without_commonmark(each) for name, each in value.items()}
    for name, mode in value.items():
        if str(name).endswith("parse_mode") and isinstance(mode, str) and mode.lower() == COMMONMARK:
            del fields[name]
            text, entities = governed_by(name, fields)
            if isinstance(fields.get(text), str):
                fields[text], fields[entities] = read(fields[text], {"parse_mode": mode})
    return fields


def governed_by(mode: str, fields: Json) -> tuple[str, str]:
    """The names of the text that this mode is for, and of its entities."""
    if mode != "parse_mode":
        text = mode.removesuffix("_parse_mode")
    elif "message_text" in fields:
        return "message_text", "entities"
    elif "tasks" in fields:
        text = "title"
    elif "text" not in fields:
        text = "caption"
    elif "id" in fields:
        # A checklist's task.
        text = "text"
    else:
        return "text", "entities"
    return text, f"{text}_entities"
