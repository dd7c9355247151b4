"""Read a list of chats from a plain list or a table, as people and spreadsheets save them.

A misread id sends a message to a stranger, so whatever could mean two things is refused.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from worker_kit.client import CHAT

_DELIMITERS = ",;\t|"
# How far down the heading may be, below a title.
_HEAD_ROWS = 30
# Without case, spaces or punctuation. A bare "id" is often a table's own row number.
_HEADING = re.compile(r"(telegram|tg)?(chat|user)ids?|(telegram|tg)ids?|chats?")
_GROUPED = re.compile(r"-?\d{1,3}(?:(\s\d{3})+|(,\d{3}){2,}|(\.\d{3}){2,}|(['\u2019]\d{3})+)")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c"))

Row = tuple[int, list[str]]


class ChatList(NamedTuple):
    chats: list[str]
    repeats: int
    # Lines that hold something, but no chat.
    blanks: int
    # The column's heading, if it has one.
    heading: str


class _Layout(NamedTuple):
    delimiter: str
    column: int
    width: int
    # The heading's line; 0 if there is none.
    line: int
    heading: str


def chat_in(cell: str) -> str:
    """The id or @name in its plain form. Raises ValueError."""
    if CHAT.fullmatch(cell):
        return cell.lower()
    text = cell.translate(_INVISIBLE).strip().replace("\u2212", "-")
    # What spreadsheets put around a number to keep it text, and after it as decimals.
    text = re.sub(r"""^(?:'|="(?=.*"$))\s*|["']$|(?<=\d)[.,]00?$""", "", text)
    if _GROUPED.fullmatch(text):
        text = re.sub(r"[^-\d]", "", text)
    if CHAT.fullmatch(text):
        return text.lower()
    if re.fullmatch(r"-?\d[\d.,]*E[+-]?\d+", text, re.IGNORECASE):
        raise ValueError(
            f"{text!r} is an id that a spreadsheet has rounded. Export it again, with the column as text"
        )
    raise ValueError(f"{cell.strip()[:60]!r} is neither a chat id nor a @name")


def read(text: str, column: str | None = None) -> ChatList:
    """`column` is a heading, or a number from 1. Raises ValueError, which names the line."""
    if "\0" in text:
        raise ValueError("it is not plain text. Save it as CSV in UTF-8, or name its --encoding")
    layout = _layout(text, column)
    chats: list[str] = []
    blanks = 0
    for line, cells in _rows(text, layout.delimiter):
        if line <= layout.line:
            continue
        try:
            if any(cells[layout.width :]) or len(cells) <= layout.column:
                raise ValueError(f"it has {len(cells)} cells, not {layout.width}. Give each chat one row")
            if cells[0].lower().rstrip(":") in ("total", "grand total", "sum"):
                raise ValueError("it is a row of totals. Delete it")
            if not (cell := cells[layout.column]):
                blanks += 1
            elif cell != layout.heading:
                chats.append(chat_in(cell))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    if not chats:
        raise ValueError("it lists no chats")
    unique = list(dict.fromkeys(chats))
    return ChatList(unique, len(chats) - len(unique), blanks, layout.heading)


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    """Without empty rows and comments. Unless strict, an open quote would swallow the rows below it."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _is_comment(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: its quotes are not valid CSV ({error})") from None


def _is_comment(cells: list[str]) -> bool:
    # In a table, "#" also opens a heading or a name.
    return cells[0].startswith(("#", "sep=")) and not any(
        _is_chat(cell) or _HEADING.fullmatch(_plain(cell)) for cell in cells[1:]
    )


def _layout(text: str, column: str | None) -> _Layout:
    heads = {
        each: list(islice(_rows(text[:100_000], each, strict=False), _HEAD_ROWS)) for each in _DELIMITERS
    }
    number = int(column) if column and column.isdecimal() else None
    wanted = re.compile(re.escape(_plain(column))) if column and number is None else _HEADING
    found = [layout for each, rows in heads.items() if (layout := _headed(each, rows, wanted, number))]
    if found:
        # A title can look like a heading, so the lowest wins; and the delimiter that splits it most.
        return max(found, key=lambda layout: (layout.line, layout.width))
    if column and number is None:
        raise ValueError(f"it has no column headed {column!r}")

    delimiter = max(_DELIMITERS, key=lambda each: min((len(cells) for _, cells in heads[each]), default=0))
    if not heads[delimiter]:
        raise ValueError("it lists no chats")
    line, cells = heads[delimiter][0]
    if number is None:
        filled = [index for index, cell in enumerate(cells) if cell]
        if len(filled) > 1:
            raise ValueError(
                f"line {line}: it has {len(cells)} columns, and none is headed chat_id. "
                "Choose one with --column NAME or --column NUMBER, or put one chat on each line"
            )
        cell = cells[filled[0]]
        if _plain(cell) in ("id", "ids"):
            return _Layout(delimiter, filled[0], filled[0] + 1, line, cell)
        if _is_words(cell):
            raise ValueError(f"line {line}: {cell[:60]!r} is no chat. If it is the heading, add --column 1")
        return _Layout(delimiter, filled[0], filled[0] + 1, 0, "")
    if not 1 <= number <= len(cells):
        raise ValueError(f"line {line}: it has no column {number}")
    heading = cells[number - 1] if _is_words(cells[number - 1]) else ""
    return _Layout(delimiter, number - 1, len(cells), line if heading else 0, heading)


def _headed(delimiter: str, rows: list[Row], wanted: re.Pattern[str], number: int | None) -> _Layout | None:
    """The fullest row with a wanted heading, above the chats."""
    heading: Row | None = None
    matches: list[int] = []
    for line, cells in rows:
        if any(map(_is_chat, cells)):
            # Unless it is a line of the title, such as "Count, 3".
            if heading or number or _is_chat(cells[0]):
                break
            continue
        if heading and sum(map(bool, cells)) <= sum(map(bool, heading[1])):
            continue
        if here := [index for index, cell in enumerate(cells) if wanted.fullmatch(_plain(cell))]:
            heading, matches = (line, cells), here
    if not heading:
        return None
    line, cells = heading
    if number is not None:
        if not 1 <= number <= len(cells):
            raise ValueError(f"line {line}: it has no column {number}")
        matches = [number - 1]
    if len(matches) > 1:
        names = " and ".join(f"{index + 1} ({cells[index]!r})" for index in matches)
        raise ValueError(f"line {line}: columns {names} could each be the chats. Choose one with --column")
    return _Layout(delimiter, matches[0], len(cells), line, cells[matches[0]])


def _plain(heading: str) -> str:
    return "" if heading.startswith("@") else re.sub(r"[\W_]", "", heading).casefold()


def _is_words(cell: str) -> bool:
    return not re.search(r"[\d@]", cell)


def _is_chat(cell: str) -> bool:
    try:
        return bool(chat_in(cell))
    except ValueError:
        return False
