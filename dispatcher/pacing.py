"""Where effects wait for a permit or for the end of a pause.

The permits are in Redis, shared by all dispatchers. Each gate that has refused someone gets a line here,
first come first served, and only its head asks Redis: however many wait, they cost one timer.
"""

import asyncio
from collections import deque
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from dispatcher.job import Job, QueuedOutput
from tgbelt_core.belt.permits import Claim, Gate, Permits
from tgbelt_core.consumer.lanes import Lane, Lanes, Next

# How soon an operator's DEL of a pause is noticed.
LONGEST_SLEEP = 5.0
ASKED_AT_ONCE = 32


class Ticket(NamedTuple):
    lane: Lane[QueuedOutput]
    job: Job
    messages: int
    # How many gates are behind it once this one lets it through.
    gates_passed: int


class Pacing:
    def __init__(self, permits: Permits, lanes: Lanes[QueuedOutput], sending: asyncio.Event) -> None:
        self._permits = permits
        self._lanes = lanes
        self._sending = sending
        # By gate and chat: replies, then broadcasts, which go only when no reply waits.
        self._lines: dict[tuple[Gate, str], tuple[deque[Ticket], deque[Ticket]]] = {}
        self._paused: dict[str, list[Ticket]] = {}
        self.tasks: TaskGroup

    def await_permit(self, gate: Gate, scope: str, ticket: Ticket) -> Next:
        chat = scope if gate.is_per_chat else ""
        if (gate, chat) not in self._lines:
            self._lines[gate, chat] = (deque(), deque())
            self.tasks.start_soon(self._serve, gate, chat)
        replies, broadcasts = self._lines[gate, chat]
        line = broadcasts if ticket.job.output.broadcast else replies
        if ticket.job.was_sent:
            # It has had its permit and met a flood wait, and does not queue all over again.
            line.appendleft(ticket)
        else:
            line.append(ticket)
        return Next.PARKED

    def sit_out(self, scope: str, ticket: Ticket) -> Next:
        if scope not in self._paused:
            self._paused[scope] = []
            self.tasks.start_soon(self._sit_out, scope)
        self._paused[scope].append(ticket)
        return Next.PARKED

    async def _sit_out(self, scope: str) -> None:
        while left := await self._permits.pause_left(scope):
            await anyio.sleep(min(left, LONGEST_SLEEP))
        for ticket in self._paused.pop(scope):
            ticket.job.gates_passed = 0
            self._lanes.wake(ticket.lane)

    async def _serve(self, gate: Gate, chat: str) -> None:
        replies, broadcasts = self._lines[gate, chat]
        while line := replies or broadcasts:
            # Permits taken while nothing can be sent would all be used at once afterwards.
            await self._sending.wait()
            tickets = [line.popleft() for _ in range(min(len(line), ASKED_AT_ONCE))]
            tickets = [ticket for ticket in tickets if not ticket.lane.dropped]
            if not tickets:
                continue
            claims = [Claim(ticket.messages, ticket.job.output.broadcast) for ticket in tickets]
            waits = await self._permits.reserve(gate, chat, claims)
            line.extendleft(reversed(tickets[len(waits) :]))
            began = anyio.current_time()
            for ticket, wait in zip(tickets, waits, strict=False):
                if wait:
                    await anyio.sleep_until(began + wait)
                ticket.job.gates_passed = ticket.gates_passed
                self._lanes.wake(ticket.lane, first=True)
        del self._lines[gate, chat]
