"""The updates of a run, and the record of what became of each.

An update's text is `echo-<update id> <argument>`. Every bot repeats it, which is how a reply is matched to
its update. The argument is for handlers that need one, such as a delay in milliseconds.
"""

import asyncio
import itertools
import time
from dataclasses import dataclass

import orjson

SECRET = "bench-secret"
GROUP_ID = -1001000000000
FIRST_USER_ID = 5_000_000_000

REQUEST = (
    b"POST /webhook HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    b"X-Telegram-Bot-Api-Secret-Token: " + SECRET.encode() + b"\r\nContent-Length: %d\r\n\r\n%b"
)
ENTITY = {"offset": 0, "length": 4, "type": "text_link", "url": "https://example.org/"}

# One count for all runs, or a stack that drops redeliveries would take a run for a repeat of its warm-up.
update_ids = itertools.count(100_000_000)


@dataclass(slots=True)
class Update:
    id: int
    chat_id: int
    user_id: int
    request: bytes
    sent_at: float = 0.0
    replied_at: float = 0.0
    replies: int = 0


def text_updates(count, *, users=4000, group=False, size=0, argument=lambda: 0):
    """Messages from `users` people in turn, padded with entities to about `size` bytes."""
    entities = [ENTITY] * (size // (len(orjson.dumps(ENTITY)) + 1))
    padding = {"entities": orjson.Fragment(orjson.dumps(entities))} if entities else {}
    updates = []
    for n in range(count):
        update_id, user_id = next(update_ids), FIRST_USER_ID + n % users
        person = {"id": user_id, "first_name": "Ada", "username": f"user{user_id}"}
        chat = {"id": GROUP_ID, "type": "supergroup"} if group else {**person, "type": "private"}
        message = {
            "message_id": n + 1,
            "from": {**person, "is_bot": False, "language_code": "en"},
            "chat": chat,
            "date": int(time.time()),
            "text": f"echo-{update_id} {argument()}",
            **padding,
        }
        body = orjson.dumps({"update_id": update_id, "message": message})
        updates.append(Update(update_id, chat["id"], user_id, REQUEST % (len(body), body)))
    return updates


class Tally:
    """Counts replies. An update is finished once it has `replies_each` of them, in its own chat."""

    def __init__(self, updates, replies_each=1):
        self.updates = {update.id: update for update in updates}
        self.replies_each = replies_each
        self.accepted = self.finished = self.repeated = self.reordered = 0
        self.all_finished = asyncio.Event()
        self._newest_by_user = {}

    @property
    def missing(self):
        return len(self.updates) - self.finished

    def record_reply(self, update_id, chat_id):
        update = self.updates.get(update_id)
        if update is None or update.chat_id != chat_id:
            return
        update.replies += 1
        if update.replies > self.replies_each:
            self.repeated += 1
            return
        if update_id < self._newest_by_user.get(update.user_id, 0):
            self.reordered += 1
        else:
            self._newest_by_user[update.user_id] = update_id
        if update.replies == self.replies_each:
            update.replied_at = time.perf_counter()
            self.finished += 1
            if not self.missing:
                self.all_finished.set()

    def seconds(self):
        """From the first update sent to the last one finished."""
        updates = self.updates.values()
        return max(u.replied_at for u in updates) - min(u.sent_at for u in updates if u.sent_at)

    def latencies(self):
        return [u.replied_at - u.sent_at for u in self.updates.values() if u.replied_at]
