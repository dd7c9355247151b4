"""The faults, and the seeded order in which they strike.

Faults of one track strike one after another. Those of different tracks overlap.
"""

import asyncio
import signal
from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random
from typing import NamedTuple

from tests.chaos.servers import ask
from worker_kit.testing import BadGateway, Drop, Flood

ROLES = ("ingest", "worker", "dispatcher")
# They stop the whole belt for long, so they are in every third round only.
HEAVY = ("redis_stall", "handler_block", "handler_die", "telegram_down")


class Fault(NamedTuple):
    name: str
    track: str
    strike: Callable


class Faults:
    def __init__(self, plan, telegram, servers, fleet, write):
        self._plan, self._telegram, self._servers, self._fleet = plan, telegram, servers, fleet
        self._write = write
        self._random = Random(plan.seed)

    def schedule(self):
        """`plan.faults` of them, in shuffled rounds so that every kind has its turn."""
        kinds = [
            Fault(f"{role}_{how.__name__}", role, partial(how, role))
            for role in ROLES
            for how in (self.kill, self.term, self.freeze, self.scale)
        ]
        kinds += [Fault(f"{role}_handovers", role, partial(self.handovers, role)) for role in ROLES[1:]]
        kinds += [Fault(f"redis_{n}", "redis", getattr(self._servers, n)) for n in self._servers.faults]
        kinds += [Fault(f"redis_{f.__name__}", "redis", f) for f in (self.stall, self.flush, self.full)]
        kinds += [Fault(f"telegram_{f.__name__}", "telegram", f) for f in (self.down, self.slow, self.lossy)]
        for command in ("/raise", "/hang", "/die", f"/block {self._plan.stall}"):
            kinds.append(
                Fault(f"handler_{command[1:].split()[0]}", "handler", partial(self.provoke, command))
            )
        if unknown := {*self._plan.only, *self._plan.skip} - {kind.name for kind in kinds}:
            raise SystemExit(
                f"No fault is called {min(unknown)}. Choose from: {', '.join(k.name for k in kinds)}"
            )

        kinds = [kind for kind in kinds if kind.name not in self._plan.skip]
        by_name, schedule = {kind.name: kind for kind in kinds}, []
        for turn in range(self._plan.faults):
            some = [kind for kind in kinds if turn % 3 == 0 or kind.name not in HEAVY]
            schedule += [by_name[name] for name in self._plan.only] or self._random.sample(some, len(some))
        schedule = schedule[: self._plan.faults]
        if self._plan.outage:
            outage = Fault("telegram_outage", "telegram", partial(self.down, self._plan.outage))
            schedule.insert(len(schedule) // 3, outage)
        return schedule

    def signs(self):
        """What the faults left behind, as others than those who struck them saw it."""
        processes = self._servers.belt.processes
        signs = Counter(self._servers.signs)
        signs.update(f"{process.name} exited with {process.returncode}" for process in processes)
        signs.update(f"{process.name}: {event['event']}" for process in processes for event in process.events)
        signs.update(f"telegram said {call.status}" for call in self._telegram.calls)
        signs.update({f"webhook said {status}": n for status, n in self._telegram.webhook_statuses.items()})
        return signs

    async def _pick(self, role):
        return await self._fleet.pick(role, self._random)

    async def kill(self, role):
        self._fleet.end(await self._pick(role), signal.SIGKILL)

    async def term(self, role):
        self._fleet.end(await self._pick(role), signal.SIGTERM)

    async def freeze(self, role):
        await _freeze(await self._pick(role), self._plan.lease + 1.5)

    async def scale(self, role):
        await self._fleet.add(role)
        await asyncio.sleep(0.5)
        self._fleet.end(await self._pick(role), signal.SIGTERM, for_good=True)

    async def handovers(self, role):
        """The second comes while the first one's entries are still changing hands."""
        await self._fleet.add(role)
        self._fleet.end(await self._pick(role), signal.SIGTERM, for_good=True)
        await asyncio.sleep(self._random.uniform(0, 0.2))
        await self.term(role)

    async def stall(self):
        await _freeze(await self._servers.ready_primary(), self._plan.stall)

    async def flush(self):
        await ask((await self._servers.primary()).port, "SCRIPT", "FLUSH")

    async def full(self):
        port = (await self._servers.primary()).port
        await ask(port, "CONFIG", "SET", "maxmemory", 1)
        await asyncio.sleep(1)
        await ask(port, "CONFIG", "SET", "maxmemory", 0)

    async def down(self, seconds=None):
        await self._telegram.stop()
        await asyncio.sleep(seconds or self._plan.stall / 2)
        await self._telegram.start()

    async def slow(self):
        usual, self._telegram.latency = self._telegram.latency, 0.8
        await asyncio.sleep(1.5)
        self._telegram.latency = usual

    async def lossy(self):
        for fault in (Drop(executed=True), Drop(executed=False), BadGateway(executed=True)):
            self._telegram.fail(fault, "sendMessage", times=3)
        self._telegram.fail(Flood(1), "sendMessage")

    async def provoke(self, command):
        self._write(command)


async def _freeze(process, seconds):
    process.signal(signal.SIGSTOP)
    await asyncio.sleep(seconds)
    process.signal(signal.SIGCONT)
