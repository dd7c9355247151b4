"""Read dead letters, and retry or drop them."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from tgbelt_core import effects, keys
from tgbelt_core.entries import lane_hash
from tgbelt_core.redis.replies import decoded
from tgbelt_core.redis.store import Store

# A letter holds a whole update or effect, so few are read or moved at a time.
PAGE = 50


class Letter(NamedTuple):
    id: str
    # `what` is "input", "effect" or "body"; commit.lua, lua/settle.lua and append.lua write the rest.
    fields: dict[str, str]

    @property
    def readable(self) -> bool:
        """A body that was no update has no lane to go back to."""
        return self.fields.get("what") in ("input", "effect")

    @property
    def in_doubt(self) -> bool:
        return self.fields.get("what") == "effect" and self.fields["reason"].startswith("doubt ")

    @property
    def blobs(self) -> list[str]:
        try:
            stored = effects.decode(self.fields.get("effects", "[]"))
        except ValueError:  # It may have died of being unreadable.
            return []
        return [file.blob for effect in stored for file in effect.files]


async def get(store: Store, letter_id: str) -> Letter | None:
    found = await store.command("XRANGE", store.key(keys.DEAD), letter_id, letter_id)
    return Letter(letter_id, decoded(found[0][1])) if found else None


async def pages(store: Store, *, newest_first: bool = False) -> AsyncIterator[list[Letter]]:
    """The letters that exist now. One that is retried meanwhile and dies again does not come twice."""
    key = store.key(keys.DEAD)
    if not (newest := await store.command("XREVRANGE", key, "+", "-", "COUNT", 1)):
        return
    last = newest[0][0].decode()
    command, start, end = ("XREVRANGE", last, "-") if newest_first else ("XRANGE", "-", last)
    while page := await store.command(command, key, start, end, "COUNT", PAGE):
        letters = [Letter(letter_id.decode(), decoded(flat)) for letter_id, flat in page]
        yield letters
        start = f"({letters[-1].id}"


async def retry(store: Store, letters: Sequence[Letter]) -> None:
    """Each goes to the end of its lane. They must be `readable`."""
    await _settle(store, letters, retry=True)


async def drop(store: Store, letters: Sequence[Letter]) -> None:
    await _settle(store, letters, retry=False)


async def _settle(store: Store, letters: Sequence[Letter], *, retry: bool) -> None:
    for offset in range(0, len(letters), PAGE):
        ops = [
            {"id": letter.id, "lane_hash": lane_hash(letter.fields.get("lane", "")), "blobs": letter.blobs}
            for letter in letters[offset : offset + PAGE]
        ]
        await store.run("belt/dead", {"retry": retry, "ops": ops})
