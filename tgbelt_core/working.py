"""Which entry the running task is working on: for whatever it logs, and for a client that a handler uses."""

from contextvars import ContextVar

import msgspec


class Work(msgspec.Struct, gc=False):
    update_id: str
    lane: str
    # Tasks that a handler starts inherit its work, and may outlive it.
    in_handler: bool = False


WORKING_ON: ContextVar[Work | None] = ContextVar("tgbelt_working_on", default=None)


def in_handler() -> bool:
    work = WORKING_ON.get()
    return work is not None and work.in_handler
