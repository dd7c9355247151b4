"""Whose limits and pauses a call comes under. A scope ends up in keys, so text from outside is escaped."""

from typing import Any
from urllib.parse import quote


def chat_scope(chat: object) -> str:
    if type(chat) is int:
        return str(chat)
    return quote(str(chat).strip().lower()[:64], safe="@", errors="replace")


def client_lane(chat: object) -> str:
    """Clients' calls to one chat are in order."""
    return f"client:{chat_scope(chat)}"


def scope_of(params: dict[str, Any], lane: str) -> str:
    """The chat that receives, where the call names one."""
    if (chat := params.get("chat_id")) is not None:
        return chat_scope(chat)
    if "inline_message_id" in params:
        return "inline:" + quote(str(params["inline_message_id"])[:128], safe="")
    return f"lane:{lane}"


def pause_scope(scope: str, method: str, counted: bool) -> str:
    """A 429 for a message pauses the chat's messages. One for anything else pauses that method there."""
    return scope if counted else f"{scope}/{method.lower()}"
