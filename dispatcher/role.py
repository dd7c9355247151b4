"""The dispatcher's turn: one try of one effect.

An effect is marked started before its call and gets its verdict after, so a started mark that a turn
finds is a call in doubt. Whatever has to wait is parked, and so can be handed over at once.
"""

import logging
import random
import time
from collections.abc import Callable

import anyio
import msgspec

from dispatcher.health import Health
from dispatcher.job import Call, Job
from dispatcher.lines import PAUSE, Lines, Ticket
from dispatcher.sending import Sender
from tgbelt_core import effects, metrics
from tgbelt_core.belt.dispatch import Marking, Marks, Rates, Start
from tgbelt_core.consumer.consumer import Consumer, consume
from tgbelt_core.consumer.lanes import Entry, Lane, Next, Pool
from tgbelt_core.consumer.membership import DISPATCHERS, Member
from tgbelt_core.consumer.reader import Fields
from tgbelt_core.logs import WORKING_ON
from tgbelt_core.redis.store import Store
from tgbelt_core.telegram.bot_api import LOST, Answer, BotApi
from tgbelt_core.telegram.methods import DOWNLOAD
from tgbelt_core.telegram.verdicts import QUEUED, Verdict, judge

log = logging.getLogger("tgbelt")

URGENT_CALLS = 32
FILE_CALLS = 4
# An effect is given up only if it fails this often while calls like it succeed; an outage costs it nothing.
STRIKES = 10
LONGEST_BACKOFF = 30.0
# Between turns, a payload stays in memory only if it is this small and there are this few.
KEEP_BYTES, KEEP_ENTRIES = 2048, 10_000

_ENDINGS = {b"lost": Next.LOST, b"gone": Next.DONE}


async def run(
    store: Store, api: BotApi, rates: Rates, calls: int, stop: anyio.Event, ready: Callable[[Member], None]
) -> None:
    """Dispatch until `stop` is set, with at most `calls` ordinary calls in flight."""
    await store.open(bot_id=api.bot_id)
    await consume(store, DISPATCHERS, lambda consumer: _Dispatcher(consumer, api, rates, calls), stop, ready)


class _Dispatcher:
    def __init__(self, consumer: Consumer, api: BotApi, rates: Rates, calls: int) -> None:
        self._consumer = consumer
        self._calls, self._urgent, self._files = Pool(calls), Pool(URGENT_CALLS), Pool(FILE_CALLS)
        self._marks = Marks(consumer.member, rates, lambda: self._calls.running)
        self._sender = Sender(api, consumer.member)
        self._health = Health(api, consumer, [self._calls, self._urgent, self._files])
        self._lines = Lines(self._marks, consumer.lanes, self._health.sending)

    async def run(self) -> None:
        async with anyio.create_task_group() as self._lines.tasks:
            self._lines.tasks.start_soon(self._health.run)
            while True:
                await anyio.sleep(0.1 if await self._marks.feed() else 1)

    def hear(self, message: Fields) -> None:
        """Dispatchers are rung only to read."""

    def arrive(self, partition: int, entry: Entry, fields: Fields) -> None:
        if fields.get(b"part") == b"urgent":
            self._consumer.add_beside(partition, entry, self._urgent)
        else:
            self._consumer.add(partition, fields.get(b"lane", b""), entry, self._calls)
        if entry.fresh and self._may_keep(entry):
            entry.note = Job(entry.id, fields)

    def _may_keep(self, entry: Entry) -> bool:
        return entry.size <= KEEP_BYTES and self._consumer.lanes.entries <= KEEP_ENTRIES

    async def turn(self, lane: Lane) -> Next:
        entry = lane.queue[0]
        job: Job | None = entry.note
        if job is None or job.effects is None:
            fields = await self._consumer.take(lane.partition, entry)
            if isinstance(fields, Next):
                return fields if fields is Next.DONE else self._consumer.park(lane)
            if job is None:
                job = entry.note = Job(entry.id, fields)
            else:
                job.effects = fields[b"effects"]
        WORKING_ON.set((job.out.get(b"update_id", b""), job.out.get(b"lane", b"")))
        how = await self._step(lane, job)
        # A long outcome is kept however large, or each of its effects would read it all again.
        if how is not Next.DONE and not self._may_keep(entry) and job.index < 16:
            job.effects = None
        return how

    async def _step(self, lane: Lane, job: Job) -> Next:
        marking: Marking = {"p": str(lane.partition), "id": job.id, "marks": job.marks, "out": job.out}
        try:
            queued = job.decoded()
            call = Call(job, queued[job.index]) if job.index < len(queued) else None
        except ValueError as error:
            log.error("unreadable output", extra={"reason": str(error)})
            whole = job.effects if isinstance(job.effects, bytes) else effects.encode(job.effects)
            marking.update(
                {"n": "0", "status": "failed", "method": "output", "detail": f"unreadable: {error}"}
            )
            marking.update({"dead": whole, "result": b""})
            call = None
        if call is None:
            marking["last"] = True
            return _ENDINGS.get(await self._marks.mark(marking), Next.DONE)

        pool = self._files if call.effect.files or call.effect.method == DOWNLOAD else lane.home
        if lane.pool is not pool:
            lane.pool = pool
            return Next.AGAIN

        status, *more = await self._marks.start(_start(lane, job, call))
        if status in (b"go", b"doubt"):
            verdict, answer = await self._try(job, call, in_doubt=status == b"doubt", doubts=more[0])
        elif status in (b"expired", b"cancelled"):
            verdict, answer = Verdict(status.decode()), Answer(0)
        else:
            return self._not_now(lane, job, call, status, more)

        _describe(marking, job, call, verdict, answer)
        marked = self._marks.mark(marking)
        # The next effect's start then travels with this mark.
        self._consumer.lanes.make_room(lane)
        if (reply := await marked) != b"marked":
            return _ENDINGS[reply]
        if verdict in QUEUED:
            return self._try_later(lane, job, verdict)
        job.advance()
        # Or the effect after a file would wait behind other lanes' files just to leave their pool.
        lane.pool = lane.home
        return Next.DONE if marking["last"] else Next.AGAIN

    def _not_now(self, lane: Lane, job: Job, call: Call, status: bytes, more: list[bytes]) -> Next:
        match status:
            case b"wait":
                return self._lines.join(
                    more[0].decode(), call.chat, Ticket(lane, job, call.cost, int(more[1]))
                )
            case b"paused":
                return self._lines.join(PAUSE, call.chat, Ticket(lane, job, call.cost, 0))
            case b"moved":
                job.moved_to, job.passed = more[0].decode(), 0
            case b"settled":
                job.advance()
            case _:
                return _ENDINGS[status]
        return Next.AGAIN

    async def _try(self, job: Job, call: Call, *, in_doubt: bool, doubts: int) -> tuple[Verdict, Answer]:
        effect = call.effect
        if call.traits.reserved:
            return Verdict.SKIPPED, Answer(0, b"", "only the operator may: see `tgbelt webhook`")
        if effect.withheld:
            return Verdict.DOUBT, Answer(0, b"", effect.withheld)
        if in_doubt:
            answer = Answer(LOST, b"", "its dispatcher stopped during the call")
            return judge(answer, call.traits, resend=effect.resend), answer

        began = time.monotonic()
        answer = await self._sender.send(call)
        metrics.CALL_SECONDS.observe(time.monotonic() - began)
        verdict = judge(answer, call.traits, resend=effect.resend, doubted=doubts > 0)
        self._health.report(verdict, call.traits.counted)
        if verdict is Verdict.RESEND or verdict is Verdict.HALT:
            successes = self._health.successes[call.traits.counted]
            job.strikes += 0 <= job.successes < successes
            job.successes = successes
            if job.strikes >= STRIKES:
                verdict = Verdict.DOUBT if verdict is Verdict.RESEND else Verdict.FAILED
        if verdict is Verdict.MIGRATED and (
            job.moved_to or not (call.follows_migration and call.names_chat_alone)
        ):
            verdict = Verdict.FAILED
        return verdict, answer

    def _try_later(self, lane: Lane, job: Job, verdict: Verdict) -> Next:
        job.passed, job.served = 0, True
        if verdict in (Verdict.WAIT, Verdict.MIGRATED):
            return Next.AGAIN
        job.tries += 1
        backoff = min(0.1 * 2 ** min(job.tries - 1, 10), LONGEST_BACKOFF)
        return self._consumer.park(lane, backoff * random.uniform(0.5, 1))


