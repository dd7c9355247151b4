"""Keep the roles running as a supervisor would, and note any process that ends unasked."""

import asyncio
import signal
from functools import partial

from tests.chaos.bot import BOT, SUICIDE
from tests.harness import until
from tgbelt_cli.local.process import StartError


class Fleet:
    def __init__(self, belt):
        self.crashes = []
        self._starters = {
            "ingest": belt.ingest,
            "worker": partial(belt.worker, BOT),
            "dispatcher": belt.dispatcher,
        }
        self._ready = {role: [] for role in self._starters}
        self._asked, self._retired = set(), set()
        self._keepers = []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exc_info):
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    async def add(self, role):
        started = asyncio.Event()
        self._keepers.append(asyncio.create_task(self._keep(role, started)))
        await asyncio.wait_for(started.wait(), 45)

    async def pick(self, role, random):
        def candidates():
            return [process for process in self._ready[role] if process not in self._asked]

        return random.choice(await until(candidates, timeout=45))

    def end(self, process, number, *, for_good=False):
        self._asked.add(process)
        if for_good:
            self._retired.add(process)
        process.signal(number)

    async def _keep(self, role, started):
        process = None
        while process not in self._retired:
            try:
                process = await self._starters[role]()
            except StartError:
                # A role does not start while Redis is away, and a handler can kill a worker at once.
                await asyncio.sleep(0.3)
                continue
            except TimeoutError as error:
                self.crashes.append(str(error))
                continue
            self._ready[role].append(process)
            started.set()
            code = await process.wait(timeout=None)
            self._ready[role].remove(process)
            if code != SUICIDE and not (process in self._asked and code in (0, -signal.SIGKILL)):
                self.crashes.append("\n".join([f"{role} exited with {code}", *process.lines[-25:]]))
