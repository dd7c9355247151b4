"""Gather operations while the previous script call is in flight, and send them as one.

An idle belt adds no delay, and a busy one makes few calls.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from tgbelt_core.errors import Unavailable

MAX_OPS = 256
MAX_BYTES = 2 << 20
# With this many more operations on their way, a moment's wait saves more time than it takes.
CROWD, LINGER = 16, 0.002

_Waiting = tuple[Any, int, "asyncio.Future[Any]"]


class Batcher:
    """`send` gives a result for each of the first operations; any that it leaves are sent again.

    `coming` tells how many operations are about to be submitted.
    """

    def __init__(
        self, send: Callable[[list[Any]], Awaitable[list[Any]]], coming: Callable[[], int] | None = None
    ) -> None:
        self._send = send
        self._coming = coming
        self._waiting: deque[_Waiting] = deque()
        self._task: asyncio.Task[None] | None = None

    def submit(self, op: Any, size: int = 0) -> "asyncio.Future[Any]":
        """Operations are sent in the order submitted, even if the caller stops waiting."""
        if self._task is None:
            self._task = asyncio.get_running_loop().create_task(self._flush())
        future = self._task.get_loop().create_future()
        self._waiting.append((op, size, future))
        return future

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
        while self._waiting:
            self._waiting.popleft()[2].cancel()

    async def _flush(self) -> None:
        batch: list[_Waiting] = []
        try:
            while self._waiting:
                if self._coming and self._coming() >= CROWD + len(self._waiting):
                    await asyncio.sleep(LINGER)
                batch = self._next_batch()
                try:
                    results = await self._send([op for op, _, _ in batch])
                except Exception as error:
                    if isinstance(error, Unavailable):
                        # Those behind would wait just as long for the same answer.
                        batch += self._waiting
                        self._waiting.clear()
                    for _, _, future in batch:
                        if not future.done():
                            future.set_exception(error)
                    continue
                for (_, _, future), result in zip(batch, results, strict=False):
                    if not future.done():
                        future.set_result(result)
                self._waiting.extendleft(reversed(batch[len(results) :]))
        except asyncio.CancelledError:
            for _, _, future in batch:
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
