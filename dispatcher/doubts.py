"""Where calls in doubt wait to be sent again: for their time, and then for a test of Telegram."""

import time
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from dispatcher.health import Health
from dispatcher.job import Job, QueuedOutput
from tgbelt_core.belt.dispatch import NeedsTest
from tgbelt_core.consumer.consumer import Consumer
from tgbelt_core.consumer.lanes import Lane, Next
from tgbelt_core.entries import OutputEntry
from tgbelt_core.waits import Wait
from tgbelt_core.words import counted


class Doubts:
    def __init__(self, consumer: Consumer[OutputEntry, QueuedOutput], health: Health) -> None:
        self._consumer = consumer
        self._health = health
        # When each may be sent, by `time.monotonic`.
        self._due: WeakKeyDictionary[Lane[QueuedOutput], float] = WeakKeyDictionary()

    def hold(self, lane: Lane[QueuedOutput], job: Job, need: NeedsTest) -> Next:
        def clear() -> None:
            job.doubts_cleared = need.doubts
            self._consumer.lanes.wake(lane)

        self._due[lane] = time.monotonic() + need.seconds
        if need.seconds:
            return self._consumer.park(lane, need.seconds)
        self._health.after_a_pass(clear)
        return Next.PARKED

    def forget(self, lane: Lane[QueuedOutput]) -> None:
        if self._due:
            self._due.pop(lane, None)

    def waits(self) -> Iterator[Wait]:
        if due := [moment for lane, moment in self._due.items() if not lane.dropped]:
            words = (
                f"{counted(len(due), 'call')} in doubt will be sent again after a wait and a test of Telegram"
            )
            yield Wait("doubt", words, max(max(due) - time.monotonic(), 0))
