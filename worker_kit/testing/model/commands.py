"""The bot's menus of commands, one for each scope and language."""

import re
from collections.abc import Callable
from typing import Any

from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.values import nested, string
from worker_kit.testing.updates import Json


class Commands:
    def __init__(self) -> None:
        self._menus: dict[tuple[str, ...], list[Json]] = {}
        self.methods: dict[str, Callable[[Call], Any]] = {
            "deletemycommands": self._set,
            "getmycommands": lambda call: self.get(call.params),
            "setmycommands": self._set,
        }

    def get(self, params: Json) -> list[Json]:
        """The menu of exactly this `scope` and `language_code`."""
        return self._menus.get(_key(params), [])

    def _set(self, call: Call) -> bool:
        menu = [_command(each) for each in nested(call.params.get("commands") or [])]
        if len(menu) > 100:
            raise bad_request("BOT_COMMANDS_TOO_MUCH")
        self._menus[_key(call.params)] = menu
        return True


def _key(params: Json) -> tuple[str, ...]:
    scope = nested(params.get("scope") or {"type": "default"})
    return (
        params.get("language_code", ""),
        *(str(scope.get(name)) for name in ("type", "chat_id", "user_id")),
    )


def _command(given: Json) -> Json:
    name, description = (
        string(given["command"]).strip().removeprefix("/"),
        string(given["description"]).strip(),
    )
    for subject, text, most in (("command", name, 32), ("command description", description, 256)):
        if not text:
            raise bad_request(f"{subject} must be non-empty")
        if len(text) > most:
            raise bad_request(f"{subject} length must not exceed {most}")
    if not re.fullmatch(r"[a-z0-9_]+", name):
        raise bad_request("BOT_COMMAND_INVALID")
    return given | {"command": name, "description": description}
