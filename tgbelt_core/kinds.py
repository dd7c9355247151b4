"""Which kinds of update the bot's workers handle."""

from tgbelt_core.membership import WORKERS
from tgbelt_core.store import Store


async def handled_kinds(store: Store) -> set[str]:
    """Those of every live worker, since a deploy mixes releases, and of the last one to have joined."""
    names = await store.command("SMEMBERS", store.key(f"members:{WORKERS}"))
    kinds: set[str] = set()
    for key in ["meta", *(f"member:{name.decode()}" for name in names)]:
        kinds.update((await store.command("HGET", store.key(key), "kinds") or b"").decode().split())
    return kinds
