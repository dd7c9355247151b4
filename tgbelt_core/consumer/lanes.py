"""Sort entries into lanes, and give the lanes turns. Knows nothing of Redis.

A lane has one turn at a time, always for its oldest entry. Lanes that are ready stand in the line of a
pool, which caps how many run at once. A lane that waits for something is parked, and costs no task.
"""

from collections import deque
from collections.abc import Callable, MutableSequence
from enum import Enum, auto
from typing import Generic, TypeVar

# Turns stop being started while this many bytes of payload are in use in one pool.
POOL_BYTES = 24 << 20


class Queued:
    """What is remembered of a stream entry. Its payload stays in Redis until its turn.

    A role subclasses it for what else it wants to remember.
    """

    __slots__ = ("fresh", "id", "size")

    def __init__(self, entry_id: str, size: int, fresh: bool) -> None:
        self.id = entry_id
        self.size = size
        # Whether it was first delivered to us, so that nobody can have begun it.
        self.fresh = fresh


Q = TypeVar("Q", bound=Queued)


def beside(entry_id: str) -> str:
    """The name of a lane of one entry, which therefore waits for no other."""
    return f"!{entry_id}"


class Next(Enum):
    """How a turn ended."""

    DONE = auto()  # the entries taken are finished
    AGAIN = auto()  # back to the end of the line
    PARKED = auto()  # until `wake`
    LOST = auto()  # Redis does not count the entry as ours


class Pool(Generic[Q]):
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.running = 0
        self.bytes = 0
        self.ready: deque[Lane[Q]] = deque()
        # Lanes that have had no turn yet.
        self.new: deque[Lane[Q]] = deque()
        self._turn = 0

    def pop(self) -> "Lane[Q]":
        """In rotation: the lane that has waited longest, the oldest new one, and the newest.

        So nobody starves, and someone who writes now need not wait out a backlog.
        """
        self._turn = (self._turn + 1) % 3
        if self.ready and (self._turn == 0 or not self.new):
            return self.ready.popleft()
        return self.new.pop() if self._turn == 2 else self.new.popleft()


class Lane(Generic[Q]):
    __slots__ = ("__weakref__", "dropped", "home", "name", "parked", "partition", "pool", "queue", "taken")

    def __init__(self, partition: int, name: str, pool: Pool[Q]) -> None:
        self.partition = partition
        self.name = name
        self.home = pool
        self.pool = pool  # a turn may change it, for the present entry
        self.queue: MutableSequence[Q] = []
        self.taken: list[Q] | None = None  # during a turn: the oldest entry, and any that the turn adds
        self.parked = False
        self.dropped = False


class Lanes(Generic[Q]):
    """`start` begins a lane's turn, whose end must be reported to `end`."""

    def __init__(self, start: Callable[[Lane[Q]], None]) -> None:
        self._start = start
        self._lanes: dict[int, dict[str, Lane[Q]]] = {}
        # The lanes in a turn, each with the pool whose room it takes and the bytes that it counts for.
        self.running: dict[Lane[Q], tuple[Pool[Q], int] | None] = {}
        self.entries = 0

    def add(self, partition: int, name: str, entry: Q, pool: Pool[Q]) -> Lane[Q] | None:
        """Gives the lane, or None if the entry is in a turn already."""
        lanes = self._lanes.setdefault(partition, {})
        lane = lanes.get(name)
        if lane is None:
            lane = lanes[name] = Lane(partition, name, pool)
            pool.new.append(lane)
        elif not entry.fresh and any(entry.id == known.id for known in lane.taken or (lane.queue[0],)):
            return None
        elif len(lane.queue) == 64 and type(lane.queue) is list:
            # Most lanes hold an entry or two, and an empty deque takes 600 bytes.
            lane.queue = deque(lane.queue)
        lane.queue.append(entry)
        self.entries += 1
        return lane

    def fill(self, pool: Pool[Q]) -> None:
        """Start turns while the pool has room."""
        while (pool.ready or pool.new) and pool.running < pool.limit and pool.bytes < POOL_BYTES:
            lane = pool.pop()
            if not lane.dropped:
                head = lane.queue[0]
                lane.taken = [head]
                pool.running += 1
                pool.bytes += head.size
                self.running[lane] = (pool, head.size)
                self._start(lane)

    def make_room(self, lane: Lane[Q]) -> None:
        """Let another turn begin, though this one has not quite ended."""
        if room := self.running[lane]:
            self.running[lane] = None
            pool, size = room
            pool.running -= 1
            pool.bytes -= size
            self.fill(pool)

    def end(self, lane: Lane[Q], how: Next, *, keep: bool) -> None:
        """`keep` is false if the partition is no longer ours."""
        self.make_room(lane)
        del self.running[lane]
        if how is Next.DONE:
            for entry in lane.taken or ():
                lane.queue.remove(entry)
                self.entries -= 1
            lane.pool = lane.home
        lane.taken = None
        if not lane.queue or not keep:
            self._drop(lane)
        elif how is Next.PARKED:
            lane.parked = True
        else:
            lane.pool.ready.append(lane)
            self.fill(lane.pool)

    def wake(self, lane: Lane[Q], *, first: bool = False) -> None:
        if lane.parked and not lane.dropped:
            lane.parked = False
            if first:
                lane.pool.ready.appendleft(lane)
            else:
                lane.pool.ready.append(lane)
            self.fill(lane.pool)

    def forget(self, partition: int) -> None:
        """Drop every entry of the partition that is not in a turn."""
        for lane in list(self._lanes.get(partition, {}).values()):
            if lane.taken is None:
                self._drop(lane)
            else:
                self.entries -= len(lane.queue) - len(lane.taken)
                lane.queue = list(lane.taken)

    def in_turn(self, partition: int) -> list[str]:
        return [
            entry.id for lane in self.running if lane.partition == partition for entry in lane.taken or ()
        ]

    def _drop(self, lane: Lane[Q]) -> None:
        self.entries -= len(lane.queue)
        lane.queue = []
        lane.dropped = True
        del self._lanes[lane.partition][lane.name]
