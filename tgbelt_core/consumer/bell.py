"""What a member can hear on its bell. Any message wakes its reader; these two also go to its role."""

from typing import NamedTuple

from tgbelt_core.consumer.membership import Member
from tgbelt_core.entries import InputEntry
from tgbelt_core.marks import Mark
from tgbelt_core.redis.batch import ignore
from tgbelt_core.redis.replies import Flat, pairs, text


class Settled(NamedTuple):
    """An effect that left early has its verdict. lua/settle.lua rings this."""

    partition: int
    input_id: str
    n: int
    mark: Mark


class Interrupt(NamedTuple):
    """The partition's new reader has met an input, `by`, that may interrupt one which we still run."""

    partition: int
    input_id: str
    by: InputEntry


Message = Settled | Interrupt


def read(flat: Flat) -> Message | None:
    fields = pairs(flat)
    if fields[b"what"] not in (b"mark", b"interrupt"):
        return None
    partition, input_id = int(fields[b"p"]), text(fields[b"input"])
    if fields[b"what"] == b"mark":
        return Settled(partition, input_id, int(fields[b"n"]), Mark.read(fields[b"mark"], fields[b"result"]))
    return Interrupt(partition, input_id, InputEntry.read(text(fields[b"by"]), flat))


class Ringer:
    def __init__(self, member: Member) -> None:
        self._name = member.name
        self._batcher = member.batcher("consumer/ring")

    async def wake_reader(self) -> None:
        """Have our own reader look at the streams now."""
        await self._batcher.submit((self._name, ["what", "read"]), ignore)

    async def interrupt(self, member: str, message: Interrupt) -> None:
        about = ["what", "interrupt", "p", message.partition, "input", message.input_id, "by", message.by.id]
        await self._batcher.submit((member, [*about, *message.by.flat()]), ignore)
