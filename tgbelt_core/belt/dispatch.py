"""A dispatcher's side of Redis: take permits, start effects, mark what became of them."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Required, TypedDict

from tgbelt_core.consumer.membership import Member
from tgbelt_core.errors import ConfigError, Full

_PERIODS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
# Calls reach Telegram less evenly than they leave, so every limit is kept with this much to spare.
MARGIN = 1.05
CHAT_BURST = 3
# How far a timer may run late without costing a fast rate its permits, in ms.
SLACK = 20


@dataclass(frozen=True)
class Rate:
    count: int
    seconds: float

    @staticmethod
    def parse(variable: str, text: str) -> "Rate | None":
        if text.strip().lower() in ("none", "off", ""):
            return None
        match = re.fullmatch(r"([1-9][0-9]{0,8})/([1-9][0-9]{0,4})?([a-z]+)", text.replace(" ", "").lower())
        if not match or match[3] not in _PERIODS:
            raise ConfigError(f"{variable} is {text!r}. Write it like 30/s, 20/min or 5/10s, or as none.")
        return Rate(int(match[1]), int(match[2] or 1) * _PERIODS[match[3]])

    @property
    def interval_ms(self) -> float:
        return MARGIN * 1000 * self.seconds / self.count


@dataclass(frozen=True)
class Rates:
    chat: Rate | None = Rate(1, 1)
    group: Rate | None = Rate(20, 60)
    broadcast: Rate | None = Rate(30, 1)
    overall: Rate | None = None

    def gates(self) -> dict[str, dict[str, float]]:
        """As shared/pacing.lua takes them."""
        gates: dict[str, dict[str, float]] = {}
        if chat := self.chat:
            gates["chat"] = {
                "interval": chat.interval_ms,
                "slack": max((CHAT_BURST - 1) * chat.interval_ms, SLACK),
            }
        if group := self.group:
            gates["group"] = {"count": group.count, "period": MARGIN * 1000 * group.seconds}
        for name, rate in (("broadcast", self.broadcast), ("global", self.overall)):
            if rate:
                gates[name] = {"interval": rate.interval_ms, "slack": SLACK}
        return gates


class Start(TypedDict, total=False):
    """See shared/start.lua."""

    p: Required[str]
    id: Required[bytes]
    marks: Required[bytes]
    n: Required[str]
    method: Required[str]
    chat: Required[str]
    cost: Required[int]
    passed: Required[int]
    expires: int
    follow: bool
    broadcast: bytes


class Marking(TypedDict, total=False):
    """See shared/mark.lua."""

    p: Required[str]
    id: Required[bytes]
    marks: Required[bytes]
    out: Required[dict[bytes, bytes]]
    last: bool
    n: str
    status: str
    method: str
    detail: str
    result: bytes
    doubt: bool
    blobs: list[str]
    dead: bytes
    chat: str
    pause: int
    counted: bool
    moved: str


class Marks:
    """Each method gives the reply of the Lua of its name, once Redis has answered."""

    def __init__(self, member: Member, rates: Rates, in_flight: Callable[[], int] | None = None) -> None:
        self._store = member.store
        self._dispatch = member.batcher("belt/dispatch", in_flight, rates=rates.gates())
        self._reserve = member.batcher("belt/permits", rates=rates.gates())
        # Two seconds' worth keeps the rate up between feeds, with a few chats stuck in the window.
        self._window = (
            min(max(int(2000 / rates.broadcast.interval_ms), 100), 1000) if rates.broadcast else 1000
        )

    def start(self, start: Start) -> Awaitable[list[Any]]:
        return self._dispatch.submit(start)

    def reserve(self, gate: str, chat: str, tickets: list[tuple[int, bytes | bool]]) -> Awaitable[list[int]]:
        return self._reserve.submit({"gate": gate, "chat": chat, "tickets": tickets})

    def mark(self, marking: Marking) -> Awaitable[bytes]:
        return self._dispatch.submit(marking, len(marking.get("result", b"")) + len(marking.get("dead", b"")))

    async def feed(self) -> bool:
        """Top the broadcasts up. Gives whether any is under way."""

        async def attempt() -> bool:
            try:
                return bool(await self._store.run("belt/broadcasts_feed", {"window": self._window}))
            except Full:
                return False

        return await self._store.persist(attempt)
