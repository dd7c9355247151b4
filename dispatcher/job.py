"""An output on its way: which of its effects is next, and what that effect needs."""

from typing import Any
from urllib.parse import quote

import msgspec

from tgbelt_core import effects
from tgbelt_core.consumer.reader import Fields
from tgbelt_core.effects import StoredEffect
from tgbelt_core.redis.store import id_time
from tgbelt_core.telegram.methods import traits_of

_decode_params = msgspec.json.Decoder(dict[str, Any]).decode
# They name a message of the old chat, and the same number is another message in the new one.
_OLD_REPLIES = ("reply_to_message_id", "reply_parameters")


class Job:
    """What a dispatcher remembers between turns. All that matters after a crash is in the marks."""

    __slots__ = (
        "effects",
        "id",
        "index",
        "marks",
        "moved_to",
        "out",
        "passed",
        "served",
        "strikes",
        "successes",
        "tries",
    )

    def __init__(self, entry_id: bytes, fields: Fields) -> None:
        self.id = entry_id
        self.out = fields
        self.marks = fields[b"input"].partition(b" ")[0] if b"input" in fields else b"out-" + entry_id
        # JSON until the first turn. None while it is only in Redis.
        self.effects: bytes | list[StoredEffect] | None = fields.pop(b"effects", b"")
        self.index = -1
        self.advance()

    def advance(self) -> None:
        self.index += 1
        self.passed = 0  # gates for which it has a permit
        self.served = False  # whether it has been sent before
        self.tries = 0
        self.strikes = 0  # tries that failed while other calls succeeded
        self.successes = -1  # the dispatcher's count of those, at the last try
        self.moved_to: str | None = None

    def decoded(self) -> list[StoredEffect]:
        """Raises ValueError if the entry was not written by tgbelt."""
        if isinstance(self.effects, bytes):
            self.effects = effects.decode(self.effects)
        assert self.effects is not None
        return self.effects


class Call:
    """One effect, ready to send. Raises ValueError if it is malformed."""

    __slots__ = ("body", "chat", "cost", "effect", "expires", "params", "traits")

    def __init__(self, job: Job, effect: StoredEffect) -> None:
        self.effect = effect
        self.params = params = _decode_params(effect.params)
        self.body = bytes(effect.params)
        self.traits = traits = traits_of(effect.method, params)
        if job.moved_to:
            params["chat_id"] = int(job.moved_to)
            for name in _OLD_REPLIES:
                params.pop(name, None)
            self.body = msgspec.json.encode(params)
        self.chat = _scope(params, job)
        self.cost = _items(params) if traits.counted else 0
        self.expires: int | None = None
        if traits.lifetime:
            since = job.marks if traits.urgent and b"input" in job.out else job.id
            self.expires = id_time(since) + 1000 * traits.lifetime

    @property
    def names_chat_alone(self) -> bool:
        """Whether news of a migration can only be about the chat that receives."""
        source = str(self.params.get("from_chat_id", ""))
        return self.chat.startswith("-") and not (source.startswith("-") and len(source) < 14)

    @property
    def follows_migration(self) -> bool:
        """Message ids do not carry over, so a call about an old message stays with the old chat."""
        about_message = "message_id" in self.params or "message_ids" in self.params
        return self.chat.startswith("-") and (not about_message or "from_chat_id" in self.params)


def _scope(params: dict[str, Any], job: Job) -> str:
    """Whose limits and pauses apply: the chat that receives, where the call names one."""
    chat = params.get("chat_id")
    if type(chat) is int:
        return str(chat)
    if chat is not None:
        return quote(str(chat).strip().lower()[:64], safe="@")
    if "inline_message_id" in params:
        return "inline:" + quote(str(params["inline_message_id"])[:128], safe="")
    return "lane:" + job.out.get(b"lane", b"").decode(errors="replace")


def _items(params: dict[str, Any]) -> int:
    items = params.get("media") or params.get("message_ids")
    return len(items) if type(items) is list else 1
