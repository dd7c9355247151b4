"""The messages of each chat as its members see them now, and who may still be written to."""

from collections import defaultdict
from itertools import islice
from typing import Any
from zlib import crc32

from worker_kit.testing import updates
from worker_kit.testing.model.faults import Refusal, bad_request
from worker_kit.testing.model.values import pick
from worker_kit.testing.updates import Json

_IN_MESSAGES = ("type", "title", "username", "first_name", "last_name", "is_forum")


class Chats:
    """A stored message is replaced, never changed, so a result or an update keeps what it showed."""

    def __init__(self) -> None:
        self.messages: defaultdict[int, dict[int, Json]] = defaultdict(dict)
        self.blocked: set[int] = set()
        self.migrated: dict[int, int] = {}
        # What is known of a chat beyond its id, as fields of ChatFullInfo.
        self.details: defaultdict[int, Json] = defaultdict(dict)
        # By chat and message id: those sent with a keyboard that is not inline.
        self.frozen: set[tuple[int, int]] = set()
        self._absences: dict[int, str] = {}
        self._last_ids: defaultdict[int, int] = defaultdict(int)
        self._last_ephemeral_ids: defaultdict[int, int] = defaultdict(int)

    def describe(self, chat_id: int) -> Json:
        """The Chat, as messages show it."""
        return updates.chat(chat_id) | pick(self.details.get(chat_id, {}), *_IN_MESSAGES)

    def notice(self, chat: Json) -> None:
        """Learn the type and the names that a ready-made update gives a chat."""
        if (said := pick(chat, *_IN_MESSAGES)).items() - self.describe(chat["id"]).items():
            self.details[chat["id"]] |= said

    def kind(self, chat_id: int) -> str:
        return str(self.describe(chat_id)["type"])

    def set_standing(self, chat_id: int, status: str) -> None:
        """Note whether the bot is a member of a group, was kicked, or has left."""
        if status == "member":
            self._absences.pop(chat_id, None)
        else:
            self._absences[chat_id] = "was kicked from" if status == "kicked" else "is not a member of"

    def reach(self, given: int | str | None) -> int:
        """The id of a chat that the bot may write to. Every id and `@name` exists."""
        if given is None or given == "":
            raise bad_request("chat_id is empty")
        if (chat_id := number(given)) == 0:
            raise bad_request("chat not found")
        if chat_id in self.blocked:
            reason = "blocked by the user" if chat_id > 0 else "kicked from the group chat"
            raise Refusal(403, f"Forbidden: bot was {reason}")
        if chat_id in self._absences:
            raise Refusal(403, f"Forbidden: bot {self._absences[chat_id]} the {self.kind(chat_id)} chat")
        if chat_id in self.migrated:
            raise Refusal(
                400,
                "Bad Request: group chat was upgraded to a supergroup chat",
                {"migrate_to_chat_id": self.migrated[chat_id]},
            )
        return chat_id

    def post(self, sender: Json, chat_id: int, text: str | None, fields: Json) -> Json:
        """With a `receiver_user` among the fields, the message is ephemeral."""
        message_id = self._last_ids[chat_id] + 1
        if "receiver_user" in fields:
            message_id, fields = 0, {"ephemeral_message_id": self._last_ephemeral_ids[chat_id] + 1} | fields
        if chat_id in self.details:
            fields = {"chat": self.describe(chat_id)} | fields
        if sender["is_bot"]:
            # Its text was marked as it was parsed.
            return self.keep(updates.message(message_id, sender, chat_id, text) | fields)
        return self.keep(updates.message(message_id, sender, chat_id, text, **fields))

    def keep(self, message: Json) -> Json:
        chat_id, key = message["chat"]["id"], _key(message)
        self.messages[chat_id][key] = message
        last = self._last_ids if key > 0 else self._last_ephemeral_ids
        last[chat_id] = max(last[chat_id], abs(key))
        return message

    def keep_if_new(self, message: Json) -> None:
        """Keep a message that an update mentions, without undoing an edit or a deletion."""
        key = _key(message)
        if abs(key) > (self._last_ids if key > 0 else self._last_ephemeral_ids)[message["chat"]["id"]]:
            self.keep(message)

    def current(self, message: Json) -> Json | None:
        return self.messages[message["chat"]["id"]].get(_key(message))

    def remove(self, message: Json) -> None:
        del self.messages[message["chat"]["id"]][_key(message)]

    def get(self, chat_id: int, message_id: Any) -> Json | None:
        return self.messages[chat_id].get(int(message_id)) if str(message_id).isdecimal() else None

    def find(self, chat_id: int, message_id: Any, purpose: str) -> Json:
        if message := self.get(chat_id, message_id):
            return message
        raise bad_request(f"message to {purpose} not found")

    def find_ephemeral(self, chat_id: int, ephemeral_id: Any, user_id: Any, purpose: str) -> Json:
        """The message, which must be one between the bot and this user."""
        message = self.messages[chat_id].get(-abs(int(ephemeral_id)))
        if not message or not is_visible(message, int(user_id)):
            raise bad_request(f"message to {purpose} not found")
        return message

    def with_button(self, chat_id: int, user_id: int, data: str) -> Json:
        """The recent message that has this button, else the bot's latest, else one made for the press."""
        recent = islice(reversed(self.messages[chat_id].values()), 100)
        ours = [message for message in recent if message.get("from", {}).get("id") == updates.BOT_ID]
        ours = [message for message in ours if is_visible(message, user_id)]
        for message in ours:
            rows = message.get("reply_markup", {}).get("inline_keyboard", [])
            if any(button.get("callback_data") == data for row in rows for button in row):
                return message
        if ours:
            return ours[0]
        keyboard = {"inline_keyboard": [[{"text": data, "callback_data": data}]]}
        return self.post(updates.bot(), chat_id, "Choose", {"reply_markup": keyboard})


def is_visible(message: Json, user_id: int) -> bool:
    """An ephemeral message is seen only by its sender and its receiver."""
    return "receiver_user" not in message or user_id in (
        message["from"]["id"],
        message["receiver_user"]["id"],
    )


def _key(message: Json) -> int:
    # Ephemeral messages all have the id 0, and are numbered apart.
    return int(message["message_id"] or -message.get("ephemeral_message_id", 0))


def number(chat_id: int | str) -> int:
    """A chat's numeric id: a stable one for a `@name`, and 0 for other text."""
    if isinstance(chat_id, int) or chat_id.removeprefix("-").isdecimal():
        return int(chat_id)
    return -1_000_000_000_000 - crc32(ascii(chat_id).encode()) if chat_id.startswith("@") else 0
