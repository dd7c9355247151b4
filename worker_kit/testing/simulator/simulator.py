"""A Telegram on this machine: its Bot API over real HTTP, its users, and its faults."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

from worker_kit.testing import updates
from worker_kit.testing.model.api import Api
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import number
from worker_kit.testing.model.faults import Fault
from worker_kit.testing.model.limits import Limits
from worker_kit.testing.scene import Scene
from worker_kit.testing.simulator.delivery import Delivery
from worker_kit.testing.simulator.server import Server
from worker_kit.testing.updates import Json
from worker_kit.testing.waiting import TIMEOUT, Changes

T = TypeVar("T")


class Simulator(Scene):
    """Use as `async with Simulator() as telegram`, and give the bot `telegram.url` and `telegram.token`.

    It runs in the caller's asyncio loop. `backoff_scale` multiplies the pauses between tries of
    a failing webhook, Retry-After included; at 1 they are as long as Telegram's.
    """

    def __init__(self, limits: Limits | None = None, *, backoff_scale: float = 0.02) -> None:
        self.bot = updates.bot()
        self.token = f"{updates.BOT_ID}:simulated-token-that-opens-nothing"
        self._changes = Changes()
        self._query_ids = count(1)
        self._api = Api(limits or Limits())
        self._delivery = Delivery(self._changes, backoff_scale)
        self._server = Server(self.token, self._api, self._delivery, self._changes)
        self.url = f"http://127.0.0.1:{self._server.listener.port}"

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._server.listener.close()
        await self._delivery.close()

    # What users do. Each returns its update at once; delivery goes on in the background.

    def write(self, user: int, text: str | None = None, chat: int | None = None, **fields: Any) -> Json:
        """Send a message, by default in the user's private chat. `fields` are added to the message."""
        message = self._api.users.write(user, chat or user, text, fields)
        return self._delivery.add("message", message)

    def edit(self, user: int, message: Json, text: str) -> Json:
        """Change the text or caption of one of the user's own messages."""
        return self._delivery.add("edited_message", self._api.users.edit(user, message, text))

    def join(self, user: int, chat: int) -> list[Json]:
        """Give the `chat_member` update and the service message. Raises ValueError for a banned user."""
        return [self._delivery.add(*each) for each in self._api.users.move(user, chat, inside=True)]

    def leave(self, user: int, chat: int) -> list[Json]:
        """Like `join`, it gives nothing if nothing changes."""
        return [self._delivery.add(*each) for each in self._api.users.move(user, chat, inside=False)]

    def press(self, user: int, data: str, message: Json | None = None, chat: int | None = None) -> Json:
        """Press a button under `message`, by default the chat's latest message that has this button."""
        message = message or self._api.chats.with_button(chat or user, user, data)
        return self.push("callback_query", updates.press(str(next(self._query_ids)), user, data, message))

    def push(self, kind: str, payload: Json) -> Json:
        """Send an update of any kind. One that `allowed_updates` leaves out has the id 0 and is dropped."""
        self._api.users.notice(kind, payload)
        self._api.open_query(kind, payload)
        return self._delivery.add(kind, payload)

    def set_webhook(
        self,
        url: str | Sequence[str],
        secret: str | None = None,
        *,
        max_connections: int = 40,
        allowed_updates: Sequence[str] | None = None,
        ca_file: str | Path | None = None,
    ) -> None:
        """Deliver to this loopback URL. Several take turns, as behind a proxy; `[]` removes the webhook."""
        self._delivery.allow(allowed_updates)
        self._delivery.point([url] if isinstance(url, str) else list(url), secret, max_connections, ca_file)

    # What goes wrong.

    @property
    def limits(self) -> Limits:
        return self._api.limits

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self._api.limits = limits

    @property
    def latency(self) -> float:
        """Seconds added to each call, half before it is executed and half after."""
        return self._server.latency

    @latency.setter
    def latency(self, seconds: float) -> None:
        self._server.latency = seconds

    def fail(
        self, fault: Fault, method: str | None = None, chat_id: int | str | None = None, times: int | None = 1
    ) -> None:
        """Apply a fault to the next `times` calls that match; with None, until `heal()`."""
        self._server.faults.add(fault, method, chat_id, times)

    def heal(self) -> None:
        """Forget the faults that have not struck yet, and accept a revoked token again."""
        self._server.faults.clear()
        self._server.token = self.token

    async def stop(self) -> None:
        """Break the Bot API's connections and refuse new ones. The webhook is still called."""
        await self._server.listener.stop()

    async def start(self) -> None:
        """Listen again, on the same port."""
        await self._server.listener.start()

    def block(self, user: int) -> None:
        self._api.chats.blocked.add(user)

    def migrate(self, old: int, new: int) -> None:
        """Make a group a supergroup: calls to the old id are refused with the new one."""
        self._api.chats.migrated[old] = new

    def revoke(self) -> None:
        """Answer every call with 401."""
        self._server.token = None

    def expire(self, update: Json) -> None:
        """Make it too late to answer this query."""
        for kind, payload in update.items():
            self._api.open_query(kind, payload, seconds=0)

    # What happened.

    @property
    def calls(self) -> list[Call]:
        """Every request, in order of arrival."""
        return self._server.log.calls

    @property
    def in_flight(self) -> int:
        return self._server.log.in_flight

    @property
    def peak_in_flight(self) -> int:
        return self._server.log.peak_in_flight

    @property
    def pending(self) -> int:
        """How many updates the bot has yet to confirm."""
        return len(self._delivery.pending)

    @property
    def webhook_statuses(self) -> Counter[int | None]:
        """How often the webhook gave each status; None stands for no answer."""
        return self._delivery.statuses

    def executed(self, method: str = "sendMessage", chat_id: int | str | None = None) -> list[Call]:
        """The calls that took effect, in the order in which they did."""
        return list(self._server.log.executed(method, chat_id))

    def texts(self, chat_id: int | str) -> list[str]:
        """The texts sent to a chat with sendMessage, in order, whatever became of them later."""
        return [call.params["text"] for call in self.executed("sendMessage", chat_id)]

    def messages(self, chat_id: int | str) -> list[Json]:
        """The chat as it looks now, with users' messages, after edits and deletions."""
        return list(self._api.chats.messages[number(chat_id)].values())

    async def until(self, predicate: Callable[[], T], *, timeout: float | None = TIMEOUT) -> T:
        """Return the predicate's first true value. It is tried whenever a call or an update moves."""
        return await self._changes.until(predicate, timeout, lambda: f"a condition. {self._seen()}")

    async def wait_for(
        self,
        count: int,
        method: str = "sendMessage",
        chat_id: int | str | None = None,
        *,
        timeout: float | None = TIMEOUT,
    ) -> list[Call]:
        """Wait until at least `count` such calls have been executed, and return the first `count`."""
        calls = self._server.log.executed(method, chat_id)
        wanted = f"{count} {method}" + ("" if chat_id is None else f" to {chat_id}")
        await self._changes.until(
            lambda: len(calls) >= count, timeout, lambda: f"{wanted}, and saw {len(calls)}. {self._seen()}"
        )
        return calls[:count]

    async def delivered(self, *, timeout: float | None = TIMEOUT) -> None:
        """Wait until every update has had its 2xx, or was confirmed through getUpdates."""
        await self._changes.until(lambda: not self.pending, timeout, lambda: f"delivery. {self._seen()}")

    def _seen(self) -> str:
        answers = f"its answers were {dict(self.webhook_statuses)}"
        webhook = f"The webhook is set, and {answers}" if self._delivery.urls else "No webhook is set"
        return f"Updates pending: {self.pending}. {webhook}. {self._server.log.summary()}"
