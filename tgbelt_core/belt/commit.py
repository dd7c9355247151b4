"""A worker's side of Redis: begin an input, commit its outcome, fire timers."""

from collections.abc import Awaitable
from functools import partial
from typing import Any, NotRequired, TypedDict

from tgbelt_core.consumer.membership import Member
from tgbelt_core.errors import Full
from tgbelt_core.redis.store import Store

# The lane, the JSON that its state was made from, and the new JSON. Empty bytes are no state.
StateChange = tuple[str, bytes, bytes]


class Part(TypedDict):
    """See part.lua."""

    p: str
    id: bytes
    lane: str
    update_id: bytes
    part: str
    effects: bytes
    numbers: list[tuple[int, str, str]]
    blobs: list[str]
    progress: bool


class Commit(TypedDict):
    """See commit.lua."""

    p: str
    ids: list[bytes]
    lane: str
    update_id: bytes
    kind: bytes
    handler: str
    result: str
    effects: bytes
    blobs: NotRequired[list[str]]
    states: NotRequired[list[StateChange]]
    timers: NotRequired[list[tuple[Any, ...]]]
    failure: NotRequired[tuple[str, str]]


class Outcomes:
    """Each method gives the reply of the script of its name, once Redis has answered."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._begin = member.batcher("belt/begin")
        self._part = member.batcher("belt/commit_part")
        self._commit = member.batcher("belt/commit")
        self._recheck = member.batcher("belt/running_recheck")

    def begin(self, partition: int, entry_id: bytes, size: int, attempts: int) -> Awaitable[list[Any]]:
        return self._begin.submit((str(partition), entry_id, attempts), size)

    def part(self, part: Part) -> Awaitable[bytes]:
        return self._part.submit(part, len(part["effects"]))

    def commit(self, commit: Commit) -> Awaitable[bytes]:
        size = len(commit["effects"])
        if "states" in commit:
            size += sum(len(old) + len(new) for _, old, new in commit["states"])
        return self._commit.submit(commit, size)

    def recheck(self, partition: int, entry_id: bytes) -> Awaitable[bytes | list[bytes]]:
        return self._recheck.submit((partition, entry_id))

    async def fire(self) -> float | None:
        """Fire the timers that are due. Gives the seconds until the next, if that is known."""

        async def attempt() -> float | None:
            try:
                due_ms: int | None = await self._member.store.run("belt/timers_fire", {})
            except Full:
                return None
            return due_ms and due_ms / 1000

        return await self._member.store.persist(attempt)


async def blame(member: Member, partition: int, entry_id: bytes, reason: str) -> None:
    """For a thread other than the member's own, whose loop is stuck."""
    async with Store(member.store.settings) as store:
        await store.run("belt/running_blame", member.args(p=partition, id=entry_id, reason=reason))


async def is_current(store: Store, timer: dict[bytes, bytes]) -> bool:
    """Whether a timer's input still has the generation of its name."""
    name = b"%s %s" % (timer[b"lane"], timer[b"timer"])
    data = await store.persist(partial(store.command, "HGET", store.key("timers:data"), name))
    return bool(data and data.startswith(timer[b"generation"] + b" "))


async def get_state(store: Store, lane: str) -> bytes:
    return await store.persist(partial(store.command, "GET", store.key(f"state:{lane}"))) or b""


async def set_state(store: Store, change: StateChange) -> bool:
    """Change a state from outside a handler. False if it is no longer what the change was made from."""
    return bool(
        await store.persist(partial(store.run, "belt/state_set", {"states": [change]})) == b"committed"
    )
