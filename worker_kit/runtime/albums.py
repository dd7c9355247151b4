"""Which inputs make up an album.

Telegram marks neither its size nor its end, so it ends where no item came for a while. That is judged by
when the items arrived, not by when they are handled: a restart neither splits an album nor grows it.
"""

from collections.abc import Iterable
from itertools import islice

from tgbelt_core.consumer.lanes import Entry
from tgbelt_core.redis.store import id_time

QUIET_MS = 1000
MAX_ITEMS = 10


def gather(queue: Iterable[Entry]) -> tuple[list[Entry], int]:
    """The items of the first entry's album, and the time after which no more can join them.

    An item's `note` is its media_group_id.
    """
    entries = iter(queue)
    items = list(islice(entries, 1))
    closes = id_time(items[0].id) + QUIET_MS
    for entry in entries:
        if id_time(entry.id) >= closes:
            break
        if entry.note == items[0].note:
            items.append(entry)
            closes = id_time(entry.id) + QUIET_MS
            if len(items) == MAX_ITEMS:
                return items, 0
    return items, closes
