"""What is asked and told of an input while its handler runs."""

from collections.abc import Awaitable
from typing import Any

from tgbelt_core.consumer.membership import Member
from tgbelt_core.entries import Denial
from tgbelt_core.marks import Marks
from tgbelt_core.redis.store import Store


class Running:
    def __init__(self, member: Member) -> None:
        self._recheck = member.batcher("belt/running_recheck")

    def recheck(self, partition: int, entry_id: str) -> Awaitable[Marks | Denial]:
        return self._recheck.submit((partition, entry_id), _read)


def _read(op: object, reply: Any) -> Marks | Denial:
    return Denial(reply.decode()) if isinstance(reply, bytes) else Marks.read(reply)


async def blame(member: Member, partition: int, entry_id: str, reason: str) -> None:
    """For a thread other than the member's own, whose loop is stuck."""
    async with Store(member.store.settings) as store:
        await store.run("belt/running_blame", member.args(p=partition, id=entry_id, reason=reason))
