"""Keep files outside the streams, in pieces small enough not to stall Redis."""

import secrets
from collections.abc import AsyncIterator
from functools import partial

from tgbelt_core import keys
from tgbelt_core.redis.store import Store

PIECE = 256 << 10


class MissingBlob(Exception):
    def __init__(self) -> None:
        super().__init__("its file is no longer in Redis")


def new_id() -> str:
    return secrets.token_hex(12)


async def put(store: Store, blob: str, data: bytes, *, from_client: bool = False) -> None:
    """A client is told when Redis is away or full; work that is already on the belt waits."""
    view = memoryview(data)
    for index, offset in enumerate(range(0, len(data), PIECE)):
        args = {"blob": blob, "index": index, "piece": view[offset : offset + PIECE]}
        put_piece = partial(store.run, "belt/blobs_put", args, even_if_full=not from_client)
        await (put_piece() if from_client else store.persist(put_piece))


async def pieces(store: Store, blob: str, size: int) -> AsyncIterator[bytes]:
    for index in range(-(-size // PIECE)):
        piece = await store.persist(partial(store.command, "HGET", store.key(keys.blob(blob)), index))
        if piece is None:
            raise MissingBlob
        yield piece


async def drop(store: Store, blob: str) -> None:
    await store.persist(partial(store.run, "belt/blobs_drop", {"blob": blob}))


async def pop(store: Store, blob: str, size: int) -> bytes:
    """Read a file whole, and delete it."""
    data = b"".join([piece async for piece in pieces(store, blob, size)])
    await drop(store, blob)
    return data
