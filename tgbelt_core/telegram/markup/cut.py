"""Cut long text into messages. The entities are cut, not the markup, so formatting goes on across a cut."""

from collections import deque
from collections.abc import Iterator

from tgbelt_core.telegram.markup.formatted import Entity, Formatted, units

# Telegram's limit, counted in UTF-16 units to be safe.
MAX_TEXT = 4096


def cut(whole: Formatted, limit: int = MAX_TEXT) -> list[Formatted]:
    """The pieces add up to the whole. A full piece never changes as the text grows."""
    ahead = deque(sorted(whole.entities, key=lambda entity: entity["offset"]))
    begun: list[Entity] = []
    pieces, start = [], 0
    for text in _pieces(whole.text, limit):
        end = start + units(text)
        while ahead and ahead[0]["offset"] < end:
            begun.append(ahead.popleft())
        pieces.append(Formatted(text, [_clipped(entity, start, end) for entity in begun]))
        begun = [entity for entity in begun if entity["offset"] + entity["length"] > end]
        start = end
    return pieces


def _clipped(entity: Entity, start: int, end: int) -> Entity:
    first, last = max(entity["offset"], start), min(entity["offset"] + entity["length"], end)
    return entity | {"offset": first - start, "length": last - first}


def _pieces(text: str, limit: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        # One more than can fit, to see whether that one belongs to the character before it.
        window = text[start : start + limit + 1]
        fitting = _fitting(window, limit)
        length = fitting if fitting == len(window) else _best_cut(window[: fitting + 1])
        yield window[:length]
        start += length


def _fitting(text: str, limit: int) -> int:
    count = len(text)
    while (over := units(text[:count]) - limit) > 0:
        count -= (over + 1) // 2
    return count


def _best_cut(window: str) -> int:
    """After a line, or else a word, if that leaves the piece half full. Its last code point does not fit."""
    import regex

    starts = {found.start() for found in regex.finditer(r"\X", window)}
    for gap in "\n ":
        for place in range(len(window) - 1, len(window) // 2, -1):
            if window[place - 1] == gap and place in starts:
                return place
    # A character with thousands of accents has to be cut somewhere.
    return max(starts) or len(window) - 1
