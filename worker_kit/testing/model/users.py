"""What users do. Each action changes the chats, and gives what Telegram would tell the bot of it."""

import time

from worker_kit.testing import updates
from worker_kit.testing.model.chats import Chats
from worker_kit.testing.model.files import Files
from worker_kit.testing.model.members import Members, is_inside
from worker_kit.testing.model.topics import Topics
from worker_kit.testing.model.values import without
from worker_kit.testing.updates import Json

_MESSAGES = ("message", "edited_message", "channel_post", "edited_channel_post")


class Users:
    def __init__(self, chats: Chats, members: Members, files: Files, topics: Topics) -> None:
        self._topics = topics
        self._files = files
        self._chats = chats
        self._members = members

    def write(self, user_id: int, chat_id: int, text: str | None, fields: Json) -> Json:
        """With an `ephemeral_message_id` among the fields, only the bot sees the message."""
        if "ephemeral_message_id" in fields:
            fields = {"receiver_user": updates.bot()} | fields
        message = self._chats.post(updates.user(user_id), chat_id, text, fields)
        self._learn(message)
        return message

    def edit(self, user_id: int, message: Json, text: str) -> Json:
        """Replace the text or the caption."""
        old = self._chats.current(message)
        if old is None or old.get("from", {}).get("id") != user_id:
            raise ValueError(f"User {user_id} cannot edit this message: it is deleted, or another's.")
        name, entities = ("text", "entities") if "text" in old else ("caption", "caption_entities")
        new = without(old, entities) | {name: text, "edit_date": int(time.time())}
        return self._chats.keep(updates.marked(new))

    def move(self, user_id: int, chat_id: int, *, inside: bool) -> list[tuple[str, Json]]:
        """Join or leave. Telegram tells an administrator twice: as a change, and as a message."""
        if chat_id > 0:
            raise ValueError(f"Chat {chat_id} is private. A group has a negative id.")
        old = self._members.get(chat_id, user_id)
        if inside and old["status"] == "kicked":
            raise ValueError(f"User {user_id} is banned from chat {chat_id}.")
        if is_inside(old) == inside:
            return []
        user = updates.user(user_id)
        fields: Json = {"new_chat_members": [user]} if inside else {"left_chat_member": user}
        message = self.write(user_id, chat_id, None, fields)
        change = {"chat": message["chat"], "from": user, "date": message["date"]}
        change |= {"old_chat_member": old, "new_chat_member": self._members.get(chat_id, user_id)}
        return [("chat_member", change), ("message", message)]

    def notice(self, kind: str, payload: Json) -> None:
        """Learn what a ready-made update says of its chat."""
        match payload:
            case {"message_id": int(), "chat": {"id": int()}} if kind in _MESSAGES:
                self._chats.notice(payload["chat"])
                self._learn(self._chats.keep(payload))
            case {"message": {"message_id": int(), "chat": {"id": int(chat_id)}} as pressed}:
                self._chats.keep_if_new(pressed)
                self._topics.notice(pressed)
                self._move(chat_id, payload.get("from"), inside=True)
            case {"chat": {"id": int(chat_id)}, "new_chat_member": {"user": {"id": int(user_id)}} as new}:
                self._members.set(chat_id, user_id, new.get("status"), **new)

    def _learn(self, message: Json) -> None:
        self._files.notice(message)
        self._topics.notice(message)
        if (chat_id := message["chat"]["id"]) < 0:
            for user in (message.get("from"), *message.get("new_chat_members", ())):
                self._move(chat_id, user, inside=True)
            self._move(chat_id, message.get("left_chat_member"), inside=False)

    def _move(self, chat_id: int, user: Json | None, *, inside: bool) -> None:
        if chat_id < 0 and user and "id" in user:
            self._members.move(chat_id, user["id"], inside=inside)
