"""Look at a belt without changing it. Ages are in seconds, by Redis's clock."""

from dataclasses import dataclass
from typing import Any

from tgbelt_core.store import Store, pairs


@dataclass(frozen=True)
class Stream:
    """An input counts in the backlog until its outcome is finished."""

    backlog: int
    oldest_age: float | None
    # The member with the lease, and how many entries each consumer holds.
    reader: str | None
    holders: dict[str, int]


@dataclass(frozen=True)
class Partition:
    number: int
    inputs: Stream
    outputs: Stream


@dataclass(frozen=True)
class Process:
    name: str
    group: str
    silence: float
    # The last member of a group stays listed after its death, since nobody is left to expel it.
    live: bool
    draining: bool
    # Why a dispatcher has stopped sending.
    halted: str | None
    kinds: str | None


@dataclass(frozen=True)
class Broadcast:
    id: str
    status: str
    total: int
    sent: int


@dataclass(frozen=True)
class Snapshot:
    """A namespace that holds no belt has no partitions."""

    lane: str
    username: str | None
    partitions: list[Partition]
    members: list[Process]
    dead: int
    in_doubt: int
    timers: int
    timers_due: int
    broadcasts: list[Broadcast]
    # Seconds for which the whole bot is still held to the broadcast rate.
    brake: float
    resharding: bool

    def live(self, group: str) -> list[Process]:
        return [member for member in self.members if member.group == group and member.live]


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


async def snapshot(store: Store) -> Snapshot:
    """One script, whose cost does not grow with the backlog. Raises `Unavailable`."""
    reply = await store.run("status", {})
    now, flat, partitions, members, dead, in_doubt, timers, due, broadcasts, brake, held = reply
    meta = pairs(flat)

    def stream(length: int, oldest: int | None, reader: bytes | None, holders: list[Any]) -> Stream:
        age = None if oldest is None else max(now - oldest, 0) / 1000
        return Stream(length, age, text(reader) or None, {text(name): int(n) for name, n in holders})

    def process(group: bytes, name: bytes, about: list[Any]) -> Process:
        beat, lease, draining, halted, kinds = about
        silence = max(now - int(beat), 0)
        return Process(
            name=text(name),
            group=text(group),
            silence=silence / 1000,
            live=silence <= int(lease),
            draining=bool(draining),
            halted=text(halted) or None,
            kinds=text(kinds) or None,
        )

    return Snapshot(
        lane=text(meta.get(b"lane")),
        username=text(meta.get(b"username")) or None,
        partitions=[Partition(p, stream(*ins), stream(*outs)) for p, (ins, outs) in enumerate(partitions)],
        members=[process(*member) for member in sorted(members)],
        dead=dead,
        in_doubt=in_doubt,
        timers=timers,
        timers_due=due,
        broadcasts=[
            Broadcast(text(name), text(status), int(total or 0), int(sent or 0))
            for name, (status, total, sent) in sorted(broadcasts)
        ],
        brake=brake / 1000,
        resharding=bool(held),
    )
