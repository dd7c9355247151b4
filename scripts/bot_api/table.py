"""Read the facts of the Bot API out of aiogram's installed models: names and types, and no descriptions.

`tgbelt_core.telegram.spec` explains what comes out.
"""

import json
import re
import types
import typing
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

import aiogram
import aiogram.methods
import aiogram.types
from aiogram.client.default import Default
from pydantic import BaseModel

Json = dict[str, Any]

_PLAIN = {str: "str", int: "int", float: "float", bool: "bool", datetime: "int", timedelta: "int"}
_AIOGRAMS_OWN = {"TelegramObject", "ErrorEvent"}
# aiogram types some of these as strings, though each can be uploaded.
_FILE = re.compile(r"Input\w+\.(media|photo|video)")


def _exported(module: types.ModuleType, base: type) -> dict[str, Any]:
    found = {name: getattr(module, name) for name in sorted(module.__all__)}
    return {name: each for name, each in found.items() if isinstance(each, type) and issubclass(each, base)}


def _flat(annotation: Any) -> list[Any]:
    """The alternatives of a type, but for those that say only that a value may be left out."""
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _flat(args[0])
    if origin in (typing.Union, types.UnionType):
        return [each for arg in args for each in _flat(arg)]
    return [] if annotation in (type(None), Default) else [annotation]


def _name(annotation: Any, unions: dict[str, list[str]]) -> str:
    if typing.get_origin(annotation) is list:
        return f"list[{_type(typing.get_args(annotation)[0], unions)}]"
    if typing.get_origin(annotation) is typing.Literal:
        return type(_constant(annotation)).__name__
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    # A union that holds itself is an alias, or a reference to one.
    name = getattr(annotation, "__forward_arg__", None) or getattr(annotation, "__name__", annotation)
    return str(name).removesuffix("Union")


def _type(annotation: Any, unions: dict[str, list[str]]) -> str:
    names = list(dict.fromkeys(_name(each, unions) for each in _flat(annotation)))
    return next((union for union, members in unions.items() if set(members) == set(names)), "|".join(names))


def _constant(literal: Any) -> Any:
    [value] = typing.get_args(literal)
    return value.value if isinstance(value, Enum) else value


def _shape(model: type[BaseModel], unions: dict[str, list[str]]) -> Json:
    shape: Json = {"fields": {}, "required": [], "constants": {}, "deprecated": []}
    # Its own annotations only: aiogram derives ChatFullInfo from Chat, and a union's members from the union.
    for attribute in model.__annotations__:
        if (field := model.model_fields.get(attribute)) is None:
            continue
        name = field.alias or attribute
        extra = field.json_schema_extra
        if isinstance(extra, dict) and extra.get("deprecated"):
            if model is aiogram.types.Chat:
                # These moved to ChatFullInfo, and no Chat has them.
                continue
            shape["deprecated"].append(name)
        shape["fields"][name] = _type(field.annotation, unions)
        if shape["fields"][name] == "str" and _FILE.fullmatch(f"{model.__name__}.{name}"):
            shape["fields"][name] = "str|InputFile"
        if typing.get_origin(field.annotation) is typing.Literal:
            shape["constants"][name] = _constant(field.annotation)
        if field.is_required() or name in shape["constants"]:
            shape["required"].append(name)
    return {key: value for key, value in shape.items() if value}


def read() -> Json:
    models = _exported(aiogram.types, aiogram.types.TelegramObject)
    models = {name: model for name, model in models.items() if name not in _AIOGRAMS_OWN}
    unions: dict[str, list[str]] = {}
    for name in models:
        if union := getattr(aiogram.types, f"{name}Union", None):
            members = [_name(each, {}) for each in _flat(getattr(union, "__value__", union))]
            # Some aliases are only aiogram's shorthand for "this object, or a string".
            if name not in members and models[name].__subclasses__():
                unions[name] = members
    calls = _exported(aiogram.methods, aiogram.methods.TelegramMethod)
    del calls["TelegramMethod"]
    return {
        "generated": "By `make types`. Do not edit.",
        "version": aiogram.__api_version__,
        "methods": {
            call.__api_method__: {"result": _type(call.__returning__, unions), **_shape(call, unions)}
            for call in calls.values()
        },
        "objects": {name: _shape(model, unions) for name, model in models.items() if name not in unions},
        "unions": {name: "|".join(members) for name, members in unions.items()},
    }


def render(table: Json) -> str:
    """JSON with one line for each method and type, so that a diff shows what a new version changed."""

    def section(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        lines = (f'"{name}":{json.dumps(each, separators=(",", ":"))}' for name, each in value.items())
        return "{\n" + ",\n".join(lines) + "\n}"

    return "{\n" + ",\n".join(f'"{name}":{section(value)}' for name, value in table.items()) + "\n}\n"
