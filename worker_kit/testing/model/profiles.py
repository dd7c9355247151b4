"""What a chat says of itself: its title, description, permissions, pins and invite links."""

from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Any

from worker_kit.testing import updates
from worker_kit.testing.model import results
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import Chats
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.members import Members, permissions
from worker_kit.testing.model.values import string, without
from worker_kit.testing.updates import Json

_CANNOT_PIN = "not enough rights to manage pinned messages in the chat"


class Profiles:
    def __init__(self, chats: Chats, members: Members) -> None:
        self._chats = chats
        self._members = members
        self._pins: defaultdict[int, set[int]] = defaultdict(set)
        self._links = count(1)
        self.methods: dict[str, Callable[[Call], Any]] = {
            "createchatinvitelink": self._invite,
            "createchatsubscriptioninvitelink": self._invite,
            "exportchatinvitelink": self._export_link,
            "getchat": self._get,
            "pinchatmessage": self._pin,
            "revokechatinvitelink": lambda call: self._invite(call) | {"is_revoked": True},
            "setchatdescription": self._set_description,
            "setchatpermissions": self._set_permissions,
            "setchattitle": self._set_title,
            "unpinallchatmessages": self._unpin_all,
            "unpinchatmessage": self._unpin,
        }

    def _get(self, call: Call) -> Json:
        chat_id = self._chats.reach(call.chat_id)
        full: Json = results.least(("ChatFullInfo",), {})
        full |= updates.chat(chat_id) | self._chats.details.get(chat_id, {})
        if pinned := self._latest_pin(chat_id):
            full["pinned_message"] = pinned
        return full

    def _group(self, call: Call, right: str, part: str) -> int:
        if (chat_id := self._chats.reach(call.chat_id)) > 0:
            raise bad_request(f"can't change private chat {part}")
        self._members.require(chat_id, right, f"not enough rights to change chat {part}")
        return chat_id

    def _set_title(self, call: Call) -> bool:
        chat_id, title = self._group(call, "can_change_info", "title"), string(call.params["title"])
        if title != self._chats.describe(chat_id)["title"]:
            self._chats.details[chat_id]["title"] = title
            self._chats.post(updates.bot(), chat_id, None, {"new_chat_title": title})
        return True

    def _set_description(self, call: Call) -> bool:
        details = self._chats.details[self._group(call, "can_change_info", "description")]
        if (description := string(call.params.get("description", ""))) == details.get("description", ""):
            raise bad_request("chat description is not modified")
        details["description"] = description
        return True

    def _set_permissions(self, call: Call) -> bool:
        chat_id = self._group(call, "can_restrict_members", "permissions")
        self._chats.details[chat_id]["permissions"] = permissions(call)
        return True

    def _invite(self, call: Call) -> Json:
        if (chat_id := self._chats.reach(call.chat_id)) > 0:
            raise bad_request("can't invite members to a private chat")
        self._members.require(chat_id, "can_invite_users", "not enough rights to manage chat invite link")
        given = {"invite_link": f"https://t.me/+invite{next(self._links)}"} | call.params
        link: Json = results.least(("ChatInviteLink",), given)
        return link

    def _export_link(self, call: Call) -> str:
        link = str(self._invite(call)["invite_link"])
        self._chats.details[self._chats.reach(call.chat_id)]["invite_link"] = link
        return link

    def _pinning(self, call: Call) -> int:
        chat_id = self._chats.reach(call.chat_id)
        self._members.require(chat_id, "can_pin_messages", _CANNOT_PIN)
        return chat_id

    def _latest_pin(self, chat_id: int) -> Json | None:
        found = (self._chats.get(chat_id, each) for each in sorted(self._pins[chat_id], reverse=True))
        return next((without(message, "reply_to_message") for message in found if message), None)

    def _pin(self, call: Call) -> bool:
        chat_id = self._pinning(call)
        self._pins[chat_id].add(self._chats.find(chat_id, call.params.get("message_id"), "pin")["message_id"])
        return True

    def _unpin(self, call: Call) -> bool:
        chat_id = self._pinning(call)
        message_id = call.params.get("message_id") or (self._latest_pin(chat_id) or {}).get("message_id")
        self._pins[chat_id].discard(self._chats.find(chat_id, message_id, "unpin")["message_id"])
        return True

    def _unpin_all(self, call: Call) -> bool:
        self._pins[self._pinning(call)].clear()
        return True
