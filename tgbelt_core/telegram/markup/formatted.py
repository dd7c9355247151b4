"""Text with its entities, as Telegram keeps a message."""

from typing import Any, NamedTuple

# The Bot API's MessageEntity. Its offset and length are in UTF-16 units.
Entity = dict[str, Any]


class Formatted(NamedTuple):
    text: str
    # By offset, and the outer before the inner.
    entities: list[Entity]


class MarkupError(ValueError):
    """Telegram refuses this markup. The message is its description, without "Bad Request: "."""


def units(text: str) -> int:
    """The length in UTF-16 units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
