"""The one table of what Bot API methods are like. Methods that it does not know are unsafe to repeat."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

# Not Telegram's: the dispatcher fetches a file into Redis for a worker, which has no token.
DOWNLOAD = "downloadFile"


class Repeat(Enum):
    """What a second call does."""

    HARMLESS = auto()  # it reads, or makes a duplicate that nobody sees
    IDEMPOTENT = auto()  # it sets the same state again
    ONE_SHOT = auto()  # it fails, having used up an id
    UNSAFE = auto()


class Traits(NamedTuple):
    repeat: Repeat
    # Counts against a chat's message limit.
    counted: bool
    # Moves money, Stars or gifts.
    spends: bool
    # Answers a query: it overtakes its lane.
    urgent: bool
    # Seconds after which it is useless: since the input for an answer, since it was asked for otherwise.
    lifetime: int | None
    # Would take the belt's updates or session away, and is never sent for a worker.
    reserved: bool


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.lower().split())


_BY_PREFIX = {
    Repeat.HARMLESS: _names("get"),
    Repeat.IDEMPOTENT: _names(
        "set edit delete remove ban unban restrict promote pin unpin close reopen hide unhide stop leave "
        "read verify revoke add"
    ),
    Repeat.ONE_SHOT: _names("answer approve decline refund convert upgrade"),
}
_EXCEPTIONS = {
    Repeat.HARMLESS: _names(
        f"{DOWNLOAD} createInvoiceLink savePreparedInlineMessage savePreparedKeyboardButton uploadStickerFile"
    ),
    Repeat.IDEMPOTENT: _names("sendChatAction sendMessageDraft sendRichMessageDraft replaceStickerInSet"),
    Repeat.ONE_SHOT: _names("sendChatJoinRequestWebApp transferGift createNewStickerSet"),
    Repeat.UNSAFE: _names(
        "setChatPhoto setMyProfilePhoto setBusinessAccountProfilePhoto removeMyProfilePhoto "
        "removeBusinessAccountProfilePhoto"
    ),
}
_SAFE_ONLY_WITH = {"unpinchatmessage": "message_id", "unbanchatmember": "only_if_banned"}
_SPENDS = _names(
    "sendGift giftPremiumSubscription transferBusinessAccountStars refundStarPayment convertGiftToStars "
    "upgradeGift transferGift"
)
_RESERVED = _names("setWebhook deleteWebhook getUpdates logOut close")
_COUNTED_PREFIXES = _names(
    "send forward copy editMessage editEphemeral createForumTopic stopPoll stopMessage"
)
_FLEETING = {"sendchataction": 5, "sendmessagedraft": 30, "sendrichmessagedraft": 30}
# Well past Telegram's own deadlines, which are mostly unpublished: until then, Telegram is the judge.
_ANSWER_LIFETIME = 60


@lru_cache(maxsize=1024)
def _by_name(method: str) -> Traits:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", method):
        raise ValueError(f"{method!r} is not the name of a Bot API method, such as 'sendMessage'")
    name = method.lower()
    repeat = next((kind for kind, prefixes in _BY_PREFIX.items() if name.startswith(prefixes)), Repeat.UNSAFE)
    repeat = next((kind for kind, names in _EXCEPTIONS.items() if name in names), repeat)
    urgent = name.startswith("answer") or name == "sendchatjoinrequestwebapp"
    lifetime = _ANSWER_LIFETIME if urgent else _FLEETING.get(name)
    counted = name.startswith(_COUNTED_PREFIXES) and lifetime is None and name not in _SPENDS
    return Traits(repeat, counted, name in _SPENDS, urgent, lifetime, name in _RESERVED)


def traits_of(method: str, params: dict[str, Any]) -> Traits:
    """Raises ValueError if `method` cannot be a method's name."""
    traits = _by_name(method)
    if traits.repeat is Repeat.IDEMPOTENT:
        needed = _SAFE_ONLY_WITH.get(method.lower())
        if needed and not params.get(needed):
            return traits._replace(repeat=Repeat.UNSAFE)
    if params.get("allow_paid_broadcast"):
        return traits._replace(spends=True)
    return traits
