"""Where a TestBot's outcomes send their effects, and where it crashes their handlers."""

import asyncio
from typing import Protocol

from tgbelt_core.marks import Mark, Marks
from tgbelt_core.telegram.updates import Update
from worker_kit.errors import InDoubt, TelegramError, result_of
from worker_kit.outcome.outcome import Effect, Outcome
from worker_kit.runtime.handling import Ending, Handling
from worker_kit.runtime.router import Router
from worker_kit.testing.testbot.answers import Answers


class Belt(Protocol):
    router: Router
    answers: Answers
    states: dict[str, bytes]
    closing: bool

    def fail(self, error: BaseException, *, arranged: bool = False) -> None: ...


class MemoryRun:
    """The port of one run of a handler. `marks` outlasts it, as in Redis."""

    def __init__(self, belt: Belt, lane: str, update: Update, key: str, marks: Marks) -> None:
        self._belt = belt
        self._marks = marks
        self._crashed = False
        # It crashes once this many more calls have left early.
        self.calls_left: int | None = None
        self.task: asyncio.Task[Ending] | None = None
        self.outcome = Outcome(self, lane, belt.states.get(lane, b""), marks)
        self.handling = Handling(belt.router, update, key, self.outcome)

    def send(self, effects: list[Effect], *, overtakes: bool, progress: bool) -> None:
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
        mark, arranged, warnings = self._belt.answers.make(effect.call)
        stored = effect.call.stored
        self._marks.effects[stored.n], self._marks.identities[stored.n] = mark, effect.identify()
        if not stored.awaited:
            try:
                result_of(mark)
            except (TelegramError, InDoubt) as error:
                error.add_note(f"The handler {self.handling.name} did not await this call.")
                self._belt.fail(error, arranged=arranged)
        if warnings:
            slip = AssertionError(" ".join(warnings))
            slip.add_note(f"The handler {self.handling.name} made this call.")
            slip.add_note(f"If the call is right for a newer Bot API, stub {stored.method} in the test.")
            self._belt.fail(slip)
        return mark

    def closing(self) -> bool:
        return self._crashed or self._belt.closing

    async def read_state(self, lane: str) -> bytes:
        return self._belt.states.get(lane, b"")

    async def take_file(self, blob: str, size: int) -> bytes:
        return self._belt.answers.download(blob)
