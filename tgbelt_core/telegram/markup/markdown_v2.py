"""The "MarkdownV2" mode."""

import re
from typing import NamedTuple

from tgbelt_core.telegram.markup.formatted import Entity, Formatted, MarkupError
from tgbelt_core.telegram.markup.links import emoji_or_time, link
from tgbelt_core.telegram.markup.parsing import FENCE, Output, Position, byte_offset, refusal

_ESCAPE = r"\\([\x01-\x7e])"
_SPECIAL = re.compile(rf"{_ESCAPE}|[_*\[\]()~`>#+=|{{}}.!\n-]")
_SPECIAL_IN_CODE = re.compile(rf"{_ESCAPE}|`")
_OPENER = re.compile(rf"{FENCE}|__|\|\||!\[|[_*~`\[]")
_ADDRESS = re.compile(r"\((?P<address>(?:[^)\\]++|\\[\x01-\x7e]?)*+)(?P<closed>\))?")


class _Kind(NamedTuple):
    type: str
    # What a refusal calls it.
    name: str
    closer: re.Pattern[str] | None


_QUOTE = _Kind("blockquote", "BlockQuote", None)
_KINDS = {
    "*": _Kind("bold", "Bold", re.compile(r"\*")),
    "_": _Kind("italic", "Italic", re.compile("_(?!_)")),
    "__": _Kind("underline", "Underline", re.compile("__")),
    "~": _Kind("strikethrough", "Strikethrough", re.compile("~")),
    "||": _Kind("spoiler", "Spoiler", re.compile(r"\|\|")),
    "`": _Kind("code", "Code", re.compile("`")),
    "```": _Kind("pre", "Pre", re.compile("```")),
    "[": _Kind("text_link", "TextUrl", re.compile("]")),
    "![": _Kind("custom_emoji", "CustomEmoji", re.compile("]")),
}


class _Open(NamedTuple):
    kind: _Kind
    began: int
    start: Position
    language: str | None = None


def parse_markdown_v2(source: str) -> Formatted:
    return _Parser(source).parse()


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.index = 0
        self.output = Output(source)
        self.open: list[_Open] = []
        self.in_quote = False
        # Markup does not end the start of a line, so "**>" begins a quote.
        self.at_line_start = True

    def parse(self) -> Formatted:
        while token := self._next_special():
            self._write(self.source[self.index : token.start()])
            self.index = token.start()
            if token[1]:
                self._write(token[1], breaks_line=token[1] == "\n")
                self.index += 2
            elif token[0] == "\n":
                self._end_line()
            elif token[0] == ">" and self.at_line_start:
                self._begin_quoted_line()
            elif not self._close():
                self._begin()
        self._write(self.source[self.index :])
        if self.in_quote:
            self._end_quote(expandable=self._spoiler_began_at(len(self.source) - 2))
        if self.open:
            raise self._unclosed()
        return self.output.formatted()

    def _next_special(self) -> re.Match[str] | None:
        in_code = self.open and self.open[-1].kind.type in ("code", "pre")
        return (_SPECIAL_IN_CODE if in_code else _SPECIAL).search(self.source, self.index)

    def _write(self, text: str, *, breaks_line: bool = False) -> None:
        self.output.write(text)
        if text.strip("\r"):
            self.at_line_start = breaks_line

    def _begin(self) -> None:
        opener = _OPENER.match(self.source, self.index)
        if not opener:
            character = self.source[self.index]
            raise refusal(f"Character '{character}' is reserved and must be escaped with the preceding '\\'")
        self.open.append(_Open(_KINDS[opener[0][:3]], self.index, self.output.position(), opener["language"]))
        self.index = opener.end()

    def _close(self) -> bool:
        """Close the innermost entity, if it ends here."""
        closer = self.open[-1].kind.closer if self.open else None
        found = closer.match(self.source, self.index) if closer else None
        if not found:
            return False
        self.index = found.end()
        entity = self.open.pop()
        self.output.add(entity.start, self._fields(entity))
        return True

    def _fields(self, entity: _Open) -> Entity | None:
        if entity.kind.type == "text_link":
            address = self._address()
            return self.output.link_to_label(entity.start) if address is None else link(address)
        if entity.kind.type == "custom_emoji":
            if (address := self._address()) is None:
                raise refusal("The entity must contain a tg://emoji or tg://time URL")
            if fields := emoji_or_time(address):
                return fields
            raise refusal("Invalid tg://emoji or tg://time URL specified")
        return {"type": "pre", "language": entity.language} if entity.language else {"type": entity.kind.type}

    def _address(self) -> str | None:
        found = _ADDRESS.match(self.source, self.index)
        if not found:
            return None
        if not found["closed"]:
            raise refusal(f"Can't find end of a URL at {byte_offset(self.source, self.index + 1)}")
        self.index = found.end()
        return re.sub(_ESCAPE, r"\1", found["address"])

    def _begin_quoted_line(self) -> None:
        if not self.in_quote:
            self.open.append(_Open(_QUOTE, self.index, self.output.position()))
            self.in_quote = True
        self.index += 1

    def _end_line(self) -> None:
        after_return = bool(self.output.pieces) and self.output.pieces[-1].endswith("\r")
        self._write("\n", breaks_line=True)
        if self.in_quote and not self.source.startswith(">", self.index + 1):
            self._end_quote(
                expandable=self._spoiler_began_at(self.index - 2)
                or (after_return and self._spoiler_began_at(self.index - 3))
            )
        self.index += 1

    def _spoiler_began_at(self, index: int) -> bool:
        return self.open[-1].kind.type == "spoiler" and self.open[-1].began == index

    def _end_quote(self, *, expandable: bool) -> None:
        if expandable:
            # The "||" that ends such a quote was taken for the start of a spoiler.
            self.open.pop()
        if self.open[-1].kind is not _QUOTE:
            raise self._unclosed()
        self.output.add(
            self.open.pop().start, {"type": "expandable_blockquote" if expandable else "blockquote"}
        )
        self.in_quote = False

    def _unclosed(self) -> MarkupError:
        entity = self.open[-1]
        name = "PreCode" if entity.language else entity.kind.name
        return refusal(f"Can't find end of {name} entity at {byte_offset(self.source, entity.began)}")
