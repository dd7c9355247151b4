"""Check a call against the table of the Bot API: its method, its parameters, and the objects in them.

What Telegram refuses raises a `Refusal` in its words. What it ignores becomes one of the call's warnings.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any

from tgbelt_core.telegram.spec import METHODS, OBJECTS, UNIONS, VERSION, ListOf, Method, Shape, Type
from worker_kit.testing.model import texts
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import Refusal, bad_request
from worker_kit.testing.model.values import nested, string
from worker_kit.testing.updates import Json

TOO_OLD = "query is too old and response timeout expired or query ID is invalid"

_ALIASES = {
    "kickchatmember": "banchatmember",
    "getchatmemberscount": "getchatmembercount",
    "setstickersetthumb": "setstickersetthumbnail",
}
_MISSING = {
    "action": "wrong parameter action in request",
    "file_id": "file_id not specified",
    "message_ids": "message identifiers are not specified",
    "message_thread_id": "invalid forum topic identifier specified",
    "text": "message text is empty",
    **{name: f"{name} is empty" for name in ("chat_id", "sender_chat_id", "latitude", "longitude")},
    **{name: f"invalid {name} specified" for name in ("user_id", "receiver_user_id")},
    **{f"{kind}_query_id": TOO_OLD for kind in ("callback", "inline", "shipping", "pre_checkout")},
}
# Documented as required, and yet read as false or empty when left out.
_MAY_LACK = ("ok", "is_canceled", "permissions", "commands", "results", "custom_title", "url")
_KEYBOARDS = METHODS["sendmessage"].fields["reply_markup"]
# What Telegram calls these in "can't parse ...". It names no other parameter's own fields.
_PLACES = {
    "BotCommand": "BotCommand",
    "BotCommandScope": "BotCommandScope",
    "ChatPermissions": "chat permissions",
    "InlineKeyboardButton": "inline keyboard button",
    "InlineQueryResult": "inline query result",
    "InputMedia": "InputMedia",
    "InputPaidMedia": "InputPaidMedia",
    "InputSticker": "InputSticker",
    "KeyboardButton": "keyboard button",
    "LabeledPrice": "labeled price",
    "MenuButton": "menu button",
    "MessageEntity": "MessageEntity",
    "ReactionType": "ReactionType",
    "ShippingOption": "shipping option",
}
_NUMBERS = {"int": re.compile(r"-?[0-9]+"), "float": re.compile(r"-?[0-9.]+([eE][-+]?[0-9]+)?")}
_NOT_SCALAR = (dict, list, type(None))


class _Wrong(Exception):
    """A fault inside a parameter."""


def method_of(call: Call) -> Method:
    name = call.method.lower()
    if not (method := METHODS.get(_ALIASES.get(name, name))):
        hint = _hint(call.method, (each.name for each in METHODS.values()))
        call.warnings.append(f"Bot API {VERSION} has no method {call.method!r}.{hint}")
        raise Refusal(404, "Not Found: method not found")
    return method


def check(call: Call) -> Method:
    method = method_of(call)
    _warn_of_unknown(call, call.params, method)
    for field in method.required:
        if call.params.get(field, "") == "" and field not in call.files:
            _lack(call, method, field)
    try:
        for field, value in call.params.items():
            if field in method.fields and value != "":
                _check_parameter(call, method, field, value)
    except _Wrong as wrong:
        raise bad_request(str(wrong)) from None
    return method


def _lack(call: Call, method: Method, field: str) -> None:
    if field in _MAY_LACK:
        if field not in call.params:
            call.warnings.append(f"{method.name} lacks {field!r}, which Telegram takes for false or empty.")
    elif "InputFile" in method.fields[field]:
        raise bad_request(f"there is no {field.replace('_', ' ')} in the request")
    # A missing message is refused by its method, each in its own words.
    elif field != "message_id":
        raise bad_request(_MISSING.get(field, f'parameter "{field}" is required'))


def _check_parameter(call: Call, method: Method, field: str, value: Any) -> None:
    # An edit's keyboard is read like any other, and only then refused for not being inline.
    kinds = _KEYBOARDS if field == "reply_markup" else _flat(method.fields[field])
    if not any(isinstance(kind, ListOf) or kind in OBJECTS for kind in kinds):
        is_no_number = kinds == ("int",) and not _NUMBERS["int"].fullmatch(string(value))
        if is_no_number and field in method.required and field.endswith("user_id"):
            raise bad_request(f"invalid {field} specified")
        if is_no_number or isinstance(value, _NOT_SCALAR):
            wanted = " or ".join(map(str, kinds))
            call.warnings.append(f"{field} of {method.name} takes {wanted}, not {string(value)[:80]}.")
        if field.endswith("_parse_mode"):
            texts.check(call.params, field)
        return
    words = field.replace("_", " ")
    try:
        value = nested(value)
    except ValueError:
        words = "reply keyboard markup" if field == "reply_markup" else words
        raise bad_request(f"can't parse {words} JSON object") from None
    if isinstance(kinds[0], ListOf):
        if not isinstance(value, list) and not field.endswith("entities"):
            raise bad_request(f"expected an Array of {_place(str(kinds[0].item[0])) or words}")
    elif not isinstance(value, dict):
        raise bad_request(f"object expected as {words}")
    _check_value(call, field, value, kinds)


def _check_value(call: Call, field: str, value: Any, given: Type) -> None:
    kinds = _flat(given)
    lists = [kind for kind in kinds if isinstance(kind, ListOf)]
    shapes = [OBJECTS[kind] for kind in kinds if isinstance(kind, str) and kind in OBJECTS]
    if isinstance(value, list) and lists:
        for item in value:
            if isinstance(lists[0].item[0], ListOf) and not isinstance(item, list):
                owner = " of the InlineKeyboardMarkup" if field == "inline_keyboard" else ""
                raise _Wrong(f'Field "{field}"{owner} must be an Array of Arrays')
            _check_value(call, field, item, lists[0].item)
    elif isinstance(value, dict) and shapes:
        try:
            _check_object(call, value, _choose(value, shapes))
        except _Wrong as wrong:
            place = _place(shapes[0].name)
            raise _Wrong(f"can't parse {place}: {wrong}" if place else str(wrong)) from None
    elif lists and field.endswith("entities"):
        call.warnings.append(f"Telegram ignores {field} that are not a list.")
    elif not _is_scalar(value, kinds):
        wanted = "Array" if lists else "Object" if shapes else "String" if "str" in kinds else "Boolean"
        is_number = kinds[0] in _NUMBERS and "str" not in kinds
        raise _Wrong(f'Field "{field}" must be {"a Number" if is_number else f"of type {wanted}"}')


def _is_scalar(value: Any, kinds: Type) -> bool:
    if isinstance(value, bool):
        return "bool" in kinds
    if isinstance(value, _NOT_SCALAR):
        return False
    # Numbers and strings stand in for each other, and a reply button may be its text alone.
    if "str" in kinds or "InputFile" in kinds or ("KeyboardButton" in kinds and isinstance(value, str)):
        return True
    return any(kind in kinds and pattern.fullmatch(string(value)) for kind, pattern in _NUMBERS.items())


def _check_object(call: Call, value: Json, shape: Shape) -> None:
    _warn_of_unknown(call, value, shape)
    if missing := _missing(value, shape):
        raise _Wrong(f'Can\'t find field "{missing[0]}"')
    for field, inner in value.items():
        if field in shape.fields:
            _check_value(call, field, inner, shape.fields[field])
            if field.endswith("parse_mode"):
                texts.check(value, field)


def _choose(value: Json, shapes: list[Shape]) -> Shape:
    """The member of a union that the author meant."""
    fitting = [
        shape
        for shape in shapes
        if all(tag is True or value.get(field) == tag for field, tag in shape.constants.items())
    ]
    if not fitting:
        tag = next(iter(shapes[0].constants))
        if tag not in value:
            raise _Wrong(f'Can\'t find field "{tag}"')
        raise _Wrong(f'{tag} "{value[tag]}" is unsupported')
    return max(fitting, key=lambda shape: (len(value.keys() & shape.fields), not _missing(value, shape)))


def _missing(value: Json, shape: Shape) -> list[str]:
    # Of a user Telegram reads the id alone, and a flag that is left out is false.
    required = ("id",) if shape.name == "User" else shape.required
    return [field for field in required if field not in value and shape.fields[field] != ("bool",)]


def _warn_of_unknown(call: Call, value: Json, shape: Shape) -> None:
    word = "parameter" if isinstance(shape, Method) else "field"
    for field in value:
        if field not in shape.fields:
            hint = _hint(field, (each for each in shape.fields if each not in shape.deprecated))
            call.warnings.append(f"{shape.name} has no {word} {field!r}, so Telegram ignores it.{hint}")


def _hint(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, list(known), n=1))


def _place(name: str) -> str | None:
    return _PLACES.get(name) or next(
        (_PLACES[each] for each in _PLACES if name in UNIONS.get(each, ())), None
    )


@cache
def _flat(kinds: Type) -> Type:
    """With each union replaced by its members."""
    return tuple(
        each
        for kind in kinds
        for each in (_flat(UNIONS[kind]) if isinstance(kind, str) and kind in UNIONS else (kind,))
    )
