"""The least that is a well-formed value of a type: the result of each method that is not modelled."""

import time
from typing import Any

from tgbelt_core.telegram.spec import OBJECTS, UNIONS, ListOf, Type
from worker_kit.testing import updates
from worker_kit.testing.updates import Json

_SCALARS = {"str": str, "int": int, "float": float, "bool": bool}


def least(kinds: Type, given: Json, name: str = "result") -> Any:
    """Required fields and empty lists, with any field that `given` has in the right type."""
    kind = kinds[0]
    if isinstance(kind, ListOf):
        return []
    if kind in UNIONS:
        return least(UNIONS[kind], given, name)
    if kind == "User":
        return updates.bot()
    if kind == "Chat":
        return updates.chat(1)
    if shape := OBJECTS.get(kind):
        names = [
            field
            for field in shape.fields
            if field in shape.required or _is_given(shape.fields[field], given.get(field))
        ]
        return {field: least(shape.fields[field], given, field) for field in names} | dict(shape.constants)
    if _is_given(kinds, given.get(name)):
        return given[name]
    if kind == "int":
        return int(time.time()) if name.endswith("date") else int(name.endswith("id"))
    return {"bool": name in ("result", "is_enabled"), "float": 0.0}.get(kind, name)


def _is_given(kinds: Type, value: Any) -> bool:
    return any(type(value) is _SCALARS.get(str(kind)) for kind in kinds)
