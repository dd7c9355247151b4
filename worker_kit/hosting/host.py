"""Reach the belt from wherever hosted code runs.

Inside a handler, calls and state belong to its outcome. Hooks, threads and tasks that outlive their
handler belong to no input: their calls go through a client, and their state is written at once.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tgbelt_core.belt.state import StateChange, get_state, set_state
from tgbelt_core.marks import Mark
from tgbelt_core.telegram.updates import Json
from worker_kit.client import AsyncClient
from worker_kit.context import Context
from worker_kit.outcome import state
from worker_kit.outcome.record import BY_CONTENT, Identity

T = TypeVar("T")
log = logging.getLogger("tgbelt")


class _Handler(NamedTuple):
    ctx: Context
    # Ends once the outcome is committed.
    task: "asyncio.Task[Any] | None"


# Tasks that a handler starts inherit it.
_HANDLER: ContextVar[_Handler | None] = ContextVar("tgbelt_hosted_handler", default=None)


class Host:
    """Belongs to the worker's event loop, but may be called from a thread's own."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._store = client.store
        self._loop = asyncio.get_running_loop()
        # Seconds that a call outside a handler waits for its result.
        self.patience: float | None = None

    async def bot(self) -> tuple[int, str]:
        """The bot's id and the belt's lane mode, once a dispatcher has stored the id."""
        meta = await self._store.persist(self._store.open)
        if meta.bot_id is None:
            log.info("waiting for `tgbelt dispatcher`, which stores the bot's id")
        while meta.bot_id is None:
            await asyncio.sleep(0.1)
            meta = await self._store.persist(self._store.open)
        return meta.bot_id, meta.lane

    def enter(self, ctx: Context) -> None:
        """From now on, what this task and those that it starts do is part of the input's outcome."""
        # Hosted code knows no read-only state, so the changes of a query with a deadline are merged in.
        ctx._outcome.may_merge = True
        _HANDLER.set(_Handler(ctx, asyncio.current_task()))

    @property
    def message(self) -> Json:
        """The message that the running handler got, or whose button was pressed. Else empty."""
        ctx = _running()
        return ctx._origin.place if ctx else {}

    async def call(self, method: str, params: Json, identity: Identity = BY_CONTENT) -> Mark:
        """Raises TimeoutError when `patience` runs out."""
        if asyncio.get_running_loop() is not self._loop:
            return await self._at_home(self.call(method, params, identity))
        if ctx := _running():
            effect = ctx._outcome.add(method, params, identity=identity)
            return await ctx._outcome.off_the_clock(effect.settled())
        # The key makes it harmless to ask again when Redis's answer was lost.
        attempt = partial(self._client.settled, method, params, secrets.token_hex(12), forget=True)
        async with asyncio.timeout(self.patience):
            return await self._store.persist(attempt)

    async def download(self, file_id: str) -> bytes:
        if asyncio.get_running_loop() is not self._loop:
            return await self._at_home(self.download(file_id))
        if ctx := _running():
            return await ctx.download(file_id)
        return await self._store.persist(partial(self._client.download, file_id))

    async def with_state(self, lane: str, use: Callable[[Json], T]) -> T:
        """Let `use` read or change a lane's state. It may be called more than once."""
        if asyncio.get_running_loop() is not self._loop:
            return await self._at_home(self.with_state(lane, use))
        if ctx := _running():
            loaded = await ctx._outcome.load_state(lane)
            if not ctx._outcome.closed:
                return use(loaded)
        if (handler := _HANDLER.get()) and handler.task and not handler.task.done():
            # Or a task would miss what its own handler wrote just before starting it.
            await asyncio.wait([handler.task])
        while True:
            old = await get_state(self._store, lane)
            result = use(loaded := state.decode(old))
            new = state.encode(loaded)
            if new == old or await set_state(self._store, StateChange(lane, old, new)):
                return result

    async def _at_home(self, work: Coroutine[Any, Any, T]) -> T:
        """For a thread with a loop of its own, such as a scheduler's."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))


def _running() -> Context | None:
    """The context of the handler that this code runs in, unless that has ended."""
    handler = _HANDLER.get()
    return handler.ctx if handler and not handler.ctx._outcome.closed else None
