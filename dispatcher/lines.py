"""Where effects wait for a permit or for the end of a pause.

The permits are in Redis, shared by all dispatchers. Each gate that has refused someone gets a line here,
first come first served, and only its head asks Redis: however many wait, they cost one timer.
"""

import asyncio
import itertools
from collections import deque
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from dispatcher.job import Job
from tgbelt_core.belt.dispatch import Marks
from tgbelt_core.consumer.lanes import Lane, Lanes, Next

PAUSE = "pause"
# How soon an operator's DEL of a pause is noticed.
LONGEST_SLEEP = 5.0


class Ticket(NamedTuple):
    lane: Lane
    job: Job
    cost: int
    # How many gates are behind it once this one lets it through.
    passed: int


class Lines:
    def __init__(self, marks: Marks, lanes: Lanes, sending: asyncio.Event) -> None:
        self._marks = marks
        self._lanes = lanes
        self._sending = sending
        # By gate and chat: replies, then broadcasts, which go only when no reply waits.
        self._lines: dict[tuple[str, str], tuple[deque[Ticket], deque[Ticket]]] = {}
        self.tasks: TaskGroup

    def join(self, gate: str, chat: str, ticket: Ticket) -> Next:
        name = (gate, "" if gate in ("broadcast", "global") else chat)
        if name not in self._lines:
            self._lines[name] = (deque(), deque())
            self.tasks.start_soon(self._sit_out if gate == PAUSE else self._serve, name)
        line = self._lines[name][b"broadcast" in ticket.job.out]
        # One that has had its permit and met a flood wait does not queue all over again.
        (line.appendleft if ticket.job.served else line.append)(ticket)
        return Next.PARKED

    async def _sit_out(self, name: tuple[str, str]) -> None:
        while left := (await self._marks.reserve(*name, []))[0]:
            await anyio.sleep(min(left / 1000, LONGEST_SLEEP))
        for ticket in itertools.chain(*self._lines.pop(name)):
            ticket.job.passed = 0
            self._lanes.wake(ticket.lane)

    async def _serve(self, name: tuple[str, str]) -> None:
        replies, broadcasts = self._lines[name]
        while line := replies or broadcasts:
            # Permits taken while nothing can be sent would all be used at once afterwards.
            await self._sending.wait()
            tickets = [
                ticket for _ in range(min(len(line), 32)) if not (ticket := line.popleft()).lane.dropped
            ]
            if not tickets:
                continue
            asked = [(ticket.cost, ticket.job.out.get(b"broadcast", False)) for ticket in tickets]
            waits = await self._marks.reserve(*name, asked)
            line.extendleft(reversed(tickets[len(waits) :]))
            began = anyio.current_time()
            for ticket, wait in zip(tickets, waits, strict=False):
                if wait:
                    await anyio.sleep_until(began + wait / 1000)
                ticket.job.passed = ticket.passed
                self._lanes.wake(ticket.lane, first=True)
        del self._lines[name]
