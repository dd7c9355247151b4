"""Which inputs make up an album.

Telegram marks neither its size nor its end, so it ends where no item came for a while. That is judged by
when the items arrived, not by when they are handled: a restart neither splits an album nor grows it.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tgbelt_core.entries import InputEntry, id_time
from worker_kit.runtime import inputs
from worker_kit.runtime.inputs import QueuedInput

QUIET_MS = 1000
MAX_ITEMS = 10


class Album(NamedTuple):
    items: list[QueuedInput]
    # The time after which no more can join them, as in an entry's id.
    closes: int

    @property
    def closed_by(self) -> float:
        """When that has surely passed, by `time.monotonic`."""
        return self.items[-1].seen + QUIET_MS / 1000


def notice(queued: QueuedInput, entry: InputEntry) -> None:
    """Note which album a message is of. Most are not parsed for this."""
    if entry.kind == "message" and b'"media_group_id"' in entry.body:
        with suppress(ValueError):
            queued.album, queued.seen = inputs.parse(entry).place.get("media_group_id"), time.monotonic()


def gather(queue: Iterable[QueuedInput]) -> Album:
    """The album of the first in a lane's queue."""
    rest = iter(queue)
    items = [first := next(rest)]
    closes = id_time(first.id) + QUIET_MS
    for queued in rest if first.album is not None else ():
        if id_time(queued.id) >= closes:
            break
        if queued.album == first.album:
            items.append(queued)
            closes = id_time(queued.id) + QUIET_MS
            if len(items) == MAX_ITEMS:
                return Album(items, 0)
    return Album(items, closes)
