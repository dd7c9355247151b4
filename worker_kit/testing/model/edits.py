"""The methods that change or delete a message, ephemeral ones too."""

import time
from collections.abc import Callable
from typing import Any

from tgbelt_core.telegram.spec import METHODS
from worker_kit.testing.model import content, keyboards, texts
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import Chats
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.files import Files
from worker_kit.testing.model.members import Members
from worker_kit.testing.model.values import nested, pick, without
from worker_kit.testing.updates import BOT_ID, Json

_TEXT = ("text", "entities", "rich_message")
_CAPTION = ("caption", "caption_entities")
_REPLACEABLE = ("animation", "audio", "document", "live_photo", "photo", "video")
_NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly the same "
    "as a current content and reply markup of the message"
)
# Messages sent in inline mode are not kept, so this stands in for one: it takes any edit.
_INLINE = {"text": "", "photo": [], "location": {"live_period": 60}, "checklist": {}}


class Edits:
    def __init__(
        self, chats: Chats, files: Files, members: Members, charge: Callable[[int, int], None]
    ) -> None:
        self._chats = chats
        self._files = files
        self._members = members
        self._charge = charge
        self.methods: dict[str, Callable[[Call], Any]] = {
            **{name: self._edit for name in METHODS if name.startswith(("editmessage", "stopmessage"))},
            **{name: self._edit_ephemeral for name in METHODS if name.startswith("editephemeralmessage")},
            "deletebusinessmessages": self._delete_business,
            "deleteephemeralmessage": self._delete_ephemeral,
            "deletemessage": self._delete,
            "deletemessages": self._delete_many,
            "setgamescore": lambda call: (
                "inline_message_id" in call.params or self._find(call, "set game score")
            ),
            "stoppoll": self._stop_poll,
        }

    def _find(self, call: Call, purpose: str) -> Json:
        return self._chats.find(self._chats.reach(call.chat_id), call.params.get("message_id"), purpose)

    def _find_ephemeral(self, call: Call, purpose: str) -> Json:
        ephemeral_id, user_id = call.params["ephemeral_message_id"], call.params["receiver_user_id"]
        return self._chats.find_ephemeral(self._chats.reach(call.chat_id), ephemeral_id, user_id, purpose)

    def _edit(self, call: Call) -> Json | bool:
        if call.chat_id is None and not call.params.get("message_id"):
            if not call.params.get("inline_message_id"):
                raise bad_request("message identifier is not specified")
            keyboards.for_edit(call.params, 0)
            self._changed(call, _INLINE)
            return True
        old = self._find(call, "edit")
        if (old["chat"]["id"], old["message_id"]) in self._chats.frozen:
            raise bad_request("message can't be edited")
        new = self._edited(call, old)
        if new == old:
            raise bad_request(_NOT_MODIFIED)
        return self._keep(new)

    def _edit_ephemeral(self, call: Call) -> bool:
        call.edited = self._keep(self._edited(call, self._find_ephemeral(call, "edit")))
        return True

    def _keep(self, message: Json) -> Json:
        self._charge(message["chat"]["id"], 1)
        return self._chats.keep(message | {"edit_date": int(time.time())})

    def _edited(self, call: Call, old: Json) -> Json:
        keyboard = keyboards.for_edit(call.params, old["chat"]["id"])
        if not _is_ours(old) or "forward_origin" in old:
            raise bad_request("message can't be edited")
        # An edit that names no keyboard takes the old one away.
        return self._changed(call, without(old, "reply_markup")) | keyboard

    def _changed(self, call: Call, old: Json) -> Json:
        params = call.params
        verb, _, part = call.method.lower().partition("message")
        match part:
            case "text":
                new = texts.rich(params) if params.get("rich_message") else texts.text(params)
                _need(pick(old, *_TEXT, "game"), "text")
                return without(old, *_TEXT) | new
            case "caption":
                _need(pick(old, *_REPLACEABLE, "voice", "paid_media"), "caption")
                return without(old, *_CAPTION) | texts.caption(params)
            case "media":
                if not pick(old, *_TEXT, *_REPLACEABLE):
                    raise bad_request("message media can't be edited")
                bare = without(old, *_TEXT, *_CAPTION, *_REPLACEABLE)
                return bare | content.media(call, nested(params["media"]), self._files)
            case "livelocation":
                if "live_period" not in old.get("location", {}):
                    raise bad_request("message can't be edited")
                if verb == "stop":
                    return old | {"location": without(old["location"], "live_period")}
                return old | content.location(old["location"] | params)
            case "checklist":
                _need(pick(old, "checklist"), "checklist")
                return old | content.checklist(params)
        return old

    def _stop_poll(self, call: Call) -> Json:
        old = self._chats.get(self._chats.reach(call.chat_id), call.params.get("message_id"))
        if not old or "poll" not in old:
            raise bad_request("message is not a poll" if old else "message with poll to stop not found")
        if old["poll"]["is_closed"]:
            raise bad_request("poll has already been closed")
        poll: Json = old["poll"] | {"is_closed": True}
        self._keep(self._edited(call, old) | {"poll": poll})
        return poll

    def _delete(self, call: Call) -> bool:
        return self._remove([self._find(call, "delete")])

    def _delete_many(self, call: Call) -> bool:
        chat_id = self._chats.reach(call.chat_id)
        if len(ids := nested(call.params["message_ids"])) > 100:
            raise bad_request("too many message identifiers specified")
        return self._remove(
            [found for each in set(map(int, ids)) if (found := self._chats.get(chat_id, each))]
        )

    def _delete_business(self, call: Call) -> bool:
        """It names no chat: an account's message ids are its own over all of its chats."""
        connection, ids = str(call.params["business_connection_id"]), nested(call.params["message_ids"])
        for chat_id in self._chats.messages:
            for message in filter(None, [self._chats.get(chat_id, each) for each in ids]):
                if message.get("business_connection_id") == connection:
                    self._chats.remove(message)
        return True

    def _delete_ephemeral(self, call: Call) -> bool:
        self._chats.remove(self._find_ephemeral(call, "delete"))
        return True

    def _remove(self, messages: list[Json]) -> bool:
        for message in messages:
            if not _is_ours(message):
                self._members.require(
                    message["chat"]["id"], "can_delete_messages", "message can't be deleted"
                )
        for message in messages:
            self._chats.remove(message)
        return True


def _is_ours(message: Json) -> bool:
    # A channel's posts have no sender, and an administrator may edit them all.
    return bool(message.get("from", {}).get("id", BOT_ID) == BOT_ID)


def _need(found: Json, part: str) -> None:
    if not found:
        raise bad_request(f"there is no {part} in the message to edit")
