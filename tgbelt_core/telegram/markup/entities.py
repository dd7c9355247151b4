"""Which entities may lie in which, and the order in which Telegram lists them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise

from tgbelt_core.telegram.markup.formatted import Entity

_STYLES = ("bold", "italic", "underline", "strikethrough", "spoiler")
_QUOTES = ("blockquote", "expandable_blockquote")
_UNSTYLED = ("pre", "code", "date_time")

# Of entities over the same text, the lower rank is the outer.
_RANKS = {
    **dict.fromkeys(_QUOTES, 0),
    **{kind: rank for rank, kind in enumerate(_UNSTYLED, 1)},
    **dict.fromkeys(("text_link", "text_mention"), 4),
    **{kind: rank for rank, kind in enumerate((*_STYLES, "custom_emoji"), 6)},
}
_RANK_OF_OTHERS = 5


def end_of(entity: Entity) -> int:
    end: int = entity["offset"] + entity["length"]
    return end


def in_order(entities: Iterable[Entity]) -> list[Entity]:
    return sorted(entities, key=_place)


def _place(entity: Entity) -> tuple[int, int, int, bool]:
    rank = _RANKS.get(entity["type"], _RANK_OF_OTHERS)
    return entity["offset"], -entity["length"], rank, "language" not in entity


def untangled(entities: Iterable[Entity], found: Iterable[Entity] = ()) -> list[Entity]:
    """Entities that nest as Telegram allows, with those of `found` that have room among them.

    Quotes are outermost. Links, code and the like lie in them or beside them, and never in one another.
    Styles are split to fit in both, and do not reach into code.
    """
    ordered = in_order(entities)
    quotes = _apart(entity for entity in ordered if entity["type"] in _QUOTES)
    solid = _apart(entity for entity in ordered if entity["type"] not in _QUOTES + _STYLES)
    solid = [entity for entity in solid if _fits(entity, quotes)]
    solid += [
        entity for entity in _apart(in_order(found)) if _fits(entity, quotes) and not _met(entity, solid)
    ]
    unstyled = [entity for entity in solid if entity["type"] in _UNSTYLED]
    styles = [piece for piece in _split_styles(ordered, quotes + solid) if not _met(piece, unstyled)]
    return in_order(quotes + solid + styles)


def _apart(ordered: Iterable[Entity]) -> list[Entity]:
    """Of entities that overlap, the first."""
    kept: list[Entity] = []
    for entity in ordered:
        if not kept or entity["offset"] >= end_of(kept[-1]):
            kept.append(entity)
    return kept


def _met(entity: Entity, apart: list[Entity]) -> Entity | None:
    """The first of these that the entity overlaps."""
    index = bisect_right(apart, entity["offset"], key=end_of)
    return apart[index] if index < len(apart) and apart[index]["offset"] < end_of(entity) else None


def _fits(entity: Entity, quotes: list[Entity]) -> bool:
    quote = _met(entity, quotes)
    return not quote or (quote["offset"] <= entity["offset"] and end_of(entity) <= end_of(quote))


def _split_styles(ordered: list[Entity], others: list[Entity]) -> Iterable[Entity]:
    """Join each style where it touches itself. Split it where a style begins, and at the ends of others."""
    runs: dict[str, list[list[int]]] = {style: [] for style in _STYLES}
    for entity in ordered:
        if (spans := runs.get(entity["type"])) is None:
            continue
        if spans and entity["offset"] <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end_of(entity))
        else:
            spans.append([entity["offset"], end_of(entity)])
    starts = {start for spans in runs.values() for start, _ in spans}
    cuts = sorted(starts.union(*((entity["offset"], end_of(entity)) for entity in others)))
    for style, spans in runs.items():
        for start, end in spans:
            for left, right in pairwise([*cuts[bisect_left(cuts, start) : bisect_left(cuts, end)], end]):
                yield {"type": style, "offset": left, "length": right - left}
