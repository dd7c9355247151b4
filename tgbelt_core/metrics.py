"""The Prometheus metrics of one process. No label holds an id or a user's text."""

from prometheus_client import Counter, Gauge, Histogram


class _Labelled(dict[str, Counter]):
    """A counter's children by label, because `labels()` costs more than the count."""

    def __init__(self, name: str, documentation: str, label: str, *known: str) -> None:
        self._counter = Counter(name, documentation, [label])
        # A series that starts at zero lets an alert see its first rise.
        super().__init__({value: self._counter.labels(value) for value in known})

    def __missing__(self, value: str) -> Counter:
        return self.setdefault(value, self._counter.labels(value))


_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 60)

UPDATES = _Labelled(
    "tgbelt_updates", "Updates received, by what became of them", "result", "stored", "dead", "unavailable"
)
INPUTS = _Labelled("tgbelt_inputs", "Outcomes committed, by result", "result", "handled", "failed")
HANDLER_SECONDS = Histogram("tgbelt_handler_seconds", "Time in handlers, waits included", buckets=_SECONDS)
EFFECTS = _Labelled("tgbelt_effects", "Effects settled, by mark", "mark", "done", "failed", "blocked")
RETRIES = _Labelled("tgbelt_retries", "Calls to be made again, by cause", "cause", "wait", "retry", "resend")
DOUBTS = Counter("tgbelt_in_doubt", "Calls whose answer was lost")
CALL_SECONDS = Histogram("tgbelt_call_seconds", "Time that Bot API calls took", buckets=_SECONDS)
HALTED = Gauge("tgbelt_sending_halted", "1 while Telegram is down or refuses the token")
EXPULSIONS = Counter("tgbelt_expulsions", "Times that this process was expelled and joined again")
