"""Commit an input's outcome, or an early part of it."""

from collections.abc import Awaitable, Mapping, Sequence
from enum import Enum
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from tgbelt_core import effects
from tgbelt_core.belt.state import StateChange
from tgbelt_core.belt.timers import Timer
from tgbelt_core.consumer.membership import Member
from tgbelt_core.effects import StoredEffect
from tgbelt_core.entries import Denial, InputEntry, lane_hash

_id, _update_id = attrgetter("id"), attrgetter("update_id")


class Failure(NamedTuple):
    """What makes an input a dead letter."""

    reason: str
    traceback: str


class Commit(msgspec.Struct, gc=False):
    handler: str
    result: str
    effects: Sequence[StoredEffect] = ()
    states: Sequence[StateChange] = ()
    # By name. None cancels.
    timers: Mapping[str, Timer | None] = {}
    failure: Failure | None = None


class Part(msgspec.Struct, gc=False):
    effects: Sequence[StoredEffect]
    # One for each effect; see worker_kit/outcome/record.py.
    identities: Sequence[str]
    overtakes: bool
    # Whether this run has got further than any before it.
    progress: bool


class Committed(Enum):
    YES = b"committed"
    CONFLICT = b"conflict"  # someone else has changed a state since it was read; nothing was written


class Committer:
    """`inputs` is one entry, or the items of an album. Its files must be in Redis already."""

    def __init__(self, member: Member) -> None:
        self._part = member.batcher("belt/commit_part")
        self._commit = member.batcher("belt/commit")

    def part(self, partition: int, inputs: list[InputEntry], part: Part) -> Awaitable[Committed | Denial]:
        op = _op(partition, inputs, part.effects)
        op["id"] = inputs[0].id
        op["part"] = "urgent" if part.overtakes else "early"
        op["progress"] = part.progress
        named = zip(part.effects, part.identities, strict=True)
        op["numbers"] = [(effect.n, effect.method, identity) for effect, identity in named]
        return self._part.submit(op, _read, len(op["effects"]))

    def commit(
        self, partition: int, inputs: list[InputEntry], commit: Commit
    ) -> Awaitable[Committed | Denial]:
        op = _op(partition, inputs, commit.effects)
        op["ids"] = list(map(_id, inputs))
        op["kind"] = inputs[0].kind
        op["handler"] = commit.handler
        op["result"] = commit.result
        size = len(op["effects"])
        if commit.states:
            op["states"] = commit.states
            size += sum(len(change.old) + len(change.new) for change in commit.states)
        if commit.timers:
            op["timers"] = [_timer(name, timer) for name, timer in commit.timers.items()]
            op["lane_hash"] = str(lane_hash(inputs[0].lane))
        if commit.failure:
            op["failure"] = commit.failure
        return self._commit.submit(op, _read, size)


def _op(partition: int, inputs: list[InputEntry], stored: Sequence[StoredEffect]) -> dict[str, Any]:
    op: dict[str, Any] = {
        "p": str(partition),
        "lane": inputs[0].lane,
        "update_id": " ".join(map(_update_id, inputs)),
        "effects": effects.encode(stored),
    }
    for effect in stored:
        for file in effect.files:
            op.setdefault("blobs", []).append(file.blob)
    return op


def _timer(name: str, timer: Timer | None) -> tuple[Any, ...]:
    return (name, round(timer.after * 1000), timer.payload) if timer else (name,)


_REPLIES: dict[bytes, Committed | Denial] = {
    **{each.value: each for each in Committed},
    **{each.encode(): each for each in Denial},
}


def _read(op: object, reply: bytes) -> Committed | Denial:
    return _REPLIES[reply]
