"""Mark an effect started before its call, and with its verdict after it."""

from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Any

import msgspec

from tgbelt_core.belt.permits import Gate, Rates
from tgbelt_core.consumer.membership import Member
from tgbelt_core.effects import StoredEffect
from tgbelt_core.entries import Denial, OutputEntry
from tgbelt_core.telegram.verdicts import QUEUED, Verdict


class Start(msgspec.Struct, gc=False):
    effect: StoredEffect
    scope: str
    # How many it counts as against message limits.
    messages: int
    gates_passed: int
    # By Redis's clock, in ms.
    expires: int | None
    follows_migration: bool


class Started(msgspec.Struct, gc=False):
    # How often its answer has been lost so far.
    doubts: int
    # An earlier try was started and has no verdict: its dispatcher died.
    interrupted: bool


class NoPermit(msgspec.Struct):
    gate: Gate
    # How many gates are behind it once this one lets it through.
    gates_passed: int


class Moved(msgspec.Struct):
    """Its group has become this supergroup."""

    chat: str


class NotStarted(Enum):
    PAUSED = b"paused"
    SETTLED = b"settled"  # by an earlier holder
    EXPIRED = b"expired"
    CANCELLED = b"cancelled"  # with its broadcast


Starting = Started | NoPermit | Moved | NotStarted | Denial


class Settlement(msgspec.Struct, gc=False):
    effect: StoredEffect
    verdict: Verdict
    # Telegram's words, on one line, and its JSON.
    detail: str = ""
    result: bytes = b""
    # Whether the output ends with this.
    last: bool = False
    in_doubt: bool = False
    # Effects as JSON, to keep as a dead letter.
    dead: bytes | None = None
    # What Telegram said of `scope`: a pause in seconds, perhaps for messages, or a group's new id.
    scope: str = ""
    pause: float | None = None
    counted: bool = False
    moved_to: int | None = None


class Dispatch:
    """`in_flight` tells how many calls are about to be settled."""

    def __init__(self, member: Member, rates: Rates, in_flight: Callable[[], int] | None = None) -> None:
        self._batcher = member.batcher("belt/dispatch", in_flight, rates=rates.for_lua())

    def start(self, partition: int, output: OutputEntry, start: Start) -> Awaitable[Starting]:
        op: dict[str, Any] = {
            "p": str(partition),
            "id": output.id,
            "owner": output.marks_owner,
            "n": str(start.effect.n),
            "method": start.effect.method,
            "chat": start.scope,
            "cost": start.messages,
            "passed": start.gates_passed,
        }
        if start.expires is not None:
            op["expires"] = start.expires
        if start.follows_migration:
            op["follow"] = True
        if broadcast := output.broadcast:
            op["broadcast"] = broadcast
        return self._batcher.submit(op, _read_start)

    def settle(self, partition: int, output: OutputEntry, settlement: Settlement) -> Awaitable[Denial | None]:
        effect, result = settlement.effect, settlement.result if output.has_waiter else b""
        op: dict[str, Any] = {
            "p": str(partition),
            "id": output.id,
            "owner": output.marks_owner,
            "out": output.fields,
            "last": settlement.last,
            "n": str(effect.n),
            "method": effect.method,
            "status": "queued" if settlement.verdict in QUEUED else settlement.verdict,
            "detail": settlement.detail,
            "result": result,
        }
        if effect.files:
            op["blobs"] = [file.blob for file in effect.files]
        if settlement.in_doubt:
            op["doubt"] = True
        if settlement.dead is not None:
            op["dead"] = settlement.dead
        if settlement.pause:
            op.update(chat=settlement.scope, pause=int(1000 * settlement.pause), counted=settlement.counted)
        if settlement.moved_to:
            op.update(chat=settlement.scope, moved=str(settlement.moved_to))
        return self._batcher.submit(op, _read_settle, len(result) + len(settlement.dead or b""))

    def finish(self, partition: int, output: OutputEntry) -> Awaitable[Denial | None]:
        """End an output that has no effect left to send."""
        op = {
            "p": str(partition),
            "id": output.id,
            "owner": output.marks_owner,
            "out": output.fields,
            "last": True,
        }
        return self._batcher.submit(op, _read_settle)


def _read_start(op: object, reply: list[Any]) -> Starting:
    match reply:
        case b"go", doubts:
            return Started(doubts, False)
        case b"doubt", doubts:
            return Started(doubts, True)
        case b"wait", gate, passed:
            return NoPermit(Gate(gate.decode()), passed)
        case b"moved", chat:
            return Moved(chat.decode())
        case [b"lost" | b"gone" as denial]:
            return Denial(denial.decode())
    return NotStarted(reply[0])


def _read_settle(op: object, reply: list[bytes]) -> Denial | None:
    (status,) = reply
    return None if status == b"marked" else Denial(status.decode())
