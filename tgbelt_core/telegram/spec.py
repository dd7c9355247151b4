"""The Bot API as a table: its methods, objects and unions. It is read on import, so no role imports it.

    METHODS["sendmessage"]             by lower-cased name, since Telegram ignores a method's case
        .name                          "sendMessage"
        .fields["chat_id"]             ("int", "str")
        .required                      ("chat_id", "text")
        .result                        ("Message",)
    OBJECTS["Message"].fields["photo"] (ListOf(("PhotoSize",)),)
    OBJECTS["ChatMemberLeft"]
        .constants                     {"status": "left"}
    UNIONS["ChatMember"]               ("ChatMemberOwner", "ChatMemberAdministrator", ...)

A `Type` is a tuple of alternatives. Each is a `ListOf`, one of `SCALARS`, or a name in `OBJECTS` or `UNIONS`.
Dates are "int", and "InputFile" is an upload. A union may hold itself: "RichText" does.

`make types` generates `spec.json`. It describes one `VERSION`, and Telegram may know more.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

SCALARS = frozenset({"str", "int", "float", "bool", "InputFile"})


@dataclass(frozen=True)
class ListOf:
    item: "Type"


Type = tuple[str | ListOf, ...]


@dataclass(frozen=True)
class Shape:
    """An object's fields, or a method's parameters."""

    name: str
    fields: Mapping[str, Type]
    required: tuple[str, ...]
    # Required fields with one possible value, which tell the members of a union apart. Two may share one.
    constants: Mapping[str, str | int]
    # Fields that have left Telegram's documentation. Old bots still use them.
    deprecated: tuple[str, ...]


@dataclass(frozen=True)
class Method(Shape):
    result: Type


def _type(text: str) -> Type:
    """Reads "int|list[str|int]"."""
    unclosed: list[list[str | ListOf]] = [[]]
    for token in re.findall(r"list\[|\]|\w+", text):
        if token == "list[":
            unclosed.append([])
        elif token == "]":
            item = tuple(unclosed.pop())
            unclosed[-1].append(ListOf(item))
        else:
            unclosed[-1].append(token)
    return tuple(unclosed[0])


def _parts(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "fields": {name: _type(text) for name, text in row.get("fields", {}).items()},
        "required": tuple(row.get("required", ())),
        "constants": row.get("constants", {}),
        "deprecated": tuple(row.get("deprecated", ())),
    }


_table = json.loads(files("tgbelt_core.telegram").joinpath("spec.json").read_bytes())

VERSION: str = _table["version"]
METHODS: Mapping[str, Method] = {
    name.lower(): Method(name, result=_type(row["result"]), **_parts(row))
    for name, row in _table["methods"].items()
}
OBJECTS: Mapping[str, Shape] = {name: Shape(name, **_parts(row)) for name, row in _table["objects"].items()}
UNIONS: Mapping[str, Type] = {name: _type(text) for name, text in _table["unions"].items()}
