"""A TestBot's belt. Only the storage is its own: lanes, albums, interrupts and limits are the worker's."""

import asyncio
import contextvars
import math
import secrets
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from tgbelt_core.consumer.lanes import Lane, Lanes, Next
from tgbelt_core.consumer.pool import Pool
from tgbelt_core.entries import TIMER, InputEntry, id_time
from tgbelt_core.marks import Marks
from tgbelt_core.telegram import updates
from worker_kit.app import Worker
from worker_kit.runtime import albums, inputs
from worker_kit.runtime.handling import INTERRUPTED, POSTPONED, Ending
from worker_kit.runtime.inputs import QueuedInput
from worker_kit.runtime.interrupts import Interrupts
from worker_kit.runtime.router import Router
from worker_kit.testing.testbot.answers import Answers
from worker_kit.testing.testbot.port import MemoryRun
from worker_kit.testing.updates import BOT_USERNAME

_STEP = 0.01


@dataclass
class Scheduled:
    due: float
    payload: bytes
    generation: str
    has_fired: bool = False


@dataclass
class Unfinished:
    """An input, with what Redis would keep of its runs."""

    entry: InputEntry
    marks: Marks = field(default_factory=Marks)
    # Random, so that rows which an earlier test left in a database are not taken for a rerun's.
    key: str = field(default_factory=lambda: secrets.token_hex(8))


class Postponed(NamedTuple):
    due: float
    error: BaseException


@dataclass
class Crashes:
    """How many handlers are still to crash (None: all), and after how many early calls (None: at the end)."""

    times: int | None = 0
    after: int | None = None

    def strike(self) -> bool:
        if self.times == 0:
            return False
        if self.times is not None:
            self.times -= 1
        return True


