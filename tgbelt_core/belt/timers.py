"""Turn timers that are due into inputs. A commit is what sets them."""

from functools import partial
from typing import NamedTuple

from tgbelt_core.entries import InputEntry
from tgbelt_core.errors import Full
from tgbelt_core.redis.store import Store


class Timer(NamedTuple):
    # Seconds after the commit.
    after: float
    payload: bytes


async def fire(store: Store) -> float | None:
    """Gives the seconds until the next is due, if that is known."""

    async def attempt() -> float | None:
        try:
            due_ms: int | None = await store.run("belt/timers_fire", {})
        except Full:
            due_ms = await store.run("belt/timers_fire", {"is_full": True}, even_if_full=True)
        return None if due_ms is None else due_ms / 1000

    return await store.persist(attempt)


async def is_current(store: Store, entry: InputEntry) -> bool:
    """False for a timer that has been replaced or cancelled since it fired."""
    if not entry.generation:
        return True
    args = {"lane": entry.lane, "timer": entry.timer, "generation": entry.generation}
    return bool(await store.persist(partial(store.run, "belt/timers_check", args)))
