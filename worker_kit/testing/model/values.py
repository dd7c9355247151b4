"""Read a parameter as Telegram does, which turns each into text first."""

import json
from typing import Any

from worker_kit.testing.updates import Json


def nested(value: Any) -> Any:
    """A list or an object, which Telegram also takes as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


def string(value: Any) -> str:
    """A null becomes the word "null"."""
    return value if isinstance(value, str) else json.dumps(value)


def flag(value: Any) -> bool:
    return value is not None and string(value).strip().lower() in ("true", "yes", "1")


def size(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


def pick(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if name in source}


def without(source: Json, *names: str) -> Json:
    return {name: value for name, value in source.items() if name not in names}
