"""An output on its way: which of its effects is next, and what has happened to that one so far."""

from tgbelt_core import effects
from tgbelt_core.consumer.lanes import Queued
from tgbelt_core.effects import StoredEffect
from tgbelt_core.entries import OutputEntry


class Job:
    """What a dispatcher remembers between turns. All that matters after a crash is in the marks."""

    __slots__ = (
        "_effects",
        "gates_passed",
        "index",
        "is_loaded",
        "moved_to",
        "output",
        "strikes",
        "successes_seen",
        "tries",
        "was_sent",
    )

    def __init__(self, output: OutputEntry) -> None:
        self.load(output)
        self.index = -1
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
        return self._effects

    def advance(self) -> None:
        self.index += 1
        self.gates_passed = 0
        self.was_sent = False
        self.tries = 0
        # Tries that failed while other calls succeeded, and the dispatcher's count of those at the last try.
        self.strikes = 0
        self.successes_seen: int | None = None
        self.moved_to: str | None = None


class QueuedOutput(Queued):
    __slots__ = ("job",)

    def __init__(self, output: OutputEntry, fresh: bool) -> None:
        super().__init__(output.id, len(output.effects), fresh)
        self.job: Job | None = None
