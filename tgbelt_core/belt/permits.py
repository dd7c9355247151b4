"""The limits on sending, and the permits that dispatchers share through Redis."""

import re
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from tgbelt_core.consumer.membership import Member
from tgbelt_core.errors import ConfigError

_PERIODS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
# Calls reach Telegram less evenly than they leave, so every limit is kept with this much to spare.
MARGIN = 1.05
CHAT_BURST = 3
# How far a timer may run late without costing a fast rate its permits, in ms.
SLACK = 20


class Gate(StrEnum):
    """A limit that a message may have to wait for. lua/pacing.lua has their order."""

    CHAT = "chat"
    GROUP = "group"
    BROADCAST = "broadcast"
    GLOBAL = "global"

    @property
    def is_per_chat(self) -> bool:
        return self in (Gate.CHAT, Gate.GROUP)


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

    def of(self, gate: Gate) -> Rate | None:
        return dict(zip(Gate, (self.chat, self.group, self.broadcast, self.overall), strict=True))[gate]

    def for_lua(self) -> dict[str, dict[str, float]]:
        gates: dict[str, dict[str, float]] = {}
        if chat := self.chat:
            burst = max((CHAT_BURST - 1) * chat.interval_ms, SLACK)
            gates[Gate.CHAT] = {"interval": chat.interval_ms, "slack": burst}
        if group := self.group:
            gates[Gate.GROUP] = {"count": group.count, "period": MARGIN * 1000 * group.seconds}
        for gate, rate in ((Gate.BROADCAST, self.broadcast), (Gate.GLOBAL, self.overall)):
            if rate:
                gates[gate] = {"interval": rate.interval_ms, "slack": SLACK}
        return gates


class Claim(NamedTuple):
    """One effect's wish to pass a gate."""

    messages: int
    broadcast: str = ""
    # Seconds until it expires.
    life: float | None = None


class Permits:
    def __init__(self, member: Member, rates: Rates) -> None:
        self._batcher = member.batcher("belt/permits", rates=rates.for_lua())

    def reserve(self, gate: Gate, chat: str, claims: Sequence[Claim]) -> Awaitable[list[float | None]]:
        """Permits for the first claim and for any others that come due soon: the seconds until each.

        None for a claim that would expire first, and so takes no permit.
        """
        tickets = [
            (claim.messages, claim.broadcast or False, claim.life is not None and 1000 * claim.life)
            for claim in claims
        ]
        return self._batcher.submit({"gate": gate, "chat": chat, "tickets": tickets}, _seconds)

    async def pause_left(self, scope: str) -> float:
        (left,) = await self._batcher.submit({"gate": "pause", "chat": scope}, _seconds)
        return left or 0


def _seconds(op: object, waits: list[int]) -> list[float | None]:
    return [ms / 1000 if ms >= 0 else None for ms in waits]
