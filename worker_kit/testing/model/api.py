"""Execute Bot API methods against the simulated chats. A method that is not modelled answers true."""

import time
from collections.abc import Callable
from itertools import count
from typing import Any

from worker_kit.testing import updates
from worker_kit.testing.model import content
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import Chats, number
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.files import MEDIA, Files
from worker_kit.testing.model.limits import Limits, Meter
from worker_kit.testing.model.members import Members
from worker_kit.testing.model.users import Users
from worker_kit.testing.updates import Json

_SECONDS_TO_ANSWER = {
    "callback_query": 15,
    "inline_query": 10,
    "shipping_query": 10,
    "pre_checkout_query": 10,
}
_POST_NOTHING = ("sendchataction", "sendgift", "sendchatjoinrequestwebapp")
_ENVELOPE = ("message_id", "from", "chat", "date", "edit_date", "reply_to_message", "reply_markup")
_NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly the same "
    "as a current content and reply markup of the message"
)


class Api:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.chats = Chats()
        self.files = Files()
        self.members = Members(self.chats)
        self.users = Users(self.chats, self.members, self.files)
        self._meter = Meter()
        self._albums = count(1)
        self._deadlines: dict[tuple[str, str], float] = {}
        self._methods: dict[str, Callable[[Call], Any]] = {
            "copymessage": lambda call: {"message_id": self._repost(call)[0]["message_id"]},
            "copymessages": self._repost_many,
            "createinvoicelink": lambda call: "https://t.me/$invoice",
            "deletemessage": self._delete,
            "deletemessages": self._delete_many,
            "download": self.files.download,
            "forwardmessage": lambda call: self._repost(call)[0],
            "forwardmessages": self._repost_many,
            "getfile": self.files.describe,
            "getmycommands": lambda call: [],
            "getme": lambda call: updates.bot(),
            "sendmediagroup": self._send_album,
            **self.members.methods,
        }

    def execute(self, call: Call) -> Any:
        """Return the result, or raise a `Refusal`."""
        try:
            return self._method(call.method.lower())(call)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise bad_request(f"can't parse the parameters: {error!r}") from error

    def open_query(self, kind: str, payload: Json, seconds: float | None = None) -> None:
        """Start the time for answering this update, if it is a query."""
        if kind in _SECONDS_TO_ANSWER and "id" in payload:
            seconds = _SECONDS_TO_ANSWER[kind] if seconds is None else seconds
            self._deadlines[kind, str(payload["id"])] = time.monotonic() + seconds

    def _method(self, name: str) -> Callable[[Call], Any]:
        if name in self._methods:
            return self._methods[name]
        if name.startswith("send") and name not in _POST_NOTHING and not name.endswith("draft"):
            return self._send
        if name.startswith("editmessage"):
            return self._edit
        if name.startswith("answer"):
            return self._answer
        return self._agree

    def _agree(self, call: Call) -> bool:
        if call.chat_id is not None:
            self.chats.reach(call.chat_id)
        return True

    def _send(self, call: Call) -> Json:
        chat_id = self.chats.reach(call.chat_id)
        fields = content.keyboard(call.params) | content.sent(call, self.files)
        return self._post(call, chat_id, [fields])[0]

    def _send_album(self, call: Call) -> list[Json]:
        chat_id = self.chats.reach(call.chat_id)
        items = content.nested(call.params["media"])
        if not 2 <= len(items) <= 10:
            raise bad_request("an album takes 2 to 10 items")
        album = {"media_group_id": str(next(self._albums))}
        return self._post(call, chat_id, [content.media(call, item, self.files) | album for item in items])

    def _repost(self, call: Call) -> list[Json]:
        chat_id, params = self.chats.reach(call.chat_id), call.params
        purpose = "copy" if call.method.lower().startswith("copy") else "forward"
        source = str(params["from_chat_id"])
        source_id = number(source) or int(source)
        copies = []
        for message_id in content.nested(params.get("message_ids")) or [params["message_id"]]:
            original = self.chats.find(source_id, message_id, purpose)
            fields = {name: value for name, value in original.items() if name not in _ENVELOPE}
            if purpose == "forward":
                sender = original.get("from", updates.bot())
                fields["forward_origin"] = {"type": "user", "date": original["date"], "sender_user": sender}
            copies.append(fields | content.caption(params) | content.keyboard(params))
        return self._post(call, chat_id, copies)

    def _repost_many(self, call: Call) -> list[Json]:
        return [{"message_id": message["message_id"]} for message in self._repost(call)]

    def _post(self, call: Call, chat_id: int, contents: list[Json]) -> list[Json]:
        params = call.params
        shared: Json = {}
        if "message_thread_id" in params:
            shared |= {"message_thread_id": params["message_thread_id"], "is_topic_message": True}
        if "business_connection_id" in params:
            shared["business_connection_id"] = str(params["business_connection_id"])
        reply_to = content.nested(params.get("reply_parameters", {})).get("message_id")
        if replied := self.chats.messages[chat_id].get(reply_to or params.get("reply_to_message_id", 0)):
            shared["reply_to_message"] = _without(replied, "reply_to_message")
        self._meter.charge(self.limits, chat_id, len(contents))
        return [self.chats.post(updates.bot(), chat_id, None, fields | shared) for fields in contents]

    def _edit(self, call: Call) -> Json | bool:
        if "inline_message_id" in call.params:
            return True
        chat_id = self.chats.reach(call.chat_id)
        old = self.chats.find(chat_id, call.params.get("message_id"), "edit")
        if old.get("from", {}).get("id", updates.BOT_ID) != updates.BOT_ID:
            raise bad_request("message can't be edited")
        # An edit that names no keyboard takes the old one away.
        new = self._edited(call, _without(old, "reply_markup")) | content.keyboard(call.params)
        if new == old:
            raise bad_request(_NOT_MODIFIED)
        self._meter.charge(self.limits, chat_id, 1)
        return self.chats.keep(new | {"edit_date": int(time.time())})

    def _edited(self, call: Call, old: Json) -> Json:
        params = call.params
        match call.method.lower().removeprefix("editmessage"):
            case "text":
                if "text" not in old:
                    raise bad_request("there is no text in the message to edit")
                return _without(old, "entities") | content.text(params)
            case "caption":
                if "text" in old:
                    raise bad_request("there is no caption in the message to edit")
                return _without(old, "caption", "caption_entities") | content.caption(params)
            case "media":
                bare = _without(old, "text", "entities", "caption", "caption_entities", *MEDIA)
                return bare | content.media(call, content.nested(params["media"]), self.files)
            case "livelocation":
                return old | {"location": {"latitude": params["latitude"], "longitude": params["longitude"]}}
        return old

    def _delete(self, call: Call) -> bool:
        chat_id = self.chats.reach(call.chat_id)
        message = self.chats.find(chat_id, call.params.get("message_id"), "delete")
        del self.chats.messages[chat_id][message["message_id"]]
        return True

    def _delete_many(self, call: Call) -> bool:
        messages = self.chats.messages[self.chats.reach(call.chat_id)]
        for message_id in content.nested(call.params["message_ids"]):
            messages.pop(message_id, None)
        return True

    def _answer(self, call: Call) -> bool:
        if len(str(call.params.get("text", ""))) > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        for name, query_id in call.params.items():
            if name.endswith("query_id"):
                # A query that came from elsewhere, such as a test's own POST, can be answered once too.
                query = (name.removesuffix("_id"), str(query_id))
                if time.monotonic() >= self._deadlines.get(query, float("inf")):
                    raise bad_request("query is too old and response timeout expired or query ID is invalid")
                self._deadlines[query] = 0
        return True


def _without(message: Json, *names: str) -> Json:
    return {name: value for name, value in message.items() if name not in names}
