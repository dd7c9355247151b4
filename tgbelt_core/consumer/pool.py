"""Which lanes may have a turn now: a cap on turns and on bytes, of which no chat can take all.

As a switch shares its buffers, a chat may hold only a multiple of what is still free. So one chat alone can
use much, each further one finds room, and a chat that holds nothing has its turn whatever others hold.
"""

from collections import deque
from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from tgbelt_core.waits import Wait
from tgbelt_core.words import counted

# A chat may hold this many times what it leaves free: two thirds of a pool, if it is alone.
SHARE = 2
# Turns begin in the order of the line while fewer bytes than this are in use.
POOL_BYTES = 24 << 20
# After that, these are for whatever takes no more than a 64th of what is left of them, so that a backlog
# of large inputs does not hold up small ones.
SPARE_BYTES, SPARE_PART = 8 << 20, 64
CHATS_SHOWN = 3


class Seated(Protocol):
    """What a pool asks of a lane: of its next entry, the chat and the bytes."""

    dropped: bool
    chat: str
    size: int


L = TypeVar("L", bound=Seated)


class _Line(deque[L]):
    """The oldest and the newest take turns: nobody starves, and who comes now need not wait out a backlog."""

    newest_next = False

    def take(self) -> L:
        lane = self.pop() if self.newest_next else self.popleft()
        self.newest_next = not self.newest_next
        return lane


class _Holding:
    __slots__ = ("bytes", "turns")

    def __init__(self) -> None:
        self.turns = self.bytes = 0


# What a turn takes of a pool: its chat, its bytes, and whether they are spare ones.
Seat = tuple[str, int, bool]


class Pool(Generic[L]):
    """`what` names its turns for an operator, as in "handler slots"."""

    def __init__(self, limit: int, what: str = "turns") -> None:
        self.limit = limit
        self.what = what
        self.running = 0
        self.bytes = self.spare_bytes = 0
        self.ready: deque[L] = deque()
        # Lanes that have had no turn yet.
        self.new: _Line[L] = _Line()
        self._ready_in = 0
        self._holdings: dict[str, _Holding] = {}
        # Lanes that were set aside: by chat for its share, and for want of bytes.
        self._over_share: dict[str, _Line[L]] = {}
        self._too_large: _Line[L] = _Line()

    def admit(self) -> tuple[L, Seat] | None:
        """The next lane that may begin a turn, if there is one."""
        while self.running < self.limit and (lane := self._next()) is not None:
            if lane.dropped:
                self._recall(lane.chat)
            elif not self._is_within_share(lane.chat, lane.size):
                self._over_share.setdefault(lane.chat, _Line()).append(lane)
            elif seat := self.seat(lane.chat, lane.size):
                if self._over_share:
                    self._recall(lane.chat)
                return lane, seat
            else:
                self._too_large.append(lane)
        return None

    def seat(self, chat: str, size: int) -> Seat | None:
        """None if there are no bytes for it."""
        is_spare = self.bytes >= POOL_BYTES
        if not is_spare:
            self.bytes += size
        elif size * SPARE_PART <= SPARE_BYTES - self.spare_bytes:
            self.spare_bytes += size
        else:
            return None
        if (holding := self._holdings.get(chat)) is None:
            holding = self._holdings[chat] = _Holding()
        holding.turns += 1
        holding.bytes += size
        self.running += 1
        return chat, size, is_spare

    def reseat(self, seat: Seat, size: int) -> Seat | None:
        """The turn takes more bytes than was known. None if it cannot have them, and so has lost its seat."""
        chat, _, _ = seat
        self.release(seat)
        return self.seat(chat, size) if self._is_within_share(chat, size) else None

    def release(self, seat: Seat) -> None:
        chat, size, is_spare = seat
        self.running -= 1
        if is_spare:
            self.spare_bytes -= size
        else:
            self.bytes -= size
        holding = self._holdings[chat]
        holding.turns -= 1
        holding.bytes -= size
        if not holding.turns:
            del self._holdings[chat]
        if self._over_share:
            self._recall(chat)
        # Other chats' shares have grown too. They are looked at in rotation.
        if self._over_share and (other := next(iter(self._over_share))) != chat:
            self._recall(other)

    def waits(self) -> Iterator[Wait]:
        crowded = sorted(self._over_share.items(), key=lambda item: -len(item[1]))
        for chat, line in crowded[:CHATS_SHOWN]:
            yield Wait("share", f"chat {chat} has its share of {self.what} or memory: {_waiting(len(line))}")
        if self._too_large:
            yield Wait("memory", f"large updates or states fill the memory: {_waiting(len(self._too_large))}")
        if self.limit and (count := len(self.ready) + len(self.new)):
            yield Wait("slots", f"all {self.limit:,} {self.what} are taken: {_waiting(count)}")

    def _next(self) -> L | None:
        if self._too_large and self.bytes < POOL_BYTES:
            return self._too_large.take()
        # Every third is a lane that has had a turn before.
        self._ready_in = (self._ready_in - 1) % 3 if self.ready and self.new else self._ready_in
        if self.ready and (self._ready_in == 0 or not self.new):
            return self.ready.popleft()
        return self.new.take() if self.new else None

    def _is_within_share(self, chat: str, size: int) -> bool:
        holding = self._holdings.get(chat)
        if holding is None:
            return True
        free_turns = self.limit - self.running - 1
        free_bytes = POOL_BYTES + SPARE_BYTES - self.bytes - self.spare_bytes - size
        return holding.turns + 1 <= SHARE * free_turns and holding.bytes + size <= SHARE * free_bytes

    def _recall(self, chat: str) -> None:
        """Put a lane that was set aside back in the line, if its chat is within its share again."""
        line = self._over_share.pop(chat, None)
        if line and self._is_within_share(chat, 0):
            self.ready.append(line.take())
        if line:
            self._over_share[chat] = line


def _waiting(lanes: int) -> str:
    return f"{counted(lanes, 'lane')} waiting"
