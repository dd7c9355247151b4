"""What the simulator was asked to do, indexed so that looking costs nothing in a long run."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from worker_kit.testing.updates import Json


@dataclass(slots=True)
class Call:
    """One request to the Bot API. A download has the method `download` and the parameter `file_path`."""

    method: str
    params: Json
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    """Uploaded content, by the name of its part."""
    filenames: dict[str, str] = field(default_factory=dict, repr=False)
    status: int | None = None
    """None until the answer is decided, and for good if the connection is dropped."""
    description: str | None = None
    warnings: list[str] = field(default_factory=list)
    """What Telegram lets pass in silence though the author cannot have meant it, such as an unknown name."""
    executed: bool = False
    """Whether it took effect, whatever the caller was told."""
    result: Any = field(default=None, repr=False)
    edited: Json | None = field(default=None, repr=False)
    """The ephemeral message as this call left it, since its result is only True."""
    time: float = field(default_factory=monotonic)

    @property
    def chat_id(self) -> int | str | None:
        given = self.params.get("chat_id")
        if given is None or isinstance(given, int):
            return given
        try:
            return int(str(given))
        except ValueError:
            return str(given)


class CallLog:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.in_flight = 0
        self.peak_in_flight = 0
        self._executed: defaultdict[tuple[str, int | str | None], list[Call]] = defaultdict(list)

    def arrive(self, call: Call) -> None:
        self.calls.append(call)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)

    def execute(self, call: Call, result: Any) -> None:
        call.executed, call.result = True, result
        for chat_id in {None, call.chat_id}:
            self._executed[call.method.lower(), chat_id].append(call)

    def executed(self, method: str, chat_id: int | str | None) -> list[Call]:
        """The live list, in order of execution."""
        return self._executed[method.lower(), chat_id]

    def summary(self) -> str:
        counts = Counter(f"{call.method} {call.status}" for call in self.calls)
        latest = "".join(f"\n  {str(call)[:300]}" for call in self.calls[-10:])
        return f"Calls by status: {dict(counts)}. The latest:{latest}" if counts else "No call was made."
