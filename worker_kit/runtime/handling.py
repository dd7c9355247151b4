"""Run one input through its handler. The worker and TestBot both do it with this."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from tgbelt_core.belt.state import StateChange
from tgbelt_core.entries import InputEntry
from tgbelt_core.telegram.updates import Update
from worker_kit.context import Context
from worker_kit.errors import StateError
from worker_kit.outcome.outcome import Effect, Outcome
from worker_kit.runtime import inputs
from worker_kit.runtime.inputs import DEADLINE_KINDS
from worker_kit.runtime.router import Inherited, Router, Target

# A handler is interrupted only once it has run this long, so that quick ones are never lost to a race.
INTERRUPT_AFTER = 0.5
# Seconds that a cancelled handler gets before it is cancelled again.
CLEAN_UP = 2.0

INTERRUPTED = "interrupted"
TIMED_OUT = "timed out"
POSTPONED = "postponed"


class Ending(msgspec.Struct):
    """`result` is "handled", "noop", "failed", `POSTPONED`, or the reason given to `Handling.stop`."""

    result: str
    states: list[StateChange]
    error: BaseException | None = None
    # If it is postponed, the seconds until its next try.
    pause: float = 0.0


class UnknownTimer(LookupError):
    """The reason in the dead letter of a timer that no route is named for."""


class Handling:
    def __init__(self, router: Router, update: Update, key: str, outcome: Outcome) -> None:
        self._router = router
        self._update = update
        self.outcome = outcome
        self.ctx = Context(update, key, outcome)
        self.target: Target | None = None
        self.began = time.monotonic()
        self.stopped: str | None = None
        self.stopped_at = self._cancelled_at = 0.0
        self._routing_error: Exception | None = None
        self._task: asyncio.Task[object] | None = None
        self._deadline = 0.0

    @property
    def name(self) -> str:
        return self.target.name if self.target else ""

    @property
    def timeout(self) -> float:
        return self._inherited.timeout

    @property
    def _inherited(self) -> Inherited:
        return self.target.inherited if self.target else self._router.outermost

    @property
    def takes_album(self) -> bool:
        return self.target is not None and self.target.route.is_album

    @property
    def is_interruptible(self) -> bool:
        return not self.stopped and time.monotonic() - self.began >= INTERRUPT_AFTER

    def route(self, username: str | None) -> Target | None:
        try:
            self.target = self._router.find(self._update, self.ctx, username)
        except Exception as error:
            self._routing_error = error
        return self.target

    def set_album(self, entries: list[InputEntry]) -> None:
        self.ctx.album = [self._update.data, *(inputs.parse(entry).data for entry in entries[1:])]

    def enforce_limit(self) -> None:
        """To be called a few times a second while the handler runs."""
        if self.stopped:
            self.stop(self.stopped)
        elif self._task and self.outcome.clock() > self._deadline:
            self.stop(TIMED_OUT)

    def stop(self, reason: str) -> None:
        """Cancel the handler, if it is running. What it has not committed is discarded.

        Libraries swallow a cancellation that comes together with a result, so this may be called again.
        """
        now = time.monotonic()
        if not self._task or (self.stopped and now <= self._cancelled_at + CLEAN_UP):
            return
        if not self.stopped:
            self.stopped, self.stopped_at = reason, now
        self._cancelled_at = now
        self._task.cancel()

    async def run(self, tries: int, age: float) -> Ending:
        """Leaves the effects to commit in `outcome.queued`, and the timers in `outcome.timers`.

        `tries` is how many were postponed before this one, and `age` the seconds since the input arrived.
        """
        target = self.target
        if self._routing_error:
            ending = Ending("failed", [], self._routing_error)
        elif target:
            ending = await self._call(lambda: target.route.handler(self.ctx))
        elif self._update.timer is not None and not self._router.knows_timer(self._update):
            unknown = UnknownTimer(f"no route takes the timer {self._update.timer!r}. Was it renamed?")
            return self.finish(Ending("failed", [], unknown))
        else:
            ending = Ending("noop", [])
        if ending.result != "handled":
            self.outcome.discard()
        if isinstance(ending.error, Exception):
            pause = self._pause_after(ending.error, tries + 1, age + time.monotonic() - self.began)
            if pause is not None:
                return self.finish(Ending(POSTPONED, [], ending.error, pause))
            ending.states = await self._apologise(ending.error)
        return self.finish(ending)

    def _pause_after(self, error: Exception, tries: int, age: float) -> float | None:
        if self.stopped == TIMED_OUT or self._update.kind in DEADLINE_KINDS:
            return None
        try:
            return self._inherited.retries.pause_after(error, tries, age)
        except Exception as second:
            _add_note(error, f"The `retry` predicate failed too: {second!r}")
            return None

    async def _apologise(self, error: Exception) -> list[StateChange]:
        """Run the error handler, and give its changes of state."""
        on_error = self._inherited.error_handler
        if not on_error:
            return []
        second = await self._call(lambda: on_error(self.ctx, error))
        if second.result != "handled":
            self.outcome.discard()
        if second.error is not None and second.error is not error:
            _add_note(error, f"The error handler failed too: {second.error!r}")
        return second.states

    def finish(self, ending: Ending) -> Ending:
        """Close the outcome. `run` does this; it is for an input that ends without a run."""
        outcome = self.outcome
        if ending.result == "handled":
            for call in outcome.record.overwritten():
                outcome.enqueue(Effect(outcome, call))
        if self._is_unanswered_press() and ending.result in ("handled", "noop", "failed", INTERRUPTED):
            # Or the button would spin until Telegram gave up. Nobody need hear if this is refused.
            with suppress(ValueError):  # Its id cannot be sent back.
                self.ctx.answer().call.stored.awaited = True
        outcome.flush_overtaking()
        outcome.close()
        return ending

    def _is_unanswered_press(self) -> bool:
        update, outcome = self._update, self.outcome
        if update.kind != "callback_query" or not isinstance(update.data, dict):
            return False
        return not outcome.answered and not outcome.record.holds("answerCallbackQuery")

    async def _call(self, handler: Callable[[], Awaitable[object]]) -> Ending:
        task = self._task = asyncio.current_task()
        assert task is not None
        self.stopped = None
        self._deadline = self.outcome.clock() + self.timeout
        try:
            await handler()
            ending = Ending("handled", self._state_changes())
        except BaseException as error:
            # SystemExit and a stray CancelledError are failures too. Only the worker's own end passes.
            ending = Ending("failed", [], error)
        finally:
            self._task = None
        if self.outcome.port.closing():
            raise asyncio.CancelledError
        # The commit comes next in this task, and must not look cancelled to the timeouts that it uses.
        while task.cancelling():
            task.uncancel()
        if self.stopped == TIMED_OUT:
            timeout = TimeoutError(f"the handler ran past its limit of {self.timeout:g} s")
            return Ending("failed", [], timeout.with_traceback(getattr(ending.error, "__traceback__", None)))
        return Ending(self.stopped, []) if self.stopped else ending

    def _state_changes(self) -> list[StateChange]:
        if not self.outcome.states:
            return []
        changes = self.outcome.state_changes()
        kind = self._update.kind
        if changes and kind in DEADLINE_KINDS and not self.outcome.may_merge:
            raise StateError(f"ctx.state is read-only for a {kind}, which is handled beside its lane.")
        return changes


def _add_note(error: BaseException, note: str) -> None:
    with suppress(AttributeError):  # A frozen dataclass takes none.
        error.add_note(note)
