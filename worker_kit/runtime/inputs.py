"""An input as it waits in its lane, and as a handler meets it."""

from tgbelt_core.consumer.lanes import Queued, beside
from tgbelt_core.entries import InputEntry
from tgbelt_core.telegram import updates
from tgbelt_core.telegram.updates import Update
from worker_kit.outcome import timers

# Telegram gives these only seconds, so they are handled beside their lane.
DEADLINE_KINDS = ("inline_query", "shipping_query", "pre_checkout_query")


class QueuedInput(Queued):
    __slots__ = ("album",)

    def __init__(self, entry: InputEntry, fresh: bool) -> None:
        super().__init__(entry.id, len(entry.body), fresh)
        # Its media_group_id, if the bot takes albums whole.
        self.album: object = None


def queue_of(entry: InputEntry) -> str:
    """The lane in whose order it is handled."""
    return beside(entry.id) if entry.kind in DEADLINE_KINDS else entry.lane


def parse(entry: InputEntry) -> Update:
    """Raises ValueError."""
    return timers.decode(entry.body) if entry.timer else updates.parse(entry.body)
