"""An output on its way: which of its effects is next, and what has happened to that one so far."""

import re

from dispatcher.line import Rank
from tgbelt_core import effects
from tgbelt_core.consumer.lanes import Queued
from tgbelt_core.effects import StoredEffect
from tgbelt_core.entries import OutputEntry, id_time

_CHAT = re.compile(rb'"chat_id":"?([-@\w]{1,64})')


class Job:
    """What a dispatcher remembers between turns. All that matters after a crash is in the marks."""

    __slots__ = (
        "_effects",
        "doubts_cleared",
        "gates_passed",
        "index",
        "is_loaded",
        "is_too_late",
        "left",
        "moved_to",
        "output",
        "strikes",
        "tries",
        "was_sent",
    )

    def __init__(self, output: OutputEntry) -> None:
        self.load(output)
        self.index = -1
        # How many effects are still to be sent, once they have been read.
        self.left = 1
        self.advance()

    def load(self, output: OutputEntry) -> None:
        self.output = output
        self.is_loaded = True
        self._effects: list[StoredEffect] | None = None

    def unload(self) -> None:
        """Leave the effects in Redis alone, until `load`."""
        self.output.effects = b""
        self.is_loaded = False
        self._effects = None

    @property
    def effects(self) -> list[StoredEffect]:
        """Raises ValueError if the entry was not written by tgbelt."""
        if self._effects is None:
            self._effects = effects.of(self.output)
        self.left = len(self._effects) - self.index
        return self._effects

    def advance(self) -> None:
        self.index += 1
        self.gates_passed = 0
        self.was_sent = False
        self.tries = 0
        # Tries that were turned away while Telegram passed its test.
        self.strikes = 0
        # The doubts after which Telegram has passed a test.
        self.doubts_cleared = 0
        # It would expire before it got a permit.
        self.is_too_late = False
        self.moved_to: str | None = None


class QueuedOutput(Queued):
    __slots__ = ("arrived", "job", "rank")

    def __init__(self, output: OutputEntry, fresh: bool) -> None:
        # Its effects are not decoded until their turn. For a share of the calls, the first chat will do.
        chat = _CHAT.search(output.effects)
        super().__init__(output.id, len(output.effects), fresh, chat[1].decode() if chat else output.lane)
        self.job: Job | None = None
        self.arrived = id_time(output.input_id or output.id)
        self.rank = Rank.REPLY
        if not output.update_id:
            self.rank = Rank.BROADCAST if output.broadcast else Rank.OTHER
