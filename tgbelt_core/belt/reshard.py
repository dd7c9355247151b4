"""Change the number of partitions of a running belt."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from tgbelt_core.errors import ConfigError, Unavailable
from tgbelt_core.redis.store import Store

# How long a reshard that was killed goes on holding the belt.
HOLD_MS = 3000


async def reshard(store: Store, partitions: int, timeout: float, check: Callable[[], Awaitable[None]]) -> int:
    """Gives 0 once the number is stored, or else how many entries were left when time ran out.

    `check` is called while the belt drains, and raises to give up.
    """
    args = {"owner": secrets.token_hex(8), "partitions": partitions, "hold": HOLD_MS}
    deadline = anyio.current_time() + timeout
    try:
        while True:
            left = await store.run("belt/reshard", args)
            if left == b"busy":
                raise ConfigError(
                    "Another reshard is under way. Wait for it; "
                    f"one that was killed lets go within {HOLD_MS // 1000} s."
                )
            if not left or anyio.current_time() >= deadline:
                return int(left)
            await check()
            await anyio.sleep(0.1)
    finally:
        with suppress(Unavailable):
            await store.run("belt/reshard", args | {"give_up": True})
