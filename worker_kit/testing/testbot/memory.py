"""A TestBot's belt: lanes, state, timers and marks in memory, around the worker's own `Handling`."""

import asyncio
import contextvars
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

from tgbelt_core.effects import Mark
from tgbelt_core.telegram.updates import lane_of
from worker_kit.app import Worker
from worker_kit.errors import InDoubt, TelegramError, result_of
from worker_kit.outcome.outcome import Effect, Outcome
from worker_kit.runtime.handling import (
    DEADLINE_KINDS,
    INTERRUPT_AFTER,
    INTERRUPTED,
    TIMED_OUT,
    Ending,
    Handling,
)
from worker_kit.runtime.inputs import Input
from worker_kit.runtime.router import Router
from worker_kit.testing.testbot.answers import Answers
from worker_kit.testing.updates import BOT_USERNAME

_STEP = 0.01


class Timer(NamedTuple):
    due: float
    payload: bytes


@dataclass
class Crashes:
    """How many handlers are still to crash (None: all), and after how many early calls (None: at the end)."""

    times: int | None = 0
    after: int | None = None


class MemoryBelt:
    def __init__(self, app: Worker, lane_mode: str) -> None:
        self.router = Router(app)
        self.lane_mode = lane_mode
        self.answers = Answers()
        self.states: dict[str, bytes] = {}
        # By lane and name.
        self.timers: dict[tuple[str, str], Timer] = {}
        self.now = 0.0
        self.crashes = Crashes()
        self.errors: list[BaseException] = []
        # Those of `errors` that the test did not arrange, and has not been told of.
        self.surprises: list[BaseException] = []
        self.closing = False
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: defaultdict[str, list[Input]] = defaultdict(list)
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

    async def add(self, items: list[Input], *, wait: bool) -> None:
        """Queue one update, or the messages of an album, and wait for its handler alone."""
        turn = self._start(self._turn(lane_of(items[0].update, self.lane_mode), items))
        await (turn if wait else asyncio.wait([turn], timeout=_STEP))

    async def advance(self, seconds: float) -> None:
        end = self.now + seconds
        while due := [(timer.due, place) for place, timer in self.timers.items() if timer.due <= end]:
            self.now, (lane, name) = min(due, key=lambda each: each[0])
            timer = self.timers[lane, name]
            item = Input.parse({b"timer": b"1", b"update": timer.payload})
            await self._start(self._turn(lane, [item], timer))
        self.now = end

    async def wait(self, until: Callable[[], object] | None, timeout: float) -> None:
        """Until the condition holds; with none, until every handler has ended."""
        deadline = time.monotonic() + timeout
        while not until() if until else self._tasks:
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"Waited {timeout:g} s for {'the condition' if until else 'handlers to end'}."
                )
            await asyncio.sleep(_STEP)

    def fail(self, error: BaseException, *, arranged: bool = False) -> None:
        self.errors.append(error)
        if not arranged:
            self.surprises.append(error)

    def _start(self, turn: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(turn, context=self._context.copy())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _turn(self, lane: str, items: list[Input], timer: Timer | None = None) -> None:
        first = items[0]
        self._waiting[lane].append(first)
        async with nullcontext() if first.update.kind in DEADLINE_KINDS else self._turns[lane]:
            self._waiting[lane].remove(first)
            if first.timer:
                if self.timers.get((lane, first.timer)) is not timer:
                    return
                del self.timers[lane, first.timer]
            while items:
                items = items[await self._handle(lane, items) :]

    async def _handle(self, lane: str, items: list[Input]) -> int:
        """Gives how many of the items the handler took."""
        # Random, so that rows which an earlier test left in a database are not taken for a rerun's.
        key, crashes = secrets.token_hex(8), self.crashes
        marks: dict[bytes, bytes] = {}
        may_crash = True
        while True:
            # Each run reads its input afresh, whatever an earlier one did to it.
            run = _Run(self, lane, deepcopy(items[0]), key, marks)
            target = run.handling.route(BOT_USERNAME)
            if target and target.route.sort == "album":
                run.handling.ctx.album = [deepcopy(item.update.data) for item in items]
            doomed = may_crash and target is not None and crashes.times != 0
            if doomed:
                crashes.times, run.calls_left = crashes.times and crashes.times - 1, crashes.after
            ending = await self._watch(lane, run, in_lane=items[0].update.kind not in DEADLINE_KINDS)
            if ending and (not doomed or ending.result == INTERRUPTED):
                self._commit(lane, run, ending)
                return len(run.handling.ctx.album) or 1
            run.outcome.close()
            may_crash = False

    async def _watch(self, lane: str, run: "_Run", *, in_lane: bool) -> Ending | None:
        """None if it crashed."""
        handling = run.handling
        task = run.task = asyncio.create_task(handling.run())
        try:
            while not (await asyncio.wait([task], timeout=_STEP))[0]:
                if handling.overtime > 0:
                    handling.stop(TIMED_OUT)
                elif (
                    in_lane
                    and time.monotonic() - handling.began >= INTERRUPT_AFTER
                    and any(self._interrupts(lane, item) for item in self._waiting[lane])
                ):
                    handling.stop(INTERRUPTED)
        except asyncio.CancelledError:
            task.cancel()
            await asyncio.wait([task])
            raise
        return None if task.cancelled() else task.result()

    def _interrupts(self, lane: str, item: Input) -> bool:
        trial = _Run(self, lane, item, "", {})
        trial.outcome.close()
        target = trial.handling.route(BOT_USERNAME)
        return target is not None and target.route.interrupt

    def _commit(self, lane: str, run: "_Run", ending: Ending) -> None:
        if ending.error is not None:
            self.fail(ending.error)
        for changed, _, new in ending.states:
            self.states[changed] = new
        for name, timer in run.outcome.timers.items():
            self.timers.pop((lane, name), None)
            if timer:
                self.timers[lane, name] = Timer(self.now + timer[0], timer[1])
        for effect in run.outcome.queued:
            run.make(effect)


class _Run:
    """The port of one run of a handler. `marks` outlasts it, in the form that Redis keeps."""

    def __init__(self, belt: MemoryBelt, lane: str, item: Input, key: str, marks: dict[bytes, bytes]) -> None:
        self._belt = belt
        self._marks = marks
        self._crashed = False
        self.calls_left: int | None = None
        self.task: asyncio.Task[Ending] | None = None
        self.outcome = Outcome(self, lane, belt.states.get(lane, b""), marks)
        self.handling = Handling(belt.router, item, key, self.outcome)

    def send(self, effects: list[Effect], *, urgent: bool, progress: bool) -> None:
        if self.closing():
            return
        settled = [(effect.call.stored.n, self.make(effect)) for effect in effects]
        if self.calls_left is not None:
            self.calls_left -= len(effects)
            if self.calls_left <= 0 and self.task:
                self._crashed = True
                self.task.cancel()
                return
        for n, mark in settled:
            asyncio.get_running_loop().call_soon(self.outcome.settle, n, mark)

    def make(self, effect: Effect) -> Mark:
        mark, arranged = self._belt.answers.make(effect.call)
        n = effect.call.stored.n
        self._marks[b"%d" % n] = f"{mark.status} {mark.method} {mark.detail}".encode()
        self._marks[b"result:%d" % n] = mark.result
        self._marks[b"identity:%d" % n] = effect.identity.encode()
        if not effect.call.stored.awaited:
            try:
                result_of(mark)
            except (TelegramError, InDoubt) as error:
                error.add_note(f"The handler {self.handling.name} did not await this call.")
                self._belt.fail(error, arranged=arranged)
        return mark

    def closing(self) -> bool:
        return self._crashed or self._belt.closing

    async def read_state(self, lane: str) -> bytes:
        return self._belt.states.get(lane, b"")

    async def take_file(self, blob: str, size: int) -> bytes:
        return self._belt.answers.download(blob)
