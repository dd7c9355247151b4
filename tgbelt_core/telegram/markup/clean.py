"""What Telegram does to a text and its entities before it keeps them as a message."""

import re
from bisect import bisect_left

from tgbelt_core.telegram.markup.entities import end_of, in_order, untangled
from tgbelt_core.telegram.markup.formatted import Entity, Formatted, units

_CONTROL = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f]")
# Carriage returns, separators, overrides of direction, and three marks that stack into vertical lines.
_REMOVED = re.compile(r"[\r\u2028-\u202e\u030a\u0333\u033f]")
_REPEATED_DIRECTION_MARK = re.compile(r"[\u200e\u200f](?=[\u200e\u200f])")
_BLANK = re.compile(
    r"[ \n\xa0\u1680\u180e\u2000-\u200f\u202f\u205f\u2800\u3000\ufeff\ufffc\U000e0000-\U000e007f]*"
)
_ASTRAL = re.compile(r"[\U00010000-\U0010ffff]")
_NEEDS = {
    "text_link": "url",
    "text_mention": "user",
    "custom_emoji": "custom_emoji_id",
    "date_time": "unix_time",
}


def clean(formatted: Formatted) -> Formatted:
    """A text in which nothing can be seen comes back empty. An entity that does not fit it is dropped."""
    # With a stand-in for the second half of each astral character, an index is a UTF-16 offset.
    wide = _ASTRAL.sub("\ud800\udc00", formatted.text)
    entities = untangled(entity for entity in formatted.entities if _is_valid(entity, wide))
    removed = [found.start() for found in _REMOVED.finditer(wide)]
    if removed:
        moved = (_without(entity, removed) for entity in entities)
        entities = [entity for entity in moved if entity["length"]]
    text = _REMOVED.sub("", _CONTROL.sub(" ", formatted.text))
    text = _REPEATED_DIRECTION_MARK.sub("\u200c", text)
    return Formatted("", []) if _BLANK.fullmatch(text) else _trimmed(text, untangled(entities))


def _is_valid(entity: Entity, wide: str) -> bool:
    start, end = entity["offset"], end_of(entity)
    if not 0 <= start < end <= len(wide) or "\udc00" in (wide[start], wide[end : end + 1]):
        return False
    return bool(entity.get(_NEEDS.get(entity["type"], "type")))


def _without(entity: Entity, removed: list[int]) -> Entity:
    start, end = (offset - bisect_left(removed, offset) for offset in (entity["offset"], end_of(entity)))
    return {**entity, "offset": start, "length": end - start}


def _trimmed(text: str, entities: list[Entity]) -> Formatted:
    text = text.rstrip(" \n")
    end = units(text)
    entities = [entity for entity in entities if entity["offset"] < end]
    # Leading space stays if an entity covers it, so the first line of code keeps its indent.
    lead = min(len(text) - len(text.lstrip(" \n")), entities[0]["offset"] if entities else end)
    shifted = (
        {**entity, "offset": entity["offset"] - lead, "length": min(end_of(entity), end) - entity["offset"]}
        for entity in entities
    )
    return Formatted(text[lead:], in_order(shifted))
