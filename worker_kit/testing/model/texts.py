"""Turn a text or a caption, with its markup or its entities, into what a message shows."""

import json
from typing import Any

from tgbelt_core.telegram.markup.clean import clean
from tgbelt_core.telegram.markup.formatted import Entity, Formatted, MarkupError, units
from tgbelt_core.telegram.markup.links import link
from tgbelt_core.telegram.markup.parse import parse
from worker_kit.outcome.text import governed_by
from worker_kit.testing import updates
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.values import nested, size, string
from worker_kit.testing.updates import Json

_MODES = ("html", "markdown", "markdownv2")
# Telegram drops these when they are given, and finds them itself.
_FOUND = ("mention", "hashtag", "cashtag", "bot_command", "url", "email", "phone_number", "bank_card_number")
_STYLES = "bold italic underline strikethrough spoiler code pre blockquote expandable_blockquote"
_NEEDS = {
    "text_link": "url",
    "text_mention": "user",
    "custom_emoji": "custom_emoji_id",
    "date_time": "unix_time",
}
# Blocks that look the same in a request and in a message.
_PLAIN_BLOCKS = ("paragraph", "heading", "pre", "footer", "divider")


def text(params: Json) -> Json:
    shown = _read(params, "text", "parse_mode", "entities")
    if not shown.text:
        raise bad_request("text must be non-empty" if params.get("text") else "message text is empty")
    if len(shown.text) > 4096:
        raise bad_request("message is too long")
    return updates.shown(shown, "text", "entities")


def caption(params: Json) -> Json:
    shown = _read(params, "caption", "parse_mode", "caption_entities")
    if len(shown.text) > 1024:
        raise bad_request("message caption is too long")
    return updates.shown(shown, "caption", "caption_entities") if shown.text else {}


def check(source: Json, mode_field: str) -> None:
    """Refuse bad markup in the text that this field gives the mode of."""
    name, entities = governed_by(mode_field, source)
    if name in source:
        _read(source, name, mode_field, entities)


def rich(params: Json) -> Json:
    """Rich markup is not parsed: it becomes one paragraph as it was written, and so does a complex block."""
    given = nested(params["rich_message"])
    sources = [given[name] for name in ("html", "markdown", "blocks") if given.get(name)]
    if len(sources) != 1:
        raise bad_request("rich message must have exactly one of html, markdown and blocks")
    blocks = sources[0] if isinstance(sources[0], list) else [_paragraph(sources[0])]
    kept = [block if block["type"] in _PLAIN_BLOCKS else _paragraph(json.dumps(block)) for block in blocks]
    return {"rich_message": {"blocks": kept}}


def words(message: Json) -> str:
    """What a user reads in a message."""
    if blocks := message.get("rich_message", {}).get("blocks"):
        return "\n".join(map(_plain, blocks))
    return str(message.get("text") or message.get("caption") or "")


def _plain(part: Any) -> str:
    if isinstance(part, list):
        return "".join(map(_plain, part))
    return _plain(part.get("text", "")) if isinstance(part, dict) else str(part)


def _paragraph(source: Any) -> Json:
    return {"type": "paragraph", "text": string(source)}


def _read(source: Json, name: str, mode_field: str, entities_field: str) -> Formatted:
    if not (raw := string(source.get(name, ""))):
        return Formatted("", [])
    if size(raw) > 32768:
        raise bad_request("text is too long")
    mode = string(source.get(mode_field, "")).lower()
    try:
        if mode in _MODES:
            return clean(parse(raw, mode))
        if mode not in ("", "none"):
            raise bad_request("unsupported parse_mode")
        return clean(Formatted(raw, _entities(raw, nested(source.get(entities_field) or []))))
    except MarkupError as error:
        raise bad_request(str(error)) from None


def _entities(raw: str, given: Any) -> list[Entity]:
    kept = []
    for entity in given if isinstance(given, list) else ():
        if (kind := entity["type"]) in _FOUND:
            continue
        if kind not in _NEEDS and kind not in _STYLES.split():
            raise bad_request("can't parse MessageEntity: Unsupported type specified")
        if kind in _NEEDS and _NEEDS[kind] not in entity:
            raise bad_request(f"can't parse MessageEntity: Can't find field \"{_NEEDS[kind]}\"")
        span = {"offset": int(entity["offset"]), "length": int(entity["length"])}
        for name, number in span.items():
            if not 0 <= number <= 1_000_000:
                raise bad_request(f"receive an entity with incorrect {name} {number}")
        if kind == "text_link":
            if not (target := link(string(entity["url"]))):
                raise bad_request(f"entity URL '{entity['url']}' is invalid: Wrong HTTP URL")
            entity = target
        if span["length"]:
            _check_span(raw, span["offset"], span["offset"] + span["length"])
            kept.append(entity | span)
    return sorted(kept, key=lambda entity: (entity["offset"], -entity["length"]))


def _check_span(raw: str, start: int, end: int) -> None:
    subject = f"entity beginning at UTF-16 offset {start}"
    encoded = raw.encode("utf-16-le", "surrogatepass")
    for place, verb in ((start, "entity begins"), (end, f"{subject} ends")):
        if place > units(raw):
            raise bad_request(f"{verb} after the end of the text at UTF-16 offset {place}")
        if place < units(raw) and 0xDC <= encoded[2 * place + 1] <= 0xDF:
            offset = size(encoded[: 2 * place + 2].decode("utf-16-le", "surrogatepass"))
            raise bad_request(f"{verb} in a middle of a UTF-16 symbol at byte offset {offset}")
