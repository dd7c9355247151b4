"""Find entries by update id or lane, a page at a time, until a deadline."""

import time
from collections.abc import Callable
from typing import NamedTuple

from tgbelt_core import keys
from tgbelt_core.redis.store import Store

# As in append.lua.
SEEN_MS = 48 * 3600 * 1000
# For this many seconds past the deadline a stream still gets its first page, which for most is all of it.
GRACE = 0.15


class Hit(NamedTuple):
    stream: str
    id: str
    lane: str
    update_ids: tuple[str, ...]


class Wanted(NamedTuple):
    """Redis passes on the entries whose `field` contains `needle`, and `accepts` has the last word."""

    field: str
    needle: str
    accepts: Callable[[Hit], object]

    @classmethod
    def update(cls, update_id: int) -> "Wanted":
        return cls("update_id", str(update_id), lambda hit: str(update_id) in hit.update_ids)

    @classmethod
    def lane(cls, lane: str) -> "Wanted":
        return cls("lane", lane, lambda hit: hit.lane == lane)

    @classmethod
    def party(cls, user: int | None, chat: int | None) -> "Wanted":
        """The lanes of a user, of a chat, or of that user in that chat."""

        def accepts(hit: Hit) -> bool:
            first, last = hit.lane.partition(":")[0], hit.lane.rpartition(":")[2]
            if first in ("poll", "update"):
                return False
            # These lanes end in the chat that receives.
            its_chat = last if first in ("client", "broadcast") else first.partition("@")[0]
            return (user is None or last == str(user)) and (chat is None or its_chat == str(chat))

        return cls("lane", str(abs(user or chat or 0)), accepts)


class Search:
    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self._deadline = time.monotonic() + seconds
        # The streams that time ran out on, and whether any had more hits than were asked for.
        self.unfinished: list[str] = []
        self.more = False

    async def find(
        self,
        stream: str,
        wanted: Wanted,
        start: str = "-",
        end: str = "+",
        *,
        limit: int | None = None,
        latest: bool = False,
    ) -> list[Hit]:
        """The first `limit` hits, or the `latest`; oldest first either way."""
        if time.monotonic() > self._deadline + GRACE:
            self.unfinished.append(stream)
            return []
        args = {"stream": stream, "field": wanted.field, "needle": wanted.needle, "backwards": latest}
        args["from"], args["to"] = (end, start) if latest else (start, end)
        hits: list[Hit] = []
        while True:
            matches, cursor = await self._store.run("inspect/search", args)
            for match in matches:
                entry_id, lane, update_ids = (value.decode(errors="replace") for value in match)
                if wanted.accepts(hit := Hit(stream, entry_id, lane, tuple(update_ids.split()))):
                    hits.append(hit)
            if limit is not None and len(hits) > limit:
                self.more, hits = True, hits[:limit]
                break
            if not cursor:
                break
            if time.monotonic() > self._deadline:
                self.unfinished.append(stream)
                break
            args["from"] = f"({cursor.decode()}"
        return hits[::-1] if latest else hits


class Arrival(NamedTuple):
    """`seen`: whether it was stored in the last 48 hours. Its input's id lies from `start` to `end`."""

    seen: bool
    start: str
    end: str


async def arrival(store: Store, update_id: int) -> Arrival:
    block, bit = divmod(update_id, 65536)
    if not await store.command("GETBIT", store.key(keys.seen(block)), bit):
        # Then only a backlog that has outlived the record can hold it.
        seconds, _ = await store.command("TIME")
        return Arrival(False, "-", str(int(seconds) * 1000 - SEEN_MS))
    span = bit // 256
    first, last = await store.command(
        "HMGET", store.key(keys.arrived(block)), f"{span}:first", f"{span}:last"
    )
    return Arrival(True, (first or b"-").decode(), (last or b"+").decode())
