"""A model of Telegram's flood limits. The real ones are unpublished and vary."""

import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass

from worker_kit.testing.model.faults import Flood


@dataclass
class Limits:
    """How many messages may be posted or edited; None is no limit."""

    chat: float | None = None
    """A second, in any one chat: a token bucket that holds `burst`. An album counts once."""
    group: int | None = None
    """In any minute, in one group. Here and overall, an album counts once for each item."""
    overall: int | None = None
    """In any second, over all chats."""
    burst: int = 3

    @classmethod
    def real(cls) -> "Limits":
        return cls(chat=1, group=20)


class Meter:
    """What has been used of the limits."""

    def __init__(self) -> None:
        self._full_at: dict[int, float] = {}
        self._groups: defaultdict[int, deque[float]] = defaultdict(deque)
        self._overall: deque[float] = deque()

    def charge(self, limits: Limits, chat_id: int, items: int) -> None:
        """Count the items, or raise `Flood` and count nothing."""
        now = time.monotonic()
        windows = []
        if limits.group is not None and chat_id < 0:
            windows.append((self._groups[chat_id], limits.group, 60))
        if limits.overall is not None:
            windows.append((self._overall, limits.overall, 1))
        waits = [_window_wait(used, most, seconds, items, now) for used, most, seconds in windows]

        full_at = max(self._full_at.get(chat_id, now), now)
        if limits.chat is not None:
            waits.append(full_at - now - (limits.burst - 1) / limits.chat)
        if (wait := max(waits, default=0)) > 0:
            raise Flood(math.ceil(wait))

        if limits.chat is not None:
            self._full_at[chat_id] = full_at + 1 / limits.chat
        for used, _, _ in windows:
            used.extend([now] * items)


def _window_wait(used: deque[float], most: int, seconds: float, items: int, now: float) -> float:
    while used and used[0] <= now - seconds:
        used.popleft()
    excess = min(len(used) + items - most, len(used))
    return used[excess - 1] + seconds - now if excess > 0 else 0
