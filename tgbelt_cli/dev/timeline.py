"""What each chat shows, in order: messages, the traces of deleted ones, and notes on the bot's faulty calls.

The simulator keeps only the messages as they are now. The rest is read from its log of calls.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from worker_kit.testing import Call, Simulator
from worker_kit.testing.model.values import nested
from worker_kit.testing.updates import Json

USERS = (101, 102, 103)
GROUP = -1001
_CHATS = (*USERS, GROUP)
_SHOWN = 200


@dataclass
class _Entry:
    # Who sees it.
    users: tuple[int, ...]
    # None for a message, which is looked up each time since it may have changed.
    note: Json | None = None


class Timeline:
    def __init__(self, telegram: Simulator) -> None:
        # The chat of each query that the page has made: an answer names only the query.
        self.queries: dict[str, int] = {}
        # An invoice's payload, by its chat and key.
        self.payloads: dict[tuple[int, str], str] = {}
        # The reply keyboard, by chat and user.
        self.keyboards: dict[tuple[int, int], Json] = {}
        self._telegram = telegram
        self._entries: defaultdict[int, dict[str, _Entry]] = defaultdict(dict)
        self._calls_seen = 0
        self._undecided: list[Call] = []
        self._notes = count(1)

    def seen_by(self, user: int, chat: int) -> list[Json]:
        """The latest entries. Each has a `key`, and is a message, a `note` or `deleted`."""
        self.catch_up()
        messages = {_key(message): message for message in self._telegram.messages(chat)}
        return [
            {"key": key} | (entry.note or messages.get(key) or {"deleted": True})
            for key, entry in self._entries[chat].items()
            if user in entry.users
        ][-_SHOWN:]

    def find(self, user: int, chat: int, key: str) -> Json | None:
        self.catch_up()
        visible = (message for message in self._telegram.messages(chat) if user in _audience(message))
        return next((message for message in visible if _key(message) == key), None)

    def catch_up(self) -> None:
        """Call this before a user acts too, so that what the bot did earlier comes first."""
        calls = self._undecided + self._telegram.calls[self._calls_seen :]
        self._calls_seen = len(self._telegram.calls)
        self._undecided = [call for call in calls if call.status is None]
        for chat in _CHATS:
            # The users' own messages come ahead of the calls that answer them.
            self._add_messages(chat, until=lambda message: message.get("from", {}).get("id") not in USERS)
        for call in calls:
            if call.status is not None:
                self._add_results(call)
                self._add_notes(call)
        for chat in _CHATS:
            self._add_messages(chat, until=lambda message: False)

    def _add_messages(self, chat: int, until: Callable[[Json], bool]) -> None:
        for message in self._telegram.messages(chat):
            if _key(message) not in self._entries[chat]:
                if until(message):
                    return
                self._entries[chat][_key(message)] = _Entry(_audience(message))

    def _add_results(self, call: Call) -> None:
        for message in call.result if isinstance(call.result, list) else [call.result]:
            if isinstance(message, dict) and "message_id" in message:
                self._add_result(call, message)

    def _add_result(self, call: Call, message: Json) -> None:
        # A copy's result has nothing but its id.
        chat = message.get("chat", {}).get("id", call.chat_id)
        if chat not in _CHATS:
            return
        # A service message, such as that of a ban, is no call's result.
        self._add_messages(chat, until=lambda other: not 0 < other["message_id"] < message["message_id"])
        self._entries[chat].setdefault(_key(message), _Entry(_audience(message)))
        if call.method.lower() == "sendinvoice":
            self.payloads[chat, _key(message)] = str(call.params.get("payload", ""))
        markup = nested(call.params.get("reply_markup") or {})
        if isinstance(markup, dict) and ("keyboard" in markup or "remove_keyboard" in markup):
            self.keyboards |= {(chat, user): markup for user in _audience(message)}

    def _add_notes(self, call: Call) -> None:
        notes = []
        # A stream ends with such edits, and to a handler they have succeeded.
        if call.status != 200 and "message is not modified" not in (call.description or ""):
            params = json.dumps(call.params, ensure_ascii=False, default=str)[:1000]
            title, reason = f"{call.method} was refused:", call.description or str(call.status)
            notes.append({"note": "refusal", "title": title, "reason": reason, "params": params})
        notes += [{"note": "warning", "title": "Warning:", "reason": each} for each in call.warnings]
        for note in notes:
            key = f"note-{next(self._notes)}"
            for chat in self._chats_of(call):
                self._entries[chat][key] = _Entry(USERS, note)

    def _chats_of(self, call: Call) -> tuple[int, ...]:
        """The chat that a call was for. If the page has no such chat, all of them, or nobody would see it."""
        query = next((str(value) for name, value in call.params.items() if name.endswith("query_id")), "")
        named = call.chat_id or self.queries.get(query) or call.params.get("user_id")
        return tuple(chat for chat in _CHATS if str(chat) == str(named)) or _CHATS


def _key(message: Json) -> str:
    # Every ephemeral message has the id 0.
    return str(message["message_id"] or f"e{message.get('ephemeral_message_id')}")


def _audience(message: Json) -> tuple[int, ...]:
    if "receiver_user" not in message:
        return USERS
    return message["receiver_user"]["id"], message["from"]["id"]
