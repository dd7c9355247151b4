"""A timer's JSON: what it needs in order to reply where the handler that set it would have."""

import json
from typing import Any

from tgbelt_core.entries import TIMER
from tgbelt_core.telegram.updates import Update
from worker_kit.outcome import state

_PLACE = (
    "is_topic_message",
    "message_thread_id",
    "business_connection_id",
    "direct_messages_topic",
    "guest_query_id",
    "ephemeral_message_id",
)


def encode(name: str, data: Any, origin: Update) -> bytes:
    # The limits are on the author's data alone.
    state.to_json(data, "the timer's data")
    place = {key: origin.place[key] for key in _PLACE if key in origin.place}
    return state.dump(
        {"name": name, "chat_id": origin.chat_id, "user_id": origin.user_id, "place": place, "data": data}
    )


def decode(payload: bytes) -> Update:
    """Raises ValueError."""
    try:
        timer = json.loads(payload)
        return Update(
            {TIMER: timer},
            TIMER,
            timer["data"],
            timer["place"],
            timer["chat_id"],
            timer["user_id"],
            timer["name"],
        )
    except (KeyError, TypeError):
        raise ValueError("it is not a timer that tgbelt wrote") from None
