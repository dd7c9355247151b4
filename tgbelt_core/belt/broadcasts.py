"""One effect for each chat of a list. The list waits in Redis, and is fed out a window at a time."""

import secrets
from collections.abc import AsyncIterator
from typing import NamedTuple

import msgspec

from tgbelt_core import effects, keys
from tgbelt_core.belt.permits import Rate
from tgbelt_core.effects import StoredEffect
from tgbelt_core.errors import Full, Unavailable
from tgbelt_core.redis.replies import decoded
from tgbelt_core.redis.store import Store

LOAD_PIECE = 5000
MIN_WINDOW, MAX_WINDOW = 100, 1000


class Progress(NamedTuple):
    """`status` is "running", "finished" or "cancelled"; `ended` once its last call has been made."""

    status: str
    total: int
    sent: int
    unreached: int
    ended: bool


async def start(store: Store, broadcast_id: str, chats: list[str], effect: StoredEffect) -> None:
    """Start sending `effect`, whose parameters lack a chat_id, unless this broadcast exists already."""
    args = {
        "id": broadcast_id,
        "attempt": secrets.token_hex(6),
        "total": len(chats),
        "method": effect.method,
        # A refusal goes on the list of unreached chats, and needs no dead letter.
        "effect": effects.encode([msgspec.structs.replace(effect, awaited=True)]),
    }
    for offset in range(0, len(chats), LOAD_PIECE):
        piece = {"offset": offset, "chats": chats[offset : offset + LOAD_PIECE]}
        reply = await store.run("belt/broadcasts_load", args | piece)
        if reply == b"exists":
            return
        if reply == b"expired":
            raise Unavailable("Redis lost part of the list while it was loading; nothing was sent")


async def feed(store: Store, rate: Rate | None) -> bool:
    """Top the broadcasts up. Gives whether any is under way."""
    # Two seconds' worth keeps the rate up between feeds, with a few chats stuck in the window.
    wanted = int(2000 / rate.interval_ms) if rate else MAX_WINDOW
    window = min(max(wanted, MIN_WINDOW), MAX_WINDOW)

    async def attempt() -> bool:
        try:
            return bool(await store.run("belt/broadcasts_feed", {"window": window}))
        except Full:
            return False

    return await store.persist(attempt)


async def progress(store: Store, broadcast_id: str, *, cancel: bool = False) -> Progress | None:
    found = await store.run("belt/broadcasts_progress", {"id": broadcast_id, "cancel": cancel})
    if found is None:
        return None
    status, total, sent, unreached, ended = found
    return Progress(status.decode(), total, sent, unreached, bool(ended))


async def unreached(store: Store, broadcast_id: str) -> AsyncIterator[tuple[str, str]]:
    """Each chat with Telegram's reason. A chat may come twice."""
    key, cursor = store.key(keys.unreached(broadcast_id)), b"0"
    while True:
        cursor, flat = await store.command("HSCAN", key, cursor, "COUNT", 1000)
        for chat, reason in decoded(flat).items():
            yield chat, reason
        if cursor == b"0":
            return
