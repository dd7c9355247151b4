"""Forum topics. A supergroup becomes a forum with its first topic, unless a test says that it is none."""

from collections.abc import Callable
from typing import Any

from worker_kit.testing import updates
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import Chats
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.members import Members
from worker_kit.testing.model.values import pick, string
from worker_kit.testing.updates import Json

_BLUE = 0x6FB9F0


class Topics:
    def __init__(self, chats: Chats, members: Members) -> None:
        self._chats = chats
        self._members = members
        # By chat and thread. None is a deleted topic.
        self._known: dict[tuple[int, int], Json | None] = {}
        self._closed: set[tuple[int, int]] = set()
        self.methods: dict[str, Callable[[Call], Any]] = {
            "closeforumtopic": lambda call: self._toggle(call, closed=True),
            "createforumtopic": self._create,
            "deleteforumtopic": self._delete,
            "editforumtopic": self._edit,
            "reopenforumtopic": lambda call: self._toggle(call, closed=False),
        }

    def add(self, chat_id: int, sender: Json, topic: Json) -> Json:
        """The ForumTopic. Its id is that of the service message that opens it."""
        if chat_id < 0:
            self._chats.details[chat_id]["is_forum"] = True
        topic = {"icon_color": _BLUE} | topic
        opening = self._chats.post(sender, chat_id, None, {"forum_topic_created": topic})
        thread_id = opening["message_id"]
        self._chats.keep(opening | _inside(thread_id))
        self._known[chat_id, thread_id] = topic
        return {"message_thread_id": thread_id, **topic}

    def notice(self, message: Json) -> None:
        """A topic that a user writes in exists."""
        if thread_id := message.get("message_thread_id"):
            self._known.setdefault((message["chat"]["id"], thread_id), {})

    def place(self, chat_id: int, thread_id: Any) -> Json:
        """The fields of a message that the bot sends to this thread."""
        if not thread_id:
            return {}
        key = (chat_id, int(thread_id))
        # Only of a forum are all the threads known.
        if self._known.get(key, None if self._chats.describe(chat_id).get("is_forum") else {}) is None:
            raise bad_request("message thread not found")
        if key in self._closed:
            self._members.require(chat_id, "can_manage_topics", "TOPIC_CLOSED")
        return _inside(key[1])

    def _forum(self, call: Call, action: str) -> int:
        chat_id = self._chats.reach(call.chat_id)
        chat = self._chats.describe(chat_id)
        if chat["type"] in ("group", "channel") or chat.get("is_forum") is False:
            raise bad_request("the chat is not a forum")
        self._members.require(chat_id, "can_manage_topics", f"not enough rights to {action}")
        return chat_id

    def _find(self, call: Call, action: str) -> tuple[int, int]:
        key = (self._forum(call, f"{action} the topic"), int(call.params["message_thread_id"]))
        if self._known.get(key) is None:
            raise bad_request("TOPIC_ID_INVALID")
        return key

    def _create(self, call: Call) -> Json:
        topic = pick(call.params, "icon_color") | _looks(call)
        return self.add(self._forum(call, "create a topic"), updates.bot(), topic)

    def _edit(self, call: Call) -> bool:
        key = self._find(call, "edit")
        old, change = self._known[key] or {}, _looks(call)
        if old | change == old:
            raise bad_request("TOPIC_NOT_MODIFIED")
        self._known[key] = old | change
        return self._announce(key, {"forum_topic_edited": change})

    def _toggle(self, call: Call, *, closed: bool) -> bool:
        key = self._find(call, "close or open")
        if closed == (key in self._closed):
            raise bad_request("TOPIC_NOT_MODIFIED")
        self._closed ^= {key}
        return self._announce(key, {"forum_topic_closed" if closed else "forum_topic_reopened": {}})

    def _delete(self, call: Call) -> bool:
        chat_id, thread_id = key = self._find(call, "delete")
        self._known[key] = None
        for message in list(self._chats.messages[chat_id].values()):
            if message.get("message_thread_id") == thread_id:
                self._chats.remove(message)
        return True

    def _announce(self, key: tuple[int, int], fields: Json) -> bool:
        self._chats.post(updates.bot(), key[0], None, fields | _inside(key[1]))
        return True


def _inside(thread_id: int) -> Json:
    return {"message_thread_id": thread_id, "is_topic_message": True}


def _looks(call: Call) -> Json:
    return {name: string(value) for name, value in pick(call.params, "name", "icon_custom_emoji_id").items()}
