"""What the three parsers share: the result as it grows, and the form of a refusal."""

from typing import NamedTuple

from tgbelt_core.telegram.markup.entities import in_order
from tgbelt_core.telegram.markup.formatted import Entity, Formatted, MarkupError, units
from tgbelt_core.telegram.markup.links import SPACE, link

# Three backticks, a language if a space follows it, and one line break that is not part of the code.
FENCE = rf"```(?:(?P<language>[^{SPACE}`]++)(?=[{SPACE}]))?(?:\r\n?|\n\r?)?"


def refusal(reason: str) -> MarkupError:
    return MarkupError(f"can't parse entities: {reason}")


def byte_offset(source: str, index: int) -> str:
    """A place in the markup, as a refusal names it."""
    return f"byte offset {len(source[:index].encode())}"


class Position(NamedTuple):
    offset: int
    piece: int


class Output:
    def __init__(self, source: str) -> None:
        self.pieces: list[str] = []
        self.entities: list[Entity] = []
        self.offset = 0
        # A link with no address takes its label for one, so links nested deep in one another would cost
        # the square of their length. Only the outermost survives in a message anyway.
        self._label_budget = 32 * len(source)

    def write(self, text: str) -> None:
        if text:
            self.pieces.append(text)
            self.offset += len(text) if text.isascii() else units(text)

    def position(self) -> Position:
        return Position(self.offset, len(self.pieces))

    def add(self, start: Position, fields: Entity | None) -> None:
        """Make an entity of what was written since `start`, unless that is nothing."""
        if fields and self.offset > start.offset:
            self.entities.append({**fields, "offset": start.offset, "length": self.offset - start.offset})

    def link_to_label(self, start: Position) -> Entity | None:
        """The link whose address is what was written since `start`."""
        self._label_budget -= self.offset - start.offset
        return link("".join(self.pieces[start.piece :])) if self._label_budget >= 0 else None

    def formatted(self) -> Formatted:
        return Formatted("".join(self.pieces), in_order(self.entities))
