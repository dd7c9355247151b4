"""What can go wrong with a call. Pass one to `Simulator.fail`."""

import asyncio
from dataclasses import dataclass, field

from worker_kit.testing.updates import Json


class Refusal(Exception):
    """An error answer. With `executed`, the call takes effect all the same, as behind some 500s."""

    def __init__(
        self, status: int, description: str, parameters: Json | None = None, *, executed: bool = False
    ) -> None:
        super().__init__(description)
        self.status = status
        self.description = description
        self.parameters = parameters
        self.executed = executed


class Flood(Refusal):
    """A 429 that asks for a pause."""

    def __init__(self, retry_after: int) -> None:
        super().__init__(429, f"Too Many Requests: retry after {retry_after}", {"retry_after": retry_after})


@dataclass
class BadGateway:
    """The front proxy's HTML 502, which does not tell whether the call was executed."""

    executed: bool = False


@dataclass
class Drop:
    """Read the whole call, then close the connection with no answer."""

    executed: bool = True


@dataclass
class Slow:
    """Execute the call at once, and answer after `seconds`."""

    seconds: float


@dataclass
class Hold:
    """Keep the answer back until `release()`. With `executed=False` the execution waits as well."""

    executed: bool = True
    reached: asyncio.Event = field(default_factory=asyncio.Event, init=False)
    _released: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    def release(self) -> None:
        self._released.set()

    async def keep(self) -> None:
        self.reached.set()
        await self._released.wait()


Fault = Refusal | BadGateway | Drop | Slow | Hold


def bad_request(reason: str) -> Refusal:
    # Telegram lowers the first letter, unless the reason is a code such as BUTTON_DATA_INVALID.
    if not reason[:2].isupper():
        reason = reason[:1].lower() + reason[1:]
    return Refusal(400, f"Bad Request: {reason}")


@dataclass
class _Rule:
    fault: Fault
    method: str | None
    chat_id: int | str | None
    times: int | None


class Faults:
    """The faults that are waiting for a call; the oldest that matches is used."""

    def __init__(self) -> None:
        self._rules: list[_Rule] = []

    def add(self, fault: Fault, method: str | None, chat_id: int | str | None, times: int | None) -> None:
        if times != 0:
            self._rules.append(_Rule(fault, method and method.lower(), chat_id, times))

    def clear(self) -> None:
        self._rules.clear()

    def take(self, method: str, chat_id: int | str | None) -> Fault | None:
        for index, rule in enumerate(self._rules):
            if rule.method in (None, method.lower()) and rule.chat_id in (None, chat_id):
                if rule.times == 1:
                    del self._rules[index]
                elif rule.times is not None:
                    rule.times -= 1
                return rule.fault
        return None
