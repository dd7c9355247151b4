"""The worker's turn: one input, from begin to commit. And its watch over the handlers that are running."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from tgbelt_core import metrics
from tgbelt_core.belt import commit as outcomes
from tgbelt_core.belt.commit import Outcomes
from tgbelt_core.consumer.consumer import Consumer, consume
from tgbelt_core.consumer.lanes import Entry, Lane, Next, Pool
from tgbelt_core.consumer.membership import WORKERS, Member
from tgbelt_core.consumer.reader import Fields
from tgbelt_core.effects import Mark
from tgbelt_core.logs import WORKING_ON
from tgbelt_core.redis.store import Store, pairs, position
from worker_kit.app import Worker
from worker_kit.outcome.outcome import Outcome
from worker_kit.outcome.record import mark_in
from worker_kit.runtime import albums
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
from worker_kit.runtime.run import Run
from worker_kit.runtime.watchdog import Watchdog

# An input whose runs keep dying with their process is rerun in ever less company, so that the one which
# kills is told from its neighbours. Each step: the reruns allowed by then, and how many run at once.
SUSPECT_STEPS = ((2, 16), (1_000_000, 1))
MAX_RERUNS = 4

WATCH_STEP = 0.2
RECHECK = 3.0
# How long a handler may ignore being cancelled.
DEFIANCE = 30.0

_DEADLINE_KINDS = {kind.encode() for kind in DEADLINE_KINDS}


class KilledItsProcess(Exception):
    """The reason in the dead letter of an input that no worker survives."""


async def run(
    app: Worker, store: Store, concurrency: int, stop: anyio.Event, ready: Callable[[Member], None]
) -> None:
    """Handle inputs until `stop` is set, with up to `concurrency` lanes in a handler at once."""
    await store.open()
    router = Router(app)
    async with router.lifespans():
        await consume(store, WORKERS, lambda consumer: _Worker(consumer, router, concurrency), stop, ready)


class _Worker:
    """A lane's `note` holds the latest queued inputs that may interrupt it, as (id, fields)."""

    def __init__(self, consumer: Consumer, router: Router, concurrency: int) -> None:
        self._consumer = consumer
        self._member = consumer.member
        self._router = router
        self._scripts = Outcomes(consumer.member)
        self._handlers, self._urgent = Pool(concurrency), Pool(concurrency)
        self._suspects = {Pool(limit): reruns for reruns, limit in SUSPECT_STEPS}
        self._runs: dict[tuple[int, bytes], Run] = {}
        # Those of running handlers, and of ended ones whose tasks still wait for an effect.
        self._outcomes: dict[tuple[int, bytes], Outcome] = {}
        self._by_task: dict[object, Run] = {}
        self._timer_set = asyncio.Event()
        consumer.reader.wants_states = True
        self._member.about["kinds"] = " ".join(router.kinds)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        watchdog = Watchdog(
            self._member, self._router.timeout, lambda: self._by_task.get(asyncio.current_task(loop))
        )
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_firing)
            with watchdog:
                while True:
                    watchdog.tick()
                    await anyio.sleep(WATCH_STEP)
                    for run in list(self._runs.values()):
                        self._watch(run, watchdog, tasks)

    def arrive(self, partition: int, entry: Entry, fields: Fields) -> None:
        kind = fields.get(b"kind")
        if kind in _DEADLINE_KINDS:
            return self._consumer.add_beside(partition, entry, self._urgent)
        reader = self._consumer.reader
        reader.wants_states = self._handlers.has_room()
        lane = self._consumer.add(partition, fields.get(b"lane", b""), entry, self._handlers)
        if lane is None:
            return
        behind = len(lane.queue) > 1
        # An input that starts at once needs no second trip to Redis for what came with it.
        if reader.wants_states and not behind and lane.name in reader.states and b"generation" not in fields:
            entry.loaded = (fields, reader.states[lane.name])
        may_interrupt = behind and kind in self._router.interrupting
        if may_interrupt or (self._router.has_albums and b'"media_group_id"' in fields.get(b"update", b"")):
            with suppress(ValueError):
                item = Input.parse(fields)
                entry.note = kind == b"message" and item.update.place.get("media_group_id")
                if may_interrupt and self._router.may_interrupt(item, self._member.username):
                    _note_interrupter(lane, entry.id, fields)

    def hear(self, message: Fields) -> None:
        place = (int(message.get(b"p", -1)), message.get(b"input", b""))
        if message[b"what"] == b"mark" and (outcome := self._outcomes.get(place)):
            outcome.settle(int(message[b"n"]), Mark.parse(message[b"mark"], message[b"result"]))
            if place not in self._runs and not outcome.unsettled:
                del self._outcomes[place]
        elif message[b"what"] == b"interrupt" and (run := self._runs.get(place)):
            _note_interrupter(run.lane, message[b"by"], message)

    async def turn(self, lane: Lane) -> Next:
        entry = lane.queue[0]
        if entry.loaded:
            (fields, state), entry.loaded = entry.loaded, None
            return await self._handle(Run(self._consumer, self._scripts, lane, fields), state, {})
        reruns = 0 if entry.fresh else self._suspects.get(lane.pool, 1)
        status, *found = await self._scripts.begin(lane.partition, entry.id, entry.size, reruns)
        match status:
            case b"begun":
                run = Run(self._consumer, self._scripts, lane, pairs(found[0]))
                return await self._handle(run, found[1], pairs(found[2]))
            case b"stale":
                return await Run(self._consumer, self._scripts, lane, pairs(found[0])).commit(
                    Ending("stale", [])
                )
            case b"suspect":
                lane.pool = next(pool for pool, allowed in self._suspects.items() if allowed > reruns)
                return Next.AGAIN
            case b"gone":
                return Next.DONE
            case b"held":
                # The handler to interrupt is in the process that had this partition before.
                for by, fields in list(lane.note or ()):
                    about = {b"what": b"interrupt", b"p": lane.partition, b"input": entry.id, b"by": by}
                    await self._consumer.ring(found[0], {**fields, **about})
        return self._consumer.park(lane)

    async def _handle(self, run: Run, stored_state: bytes, marks: Fields) -> Next:
        WORKING_ON.set((run.update_ids, run.lane.name))
        try:
            if b"blame" in marks or int(marks.get(b"attempts", 0)) > MAX_RERUNS:
                died = f"its worker died each of the {MAX_RERUNS + 1} times that it was handled"
                raise KilledItsProcess(marks.get(b"blame", b"").decode() or died)
            item = Input.parse(run.fields)
        except (KilledItsProcess, ValueError) as error:
            return await run.commit(Ending("failed", [], error))
        if self._member.username is None and self._router.needs_username(item):
            return self._consumer.park(run.lane)

        outcome = Outcome(run, run.name, stored_state, marks)
        handling = run.handling = Handling(self._router, item, run.key, outcome)
        place, task = (run.lane.partition, run.ids[0]), asyncio.current_task()
        self._runs[place] = self._by_task[task] = run
        self._outcomes[place] = outcome
        try:
            target = handling.route(self._member.username)
            if target and target.route.sort == "album" and not await self._gather(run, item, handling):
                return self._consumer.park(run.lane, 0.1)
            ending = await handling.run()
            metrics.HANDLER_SECONDS.observe(time.monotonic() - handling.began)
            how = await run.commit(ending, outcome)
        finally:
            del self._runs[place], self._by_task[task]
            if not run.committed:
                run.abandon()
            if not outcome.unsettled:
                del self._outcomes[place]
            run.release()
        if outcome.timers and any(timer and timer[0] < 1 for timer in outcome.timers.values()):
            self._timer_set.set()
        return how

    async def _gather(self, run: Run, first: Input, handling: Handling) -> bool:
        """Add the rest of an album to its first item's run. False if it is too early to know them all."""
        lane = run.lane
        lane.queue[0].note = first.update.place["media_group_id"]
        items, closes = albums.gather(lane.queue)
        if not self._consumer.reader.has_read(lane.partition, closes):
            await self._consumer.ring(self._member.name, {"what": "read"})
            return False
        lane.taken = items
        handling.ctx.album.append(first.update.data)
        for entry in items[1:]:
            fields = await self._consumer.take(lane.partition, entry)
            if fields is Next.PARKED:
                return False
            if not isinstance(fields, Next):
                run.ids.append(entry.id)
                run.update_ids += b" " + fields.get(b"update_id", b"")
                handling.ctx.album.append(Input.parse(fields).update.data)
        return True

    def _watch(self, run: Run, watchdog: Watchdog, tasks: TaskGroup) -> None:
        handling, now = run.handling, time.monotonic()
        if not handling or handling.outcome.closed:
            return
        if handling.stopped:
            handling.stop(handling.stopped)
            if now - handling.stopped_at > DEFIANCE:
                tasks.start_soon(
                    anyio.to_thread.run_sync, watchdog.give_up, run, "its handler ignored being cancelled"
                )
        elif handling.overtime > 0:
            handling.stop(TIMED_OUT)
        elif run.lane.note and now - handling.began >= INTERRUPT_AFTER:
            tasks.start_soon(self._interrupt, run, handling)
        if now - max(run.rechecked, handling.began) > RECHECK:
            run.rechecked = now
            tasks.start_soon(self._recheck, run, handling)

    async def _interrupt(self, run: Run, handling: Handling) -> None:
        """Stop the handler if an input behind it would take an interrupting route in the stored state."""
        for by, fields in list(run.lane.note):
            if position(by.decode()) <= position(run.ids[0].decode()) or by in run.ids:
                with suppress(ValueError):
                    run.lane.note.remove((by, fields))
                continue
            trial = Outcome(run, run.name, handling.outcome.stored_states[run.name], {})
            trial.close()
            target = Handling(self._router, Input.parse(fields), "", trial).route(self._member.username)
            if not target or not target.route.interrupt:
                continue
            if b"generation" not in fields or await outcomes.is_current(self._member.store, fields):
                return handling.stop(INTERRUPTED)

    async def _recheck(self, run: Run, handling: Handling) -> None:
        reply = await self._scripts.recheck(run.lane.partition, run.ids[0])
        if isinstance(reply, bytes):
            return handling.stop(reply.decode())
        marks = pairs(reply)
        for n in list(handling.outcome.unsettled):
            if mark := mark_in(marks, n):
                handling.outcome.settle(n, mark)

    async def _keep_firing(self) -> None:
        while True:
            self._timer_set.clear()
            due = await self._scripts.fire()
            # Timers that other workers set are seen within a second.
            with anyio.move_on_after(1 if due is None else min(due, 1)):
                await self._timer_set.wait()


def _note_interrupter(lane: Lane, entry_id: bytes, fields: Fields) -> None:
    lane.note = lane.note or deque(maxlen=8)
    if all(entry_id != known for known, _ in lane.note):
        lane.note.append((entry_id, fields))
