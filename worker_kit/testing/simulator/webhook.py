"""Post updates to a webhook as Telegram does.

Updates are sorted into queues. A queue has one update in flight, and a failing one holds
the rest of its queue; different queues run at once. Updates do not expire here.
"""

import asyncio
import json
import random
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from pathlib import Path

from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import PyreqwestError

from worker_kit.testing.updates import Json

_SHARED_QUEUES = {
    "edited_message": "message",
    "channel_post": "message",
    "edited_channel_post": "message",
    "poll_answer": "poll",
    "shipping_query": "pre_checkout_query",
    "chat_join_request": "chat_member",
    "removed_chat_boost": "chat_boost",
    "edited_business_message": "business_message",
    "deleted_business_messages": "business_message",
}


@dataclass(slots=True)
class _Queue:
    key: tuple[str, object]
    updates: deque[Json] = field(default_factory=deque)
    failures: int = 0


class Caller:
    """Calls one webhook until it is closed. Several URLs stand for the servers behind a proxy."""

    def __init__(
        self,
        urls: Sequence[str],
        secret: str | None,
        *,
        max_connections: int,
        ca_file: str | Path | None,
        backoff_scale: float,
        on_attempt: Callable[[Json, int | None], None],
    ) -> None:
        builder = ClientBuilder().no_proxy().http1_only().follow_redirects(False)
        if ca_file is not None:
            builder = builder.add_root_certificate_pem(Path(ca_file).read_bytes())
        headers = {"Content-Type": "application/json"}
        if secret:
            headers["X-Telegram-Bot-Api-Secret-Token"] = secret
        self._client = builder.default_headers(headers).timeout(timedelta(seconds=60)).build()
        self._urls = urls
        self._cancelled = False
        self._turns = count()
        self._backoff_scale = backoff_scale
        self._on_attempt = on_attempt
        self._queues: dict[tuple[str, object], _Queue] = {}
        self._ready: asyncio.Queue[_Queue] = asyncio.Queue()
        self._connections = [asyncio.create_task(self._serve()) for _ in range(max_connections)]

    def add(self, update: Json) -> None:
        key = _queue_key(update)
        if key not in self._queues:
            self._queues[key] = _Queue(key)
            self._ready.put_nowait(self._queues[key])
        self._queues[key].updates.append(update)

    def cancel(self) -> None:
        self._cancelled = True
        for task in self._connections:
            task.cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.wait(self._connections)
        await self._client.close()

    async def _serve(self) -> None:
        # pyreqwest swallows a cancellation that arrives together with its answer.
        while not self._cancelled:
            queue = await self._ready.get()
            status, retry_after = await self._post(queue.updates[0])
            self._on_attempt(queue.updates[0], status)
            if not accepted(status):
                delay = min(int(retry_after), 3600) if retry_after.isdecimal() else _backoff(queue.failures)
                queue.failures += 1
                loop = asyncio.get_running_loop()
                loop.call_later(delay * self._backoff_scale, self._ready.put_nowait, queue)
                continue
            queue.updates.popleft()
            queue.failures = 0
            if queue.updates:
                self._ready.put_nowait(queue)
            else:
                del self._queues[queue.key]

    async def _post(self, update: Json) -> tuple[int | None, str]:
        body, first = json.dumps(update, separators=(",", ":")).encode(), next(self._turns)
        for turn in range(first, first + len(self._urls)):
            url = self._urls[turn % len(self._urls)]
            try:
                response = await self._client.post(url).body_bytes(body).build().send()
            except PyreqwestError:
                continue
            return response.status, response.get_header("Retry-After") or ""
        return None, ""


def accepted(status: int | None) -> bool:
    return status is not None and 200 <= status < 300


def _backoff(failures: int) -> float:
    return min(2.0 ** min(failures, 7), random.uniform(60, 120)) if failures else 0


def _queue_key(update: Json) -> tuple[str, object]:
    kind = next(name for name in update if name != "update_id")
    family = _SHARED_QUEUES.get(kind, kind)
    match family, update[kind]:
        case "poll", {"poll_id": key} | {"id": key}:
            pass
        case "chat_member", {"new_chat_member": {"user": {"id": key}}} | {"from": {"id": key}}:
            pass
        case _, {"chat": {"id": key}} | {"from": {"id": key}} | {"user": {"id": key}}:
            pass
        case _:
            key = None
    return family, key
