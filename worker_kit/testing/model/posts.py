"""The methods that put messages in a chat: sending, copying and forwarding."""

from collections.abc import Callable
from itertools import count
from typing import Any

from tgbelt_core.telegram.spec import METHODS
from worker_kit.testing import updates
from worker_kit.testing.model import content, keyboards, texts
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import Chats, number
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.files import Files
from worker_kit.testing.model.topics import Topics
from worker_kit.testing.model.values import flag, nested, without
from worker_kit.testing.updates import Json

_SENDS = [name for name, each in METHODS.items() if name.startswith("send") and each.result == ("Message",)]
_ENVELOPE = (
    "message_id from sender_chat chat date edit_date reply_to_message reply_markup message_thread_id "
    "is_topic_message business_connection_id"
)


class Posts:
    def __init__(
        self, chats: Chats, files: Files, topics: Topics, charge: Callable[[int, int], None]
    ) -> None:
        self._chats = chats
        self._files = files
        self._topics = topics
        self._charge = charge
        self._albums = count(1)
        self.methods: dict[str, Callable[[Call], Any]] = {
            **dict.fromkeys(_SENDS, self._send),
            "copymessage": lambda call: {"message_id": self._repost(call)[0]["message_id"]},
            "copymessages": self._repost_many,
            "forwardmessage": lambda call: self._repost(call)[0],
            "forwardmessages": self._repost_many,
            "sendmediagroup": self._send_album,
        }

    def _send(self, call: Call) -> Json:
        chat_id = self._chats.reach(call.chat_id)
        fields = keyboards.for_send(call.params, chat_id) | content.sent(call, self._files)
        return self._post(call, chat_id, [fields])[0]

    def _send_album(self, call: Call) -> list[Json]:
        chat_id = self._chats.reach(call.chat_id)
        items = nested(call.params["media"])
        if not 2 <= len(items) <= 10:
            raise bad_request("an album takes 2 to 10 items")
        for kind in ("audio", "document"):
            if len({item["type"] == kind for item in items}) > 1:
                raise bad_request(f"{kind} can't be mixed with other media types")
        album = {"media_group_id": str(next(self._albums))}
        return self._post(call, chat_id, [content.media(call, item, self._files) | album for item in items])

    def _repost(self, call: Call) -> list[Json]:
        chat_id, params = self._chats.reach(call.chat_id), call.params
        purpose = "copy" if call.method.lower().startswith("copy") else "forward"
        source_id = number(params["from_chat_id"])
        if "message_ids" in params:
            found = (self._chats.get(source_id, each) for each in nested(params["message_ids"]))
            if not (originals := list(filter(None, found))):
                raise bad_request("there are no messages to forward")
        else:
            originals = [self._chats.find(source_id, params.get("message_id"), purpose)]
        copies = []
        for original in originals:
            fields = without(original, *_ENVELOPE.split())
            if purpose == "forward":
                sender = original.get("from", updates.bot())
                fields["forward_origin"] = {"type": "user", "date": original["date"], "sender_user": sender}
            else:
                fields = without(fields, "forward_origin")
                if "caption" in params and "text" not in fields:
                    fields = without(fields, "caption", "caption_entities") | texts.caption(params)
            copies.append(fields | keyboards.for_send(params, chat_id))
        return self._post(call, chat_id, copies)

    def _repost_many(self, call: Call) -> list[Json]:
        return [{"message_id": message["message_id"]} for message in self._repost(call)]

    def _post(self, call: Call, chat_id: int, contents: list[Json]) -> list[Json]:
        params = call.params
        shared = self._topics.place(chat_id, params.get("message_thread_id"))
        if "business_connection_id" in params:
            shared["business_connection_id"] = str(params["business_connection_id"])
        # Before it had an object of its own, the receiver was a parameter.
        receiver = nested(params.get("ephemeral_message_parameters") or params).get("receiver_user_id")
        if receiver:
            shared["receiver_user"] = updates.user(int(receiver))
        if replied := self._replied(params, chat_id, receiver):
            shared["reply_to_message"] = without(replied, "reply_to_message")
        self._charge(chat_id, len(contents))
        posted = [self._chats.post(updates.bot(), chat_id, None, fields | shared) for fields in contents]
        if keyboards.is_not_inline(params):
            self._chats.frozen.update((chat_id, message["message_id"]) for message in posted)
        return posted

    def _replied(self, params: Json, chat_id: int, receiver: Any) -> Json | None:
        if "reply_parameters" in params:
            if not (reply := nested(params["reply_parameters"] or {})):
                return None
        elif "reply_to_message_id" in params:
            reply = {"message_id": params["reply_to_message_id"] or 0}
            reply["allow_sending_without_reply"] = params.get("allow_sending_without_reply")
        else:
            return None
        if "ephemeral_message_id" in reply:
            if not receiver:
                raise bad_request("a reply to an ephemeral message must be ephemeral")
            return self._chats.find_ephemeral(chat_id, reply["ephemeral_message_id"], receiver, "be replied")
        if "message_id" not in reply:
            raise bad_request('can\'t find field "message_id"')
        source_id = number(reply.get("chat_id", chat_id))
        replied = self._chats.get(source_id, reply["message_id"])
        may_lack = flag(reply.get("allow_sending_without_reply")) or "business_connection_id" in params
        if not replied and not may_lack and int(reply["message_id"]) > 0:
            raise bad_request("message to be replied not found")
        return replied if source_id == chat_id else None
