"""The users' side of the simulator: what a Telegram app lets them do."""

from itertools import count
from typing import Literal
from urllib.parse import quote

import httpx
import msgspec

from tgbelt_cli.dev.timeline import GROUP, USERS, Timeline
from worker_kit.testing import Call, Simulator, updates
from worker_kit.testing.model.files import MEDIA
from worker_kit.testing.model.members import is_inside
from worker_kit.testing.updates import Json

# As long as Telegram waits for the bot's answer.
_SECONDS_FOR = {"callback_query": 15, "pre_checkout_query": 10}
_BARRED = {
    "out": "Join the group first.",
    "banned": "You are banned from this group.",
    "muted": "You may not write in this group.",
}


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
        self._timeline = Timeline(telegram)
        # The invoices that each user has paid or is paying, as user, chat and key.
        self._paid: set[tuple[int, int, str]] = set()
        self._paying: set[tuple[int, int, str]] = set()
        self._payments = count(1)

    def view(self, seat: Seat) -> Json:
        entries = self._timeline.seen_by(seat.user, seat.chat)
        for entry in entries:
            if (seat.user, seat.chat, entry["key"]) in self._paid:
                entry["paid"] = True
        return {
            "messages": entries,
            "keyboard": self._timeline.keyboards.get((seat.chat, seat.user), {}).get("keyboard", []),
            "standing": self._standing(seat),
        }

    def write(self, seat: Seat, text: str, reply_to: str = "") -> None:
        """Here and below, a message is named by the `key` that it has in the view."""
        self._post(seat, text, {"text": _fitted(text, 4096)}, reply_to)
        if self._timeline.keyboards.get((seat.chat, seat.user), {}).get("one_time_keyboard"):
            del self._timeline.keyboards[seat.chat, seat.user]

    def edit(self, seat: Seat, key: str, text: str) -> None:
        self._require(seat, "member")
        message = self._message(seat, key)
        if message.get("from", {}).get("id") != seat.user:
            raise Refused("You can edit only your own messages.")
        text = _fitted(text, 4096 if "text" in message else 1024)
        if text != message.get("text", message.get("caption")):
            self._label(self._telegram.edit(seat.user, message, text), f"edit {text}")

    def share(self, seat: Seat, what: str) -> None:
        """Answer a reply button that asks for the user's contact or location."""
        contact = {"phone_number": f"+12025550{seat.user}", "first_name": f"User {seat.user}"}
        shared = {
            "contact": contact | {"user_id": seat.user},
            "location": {"latitude": 51.48, "longitude": 0},
        }
        self._post(seat, what, {what: shared[what]})

    def upload(
        self, seat: Seat, content: bytes, name: str, mime_type: str, caption: str, album: str, reply_to: str
    ) -> None:
        if not content:
            raise Refused(f"{name} is empty.")
        file_id = self._telegram.add_file(content)
        file = {"file_id": file_id, "file_unique_id": f"unique-{file_id}", "file_size": len(content)}
        fields: Json = {"document": file | {"file_name": name, "mime_type": mime_type}}
        if mime_type in ("image/jpeg", "image/png", "image/webp"):
            fields = {"photo": [file | MEDIA["photo"]]}
        optional = {"caption": caption.strip(), "media_group_id": album}
        self._post(
            seat, name, fields | {field: value for field, value in optional.items() if value}, reply_to
        )

    async def download(self, file_id: str) -> bytes | None:
        url = f"{self._telegram.url}/file/bot{self._telegram.token}/documents/{quote(file_id, safe='')}"
        async with httpx.AsyncClient(trust_env=False) as client:
            response = await client.get(url)
        return response.content if response.is_success else None

    async def press(self, seat: Seat, key: str, data: str) -> Json:
        """Give the parameters of the bot's answer."""
        self._require(seat, "member", "muted")
        update = self._telegram.press(seat.user, data, self._message(seat, key))
        self._label(update, f"press {data}")
        return await self._answer(seat, "callback_query", update["callback_query"]["id"])

    async def pay(self, seat: Seat, key: str) -> None:
        self._require(seat, "member", "muted")
        purchase = (seat.user, seat.chat, key)
        if purchase in self._paid | self._paying:
            raise Refused("You have paid this invoice, or are paying it.")
        self._paying.add(purchase)
        try:
            await self._check_out(seat, key)
            self._paid.add(purchase)
        finally:
            self._paying.remove(purchase)

    async def _check_out(self, seat: Seat, key: str) -> None:
        invoice = self._message(seat, key).get("invoice")
        if not invoice:
            raise Refused("That message is no invoice.")
        order = {name: invoice[name] for name in ("currency", "total_amount")}
        order["invoice_payload"] = self._timeline.payloads.get((seat.chat, key), "")
        number = f"payment-{next(self._payments)}"
        query = {"id": number, "from": updates.user(seat.user), **order}
        self._label(self._telegram.push("pre_checkout_query", query), f"checkout {invoice['title']}")
        answer = await self._answer(seat, "pre_checkout_query", number)
        if answer.get("ok") not in (True, "true", "True"):
            raise Refused(str(answer.get("error_message", "The bot refused the payment.")))
        paid = order | {"telegram_payment_charge_id": number, "provider_payment_charge_id": number}
        self._post(Seat(seat.user, seat.user), f"paid {invoice['title']}", {"successful_payment": paid})

    def set_member(self, user: int, member: bool) -> None:
        self._timeline.catch_up()
        try:
            changes = (self._telegram.join if member else self._telegram.leave)(user, GROUP)
        except ValueError:
            raise Refused(_BARRED["banned"]) from None
        for update in changes:
            self._label(update, "join" if member else "leave")

    def _standing(self, seat: Seat) -> Literal["member", "muted", "out", "banned"]:
        member = self._telegram.member(seat.chat, seat.user)
        if not is_inside(member):
            return "banned" if member["status"] == "kicked" else "out"
        return "member" if member.get("can_send_messages", True) else "muted"

    def _require(self, seat: Seat, *allowed: str) -> None:
        if (standing := self._standing(seat)) not in allowed:
            raise Refused(_BARRED[standing])

    def _post(self, seat: Seat, label: str, fields: Json, reply_to: str = "") -> None:
        self._require(seat, "member")
        self._timeline.catch_up()
        if reply_to:
            quoted = dict(self._message(seat, reply_to))
            # Telegram quotes one level only.
            quoted.pop("reply_to_message", None)
            fields = fields | {"reply_to_message": quoted}
        self._label(self._telegram.write(seat.user, chat=seat.chat, **fields), label)

    def _label(self, update: Json, label: str) -> None:
        self.labels[str(update["update_id"])] = label[:80]

    def _message(self, seat: Seat, key: str) -> Json:
        if message := self._timeline.find(seat.user, seat.chat, key):
            return message
        raise Refused("That message was deleted.")

    async def _answer(self, seat: Seat, kind: str, query_id: str) -> Json:
        self._timeline.queries[query_id] = seat.chat

        def find() -> Call | None:
            answers = self._telegram.executed("answer" + kind.replace("_", ""))
            return next((call for call in answers if str(call.params.get(f"{kind}_id")) == query_id), None)

        try:
            call = await self._telegram.until(find, timeout=_SECONDS_FOR[kind])
        except TimeoutError:
            raise Refused(f"The bot did not answer the {kind} within {_SECONDS_FOR[kind]} s.") from None
        assert call is not None
        return call.params


def _fitted(text: str, most: int) -> str:
    if not 1 <= len(text.strip()) <= most:
        raise Refused(f"This message takes 1 to {most} characters.")
    return text.strip()
