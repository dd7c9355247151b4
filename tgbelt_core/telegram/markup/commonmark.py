"""Turn CommonMark, with tables and strikethrough, into text and entities. Any text will do."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from tgbelt_core.telegram.markup.clean import clean
from tgbelt_core.telegram.markup.formatted import Entity, Formatted, units
from tgbelt_core.telegram.markup.links import normal_url

# Text that is nested deeper is shown as it was written.
MAX_DEPTH = 40
# A wider cell does not widen its column.
WIDEST_COLUMN = 40

# Raw HTML and link definitions stay text: as markup, their words would not be shown.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_DEPTH + 1})
    .enable(["table", "strikethrough"])
    .disable("reference")
)
_WORD = re.compile(r"[^\W_]+")
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough", "heading": "bold"}


def render(source: str) -> Formatted:
    tokens = _PARSER.parse(source)
    if any(each.level >= MAX_DEPTH for token in tokens for each in (token, *(token.children or ()))):
        return Formatted(source, [])
    writer = _Writer(source)
    writer.blocks(SyntaxTreeNode(tokens), "", "\n\n")
    text = "".join(writer.parts)
    # Telegram refuses an empty message, which is what a lone "#" would give.
    if not clean(Formatted(text, [])).text:
        return Formatted(source, [])
    return Formatted(text, [entity for entity in writer.entities if entity["length"]])


class _Writer:
    def __init__(self, source: str) -> None:
        self._lines = re.split(r"\r\n?|\n", source)
        self.parts: list[str] = []
        self.entities: list[Entity] = []
        self._offset = 0
        self._open: set[str] = set()

    def blocks(self, parent: SyntaxTreeNode, indent: str, gap: str) -> None:
        for place, node in enumerate(parent.children):
            if place:
                self._write(gap if node.type in ("fence", "code_block", "table") else gap + indent)
            self._block(node, indent)

    def _block(self, node: SyntaxTreeNode, indent: str) -> None:
        match node.type:
            case "fence" | "code_block":
                info, code = node.info.split(), node.content
                # Several words after a fence are more likely code than the name of a language.
                if len(info) > 1:
                    code = f"{node.info.strip()}\n{code}"
                with self._entity("pre", **({"language": info[0]} if len(info) == 1 else {})):
                    self._write(code.removesuffix("\n"))
            case "table":
                aligned, written = _table(node), "\n".join(self._lines[slice(*node.map or (0, 0))])
                # The parser drops the cells that a row has too many, as a bar within code gives it.
                is_whole = Counter(_WORD.findall(written)) <= Counter(_WORD.findall(aligned))
                with self._entity("pre"):
                    self._write(aligned if is_whole else written)
            case "blockquote":
                with self._entity("blockquote"):
                    self.blocks(node, indent, "\n\n")
            case "bullet_list" | "ordered_list":
                self.blocks(node, indent, "\n")
            case "list_item":
                self._write(f"{_number(node)}. " if node.info else "• ")
                self.blocks(node, indent + "    ", "\n")
            case "hr":
                self._write("———")
            case _:
                self._inline(node, indent)

    def _inline(self, node: SyntaxTreeNode, indent: str) -> None:
        match node.type:
            case "text" | "text_special":
                self._write(node.content)
            case "softbreak" | "hardbreak":
                self._write("\n" + indent)
            case "code_inline":
                # Code within a link would take the link's place.
                with self._entity("" if "text_link" in self._open else "code"):
                    self._write(node.content)
            case "link" | "image":
                self._link(node, indent)
            case _:
                with self._entity(_STYLES.get(node.type, "")):
                    for child in node.children:
                        self._inline(child, indent)

    def _link(self, node: SyntaxTreeNode, indent: str) -> None:
        address, readable = _address(node), _readable(node)
        # Telegram refuses a whole message for one address that it does not like.
        url = normal_url(address) if address.lower().startswith(("http://", "https://")) else None
        is_labelled = bool(_words(node).strip())
        with self._entity("text_link" if url else "", url=url):
            for child in node.children:
                self._inline(child, indent)
            if not is_labelled:
                self._write(readable)
        if is_labelled and address and not url and node.markup != "autolink":
            self._write(f" ({readable})")

    def _write(self, text: str) -> None:
        self.parts.append(text)
        self._offset += units(text)

    @contextmanager
    def _entity(self, kind: str, **fields: Any) -> Iterator[None]:
        """Nothing, if there is no `kind`, or within another of that kind."""
        if not kind or kind in self._open:
            yield
            return
        start = self._offset
        self.entities.append(entity := {"type": kind, "offset": start, **fields})
        self._open.add(kind)
        yield
        self._open.remove(kind)
        entity["length"] = self._offset - start


def _number(item: SyntaxTreeNode) -> int:
    """CommonMark counts on from a list's first number, whatever the others are."""
    assert item.parent is not None
    meta = item.parent.meta
    number: int = meta.setdefault("next", int(item.info))
    meta["next"] += 1
    return number


def _address(link: SyntaxTreeNode) -> str:
    return str(link.attrs.get("href") or link.attrs.get("src") or "")


def _readable(link: SyntaxTreeNode) -> str:
    return _PARSER.normalizeLinkText(_address(link))


def _words(node: SyntaxTreeNode) -> str:
    return "".join(each.content for each in node.walk() if not each.children)


def _cell(cell: SyntaxTreeNode) -> str:
    """A table is a block of code, in which Telegram shows no link."""
    links = [each for each in cell.walk() if each.type in ("link", "image") and each.markup != "autolink"]
    return _words(cell) + "".join(f" ({_readable(link)})" for link in links)


def _table(table: SyntaxTreeNode) -> str:
    rows = [list(map(_cell, row.children)) for section in table.children for row in section.children]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*rows, strict=False)]
    lines = [" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines.insert(1, "-+-".join("-" * width for width in widths))
    return "\n".join(lines)
