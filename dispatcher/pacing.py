"""Where effects wait for a permit or for the end of a pause.

The permits are in Redis, shared by all dispatchers. Each gate that has refused someone gets a line here,
and only its head asks Redis: however many wait, they cost one timer.
"""

import asyncio
import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import anyio
from anyio.abc import TaskGroup

from dispatcher.job import Job, QueuedOutput
from dispatcher.line import Line, Rank
from tgbelt_core.belt.dispatch import NoPermit
from tgbelt_core.belt.permits import Claim, Gate, Permits, Rates
from tgbelt_core.consumer.lanes import Lane, Lanes, Next
from tgbelt_core.waits import Wait
from tgbelt_core.words import counted

# How soon an operator's DEL of a pause is noticed.
LONGEST_SLEEP = 5.0
ASKED_AT_ONCE = 32
# How many of a lane's latest outputs count for its rank, and how many tickets for the length of a wait.
RANKED, SAMPLED = 32, 200
LINES_SHOWN = 3


@dataclass(eq=False, slots=True)
class _Ticket:
    lane: Lane[QueuedOutput]
    job: Job
    line: "Line[_Ticket]"
    messages: int
    # How many gates are behind it once this one lets it through.
    gates_passed: int
    # Rings when its effect expires.
    alarm: asyncio.TimerHandle | None = None

    def claim(self, now: float) -> Claim:
        return Claim(
            self.messages, self.job.output.broadcast, self.alarm.when() - now if self.alarm else None
        )


@dataclass
class _Pause:
    waiting: list[tuple[Lane[QueuedOutput], Job]] = field(default_factory=list)
    ends: float = 0.0


class Pacing:
    def __init__(
        self, permits: Permits, rates: Rates, lanes: Lanes[QueuedOutput], sending: asyncio.Event
    ) -> None:
        self._permits = permits
        self._rates = rates
        self._lanes = lanes
        self._sending = sending
        self._loop = asyncio.get_running_loop()
        self._lines: dict[tuple[Gate, str], Line[_Ticket]] = {}
        self._tickets: dict[Lane[QueuedOutput], _Ticket] = {}
        self._pauses: dict[str, _Pause] = {}
        self.tasks: TaskGroup

    def await_permit(
        self, lane: Lane[QueuedOutput], job: Job, scope: str, messages: int, no: NoPermit
    ) -> Next:
        name = (no.gate, scope if no.gate.is_per_chat else "")
        if name not in self._lines:
            self._lines[name] = Line()
            self.tasks.start_soon(self._serve, *name)
        ticket = self._tickets[lane] = _Ticket(lane, job, self._lines[name], messages, no.gates_passed)
        if no.life is not None:
            ticket.alarm = self._loop.call_later(no.life, self._expire, ticket)
        # One that has had its permit and met a flood wait does not queue all over again.
        ticket.line.add(ticket, *_standing(lane), first=job.was_sent)
        return Next.PARKED

    def rank_again(self, lane: Lane[QueuedOutput]) -> None:
        """The lane has a new output, which cannot be sent before the one that waits."""
        if (ticket := self._tickets.get(lane)) and ticket in ticket.line:
            ticket.line.add(ticket, *_standing(lane))

    def sit_out(self, lane: Lane[QueuedOutput], job: Job, scope: str) -> Next:
        if scope not in self._pauses:
            self._pauses[scope] = _Pause()
            self.tasks.start_soon(self._sit_out, scope)
        self._pauses[scope].waiting.append((lane, job))
        return Next.PARKED

    def waits(self) -> Iterator[Wait]:
        longest = heapq.nlargest(LINES_SHOWN, self._lines.items(), key=lambda item: len(item[1]))
        for (gate, chat), line in longest:
            # A broadcast always waits, and keeps nobody else waiting.
            if (rate := self._rates.of(gate)) and (lanes := len(line) - line.count(Rank.BROADCAST)):
                sample = [ticket.job.left + len(ticket.lane.queue) - 1 for ticket in islice(line, SAMPLED)]
                seconds = lanes * sum(sample) / len(sample) * rate.interval_ms / 1000
                limit = f"the limit of chat {chat}" if chat else "the limit of the whole bot"
                yield Wait(
                    "permits", f"messages queue for {limit}: {counted(lanes, 'lane')} waiting", seconds
                )
        if self._pauses:
            lanes = sum(len(pause.waiting) for pause in self._pauses.values())
            seconds = max(pause.ends for pause in self._pauses.values()) - self._loop.time()
            yield Wait(
                "pause", f"Telegram has asked for a pause: {counted(lanes, 'lane')} waiting", max(seconds, 0)
            )

    async def _sit_out(self, scope: str) -> None:
        pause = self._pauses[scope]
        while left := await self._permits.pause_left(scope):
            pause.ends = self._loop.time() + left
            await anyio.sleep(min(left, LONGEST_SLEEP))
            pause.waiting = [(lane, job) for lane, job in pause.waiting if not lane.dropped]
            if not pause.waiting:
                break
        for lane, job in self._pauses.pop(scope).waiting:
            job.gates_passed = 0
            self._lanes.wake(lane)

    async def _serve(self, gate: Gate, chat: str) -> None:
        line = self._lines[gate, chat]
        while line:
            # Permits taken while nothing can be sent would all be used at once afterwards.
            await self._sending.wait()
            upcoming = line.upcoming(ASKED_AT_ONCE)
            dropped = [ticket for ticket, _ in upcoming if ticket.lane.dropped]
            for ticket in dropped:
                self._release(ticket)
            if upcoming and not dropped:
                await self._hand_out(gate, chat, upcoming)
        del self._lines[gate, chat]

    async def _hand_out(self, gate: Gate, chat: str, upcoming: list[tuple[_Ticket, int]]) -> None:
        now = self._loop.time()
        waits = await self._permits.reserve(gate, chat, [ticket.claim(now) for ticket, _ in upcoming])
        began = self._loop.time()
        for (ticket, turn), wait in zip(upcoming, waits, strict=False):
            if wait is None:
                self._expire(ticket)
                continue
            ticket.line.take(ticket, turn)
            if wait:
                await anyio.sleep_until(began + wait)
            if self._release(ticket):
                ticket.job.gates_passed = ticket.gates_passed
                self._lanes.wake(ticket.lane, first=True)

    def _expire(self, ticket: _Ticket) -> None:
        if self._release(ticket):
            ticket.job.is_too_late = True
            self._lanes.wake(ticket.lane)

    def _release(self, ticket: _Ticket) -> bool:
        """False if it has been released before."""
        if self._tickets.get(ticket.lane) is not ticket:
            return False
        del self._tickets[ticket.lane]
        ticket.line.remove(ticket)
        if ticket.alarm:
            ticket.alarm.cancel()
        return True


def _standing(lane: Lane[QueuedOutput]) -> tuple[Rank, int]:
    """The rank of a lane's best output, and when the latest of that rank was asked for."""
    best = min([*islice(reversed(lane.queue), RANKED), lane.queue[0]], key=lambda queued: queued.rank)
    return best.rank, best.arrived
