"""Single questions about a belt and its Redis. None of them changes anything."""

from tgbelt_core import keys
from tgbelt_core.redis.store import Store


async def ping(store: Store) -> None:
    """Raises `Unavailable` unless Redis answers at once."""
    await store.command("PING", timeout=1)


async def has_bot(store: Store) -> bool:
    """Whether the belt belongs to a bot yet."""
    return bool(await store.command("HEXISTS", store.key(keys.META), "bot_id"))


async def handled_kinds(store: Store) -> set[str]:
    """The kinds of update that any worker handles, since a deploy mixes releases, or the last to join did."""
    names = await store.command("SMEMBERS", store.key(keys.members(keys.WORKERS)))
    kinds: set[str] = set()
    for key in [keys.META, *(keys.member(name.decode()) for name in names)]:
        kinds.update((await store.command("HGET", store.key(key), "kinds") or b"").decode().split())
    return kinds
