"""The order in which effects that wait for the same permit get it. Pure."""

import bisect
from collections import OrderedDict
from collections.abc import Iterator
from enum import IntEnum
from itertools import count
from typing import Generic, TypeVar

T = TypeVar("T")


class Rank(IntEnum):
    REPLY = 0  # to an update: someone is looking at the chat
    OTHER = 1  # a timer's or a client's
    BROADCAST = 2


# Whose turn it is, round and round. None is the newest reply, so that someone who writes now does not
# wait out a backlog. A rank with nobody waiting is passed over.
TURNS = (None, Rank.REPLY, Rank.OTHER, None, Rank.REPLY, None, Rank.OTHER, Rank.REPLY, None, Rank.BROADCAST)
# Up to this many replies are no backlog, and go in the order in which they came.
FEW = 10


class Line(Generic[T]):
    def __init__(self) -> None:
        self._ranks: dict[Rank, OrderedDict[T, None]] = {rank: OrderedDict() for rank in Rank}
        # The replies by when their updates arrived. The number keeps the tickets from being compared.
        self._by_arrival: list[tuple[int, int, T]] = []
        self._places: dict[T, tuple[Rank, tuple[int, int]]] = {}
        self._numbers = count()
        self._turn = 0

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[T]:
        return iter(self._places)

    def __contains__(self, ticket: T) -> bool:
        return ticket in self._places

    def count(self, rank: Rank) -> int:
        return len(self._ranks[rank])

    def add(self, ticket: T, rank: Rank, arrived: int, *, first: bool = False) -> None:
        """One that is in the line already keeps its place within a rank, and is never ranked lower."""
        if ticket in self._places:
            had, _ = self._places[ticket]
            if had < rank:
                return
            self._forget_arrival(ticket)
            if had != rank:
                del self._ranks[had][ticket]
        self._ranks[rank][ticket] = None
        if first:
            self._ranks[rank].move_to_end(ticket, last=False)
        order = (arrived, next(self._numbers))
        self._places[ticket] = (rank, order)
        if rank is Rank.REPLY:
            bisect.insort(self._by_arrival, (*order, ticket))

    def remove(self, ticket: T) -> None:
        if ticket in self._places:
            self._forget_arrival(ticket)
            rank, _ = self._places.pop(ticket)
            del self._ranks[rank][ticket]

    def upcoming(self, most: int) -> list[tuple[T, int]]:
        """The next tickets in their order, each with the turn that it is to `take`."""
        sources: dict[Rank | None, Iterator[T]] = {rank: iter(line) for rank, line in self._ranks.items()}
        sources[None] = sources[Rank.REPLY]
        if len(self._by_arrival) > FEW:
            sources[None] = (ticket for *_, ticket in reversed(self._by_arrival))
        chosen: dict[T, int] = {}
        turn = self._turn
        while len(chosen) < min(most, len(self)):
            for ticket in sources[TURNS[turn % len(TURNS)]]:
                if ticket not in chosen:
                    chosen[ticket] = turn
                    break
            turn += 1
        return list(chosen.items())

    def take(self, ticket: T, turn: int) -> None:
        self.remove(ticket)
        self._turn = turn + 1

    def _forget_arrival(self, ticket: T) -> None:
        rank, order = self._places[ticket]
        if rank is Rank.REPLY:
            del self._by_arrival[bisect.bisect_left(self._by_arrival, order)]
