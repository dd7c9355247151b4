"""A reply that grows while its handler writes to it.

A task of its own shows the newest text, one call at a time, so a flood wait skips versions instead of
queueing them. Its messages are known to a rerun by their place and not their text, so a rerun writes
over them rather than sending them again.
"""

import asyncio
from contextlib import suppress
from typing import Any, Self

from worker_kit.errors import TelegramError, result_of
from worker_kit.outcome.outcome import Outcome
from worker_kit.outcome.record import NEVER, ByName

# Telegram's limit, counted in UTF-16 units to be safe.
MAX_TEXT = 4096
# Seconds between versions: what Telegram lets a chat and a group have.
PRIVATE_PACE, GROUP_PACE = 1.0, 3.5

_EDITABLE = ("chat_id", "business_connection_id", "parse_mode", "link_preview_options", "reply_markup")


class Stream:
    def __init__(self, outcome: Outcome, name: str, params: dict[str, Any]) -> None:
        self._outcome = outcome
        self._name = name
        self._params = params
        self._earlier = outcome.record.take(f"{name}.")
        self._chunks: list[str] = []
        # The id of each message, and its text if that is known.
        self._shown: list[tuple[int, str | None]] = []
        self._changed = asyncio.Event()
        self._ending = asyncio.Event()
        self._task: asyncio.Task[None]

    @property
    def text(self) -> str:
        """All that was written. Assign to it to replace that."""
        return "".join(self._chunks)

    @text.setter
    def text(self, text: str) -> None:
        self._chunks.clear()
        self.write(text)

    def write(self, text: str) -> None:
        """Add to the text. Never waits."""
        if not isinstance(text, str):
            raise TypeError(f"A stream takes str, not {type(text).__name__}.")
        self._chunks.append(text)
        self._changed.set()

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._keep_showing())
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        """Waits until the final text has landed, unless the block was left by an exception."""
        if error is not None:
            self._task.cancel()
            return
        self._ending.set()
        self._changed.set()
        await self._outcome.off_the_clock(self._task)

    def _adopt(self) -> None:
        """Take over the messages that earlier runs sent and did not delete."""
        for mark in self._earlier.values():
            # What an earlier run was refused says nothing about this run's text.
            with suppress(TelegramError):
                if mark.method == "sendMessage":
                    message_id = result_of(mark)["message_id"]
                    if f"{self._deletion(message_id)}:1" not in self._earlier:
                        self._shown.append((message_id, None))

    def _deletion(self, message_id: int) -> str:
        return f"{self._name}.deleted.{message_id}"

    async def _keep_showing(self) -> None:
        self._adopt()
        pace = GROUP_PACE if str(self._params["chat_id"]).startswith(("-", "@")) else PRIVATE_PACE
        while True:
            await self._changed.wait()
            if self._ending.is_set():
                return await self._show(final=True)
            self._changed.clear()
            blank = not self.text.strip()
            # Half-written markup is refused, and may be whole by the next version.
            with suppress(TelegramError):
                await self._show()
            # A refusal is paced too. Only a blank start is not, so that the first words come at once.
            if self._shown or not blank:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._ending.wait(), pace)

    async def _show(self, *, final: bool = False) -> None:
        pages = _pages(self.text)
        editable = {name: self._params[name] for name in _EDITABLE if name in self._params}
        for index, page in enumerate(pages):
            if index == len(self._shown):
                send = self._outcome.add(
                    "sendMessage", self._params | {"text": page}, identity=ByName(f"{self._name}.{index}")
                )
                sent = await send.result()
                self._shown.append((sent["message_id"], page))
            message_id, shown = self._shown[index]
            if shown != page:
                edit = editable | {"message_id": message_id, "text": page}
                await self._outcome.add("editMessageText", edit, identity=NEVER).result()
                self._shown[index] = (message_id, page)
        # An earlier run's messages stay until the end, since the text may yet grow into them.
        while len(self._shown) > max(len(pages), 1) and (final or self._shown[-1][1] is not None):
            message_id, _ = self._shown.pop()
            spare = {"chat_id": self._params["chat_id"], "message_id": message_id}
            await self._outcome.add(
                "deleteMessage", spare, identity=ByName(self._deletion(message_id))
            ).result()


def _pages(text: str) -> list[str]:
    """Cut at a line or a word where there is one. A full page never changes as the text grows."""
    pages, start = [], 0
    while start < len(text):
        units = text[start : start + MAX_TEXT].encode("utf-16-le", errors="replace")[: 2 * MAX_TEXT]
        page = units.decode("utf-16-le", errors="ignore")
        if start + len(page) < len(text):
            cut = page.rfind("\n", len(page) // 2) + 1 or page.rfind(" ", len(page) // 2) + 1
            page = page[: cut or None]
        start += len(page)
        if page.strip():
            pages.append(page.strip())
    return pages
