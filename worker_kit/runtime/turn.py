"""The worker's turn: one input, from begin to commit."""

import asyncio
import time

from tgbelt_core import metrics
from tgbelt_core.belt.begin import Beginner, Begun, NotBegun, Stale
from tgbelt_core.belt.commit import Committer
from tgbelt_core.consumer import bell
from tgbelt_core.consumer.consumer import Consumer
from tgbelt_core.consumer.lanes import Lane, Next, Pool
from tgbelt_core.entries import Held, InputEntry
from tgbelt_core.logs import WORKING_ON
from tgbelt_core.marks import Marks
from worker_kit.outcome.outcome import Outcome
from worker_kit.runtime import albums, inputs
from worker_kit.runtime.handling import Ending, Handling
from worker_kit.runtime.inputs import QueuedInput
from worker_kit.runtime.interrupts import Interrupts
from worker_kit.runtime.router import Router
from worker_kit.runtime.run import Run

# An input whose runs keep dying with their process is rerun in ever less company, so that the one which
# kills is told from its neighbours. Each step: the reruns allowed by then, and how many run at once.
SUSPECT_STEPS = ((2, 16), (1_000_000, 1))
MAX_RERUNS = 4
ALBUM_POLL = 0.1


class KilledItsProcess(Exception):
    """The reason in the dead letter of an input that no worker survives."""


class Turns:
    def __init__(
        self, consumer: Consumer[InputEntry, QueuedInput], router: Router, interrupts: Interrupts
    ) -> None:
        self._consumer = consumer
        self._member = consumer.member
        self._router = router
        self._interrupts = interrupts
        self._beginner = Beginner(consumer.member)
        self._committer = Committer(consumer.member)
        self._ringer = bell.Ringer(consumer.member)
        self._suspects: dict[Pool[QueuedInput], int] = {
            Pool(limit): reruns for reruns, limit in SUSPECT_STEPS
        }
        # By `Run.place`: those of running handlers, and of ended ones whose tasks still wait for an effect.
        self._outcomes: dict[tuple[int, str], Outcome] = {}
        self.runs: dict[tuple[int, str], Run] = {}
        self.by_task: dict[object, Run] = {}
        # A timer has been committed that is due before the next look at them.
        self.timer_set = asyncio.Event()

    def settle(self, settled: bell.Settled) -> None:
        place = (settled.partition, settled.input_id)
        if outcome := self._outcomes.get(place):
            outcome.settle(settled.n, settled.mark)
            if place not in self.runs and not outcome.unsettled:
                del self._outcomes[place]

    async def take(self, lane: Lane[QueuedInput]) -> Next:
        queued = lane.queue[0]
        reruns = 0 if queued.fresh else self._suspects.get(lane.pool, 1)
        match await self._beginner.begin(lane.partition, queued.id, queued.size, reruns):
            case Begun() as begun:
                return await self._handle(Run(self._consumer, self._committer, lane, begun.entry), begun)
            case Stale(entry):
                return await Run(self._consumer, self._committer, lane, entry).commit(Ending("stale", []))
            case NotBegun.SUSPECT:
                lane.pool = next(pool for pool, allowed in self._suspects.items() if allowed > reruns)
                return Next.AGAIN
            case NotBegun.GONE:
                return Next.DONE
            case Held(holder):
                # The handler to interrupt is in the process that had this partition before.
                for entry in self._interrupts.candidates(lane):
                    await self._ringer.interrupt(holder, bell.Interrupt(lane.partition, queued.id, entry))
        return self._consumer.park(lane)

    async def _handle(self, run: Run, begun: Begun) -> Next:
        entry = begun.entry
        WORKING_ON.set((entry.update_id, entry.lane))
        try:
            _check_deaths(begun.marks)
            update = inputs.parse(entry)
        except (KilledItsProcess, ValueError) as error:
            return await run.commit(Ending("failed", [], error))
        if self._member.username is None and self._router.needs_username(update):
            return self._consumer.park(run.lane)

        outcome = Outcome(run, entry.lane, begun.state, begun.marks)
        handling = run.handling = Handling(self._router, update, run.key, outcome)
        task = asyncio.current_task()
        self.runs[run.place] = self.by_task[task] = run
        self._outcomes[run.place] = outcome
        try:
            handling.route(self._member.username)
            if handling.takes_album and not await self._gather(run, handling):
                return self._consumer.park(run.lane, ALBUM_POLL)
            ending = await handling.run()
            metrics.HANDLER_SECONDS.observe(time.monotonic() - handling.began)
            how = await run.commit(ending, outcome)
        finally:
            del self.runs[run.place], self.by_task[task]
            if not run.committed:
                run.abandon()
            if not outcome.unsettled:
                del self._outcomes[run.place]
            run.release()
        if outcome.timers and any(timer and timer.after < 1 for timer in outcome.timers.values()):
            self.timer_set.set()
        return how

    async def _gather(self, run: Run, handling: Handling) -> bool:
        """Add the rest of an album to its first item's run. False if it is too early to know them all."""
        lane = run.lane
        album = albums.gather(lane.queue)
        if not self._consumer.reader.has_read(lane.partition, album.closes):
            await self._ringer.wake_reader()
            return False
        lane.taken = album.items
        for queued in album.items[1:]:
            taken = await self._consumer.take(lane.partition, queued)
            if isinstance(taken, Held):
                return False
            if taken:
                run.inputs.append(taken)
        handling.set_album(run.inputs)
        return True


def _check_deaths(marks: Marks) -> None:
    if marks.blame:
        raise KilledItsProcess(marks.blame)
    if marks.attempts > MAX_RERUNS:
        raise KilledItsProcess(f"its worker died each of the {MAX_RERUNS + 1} times that it was handled")
