"""Which input the running task is working on, for whatever it logs."""

from contextvars import ContextVar

# The update id and the lane.
WORKING_ON: ContextVar[tuple[str, str] | None] = ContextVar("tgbelt_working_on", default=None)
