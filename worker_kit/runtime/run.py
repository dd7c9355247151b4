"""One run's dealings with Redis: its early parts, its files and its commit."""

import asyncio
import logging
import traceback
from collections.abc import Iterable

from tgbelt_core import metrics
from tgbelt_core.belt import blobs
from tgbelt_core.belt.commit import Commit, Committed, Committer, Failure, Part
from tgbelt_core.belt.state import StateChange, get_state
from tgbelt_core.consumer.consumer import Consumer, after
from tgbelt_core.consumer.lanes import Lane, Next
from tgbelt_core.entries import Denial, InputEntry
from worker_kit.errors import StateError
from worker_kit.outcome import state
from worker_kit.outcome.outcome import Effect, Outcome
from worker_kit.runtime.handling import Ending, Handling
from worker_kit.runtime.inputs import QueuedInput

log = logging.getLogger("tgbelt")


class Run:
    """The port of an outcome on the real belt."""

    def __init__(
        self,
        consumer: Consumer[InputEntry, QueuedInput],
        committer: Committer,
        lane: Lane[QueuedInput],
        entry: InputEntry,
    ) -> None:
        self._consumer = consumer
        self._store = consumer.member.store
        self._committer = committer
        self._sending: set[asyncio.Task[None]] = set()
        self._last_in_order: asyncio.Task[None] | None = None
        self.lane = lane
        # An album has several.
        self.inputs = [entry]
        self.place = (lane.partition, entry.id)
        self.key = entry.key or f"{lane.partition}-{entry.id}"
        self.handling: Handling | None = None
        self.rechecked = 0.0
        self.committed = False

    def send(self, effects: list[Effect], *, overtakes: bool, progress: bool) -> None:
        stored = [effect.call.stored for effect in effects]
        part = Part(stored, [effect.identity for effect in effects], overtakes, progress)
        task = asyncio.create_task(self._send(effects, part, None if overtakes else self._last_in_order))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        if not overtakes:
            self._last_in_order = task

    async def _send(self, effects: list[Effect], part: Part, previous: "asyncio.Task[None] | None") -> None:
        try:
            await self._put_files(effects)
            if previous and not previous.done():
                await previous
            reply = await self._committer.part(self.lane.partition, self.inputs, part)
            if isinstance(reply, Denial) and self.handling:
                self.handling.stop(reply)
        except Exception as error:
            self._consumer.fail(error)

    async def _put_files(self, effects: Iterable[Effect]) -> None:
        for effect in effects:
            for file in effect.call.stored.files:
                # Taken out, so that a long handler does not keep every file that it ever sent.
                await blobs.put(self._store, file.blob, effect.call.uploads.pop(0).data)

    def closing(self) -> bool:
        return self._consumer.closed

    async def read_state(self, lane: str) -> bytes:
        return await get_state(self._store, lane)

    async def take_file(self, blob: str, size: int) -> bytes:
        return await blobs.pop(self._store, blob, size)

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

    async def commit(self, ending: Ending, outcome: Outcome | None = None) -> Next:
        if isinstance(ending.result, Denial):
            # Reading the pending list again sorts out an album of which an operator deleted one item.
            return after(ending.result) if len(self.inputs) == 1 else Next.LOST
        if self._sending:
            await asyncio.wait(self._sending)
        commit = Commit(self.handling.name if self.handling else "", ending.result, states=ending.states)
        if outcome:
            await self._put_files(outcome.queued)
            commit.effects = [effect.call.stored for effect in outcome.queued]
            commit.timers = outcome.timers
        if ending.error is not None:
            commit.failure = _report(ending.error, commit.handler)
            commit.result = f"failed: {type(ending.error).__name__}"

        while (
            reply := await self._committer.commit(self.lane.partition, self.inputs, commit)
        ) is Committed.CONFLICT:
            try:
                commit.states = [await self._rebase(change) for change in commit.states]
            except StateError as error:
                return await self.commit(Ending("failed", [], error))
        if isinstance(reply, Denial):
            return after(reply)
        self.committed = True
        metrics.INPUTS[ending.result].inc()
        return Next.DONE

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
