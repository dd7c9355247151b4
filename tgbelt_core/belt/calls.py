"""A client's call: one effect that belongs to no input."""

from functools import partial
from typing import Any, NamedTuple

from tgbelt_core import effects, keys
from tgbelt_core.belt import blobs
from tgbelt_core.effects import StoredEffect
from tgbelt_core.entries import lane_hash
from tgbelt_core.marks import Mark
from tgbelt_core.redis.batch import Batcher
from tgbelt_core.redis.store import Store

KEY_SECONDS = 48 * 3600
# A call with no key is remembered only so that our own resend of it is harmless.
KEYLESS_SECONDS = 120


class _Queued(NamedTuple):
    duplicate: bool
    will_be_marked: bool


class Calls:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._batcher = Batcher(self._send)

    async def queue(
        self, call_id: str, lane: str, effect: StoredEffect, *, overtakes: bool, keyed: bool, wait: bool
    ) -> bool:
        """Gives whether a mark will come: not if the same call was first queued with nobody waiting."""
        encoded = effects.encode([effect])
        op = {
            "id": call_id,
            "lane": lane,
            "lane_hash": lane_hash(lane),
            "part": "urgent" if overtakes else "outcome",
            "effects": encoded,
            "blobs": [file.blob for file in effect.files],
            "keep": KEY_SECONDS if keyed else KEYLESS_SECONDS,
            "wait": wait,
        }
        queued = await self._batcher.submit(op, _read, len(encoded))
        if queued.duplicate:
            for file in effect.files:
                await blobs.drop(self._store, file.blob)
        return queued.will_be_marked

    async def _send(self, ops: list[dict[str, Any]]) -> list[Any]:
        reply = await self._store.run("belt/calls_queue", {"ops": ops})
        if reply == b"unopened":
            await self._store.open()
            reply = await self._store.run("belt/calls_queue", {"ops": ops})
        return list(reply)

    async def mark_of(self, call_id: str) -> Mark:
        store = self._store
        doorbell = ("XREAD", "BLOCK", 2000, "STREAMS", store.key(keys.call(call_id)), "0-1")
        watch = partial(
            store.run, "belt/calls_watch", {"id": call_id, "keep": KEYLESS_SECONDS}, after=doorbell
        )
        while not (found := await store.persist(watch)):
            pass
        return Mark.read(*found)


def _read(op: object, reply: list[Any]) -> _Queued:
    status, will_be_marked = reply
    return _Queued(status == b"duplicate", bool(will_be_marked))
