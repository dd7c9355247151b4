"""The partition consumer, which the worker and the dispatcher both are.

It shares the partitions with the other members of its group, sorts their entries into lanes and gives
each lane turns, in which a `Role` does the work. The lease is the right to read a partition; holding
the pending entry is the right to finish it, and Redis checks that on every write.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, Protocol

import anyio

from tgbelt_core import metrics
from tgbelt_core.consumer.lanes import Entry, Lane, Lanes, Next, Pool
from tgbelt_core.consumer.membership import Member
from tgbelt_core.consumer.reader import Fields, Reader
from tgbelt_core.errors import Expelled
from tgbelt_core.redis.store import Store, pairs

log = logging.getLogger("tgbelt")

# How often a lane asks again for an entry that another live process holds.
POLL = 0.2
SWEEP = 2.0


class Role(Protocol):
    """Lasts as long as one membership."""

    def arrive(self, partition: int, entry: Entry, fields: Fields) -> None:
        """Put a new entry in its lane, with `Consumer.add`."""

    async def turn(self, lane: Lane) -> Next:
        """Work on the lane's oldest entry."""

    def hear(self, message: Fields) -> None:
        """Something was rung on this member's bell."""

    async def run(self) -> None:
        """The role's own background work. Cancelled when the membership ends."""


class Consumer:
    def __init__(self, store: Store, group: str) -> None:
        self.member = Member(store, group)
        self.lanes = Lanes(self._start)
        self.reader = Reader(self.member, arrive=self._arrive, forget=self._forget, hear=self._hear)
        self._role: Role
        self._take = self.member.batcher("consumer/take")
        self._ring = self.member.batcher("consumer/ring")
        self._loop = asyncio.get_running_loop()
        self._turns: set[asyncio.Task[None]] = set()
        self._failure: asyncio.Future[None] = self._loop.create_future()
        self._filling: set[Pool] = set()
        self._to_return: set[int] = set()
        self._must_return = asyncio.Event()
        self.closed = False

    def add(self, partition: int, name: bytes, entry: Entry, pool: Pool) -> Lane | None:
        self._filling.add(pool)
        return self.lanes.add(partition, name, entry, pool)

    def add_beside(self, partition: int, entry: Entry, pool: Pool) -> None:
        """Give an entry with a deadline a lane of its own."""
        self.add(partition, b"!" + entry.id, entry, pool)

    def park(self, lane: Lane, seconds: float = POLL) -> Next:
        self._loop.call_later(seconds, self.lanes.wake, lane)
        return Next.PARKED

    async def take(self, partition: int, entry: Entry) -> Fields | Next:
        """Claim an entry and give its fields; DONE if it is finished, PARKED if another process holds it."""
        status, fields = await self._take.submit((str(partition), entry.id), entry.size)
        if status == b"taken":
            return pairs(fields)
        return Next.DONE if status == b"gone" else Next.PARKED

    async def ring(self, member: str | bytes, message: dict[Any, Any]) -> None:
        """Wake a member's reader, and pass `message` to its role."""
        await self._ring.submit((member, [part for pair in message.items() for part in pair]))

    async def run(self, role: Role, stop: anyio.Event, ready: Callable[[Member], None]) -> None:
        """Work until `stop` is set and the turns have ended. Raises `Expelled`, in an exception group."""
        self._role = role
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._work, role, ready)
                await stop.wait()
                await self._drain()
                tasks.cancel_scope.cancel()
        finally:
            self.closed = True
            cut_short = [(lane.partition, lane.queue[0].id) for lane in self.lanes.running if stop.is_set()]
            for turn in self._turns:
                turn.cancel()
            with anyio.move_on_after(5, shield=True):
                await asyncio.gather(*self._turns, return_exceptions=True)
            with anyio.CancelScope(shield=True):
                await self.member.leave(cut_short)

    async def _work(self, role: Role, ready: Callable[[Member], None]) -> None:
        await self.member.join()
        async with anyio.create_task_group() as tasks:
            for job in (self.reader.run, self._keep_returning, self._keep_sweeping, role.run):
                tasks.start_soon(job)
            ready(self.member)
            await self._failure

    async def _drain(self) -> None:
        log.info("draining", extra={"running": len(self._turns)})
        self.reader.stop()
        with anyio.move_on_after(self.member.store.settings.grace):
            if self._turns:
                await self.member.stop_reading()
            while self._turns:
                await asyncio.wait(self._turns)

    def _arrive(self, partition: int, entries: list[tuple[bytes, list[bytes]]], fresh: bool) -> None:
        for entry_id, flat in entries:
            # The payload is the last field of every entry.
            self._role.arrive(partition, Entry(entry_id, len(flat[-1]), fresh), pairs(flat))
        while self._filling:
            self.lanes.fill(self._filling.pop())

    def _hear(self, message: Fields) -> None:
        self._role.hear(message)

    def _forget(self, partition: int) -> None:
        self.lanes.forget(partition)
        if partition not in self.reader.views:
            self._to_return.add(partition)
            self._must_return.set()

    def _start(self, lane: Lane) -> None:
        # A plain task costs a fraction of a task group's child; `run` cancels and awaits them all.
        if not self.closed:
            self._turns.add(self._loop.create_task(self._turn(lane)))

    async def _turn(self, lane: Lane) -> None:
        try:
            how = await self._role.turn(lane)
            self.reader.moved_on.add(lane.name)
            ours = lane.partition in self.reader.views
            if how is Next.LOST:
                self.reader.reset(lane.partition)
            # A lost entry comes back through the pending list, if it is still there.
            self.lanes.end(lane, Next.DONE if how is Next.LOST else how, keep=ours)
            if not ours and how is not Next.DONE:
                self._forget(lane.partition)
        except Exception as error:
            self.fail(error)
        finally:
            self._turns.discard(asyncio.current_task(self._loop))

    def fail(self, error: BaseException) -> None:
        """End this membership, from a task that nobody awaits."""
        if not self._failure.done():
            self._failure.set_exception(error)

    async def _keep_returning(self) -> None:
        """Give back the entries of lost partitions that are not in a turn."""
        while True:
            await self._must_return.wait()
            self._must_return.clear()
            while self._to_return:
                partition, cursor = self._to_return.pop(), b"0-0"
                while cursor and partition not in self.reader.views:
                    keep, version = self.lanes.in_turn(partition), self.reader.version
                    reply = await self.member.run(
                        "consumer/give_back", p=partition, cursor=cursor, keep=keep, version=version
                    )
                    if reply == b"stale":
                        await anyio.sleep(0.02)
                    else:
                        cursor = reply

    async def _keep_sweeping(self) -> None:
        while True:
            await anyio.sleep(SWEEP)
            # A few at a time, so that an idle belt of many partitions stays idle.
            partitions = list(self.reader.views)
            for first in range(0, len(partitions), 16):
                await anyio.sleep(SWEEP if first else 0)
                for partition in await self.member.run(
                    "consumer/sweep", partitions=partitions[first : first + 16]
                ):
                    self.reader.reset(partition)


async def consume(
    store: Store,
    group: str,
    make_role: Callable[[Consumer], Role],
    stop: anyio.Event,
    ready: Callable[[Member], None],
) -> None:
    """Be a member of `group` until `stop` is set, joining again under a new name if expelled."""
    while not stop.is_set():
        consumer = Consumer(store, group)
        try:
            await consumer.run(make_role(consumer), stop, ready)
        except* Expelled:
            metrics.EXPULSIONS.inc()
            log.warning("expelled", extra={"member": consumer.member.name})
            if not stop.is_set():
                # Redis may have come back empty.
                await store.persist(store.open)
