"""The messages of each chat as its members see them now, and who may still be written to."""

from collections import defaultdict
from itertools import islice
from typing import Any
from zlib import crc32

from worker_kit.testing import updates
from worker_kit.testing.model.faults import Refusal, bad_request
from worker_kit.testing.updates import Json


class Chats:
    """A stored message is replaced, never changed, so a result or an update keeps what it showed."""

    def __init__(self) -> None:
        self.messages: defaultdict[int, dict[int, Json]] = defaultdict(dict)
        self.blocked: set[int] = set()
        self.migrated: dict[int, int] = {}
        self._last_ids: defaultdict[int, int] = defaultdict(int)

    def reach(self, given: int | str | None) -> int:
        """The id of a chat that the bot may write to. Every id and `@name` exists."""
        if given is None or given == "":
            raise bad_request("chat_id is empty")
        if (chat_id := number(given)) == 0:
            raise bad_request("chat not found")
        if chat_id in self.blocked:
            reason = "blocked by the user" if chat_id > 0 else "kicked from the group chat"
            raise Refusal(403, f"Forbidden: bot was {reason}")
        if chat_id in self.migrated:
            raise Refusal(
                400,
                "Bad Request: group chat was upgraded to a supergroup chat",
                {"migrate_to_chat_id": self.migrated[chat_id]},
            )
        return chat_id

    def post(self, sender: Json, chat_id: int, text: str | None, fields: Json) -> Json:
        return self.keep(updates.message(self._last_ids[chat_id] + 1, sender, chat_id, text, **fields))

    def keep(self, message: Json) -> Json:
        chat_id, message_id = message["chat"]["id"], message["message_id"]
        self.messages[chat_id][message_id] = message
        self._last_ids[chat_id] = max(self._last_ids[chat_id], message_id)
        return message

    def find(self, chat_id: int, message_id: Any, purpose: str) -> Json:
        try:
            return self.messages[chat_id][int(message_id)]
        except (KeyError, TypeError, ValueError):
            raise bad_request(f"message to {purpose} not found") from None

    def with_button(self, chat_id: int, data: str) -> Json:
        """The recent message that has this button, else the bot's latest, else one made for the press."""
        recent = islice(reversed(self.messages[chat_id].values()), 100)
        ours = [message for message in recent if message.get("from", {}).get("id") == updates.BOT_ID]
        for message in ours:
            rows = message.get("reply_markup", {}).get("inline_keyboard", [])
            if any(button.get("callback_data") == data for row in rows for button in row):
                return message
        if ours:
            return ours[0]
        keyboard = {"inline_keyboard": [[{"text": data, "callback_data": data}]]}
        return self.post(updates.bot(), chat_id, "Choose", {"reply_markup": keyboard})


def number(chat_id: int | str) -> int:
    """A chat's numeric id: a stable one for a `@name`, and 0 for other text."""
    if isinstance(chat_id, int):
        return chat_id
    return -1_000_000_000_000 - crc32(ascii(chat_id).encode()) if chat_id.startswith("@") else 0
