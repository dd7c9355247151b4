"""Read a lane's state, and change it from outside a handler."""

from functools import partial
from typing import NamedTuple

from tgbelt_core import keys
from tgbelt_core.redis.store import Store


class StateChange(NamedTuple):
    """From the JSON `old` to the JSON `new`. No bytes are no state."""

    lane: str
    old: bytes
    new: bytes


async def get_state(store: Store, lane: str) -> bytes:
    return await store.persist(partial(store.command, "GET", store.key(keys.state(lane)))) or b""


async def set_state(store: Store, change: StateChange) -> bool:
    """False if the state is no longer what the change was made from."""
    reply: bytes = await store.persist(partial(store.run, "belt/state_set", {"states": [change]}))
    return reply == b"committed"
