"""Wait for a condition on something that announces its changes."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

TIMEOUT = 30.0


class Changes:
    def __init__(self) -> None:
        self._next: asyncio.Event | None = None

    def announce(self) -> None:
        if self._next is not None:
            self._next.set()
            self._next = None

    async def until(self, predicate: Callable[[], T], timeout: float | None, explain: Callable[[], str]) -> T:
        """Return the predicate's first true value, or raise a TimeoutError that quotes `explain()`."""
        try:
            async with asyncio.timeout(timeout):
                while True:
                    began = time.perf_counter()
                    if value := predicate():
                        return value
                    cost = time.perf_counter() - began
                    self._next = self._next or asyncio.Event()
                    await self._next.wait()
                    # A predicate that scans a long record must not starve what it is waiting for.
                    if cost > 0.0001:
                        await asyncio.sleep(cost * 10)
        except TimeoutError:
            raise TimeoutError(f"Waited {timeout} s for {explain()}") from None
