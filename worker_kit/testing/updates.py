"""Build what Telegram sends. Nothing here keeps state: the caller supplies the ids."""

import time
from typing import Any

from tgbelt_core.telegram.markup.detect import detect
from tgbelt_core.telegram.markup.formatted import Formatted

Json = dict[str, Any]

BOT_ID = 4242
BOT_USERNAME = "this_bot"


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
    """A message with its links and commands marked. `fields` are added last, so they can replace anything."""
    built = {"message_id": message_id, "from": sender, "chat": chat(chat_id), "date": int(time.time())}
    return marked(built | ({} if text is None else {"text": text}) | fields)


def marked(message: Json) -> Json:
    """The message with the entities that Telegram finds by itself, unless it has some."""
    for name, entities in (("text", "entities"), ("caption", "caption_entities")):
        if entities not in message and message.get(name):
            message = message | shown(Formatted(message[name], []), name, entities)
    return message


def shown(formatted: Formatted, name: str, entities_name: str) -> Json:
    """A message's fields for this text, with its links, mentions and commands marked."""
    text, entities = detect(formatted)
    # Markup names a user by the id alone, and a message has the whole user.
    entities = [
        each | {"user": user(int(each["user"]["id"]))} if "user" in each else each for each in entities
    ]
    return {name: text, entities_name: entities} if entities else {name: text}


def press(query_id: str, user_id: int, data: str, pressed: Json) -> Json:
    """The callback query for a button under the message `pressed`."""
    return {
        "id": query_id,
        "from": user(user_id),
        "message": pressed,
        "chat_instance": str(pressed["chat"]["id"]),
        "data": data,
    }
