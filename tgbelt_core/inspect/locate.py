"""Say in words what an unfinished input or output is waiting for.

These are several reads and not one instant, so an entry that is moving may be a step further by now.
"""

import json
from urllib.parse import quote

from tgbelt_core import effects
from tgbelt_core.consumer.membership import DISPATCHERS, WORKERS
from tgbelt_core.effects import Mark, StoredEffect
from tgbelt_core.inspect.search import Hit
from tgbelt_core.inspect.status import Snapshot, decoded, pause_of, text
from tgbelt_core.redis.store import Store, pairs, position


class Whereabouts:
    def __init__(self, store: Store, belt: Snapshot) -> None:
        self._store, self._belt = store, belt

    async def of_input(self, hit: Hit, ahead: list[Hit]) -> tuple[str, str]:
        """Its state and the words for it. `ahead` are its lane's earlier inputs, in order."""
        if await self._is_handled(hit):
            return "handled", "handled; its outcome is not finished"
        live = [member.name for member in self._belt.live(WORKERS)]
        queued = f"queued behind {len(ahead):,} in its lane" if ahead else "queued, first in its lane"
        if not live:
            return "queued", f"{queued}; no worker is running"
        if ahead and not await self._is_handled(ahead[-1]):
            return "queued", queued
        holder = await self._holder(hit, WORKERS)
        if holder in live:
            return "handling", f"in a handler of {holder}, or about to be"
        if holder:
            return "queued", f"{queued}; being taken over from {holder}"
        return "queued", f"{queued}; no worker has read this far yet"

    async def of_output(self, hit: Hit, fields: dict[str, str], ahead: int) -> tuple[str, str]:
        try:
            effect, mark = await self._next_effect(hit, fields)
            chat = json.loads(bytes(effect.params)).get("chat_id") if effect else None
        except (ValueError, AttributeError):
            return "sending", "its output is unreadable, and will become a dead letter"
        what = effect.method if effect else "an outcome with nothing left to send"
        live = self._belt.live(DISPATCHERS)
        holder = await self._holder(hit, DISPATCHERS)
        scope = f"lane:{hit.lane}" if chat is None else quote(str(chat).lower(), safe="@")
        if not live:
            why = "waits: no dispatcher is running"
        elif mark and mark.status == "started":
            why = f"is being sent by {holder}"
        elif halted := next(
            (each.halted for each in live if each.halted and holder in (None, each.name)), None
        ):
            why = f"waits: sending is halted ({halted})"
        elif effect and (pause := await pause_of(self._store, scope)):
            return (
                "paused",
                f"{what} waits: chat {scope} is paused for {pause.seconds:.0f} s more ({pause.reason})",
            )
        elif mark and mark.detail:
            why = f"will be tried again ({mark.detail})"
        elif ahead and fields.get("part") != "urgent":
            why = f"is queued behind {ahead:,} in its lane"
        elif holder:
            why = f"waits in {holder} for a rate permit or a free connection"
        else:
            why = "waits: no dispatcher has read this far yet"
        return "sending", f"{what} {why}"

    async def _next_effect(self, hit: Hit, fields: dict[str, str]) -> tuple[StoredEffect | None, Mark | None]:
        owner = fields.get("input", "").partition(" ")[0] or f"out-{hit.id}"
        key = self._store.key(f"marks:{hit.stream.removeprefix('out:')}:{owner}")
        marks = pairs(await self._store.command("HGETALL", key))
        for effect in effects.decode(fields.get("effects", "")):
            found = marks.get(b"%d" % effect.n)
            mark = Mark.parse(found, b"") if found else None
            if not (mark and mark.settled):
                return effect, mark
        return None, None

    async def _delivered(self, hit: Hit, group: str) -> bool:
        for info in map(pairs, await self._store.command("XINFO", "GROUPS", self._store.key(hit.stream))):
            if text(info[b"name"]) == group:
                return position(hit.id) <= position(text(info[b"last-delivered-id"]))
        return False

    async def _holder(self, hit: Hit, group: str) -> str | None:
        if not await self._delivered(hit, group):
            return None
        pending = await self._store.command("XPENDING", self._store.key(hit.stream), group, hit.id, hit.id, 1)
        return text(pending[0][1]) if pending else None

    async def _is_handled(self, hit: Hit) -> bool:
        return await self._delivered(hit, WORKERS) and not await self._holder(hit, WORKERS)


async def fields_of(store: Store, hit: Hit) -> dict[str, str] | None:
    """None if the entry has finished since it was found."""
    found = await store.command("XRANGE", store.key(hit.stream), hit.id, hit.id)
    return decoded(found[0][1]) if found else None
