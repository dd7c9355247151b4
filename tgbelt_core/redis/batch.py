"""Gather operations while the previous script call is in flight, and send them as one.

An idle belt adds no delay, and a busy one makes few calls.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from tgbelt_core.errors import Unavailable

R = TypeVar("R")

MAX_OPS = 256
MAX_BYTES = 2 << 20
# With this many more operations on their way, a moment's wait saves more time than it takes.
CROWD, LINGER = 16, 0.002

# The operation, its size, what turns its reply into a result, and where that goes.
_Waiting = tuple[Any, int, Callable[[Any, Any], Any], "asyncio.Future[Any]"]
Op = TypeVar("Op")


class Batcher(Generic[Op]):
    """`send` gives a reply for each of the first operations; any that it leaves are sent again.

    `coming` tells how many operations are about to be submitted.
    """

    def __init__(
        self, send: Callable[[list[Op]], Awaitable[list[Any]]], coming: Callable[[], int] | None = None
    ) -> None:
        self._send = send
        self._coming = coming
        self._waiting: deque[_Waiting] = deque()
        self._task: asyncio.Task[None] | None = None

    def submit(self, op: Op, read: Callable[[Op, Any], R], size: int = 0) -> "asyncio.Future[R]":
        """Gives `read(op, reply)`. Operations are sent in the order submitted, even if nobody waits."""
        if self._task is None:
            self._task = asyncio.get_running_loop().create_task(self._flush())
        future = self._task.get_loop().create_future()
        self._waiting.append((op, size, read, future))
        return future

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
        while self._waiting:
            *_, future = self._waiting.popleft()
            future.cancel()

    async def _flush(self) -> None:
        batch: list[_Waiting] = []
        try:
            while self._waiting:
                if self._coming and self._coming() >= CROWD + len(self._waiting):
                    await asyncio.sleep(LINGER)
                batch = self._next_batch()
                try:
                    replies = await self._send([op for op, _, _, _ in batch])
                    for (op, _, read, future), reply in zip(batch, replies, strict=False):
                        if not future.done():
                            future.set_result(read(op, reply))
                except Exception as error:
                    self._fail(batch, error)
                else:
                    self._waiting.extendleft(reversed(batch[len(replies) :]))
        except asyncio.CancelledError:
            for *_, future in batch:
                future.cancel()
            raise
        finally:
            self._task = None

    def _next_batch(self) -> list[_Waiting]:
        batch: list[_Waiting] = []
        size = 0
        while self._waiting and len(batch) < MAX_OPS and size < MAX_BYTES:
            batch.append(item := self._waiting.popleft())
            size += item[1]
        return batch

    def _fail(self, batch: list[_Waiting], error: Exception) -> None:
        if isinstance(error, Unavailable):
            # Those behind would wait just as long for the same answer.
            batch += self._waiting
            self._waiting.clear()
        for *_, future in batch:
            if not future.done():
                future.set_exception(error)


def ignore(op: object, reply: object) -> None:
    """The `read` of an operation that has no result."""
