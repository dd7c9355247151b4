"""The users' side of the simulator: what a Telegram app does, and what it remembers beyond messages."""

import time
from itertools import count
from urllib.parse import quote

import httpx
import msgspec

from worker_kit.testing import Call, Simulator, updates
from worker_kit.testing.model.content import nested
from worker_kit.testing.model.files import MEDIA
from worker_kit.testing.updates import Json

USERS = (101, 102, 103)
GROUP = -1001
# As long as Telegram waits for the bot's answer.
_SECONDS_FOR = {"callback_query": 15, "pre_checkout_query": 10}


class Refused(Exception):
    """What a Telegram app would not let its user do."""


class Seat(msgspec.Struct):
    """Who is looking at which chat."""

    user: int
    chat: int

    def __post_init__(self) -> None:
        if self.user not in USERS or self.chat not in (self.user, GROUP):
            raise ValueError("There is no such user or chat")


class Chat:
    def __init__(self, telegram: Simulator) -> None:
        # What each update was, in a few words, by its id.
        self.labels: dict[str, str] = {}
        self._telegram = telegram
        self._members: set[int] = set()
        self._keyboards: dict[int | str | None, Json] = {}
        self._payloads: dict[tuple[int, int], str] = {}
        self._calls_seen = 0
        self._payments = count(1)

    def view(self, seat: Seat) -> Json:
        self._catch_up()
        return {
            "messages": self._telegram.messages(seat.chat)[-200:],
            "keyboard": self._keyboards.get(seat.chat, {}).get("keyboard", []),
            "member": seat.chat != GROUP or seat.user in self._members,
        }

    def write(self, seat: Seat, text: str) -> None:
        if not 1 <= len(text.strip()) <= 4096:
            raise Refused("A message takes 1 to 4096 characters.")
        self._post(seat, text, {"text": text.strip()})
        if self._keyboards.get(seat.chat, {}).get("one_time_keyboard"):
            del self._keyboards[seat.chat]

    def share(self, seat: Seat, what: str) -> None:
        """Answer a reply button that asks for the user's contact or location."""
        contact = {"phone_number": f"+12025550{seat.user}", "first_name": f"User {seat.user}"}
        shared = {
            "contact": contact | {"user_id": seat.user},
            "location": {"latitude": 51.48, "longitude": 0},
        }
        self._post(seat, what, {what: shared[what]})

    def upload(self, seat: Seat, content: bytes, name: str, mime_type: str, caption: str, album: str) -> None:
        if not content:
            raise Refused(f"{name} is empty.")
        file_id = self._telegram.add_file(content)
        file = {"file_id": file_id, "file_unique_id": f"unique-{file_id}", "file_size": len(content)}
        fields: Json = {"document": file | {"file_name": name, "mime_type": mime_type}}
        if mime_type in ("image/jpeg", "image/png", "image/webp"):
            fields = {"photo": [file | MEDIA["photo"]]}
        optional = {"caption": caption.strip(), "media_group_id": album}
        self._post(seat, name, fields | {field: value for field, value in optional.items() if value})

    async def download(self, file_id: str) -> bytes | None:
        url = f"{self._telegram.url}/file/bot{self._telegram.token}/documents/{quote(file_id, safe='')}"
        async with httpx.AsyncClient(trust_env=False) as client:
            response = await client.get(url)
        return response.content if response.is_success else None

    async def press(self, seat: Seat, message_id: int, data: str) -> Json:
        """Give the parameters of the bot's answer."""
        update = self._telegram.press(seat.user, data, self._message(seat, message_id))
        self._label(update, f"press {data}")
        return await self._answer("callback_query", update["callback_query"]["id"])

    async def pay(self, seat: Seat, message_id: int) -> None:
        self._catch_up()
        invoice = self._message(seat, message_id).get("invoice")
        if not invoice:
            raise Refused("That message is no invoice.")
        order = {name: invoice[name] for name in ("currency", "total_amount")}
        order["invoice_payload"] = self._payloads.get((seat.chat, message_id), "")
        number = f"payment-{next(self._payments)}"
        query = {"id": number, "from": updates.user(seat.user), **order}
        self._label(self._telegram.push("pre_checkout_query", query), f"checkout {invoice['title']}")
        answer = await self._answer("pre_checkout_query", number)
        if answer.get("ok") not in (True, "true"):
            raise Refused(str(answer.get("error_message", "The bot refused the payment.")))
        paid = order | {"telegram_payment_charge_id": number, "provider_payment_charge_id": number}
        self._post(Seat(seat.user, seat.user), f"paid {invoice['title']}", {"successful_payment": paid})

    def set_member(self, user_id: int, member: bool) -> None:
        """Join or leave the group. Telegram tells an admin bot twice: as a change, and as a message."""
        self._catch_up()
        if member == (user_id in self._members):
            return
        self._members ^= {user_id}
        user, label = updates.user(user_id), "join" if member else "leave"
        old, new = ("left", "member") if member else ("member", "left")
        change = {"chat": updates.chat(GROUP), "from": user, "date": int(time.time())}
        change["old_chat_member"] = {"user": user, "status": old}
        change["new_chat_member"] = {"user": user, "status": new}
        self._label(self._telegram.push("chat_member", change), label)
        fields: Json = {"new_chat_members": [user]} if member else {"left_chat_member": user}
        self._label(self._telegram.write(user_id, None, GROUP, **fields), label)

    def _post(self, seat: Seat, label: str, fields: Json) -> None:
        if not self.view(seat)["member"]:
            raise Refused("Join the group first.")
        self._label(self._telegram.write(seat.user, chat=seat.chat, **fields), label)

    def _label(self, update: Json, label: str) -> None:
        self.labels[str(update["update_id"])] = label[:80]

    def _message(self, seat: Seat, message_id: int) -> Json:
        for message in self._telegram.messages(seat.chat):
            if message["message_id"] == message_id:
                return message
        raise Refused("That message was deleted.")

    async def _answer(self, kind: str, query_id: str) -> Json:
        def find() -> Call | None:
            answers = self._telegram.executed("answer" + kind.replace("_", ""))
            return next((call for call in answers if str(call.params.get(f"{kind}_id")) == query_id), None)

        try:
            call = await self._telegram.until(find, timeout=_SECONDS_FOR[kind])
        except TimeoutError:
            raise Refused(f"The bot did not answer the {kind} within {_SECONDS_FOR[kind]} s.") from None
        assert call is not None
        return call.params

    def _catch_up(self) -> None:
        """Take from the bot's calls what no message holds."""
        calls = self._telegram.calls[self._calls_seen :]
        self._calls_seen += len(calls)
        for call in filter(lambda call: call.executed, calls):
            method = call.method.lower()
            if method == "banchatmember" and call.chat_id == GROUP:
                self._members -= {user for user in USERS if str(user) == str(call.params.get("user_id"))}
            if not isinstance(call.result, dict) or "message_id" not in call.result:
                continue
            if method == "sendinvoice":
                place = (call.result["chat"]["id"], call.result["message_id"])
                self._payloads[place] = str(call.params.get("payload", ""))
            markup = nested(call.params.get("reply_markup", {}))
            if "keyboard" in markup or "remove_keyboard" in markup:
                self._keyboards[call.chat_id] = markup
