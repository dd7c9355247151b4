"""One input's dealings with Redis, from its begin to its commit."""

import asyncio
import logging
import traceback
from collections.abc import Iterable
from zlib import crc32

from tgbelt_core import effects, metrics
from tgbelt_core.belt import blobs
from tgbelt_core.belt import commit as outcomes
from tgbelt_core.belt.commit import Commit, Outcomes, Part
from tgbelt_core.consumer.consumer import Consumer
from tgbelt_core.consumer.lanes import Lane, Next
from tgbelt_core.consumer.reader import Fields
from worker_kit.errors import StateError
from worker_kit.outcome import state
from worker_kit.outcome.outcome import Effect, Outcome
from worker_kit.runtime.handling import Ending, Handling

log = logging.getLogger("tgbelt")

LOST, GONE = "lost", "gone"


class Run:
    """The port of an outcome on the real belt."""

    def __init__(self, consumer: Consumer, scripts: Outcomes, lane: Lane, fields: Fields) -> None:
        self._consumer = consumer
        self._store = consumer.member.store
        self._scripts = scripts
        self._sending: set[asyncio.Task[None]] = set()
        self._last_in_order: asyncio.Task[None] | None = None
        self.lane = lane
        self.fields = fields
        self.name = fields.get(b"lane", b"").decode(errors="replace")
        self.ids = [lane.queue[0].id]
        self.update_ids = fields.get(b"update_id", b"")
        self.handling: Handling | None = None
        self.rechecked = 0.0
        self.committed = False

    @property
    def key(self) -> str:
        """A dead letter that is retried brings its first key along."""
        key = self.fields.get(b"key") or b"%d-%s" % (self.lane.partition, self.ids[0])
        return key.decode(errors="replace")

    def send(self, effects: list[Effect], *, urgent: bool, progress: bool) -> None:
        task = asyncio.create_task(
            self._send(effects, urgent, progress, None if urgent else self._last_in_order)
        )
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        if not urgent:
            self._last_in_order = task

    async def _send(
        self, leaving: list[Effect], urgent: bool, progress: bool, after: "asyncio.Task[None] | None"
    ) -> None:
        try:
            files = await self._put_files(leaving)
            if after and not after.done():
                await after
            stored = [effect.call.stored for effect in leaving]
            part: Part = {
                "p": str(self.lane.partition),
                "id": self.ids[0],
                "lane": self.name,
                "update_id": self.update_ids,
                "part": "urgent" if urgent else "early",
                "effects": effects.encode(stored),
                "numbers": [(s.n, s.method, e.identity) for s, e in zip(stored, leaving, strict=True)],
                "blobs": files,
                "progress": progress,
            }
            reply = await self._scripts.part(part)
            if reply != b"committed" and self.handling:
                self.handling.stop(reply.decode())
        except Exception as error:
            self._consumer.fail(error)

    async def _put_files(self, leaving: Iterable[Effect]) -> list[str]:
        ids = []
        for effect in leaving:
            for file in effect.call.stored.files:
                # Taken out, so that a long handler does not keep every file that it ever sent.
                await blobs.put(self._store, file.blob, effect.call.uploads.pop(0).data)
                ids.append(file.blob)
        return ids

    def closing(self) -> bool:
        return self._consumer.closed

    async def read_state(self, lane: str) -> bytes:
        return await outcomes.get_state(self._store, lane)

    async def take_file(self, blob: str, size: int) -> bytes:
        return await blobs.pop(self._store, blob, size)

    def abandon(self) -> None:
        for task in self._sending:
            task.cancel()
        if self.handling:
            self.handling.outcome.close()
            self.handling.outcome.abandon()

    def release(self) -> None:
        """Break the cycles, or a backlog's finished runs would pile up until the next full collection."""
        if self.handling and self.committed:
            self.handling.outcome.queued.clear()
        self.handling = None

    async def commit(self, ending: Ending, outcome: Outcome | None = None) -> Next:
        if ending.result in (LOST, GONE):
            # Reading the pending list again sorts out an album of which an operator deleted one item.
            return Next.DONE if ending.result == GONE and len(self.ids) == 1 else Next.LOST
        if self._sending:
            await asyncio.wait(self._sending)
        queued = outcome.queued if outcome else ()
        commit: Commit = {
            "p": str(self.lane.partition),
            "ids": self.ids,
            "lane": self.name,
            "update_id": self.update_ids,
            "kind": self.fields.get(b"kind", b""),
            "handler": self.handling.name if self.handling else "",
            "result": ending.result,
            "effects": effects.encode([effect.call.stored for effect in queued]),
        }
        if files := await self._put_files(queued):
            commit["blobs"] = files
        if ending.states:
            commit["states"] = ending.states
        if outcome and outcome.timers:
            crc = str(crc32(self.name.encode()))
            commit["timers"] = [
                (name, round(timer[0] * 1000), crc, timer[1]) if timer else (name,)
                for name, timer in outcome.timers.items()
            ]
        if ending.error is not None:
            commit["failure"] = _report(ending.error, commit["handler"])
            commit["result"] = f"failed: {type(ending.error).__name__}"

        while (reply := await self._scripts.commit(commit)) == b"conflict":
            try:
                for i, (lane, old, new) in enumerate(commit["states"]):
                    current = await self.read_state(lane)
                    commit["states"][i] = (lane, current, state.rebase(old, new, current))
            except StateError as error:
                return await self.commit(Ending("failed", [], error))
        if reply == b"committed":
            self.committed = True
            metrics.INPUTS[ending.result].inc()
        return Next.LOST if reply == b"lost" else Next.DONE


def _report(error: BaseException, handler: str) -> tuple[str, str]:
    """Log a failure, and give its reason and traceback for the dead letter.

    An exception's own words often quote the user, so only a debug log has them.
    """
    whole = "".join(traceback.format_exception(error))
    about = {"handler": handler, "error": type(error).__name__, "see": "tgbelt dead list"}
    stack = whole if log.isEnabledFor(logging.DEBUG) else "".join(traceback.format_tb(error.__traceback__))
    log.error("handler failed", extra=about | {"stack": stack})
    return traceback.format_exception_only(error)[0].strip()[:1000], whole[-20_000:]
