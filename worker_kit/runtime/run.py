"""One run's dealings with Redis: its early parts, its files and its commit."""

import asyncio
import logging
import traceback
from collections.abc import Collection

from tgbelt_core import metrics
from tgbelt_core.belt.commit import Commit, Committed, Committer, Failure, Part
from tgbelt_core.belt.files import Content, Files
from tgbelt_core.belt.running import Running
from tgbelt_core.belt.state import StateChange, get_state
from tgbelt_core.consumer.consumer import Consumer, after
from tgbelt_core.consumer.lanes import Lane, Next
from tgbelt_core.effects import StoredEffect
from tgbelt_core.entries import Denial, InputEntry
from worker_kit.errors import StateError
from worker_kit.outcome import state
from worker_kit.outcome.outcome import Effect, Outcome
from worker_kit.runtime.handling import POSTPONED, Ending, Handling
from worker_kit.runtime.inputs import QueuedInput

log = logging.getLogger("tgbelt")


class Belt:
    """What the runs of one membership share."""

    def __init__(self, consumer: Consumer[InputEntry, QueuedInput]) -> None:
        self.consumer = consumer
        self.committer = Committer(consumer.member)
        self.running = Running(consumer.member)
        self.files = Files(consumer.member.store, consumer.member.name)


class Run:
    """The port of an outcome on the real belt."""

    def __init__(self, belt: Belt, lane: Lane[QueuedInput], entry: InputEntry) -> None:
        self._belt = belt
        self._sending: set[asyncio.Task[None]] = set()
        self._last_in_order: asyncio.Task[None] | None = None
        # The files that it has put in Redis.
        self._blobs: list[str] = []
        self.lane = lane
        # An album has several.
        self.inputs = [entry]
        self.place = (lane.partition, entry.id)
        self.key = entry.key or f"{lane.partition}-{entry.id}"
        self.handling: Handling | None = None
        self.rechecked = 0.0
        self.committed = False

    def send(self, effects: list[Effect], *, overtakes: bool, progress: bool) -> None:
        previous = None if overtakes else self._last_in_order
        task = asyncio.create_task(self._send(effects, overtakes, progress, previous))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        if not overtakes:
            self._last_in_order = task

    async def _send(
        self, effects: list[Effect], overtakes: bool, progress: bool, previous: "asyncio.Task[None] | None"
    ) -> None:
        try:
            # Before its files take room, which the previous part's may be waiting for.
            if previous and not previous.done():
                await previous
            stored = await self._store_files(effects)
            part = Part(stored, [effect.identify() for effect in effects], overtakes, progress)
            reply = await self._belt.committer.part(self.lane.partition, self.inputs, part)
            if isinstance(reply, Denial) and self.handling:
                self.handling.stop(reply)
        except Exception as error:
            self._belt.consumer.fail(error)

    async def _store_files(self, effects: Collection[Effect]) -> list[StoredEffect]:
        """Gives the effects as they are to be committed."""
        contents: list[Content] = []
        for effect in effects:
            if effect.call.uploads:
                contents += effect.call.contents()
        if contents:
            self._blobs += [content.file.blob for content in contents]
            await self._belt.files.put(contents, self.lane.chat)
            for effect in effects:
                # So that a long handler does not keep every file that it ever sent.
                effect.call.uploads.clear()
        return [effect.call.leaving() for effect in effects]

    def closing(self) -> bool:
        return self._belt.consumer.closed

    async def read_state(self, lane: str) -> bytes:
        return await get_state(self._belt.consumer.member.store, lane)

    async def take_file(self, blob: str, size: int) -> bytes:
        return await self._belt.files.pop(blob, size)

    def abandon(self) -> None:
        for task in self._sending:
            task.cancel()
        if self.handling:
            self.handling.outcome.close()
            self.handling.outcome.abandon()

    def release(self) -> None:
        """Break the cycles, or a backlog's finished runs would pile up until the next full collection."""
        if self.handling and self.committed:
            self.handling.outcome.queued.clear()
        self.handling = None

    async def postpone(self, ending: Ending, *, is_first: bool) -> Next:
        if self._sending:
            await asyncio.wait(self._sending)
        reason = type(ending.error).__name__
        about = {"handler": self.handling.name if self.handling else "", "error": reason}
        log.log(logging.WARNING if is_first else logging.DEBUG, "handler will be retried", extra=about)
        if denial := await self._belt.running.postpone(*self.place, ending.pause, reason):
            return await self._give_up(denial)
        metrics.INPUTS[POSTPONED].inc()
        self.lane.pool = self.lane.home
        # Its next begin says how long it has to wait.
        return Next.AGAIN

    async def commit(self, ending: Ending, outcome: Outcome | None = None) -> Next:
        if isinstance(ending.result, Denial):
            return await self._give_up(ending.result)
        if self._sending:
            await asyncio.wait(self._sending)
        commit = Commit(self.handling.name if self.handling else "", ending.result, states=ending.states)
        if outcome:
            commit.effects = await self._store_files(outcome.queued)
            commit.timers = outcome.timers
        if ending.error is not None:
            commit.failure = _report(ending.error, commit.handler)
            commit.result = f"failed: {type(ending.error).__name__}"

        committer, partition = self._belt.committer, self.lane.partition
        while (reply := await committer.commit(partition, self.inputs, commit)) is Committed.CONFLICT:
            try:
                commit.states = [await self._rebase(change) for change in commit.states]
            except StateError as error:
                await self._drop_files()
                return await self.commit(Ending("failed", [], error))
        if isinstance(reply, Denial):
            return await self._give_up(reply)
        self.committed = True
        metrics.INPUTS[ending.result].inc()
        return Next.DONE

    async def _give_up(self, denial: Denial) -> Next:
        for task in self._sending:
            task.cancel()
        await self._drop_files()
        # Reading the pending list again sorts out an album of which an operator deleted one item.
        return after(denial) if len(self.inputs) == 1 else Next.LOST

    async def _drop_files(self) -> None:
        if self._blobs:
            await self._belt.files.drop_loose(self._blobs)

    async def _rebase(self, change: StateChange) -> StateChange:
        current = await self.read_state(change.lane)
        return StateChange(change.lane, current, state.rebase(change.old, change.new, current))


def _report(error: BaseException, handler: str) -> Failure:
    """Log a failure, and give what its dead letter says.

    An exception's own words often quote the user, so only a debug log has them.
    """
    whole = "".join(traceback.format_exception(error))
    about = {"handler": handler, "error": type(error).__name__, "see": "tgbelt dead list"}
    stack = whole if log.isEnabledFor(logging.DEBUG) else "".join(traceback.format_tb(error.__traceback__))
    log.error("handler failed", extra=about | {"stack": stack})
    return Failure(traceback.format_exception_only(error)[0].strip()[:1000], whole[-20_000:])
