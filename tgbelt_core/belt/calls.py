"""Effects that belong to no input: single calls and broadcasts."""

import secrets
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

from tgbelt_core import effects
from tgbelt_core.belt import blobs
from tgbelt_core.effects import Mark, StoredEffect
from tgbelt_core.errors import Unavailable
from tgbelt_core.redis.batch import Batcher
from tgbelt_core.redis.store import Store

KEY_SECONDS = 48 * 3600
# A call with no key is remembered only so that our own resend of it is harmless.
KEYLESS_SECONDS = 120
LOAD_PIECE = 5000


class Progress(NamedTuple):
    """`status` is "running", "finished" or "cancelled"; `ended` once its last call has been made."""

    status: str
    total: int
    sent: int
    unreached: int
    ended: bool


class Calls:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._batcher = Batcher(self._send)

    async def queue(
        self, call_id: str, lane: str, effect: StoredEffect, *, urgent: bool, keyed: bool, wait: bool
    ) -> bool:
        """Gives whether a mark will come: not if the same call was first queued with nobody waiting."""
        op = {
            "id": call_id,
            "lane": lane,
            "crc": crc32(lane.encode()),
            "part": "urgent" if urgent else "outcome",
            "effects": (encoded := effects.encode([effect])),
            "blobs": [file.blob for file in effect.files],
            "keep": KEY_SECONDS if keyed else KEYLESS_SECONDS,
            "wait": wait,
        }
        status, marked = await self._batcher.submit(op, len(encoded))
        if status == b"duplicate":
            for file in effect.files:
                await blobs.drop(self._store, file.blob)
        return bool(marked)

    async def _send(self, ops: list[Any]) -> list[Any]:
        await self._store.meta()
        reply = await self._store.run("belt/calls_queue", {"ops": ops})
        if reply == b"unopened":
            await self._store.open()
            reply = await self._store.run("belt/calls_queue", {"ops": ops})
        return list(reply)

    async def mark_of(self, call_id: str) -> Mark:
        store = self._store
        doorbell = ("XREAD", "BLOCK", 2000, "STREAMS", store.key(f"call:{call_id}"), "0-1")
        watch = partial(
            store.run, "belt/calls_watch", {"id": call_id, "keep": KEYLESS_SECONDS}, after=doorbell
        )
        while not (found := await store.persist(watch)):
            pass
        return Mark.parse(*found)

    async def broadcast(self, broadcast_id: str, chats: list[str], effect: StoredEffect) -> None:
        """Start sending `effect`, whose parameters lack a chat_id, unless this broadcast exists already."""
        await self._store.meta()
        # Lua completes the JSON with each chat's id, so the parameters go last and stay open.
        params = bytes(effect.params)[:-1] + (b"," if len(effect.params) > 2 else b"")
        head = effects.encode({"n": 0, "method": effect.method, "awaited": True, "resend": effect.resend})
        args = {
            "id": broadcast_id,
            "load": secrets.token_hex(6),
            "total": len(chats),
            "method": effect.method,
            "effect": b'[%s,"params":%s"chat_id":' % (head[:-1], params),
        }
        for offset in range(0, len(chats), LOAD_PIECE):
            piece = {"offset": offset, "chats": chats[offset : offset + LOAD_PIECE]}
            reply = await self._store.run("belt/broadcasts_load", args | piece)
            if reply == b"exists":
                return
            if reply == b"expired":
                raise Unavailable("Redis lost part of the list while it was loading; nothing was sent")

    async def progress(self, broadcast_id: str, *, cancel: bool = False) -> Progress | None:
        found = await self._store.run("belt/broadcasts_progress", {"id": broadcast_id, "cancel": cancel})
        return found and Progress(found[0].decode(), found[1], found[2], found[3], bool(found[4]))

    async def unreached(self, broadcast_id: str) -> AsyncIterator[tuple[str, str]]:
        """Each chat with Telegram's reason. A chat may come twice."""
        key, cursor = self._store.key(f"broadcast:{broadcast_id}:unreached"), b"0"
        while True:
            cursor, flat = await self._store.command("HSCAN", key, cursor, "COUNT", 1000)
            for chat, reason in zip(flat[::2], flat[1::2], strict=True):
                yield chat.decode(), reason.decode(errors="replace")
            if cursor == b"0":
                return