def _start(lane: Lane, job: Job, call: Call) -> Start:
    start: Start = {
        "p": str(lane.partition),
        "id": job.id,
        "marks": job.marks,
        "n": str(call.effect.n),
        "method": call.effect.method,
        "chat": call.chat,
        "cost": call.cost,
        "passed": job.passed,
    }
    if call.expires:
        start["expires"] = call.expires
    if not job.moved_to and call.follows_migration:
        start["follow"] = True
    if b"broadcast" in job.out:
        start["broadcast"] = job.out[b"broadcast"]
    return start


def _describe(marking: Marking, job: Job, call: Call, verdict: Verdict, answer: Answer) -> None:
    """Put a verdict in the words of mark.lua, and count and log it."""
    effect, settled = call.effect, verdict not in QUEUED
    marking["n"], marking["method"] = str(effect.n), effect.method
    marking["status"] = verdict.value if settled else "queued"
    marking["detail"] = " ".join(answer.description.split())
    marking["result"] = answer.body if b"waiter" in job.out else b""
    marking["last"] = settled and job.index + 1 == len(job.decoded())
    (metrics.EFFECTS if settled else metrics.RETRIES)[verdict].inc()
    if effect.files:
        marking["blobs"] = [file.blob for file in effect.files]
    if verdict is Verdict.DONE:
        return

    if verdict in (Verdict.RESEND, Verdict.DOUBT):
        marking["doubt"] = True
        metrics.DOUBTS.inc()
    if answer.status == 429:
        pause = int(1000 * min(max(answer.retry_after or 1, 0.1), 30 * 86400))
        marking.update({"chat": call.chat, "pause": pause, "counted": call.cost > 0})
    if answer.migrate_to and call.names_chat_alone:
        marking.update({"chat": call.chat, "moved": str(answer.migrate_to)})
    unheard = verdict in (Verdict.FAILED, Verdict.DOUBT) and not effect.awaited
    if unheard or (verdict is Verdict.DOUBT and call.traits.spends):
        marking["dead"] = effects.encode([msgspec.structs.replace(effect, n=0, awaited=False, withheld="")])
    routine = verdict in (
        Verdict.ALREADY,
        Verdict.BLOCKED,
        Verdict.EXPIRED,
        Verdict.CANCELLED,
        Verdict.FAILED,
    )
    level = logging.ERROR if "dead" in marking else logging.DEBUG if routine else logging.WARNING
    about = {"method": effect.method, "verdict": verdict.value, "chat": call.chat, "said": marking["detail"]}
    log.log(level, "effect given up" if "dead" in marking else "effect not done", extra=about)
