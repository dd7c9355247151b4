"""Tell `tgbelt status`, through the member's beats, what keeps its lanes waiting."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import anyio

from tgbelt_core import waits
from tgbelt_core.consumer.lanes import Lanes
from tgbelt_core.consumer.membership import Member
from tgbelt_core.waits import Wait

STEP = 0.5
# The rate of work is taken over this many steps, and only from at least this many entries.
RATE_STEPS, ENOUGH = 10, 20
# A shorter wait is the ordinary working of the belt.
WORTH_TELLING = 5.0


async def keep_reporting(member: Member, lanes: Lanes[Any], causes: Callable[[], Iterable[Wait]]) -> None:
    finished: deque[tuple[float, int]] = deque(maxlen=RATE_STEPS)
    before: set[str] = set()
    while True:
        finished.append((anyio.current_time(), lanes.finished))
        found = [wait for wait in (*causes(), *_backlog(lanes, finished)) if _is_long(wait)]
        # What lasted less than a step has kept nobody waiting.
        lasting = [wait for wait in found if wait.cause in before]
        member.about["waits"] = waits.encode(lasting).decode() if lasting else ""
        before = {wait.cause for wait in found}
        await anyio.sleep(STEP)


def _is_long(wait: Wait) -> bool:
    return wait.cause != "permits" or (wait.seconds or 0) >= WORTH_TELLING


def _backlog(lanes: Lanes[Any], finished: deque[tuple[float, int]]) -> list[Wait]:
    (since, at_first), (now, by_now) = finished[0], finished[-1]
    queued = lanes.entries - len(lanes.running)
    if by_now - at_first < ENOUGH:
        return []
    seconds = queued * (now - since) / (by_now - at_first)
    return (
        [Wait("backlog", f"a backlog of {queued:,} is draining", seconds)] if seconds >= WORTH_TELLING else []
    )
