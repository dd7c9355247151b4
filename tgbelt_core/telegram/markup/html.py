"""The "HTML" mode."""

import re
from typing import NamedTuple

from tgbelt_core.telegram.markup.formatted import Entity, Formatted
from tgbelt_core.telegram.markup.links import SPACE, SURROGATE, ascii_lower, custom_emoji, date_time, link
from tgbelt_core.telegram.markup.parsing import Output, Position, byte_offset, refusal

_TYPES = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("s", "strike", "del"), "strikethrough"),
    **dict.fromkeys(("span", "tg-spoiler"), "spoiler"),
    "a": "text_link",
    "blockquote": "blockquote",
    "code": "code",
    "pre": "pre",
    "tg-emoji": "custom_emoji",
    "tg-time": "date_time",
}
# A class with any other beginning is passed over, and leaves an earlier one in force.
_CLASS_PREFIXES = {"code": "language-", "span": "tg-"}
_NAMED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"'}

_GAP = r"[ \t\r\n\v]*+"
_TAG = re.compile(rf"<(/?)([^{SPACE}>]*)")
_TAG_END = re.compile(rf"{_GAP}>")
_ATTRIBUTE = re.compile(rf"""{_GAP}([^{SPACE}=>/"']*){_GAP}(={_GAP})?""")
_VALUE = re.compile(r""""([^"\0]*)"?|'([^'\0]*)'?|([A-Za-z0-9.-]*)""")
_REFERENCE = re.compile(
    r"&(?:(lt|gt|amp|quot)(?![A-Za-z])|#([0-9]{1,7})(?![0-9])|#[xX]([0-9A-Fa-f]{1,6})(?![0-9A-Fa-f]));?"
)
_LEADING_NUMBER = re.compile(r"(-?)([0-9]+)")


class _Open(NamedTuple):
    name: str
    attributes: dict[str, str]
    start: Position


def parse_html(source: str) -> Formatted:
    return _Parser(source).parse()


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.index = 0
        self.output = Output(source)
        self.open: list[_Open] = []
        # The language of the latest entity, if that is code. It counts only if a <pre> fits around it.
        self.language = ""

    def parse(self) -> Formatted:
        while tag := _TAG.search(self.source, self.index):
            self.output.write(_unescape(self.source[self.index : tag.start()]))
            self.index = tag.end()
            (self._end_tag if tag[1] else self._start_tag)(ascii_lower(tag[2]), tag.start())
        self.output.write(_unescape(self.source[self.index :]))
        if self.open:
            raise refusal(f'Can\'t find end tag corresponding to start tag "{self.open[-1].name}"')
        formatted = self.output.formatted()
        if SURROGATE.search(formatted.text):
            raise refusal(
                "Text contains invalid Unicode characters after decoding HTML entities, "
                "check for unmatched surrogate code units"
            )
        return formatted

    def _at(self, index: int) -> str:
        return f"at {byte_offset(self.source, index)}"

    def _at_end(self) -> bool:
        """Inside a tag, Telegram takes a NUL for the end of the text."""
        return self.source[self.index : self.index + 1] in ("", "\0")

    def _start_tag(self, name: str, began: int) -> None:
        if self._at_end():
            raise refusal(f"Unclosed start tag {self._at(began)}")
        if name not in _TYPES:
            raise refusal(f'Unsupported start tag "{name}" {self._at(began)}')
        attributes = {}
        while not (end := _TAG_END.match(self.source, self.index)):
            key, value = self._attribute(name, began)
            if value is None:
                if key == "expandable":
                    attributes[key] = ""
            elif key != "class":
                attributes[key] = value
            elif value.startswith(prefix := _CLASS_PREFIXES.get(name, "")) and not SURROGATE.search(value):
                attributes[key] = value.removeprefix(prefix)
        if name == "span" and attributes.get("class") != "spoiler":
            raise refusal(f'Tag "span" must have class "tg-spoiler" {self._at(began)}')
        self.index = end.end()
        self.open.append(_Open(name, attributes, self.output.position()))

    def _attribute(self, tag: str, began: int) -> tuple[str, str | None]:
        key = _ATTRIBUTE.match(self.source, self.index)
        if not key or not key[1]:
            raise refusal(f'Empty attribute name in the tag "{tag}" {self._at(began)}')
        self.index = key.end()
        if self._at_end():
            raise refusal(f'Unclosed start tag "{tag}" {self._at(began)}')
        if not key[2]:
            return key[1], None

        value = _VALUE.match(self.source, self.index)
        assert value, "a bare value may be empty"
        self.index = value.end()
        if self._at_end():
            raise refusal(f"Unclosed start tag {self._at(began)}")
        if value[3] is None:
            return key[1], _unescape(value[1] or value[2] or "")
        if self.source[self.index] not in SPACE + ">":
            raise refusal(f"Unexpected end of name token {self._at(value.start())}")
        return key[1], value[3].lower()

    def _end_tag(self, name: str, began: int) -> None:
        if not self.open:
            raise refusal(f"Unexpected end tag {self._at(began)}")
        if not (end := _TAG_END.match(self.source, self.index)):
            raise refusal(f"Unclosed end tag {self._at(began)}")
        self.index = end.end()
        tag = self.open.pop()
        if name and name != tag.name:
            raise refusal(f'Unmatched end tag {self._at(began)}, expected "</{tag.name}>", found "</{name}>"')
        if self.output.offset == tag.start.offset:
            return
        language = tag.attributes.get("class", "") if tag.name == "code" else ""
        if not self._join_pre_and_code(tag, language) and (fields := self._fields(tag)):
            self.output.add(tag.start, fields)
            self.language = language

    def _join_pre_and_code(self, tag: _Open, language: str) -> bool:
        """A <pre> and a <code> with a language, around the same text in either order, are one entity."""
        if tag.name not in ("pre", "code") or not self.output.entities:
            return False
        start = tag.start.offset
        other = "code" if tag.name == "pre" else "pre"
        inner = self.output.entities[-1]
        language = language or (self.language if other == "code" else "")
        if not language or inner != {"type": other, "offset": start, "length": self.output.offset - start}:
            return False
        inner.update(type="pre", language=language)
        return True

    def _fields(self, tag: _Open) -> Entity | None:
        attribute = tag.attributes.get
        if tag.name == "a":
            return link(href) if (href := attribute("href")) else self.output.link_to_label(tag.start)
        if tag.name == "tg-emoji":
            if not (fields := custom_emoji(attribute("emoji-id", ""))):
                raise refusal("Invalid custom emoji identifier specified")
            return fields
        if tag.name == "tg-time":
            unix_time = _int32(attribute("unix", ""))
            if not (fields := date_time(unix_time, attribute("format", ""))):
                raise refusal("Invalid date format used")
            return fields if unix_time > 0 else None
        if tag.name == "blockquote" and "expandable" in tag.attributes:
            return {"type": "expandable_blockquote"}
        return {"type": _TYPES[tag.name]}


def _unescape(text: str) -> str:
    return _REFERENCE.sub(_character, text) if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    name, decimal, hexadecimal = reference.groups()
    if name:
        return _NAMED[name]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if 0 < code < 0x10FFFF else reference[0]


def _int32(text: str) -> int:
    """The number that the text begins with. It wraps around, so a time in milliseconds is some other time."""
    if not (number := _LEADING_NUMBER.match(text)):
        return 0
    # Digits before the last 32 add only multiples of 2**32.
    return (int(number[1] + number[2][-32:]) + 2**31) % 2**32 - 2**31
