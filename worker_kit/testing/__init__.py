"""Tools for testing a bot without Telegram."""

from typing import TYPE_CHECKING

from worker_kit.testing.bot import AsyncTestBot, TestBot
from worker_kit.testing.faults import BadGateway, Drop, Fault, Flood, Hold, Refusal, Slow
from worker_kit.testing.limits import Limits
from worker_kit.testing.record import Call

if TYPE_CHECKING:
    from worker_kit.testing.simulator import Simulator

__all__ = [
    "AsyncTestBot",
    "BadGateway",
    "Call",
    "Drop",
    "Fault",
    "Flood",
    "Hold",
    "Limits",
    "Refusal",
    "Simulator",
    "Slow",
    "TestBot",
]


def __getattr__(name: str) -> object:
    # The simulator brings an HTTP server and client, which unit tests should not pay for.
    if name == "Simulator":
        from worker_kit.testing.simulator import Simulator

        return Simulator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
