"""Build what Telegram sends. Nothing here keeps state: the caller supplies the ids."""

import re
import time
from typing import Any

Json = dict[str, Any]

BOT_ID = 4242
BOT_USERNAME = "this_bot"

_COMMAND = re.compile(r"(?<![\w/])/[A-Za-z0-9_]{1,64}(?:@[A-Za-z0-9_]+)?")


def bot() -> Json:
    return {"id": BOT_ID, "is_bot": True, "first_name": "This Bot", "username": BOT_USERNAME}


def user(user_id: int) -> Json:
    names = {"first_name": f"User {user_id}", "username": f"user{user_id}"}
    return {"id": user_id, "is_bot": False, **names, "language_code": "en"}


def chat(chat_id: int) -> Json:
    """A private chat for a positive id, else a group; ids that begin with -100 are supergroups."""
    if chat_id > 0:
        return {
            "id": chat_id,
            "type": "private",
            "first_name": f"User {chat_id}",
            "username": f"user{chat_id}",
        }
    kind = "supergroup" if str(chat_id).startswith("-100") else "group"
    return {"id": chat_id, "type": kind, "title": f"Group {-chat_id}"}


def message(message_id: int, sender: Json, chat_id: int, text: str | None = None, /, **fields: Any) -> Json:
    """A message with its commands marked. `fields` are added last, so they can replace anything."""
    built = {"message_id": message_id, "from": sender, "chat": chat(chat_id), "date": int(time.time())}
    if text is not None:
        built["text"] = text
    return marked(built | fields)


def marked(message: Json) -> Json:
    """The message with the entities that Telegram finds by itself, unless it has some."""
    for name, source in (("entities", "text"), ("caption_entities", "caption")):
        if name not in message and message.get(source) and (entities := _commands(message[source])):
            message = message | {name: entities}
    return message


def press(query_id: str, user_id: int, data: str, pressed: Json) -> Json:
    """The callback query for a button under the message `pressed`."""
    return {
        "id": query_id,
        "from": user(user_id),
        "message": pressed,
        "chat_instance": str(pressed["chat"]["id"]),
        "data": data,
    }


def _commands(text: str) -> list[Json]:
    return [
        {"type": "bot_command", "offset": _utf16_length(text[: found.start()]), "length": len(found[0])}
        for found in _COMMAND.finditer(text)
    ]


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
