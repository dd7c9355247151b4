"""Which inputs make up an album.

Telegram marks neither its size nor its end, so it ends where no item came for a while. That is judged by
when the items arrived, not by when they are handled: a restart neither splits an album nor grows it.
"""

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
    # The time after which no more can join them.
    closes: int


def group_of(entry: InputEntry) -> object:
    """A message's media_group_id, or None. Most are not parsed for this."""
    if entry.kind == "message" and b'"media_group_id"' in entry.body:
        with suppress(ValueError):
            return inputs.parse(entry).place.get("media_group_id")
    return None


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
