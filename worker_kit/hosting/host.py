"""Reach the belt from wherever aiogram code runs.

Inside a handler, calls and state belong to its outcome. Hooks, threads and tasks that outlive their
handler belong to no input: their calls go through a client, and their state is written at once.
"""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tgbelt_core.belt import commit as outcomes
from tgbelt_core.effects import Mark
from tgbelt_core.telegram.updates import Json
from worker_kit.client import AsyncClient
from worker_kit.context import Context
from worker_kit.outcome import state

T = TypeVar("T")


class Turn(NamedTuple):
    ctx: Context
    # Ends once the outcome is committed.
    task: "asyncio.Task[Any] | None"


# Tasks that a handler starts inherit it.
TURN: ContextVar[Turn | None] = ContextVar("tgbelt_aiogram_turn", default=None)


def running() -> Context | None:
    """The context of the handler that this code runs in, unless that has ended."""
    turn = TURN.get()
    return turn.ctx if turn and not turn.ctx._outcome.closed else None


class Link:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._store = client.store
        self._loop = asyncio.get_running_loop()
        # Seconds that a call outside a handler waits for its result.
        self.patience: float | None = None

    async def call(self, method: str, params: Json, name: str | None) -> Mark:
        """`name` is as for `Outcome.add`. Raises TimeoutError when `patience` runs out."""
        if asyncio.get_running_loop() is not self._loop:
            return await self._at_home(self.call(method, params, name))
        if ctx := running():
            return await ctx._outcome.excused(ctx._outcome.add(method, params, name=name).settled())
        # The key makes it harmless to ask again when Redis's answer was lost.
        attempt = partial(self._client.settled, method, params, secrets.token_hex(12))
        async with asyncio.timeout(self.patience):
            return await self._store.persist(attempt)

    async def download(self, file_id: str) -> bytes:
        if asyncio.get_running_loop() is not self._loop:
            return await self._at_home(self.download(file_id))
        if ctx := running():
            return await ctx.download(file_id)
        return await self._store.persist(partial(self._client.download, file_id))

    async def with_state(self, lane: str, use: Callable[[Json], T]) -> T:
        """Let `use` read or change a lane's state. It may be called more than once."""
        if asyncio.get_running_loop() is not self._loop:
            return await self._at_home(self.with_state(lane, use))
        if ctx := running():
            loaded = await ctx._outcome.load_state(lane)
            if not ctx._outcome.closed:
                return use(loaded)
        if (turn := TURN.get()) and turn.task and not turn.task.done():
            # Or a task would miss what its own handler wrote just before starting it.
            await asyncio.wait([turn.task])
        while True:
            old = await outcomes.get_state(self._store, lane)
            result = use(loaded := state.decode(old))
            new = state.encode(loaded)
            if new == old or await outcomes.set_state(self._store, (lane, old, new)):
                return result

    async def _at_home(self, work: Coroutine[Any, Any, T]) -> T:
        """For a thread with a loop of its own, such as a scheduler's."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))