class MemoryBelt:
    def __init__(self, app: Worker, lane_mode: str) -> None:
        self.router = Router(app)
        self.lane_mode = lane_mode
        self.answers = Answers()
        self.states: dict[str, bytes] = {}
        # By lane and name.
        self.timers: dict[tuple[str, str], Scheduled] = {}
        self.now = 0.0
        self.crashes = Crashes()
        self.errors: list[BaseException] = []
        # Those of `errors` that the test did not arrange, and has not been told of.
        self.surprises: list[BaseException] = []
        self.closing = False
        self._lanes: Lanes[QueuedInput] = Lanes(self._start)
        self._pool: Pool[Lane[QueuedInput]] = Pool(sys.maxsize)
        self._interrupts = Interrupts(self.router)
        self._inputs: dict[str, Unfinished] = {}
        # The lanes that wait for their next try.
        self.postponed: dict[Lane[QueuedInput], Postponed] = {}
        self._numbers = count()
        self._tasks: set[asyncio.Task[None]] = set()
        self._lifespan: asyncio.Task[None] | None = None
        self._context = contextvars.Context()
        self._closed = asyncio.Event()

    def check_open(self) -> None:
        if self.closing:
            raise RuntimeError("This TestBot is closed. Make a new one.")

    async def open(self) -> None:
        self.check_open()
        if self._lifespan is None:
            entered = asyncio.get_running_loop().create_future()
            self._lifespan = asyncio.create_task(self._live(entered))
            await asyncio.wait([entered, self._lifespan], return_when=asyncio.FIRST_COMPLETED)
        if self._lifespan.done():
            self._lifespan.result()

    async def _live(self, entered: asyncio.Future[None]) -> None:
        # One task from entry to exit, as a task group in a lifespan demands.
        async with self.router.lifespans():
            self._context = contextvars.copy_context()
            entered.set_result(None)
            await self._closed.wait()

    async def close(self) -> None:
        self.closing = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._closed.set()
        if self._lifespan and not self._lifespan.done():
            await self._lifespan

    async def add(self, bodies: list[bytes], *, wait: bool) -> None:
        """Queue one update, or the messages of an album, and wait for their handlers alone."""
        entries = []
        for body in bodies:
            update = updates.parse(body)
            lane = updates.lane_of(update, self.lane_mode)
            entries.append(InputEntry(self._next_id(), lane, update.kind, body=body))
        lanes = self._queue(entries)
        await (self._rested(lanes) if wait else asyncio.sleep(_STEP))

    async def advance(self, seconds: float) -> None:
        end = self.now + seconds
        while True:
            timers = {place: timer.due for place, timer in self.timers.items() if not timer.has_fired}
            moments = [*timers.values(), *(each.due for each in self.postponed.values())]
            if min(moments, default=math.inf) > end:
                break
            self.now = min(moments)
            if lane := next((lane for lane, each in self.postponed.items() if each.due <= self.now), None):
                self._lanes.wake(lane)
                await self._rested([lane])
            else:
                await self._rested(self._fire(*min(timers, key=timers.__getitem__)))
        self.now = end

    async def wait(self, until: Callable[[], object] | None, timeout: float) -> None:
        """Until the condition holds; with none, until every handler has ended."""
        deadline = time.monotonic() + timeout
        while not (until() if until else not self._tasks):
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"Waited {timeout:g} s for {'the condition' if until else 'handlers to end'}."
                )
            await asyncio.sleep(_STEP)

    def fail(self, error: BaseException, *, arranged: bool = False) -> None:
        self.errors.append(error)
        if not arranged:
            self.surprises.append(error)

    def _next_id(self) -> str:
        return f"{round(1000 * self.now)}-{next(self._numbers)}"

    def _fire(self, lane: str, name: str) -> list[Lane[QueuedInput]]:
        timer = self.timers[lane, name]
        timer.has_fired = True
        entry = InputEntry(
            self._next_id(), lane, TIMER, body=timer.payload, timer=name, generation=timer.generation
        )
        return self._queue([entry])

    def _queue(self, entries: list[InputEntry]) -> list[Lane[QueuedInput]]:
        lanes = []
        for entry in entries:
            self._inputs[entry.id] = Unfinished(entry)
            queued = QueuedInput(entry, True, inputs.chat_of(entry, self.lane_mode))
            albums.notice(queued, entry)
            if lane := self._lanes.add(0, inputs.queue_of(entry), queued, self._pool):
                lanes.append(lane)
                if self._interrupts.notice(lane, entry, BOT_USERNAME):
                    self._lanes.wake(lane)
        self._lanes.fill(self._pool)
        return lanes

    async def _rested(self, lanes: list[Lane[QueuedInput]]) -> None:
        """Wait until they have finished all that they have, or wait for their next try."""
        while not all(lane.dropped or lane.parked for lane in lanes):
            ended, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
            for turn in ended:
                turn.result()

    def _start(self, lane: Lane[QueuedInput]) -> None:
        task = asyncio.create_task(self._turn(lane), context=self._context.copy())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _turn(self, lane: Lane[QueuedInput]) -> None:
        head = self._inputs[lane.queue[0].id]
        how = await self._handle(lane, head) if self._is_current(head.entry) else Next.DONE
        if how is Next.DONE:
            self.postponed.pop(lane, None)
            for queued in lane.taken or ():
                del self._inputs[queued.id]
        self._lanes.end(lane, how, keep=True)

    def _is_current(self, entry: InputEntry) -> bool:
        timer = self.timers.get((entry.lane, entry.timer))
        return not entry.timer or (timer is not None and timer.generation == entry.generation)

    async def _handle(self, lane: Lane[QueuedInput], head: Unfinished) -> Next:
        run = self._begin(lane, head)
        if lane in self.postponed and self.now < self.postponed[lane].due:
            if not self._is_interrupted(lane, run):
                return Next.PARKED
            return self._commit(head.entry, run, run.handling.finish(Ending(INTERRUPTED, [])))

        doomed = run.handling.target is not None and self.crashes.strike()
        if doomed:
            run.calls_left = self.crashes.after
        ending = await self._watch(lane, head, run)
        if doomed and not (ending and ending.result == INTERRUPTED):
            run.outcome.close()
            run = self._begin(lane, head)
            ending = await self._watch(lane, head, run)
        assert ending is not None
        if ending.result == POSTPONED and ending.error is not None:
            head.marks.tries += 1
            self.postponed[lane] = Postponed(self.now + ending.pause, ending.error)
            return Next.AGAIN
        return self._commit(head.entry, run, ending)

    def _begin(self, lane: Lane[QueuedInput], head: Unfinished) -> MemoryRun:
        run = MemoryRun(self, head.entry.lane, inputs.parse(head.entry), head.key, head.marks)
        run.handling.route(BOT_USERNAME)
        if run.handling.takes_album:
            lane.taken = albums.gather(lane.queue).items
            run.handling.set_album([self._inputs[queued.id].entry for queued in lane.taken])
        return run

    async def _watch(self, lane: Lane[QueuedInput], head: Unfinished, run: MemoryRun) -> Ending | None:
        """None if it crashed."""
        handling, age = run.handling, self.now - id_time(head.entry.id) / 1000
        task = run.task = asyncio.create_task(handling.run(head.marks.tries, age))
        try:
            await asyncio.wait([task], timeout=_STEP)
            while not task.done():
                handling.enforce_limit()
                if handling.is_interruptible and self._is_interrupted(lane, run):
                    handling.stop(INTERRUPTED)
                await asyncio.wait([task], timeout=_STEP)
        except asyncio.CancelledError:
            task.cancel()
            await asyncio.wait([task])
            raise
        return None if task.cancelled() else task.result()

    def _is_interrupted(self, lane: Lane[QueuedInput], run: MemoryRun) -> bool:
        return any(map(self._is_current, self._interrupts.of(lane, run.handling, BOT_USERNAME)))

    def _commit(self, entry: InputEntry, run: MemoryRun, ending: Ending) -> Next:
        self.timers.pop((entry.lane, entry.timer), None)
        if ending.error is not None:
            self.fail(ending.error)
        for change in ending.states:
            self.states[change.lane] = change.new
        for name, timer in run.outcome.timers.items():
            self.timers.pop((entry.lane, name), None)
            if timer:
                self.timers[entry.lane, name] = Scheduled(self.now + timer.after, timer.payload, entry.id)
        for effect in run.outcome.queued:
            run.make(effect)
        return Next.DONE
