"""What a test can arrange and inspect in the same way on a TestBot and on the simulator."""

from typing import Any

from tgbelt_core.telegram.spec import OBJECTS
from worker_kit.testing import updates
from worker_kit.testing.model.api import Api
from worker_kit.testing.updates import Json


class Scene:
    _api: Api

    def add_file(self, content: bytes) -> str:
        """Store a file as if a user had uploaded it, and give its file id."""
        return self._api.files.add(content)

    def add_topic(self, chat: int, name: str) -> int:
        """Open a forum topic, and give its `message_thread_id`."""
        return int(self._api.topics.add(chat, updates.user(1), {"name": name})["message_thread_id"])

    def set_chat(self, chat: int, **fields: Any) -> None:
        """Set fields of what getChat gives, such as `title`, `type` or `is_forum`."""
        if unknown := fields.keys() - OBJECTS["ChatFullInfo"].fields.keys():
            raise ValueError(f"A chat has no field {min(unknown)!r}. See ChatFullInfo in the Bot API.")
        self._api.chats.details[chat] |= fields

    def set_member(self, chat: int, user: int, status: str = "member", **fields: Any) -> None:
        """Give a user or the bot a status, with no update. `fields` are those of its ChatMember."""
        self._api.members.set(chat, user, status, **fields)

    def member(self, chat: int, user: int) -> Json:
        """The ChatMember, as getChatMember gives it."""
        return self._api.members.get(chat, user)

    def commands(self, scope: Json | None = None, language_code: str = "") -> list[Json]:
        """The menu, as getMyCommands gives it."""
        return self._api.commands.get({"scope": scope, "language_code": language_code})
