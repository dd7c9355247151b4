"""An input as a handler meets it: an update, or a timer that came due."""

import json
from typing import Any, NamedTuple

from tgbelt_core.telegram import updates
from tgbelt_core.telegram.updates import Json, Update
from worker_kit.outcome import state

TIMER = "timer"


class Input(NamedTuple):
    update: Update
    # The name, if it is a timer.
    timer: str | None = None

    @classmethod
    def parse(cls, fields: dict[bytes, bytes]) -> "Input":
        """From the fields of its stream entry. Raises ValueError."""
        body = fields.get(b"update", b"")
        if not fields.get(b"timer"):
            return cls(updates.parse(body))
        try:
            timer = json.loads(body)
            update = Update(
                {TIMER: timer}, TIMER, timer["data"], timer["place"], timer["chat_id"], timer["user_id"]
            )
            return cls(update, timer["name"])
        except (KeyError, TypeError):
            raise ValueError("it is not a timer that tgbelt wrote") from None


def timer_payload(name: str, data: Any, origin: Update) -> bytes:
    """What a timer needs in order to reply where its handler would have."""
    place: Json = {key: origin.place[key] for key in _PLACE if key in origin.place}
    timer = {"name": name, "chat_id": origin.chat_id, "user_id": origin.user_id, "place": place}
    return b'%s,"data":%s}' % (
        state.to_json(timer, "the timer")[:-1],
        state.to_json(data, "the timer's data"),
    )


_PLACE = (
    "is_topic_message",
    "message_thread_id",
    "business_connection_id",
    "direct_messages_topic",
    "guest_query_id",
)
