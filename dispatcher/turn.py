"""The dispatcher's turn: one try of one effect.

An effect is marked started before its call and gets its verdict after, so a started mark that a turn
finds is a call in doubt. Whatever has to wait is parked, and so can be handed over at once.
"""

import random
import time

from dispatcher.health import Health
from dispatcher.job import Job, QueuedOutput
from dispatcher.pacing import Pacing, Ticket
from dispatcher.request import Request
from dispatcher.sending import Sender
from dispatcher.settling import settlement_of, unreadable
from tgbelt_core import metrics
from tgbelt_core.belt.dispatch import Dispatch, Moved, NoPermit, NotStarted, Start, Started
from tgbelt_core.belt.permits import Permits, Rates
from tgbelt_core.consumer.consumer import Consumer, after
from tgbelt_core.consumer.lanes import Lane, Next, Pool
from tgbelt_core.entries import OutputEntry
from tgbelt_core.telegram.answers import LOST, NOT_ASKED, Answer
from tgbelt_core.telegram.bot_api import BotApi
from tgbelt_core.telegram.methods import DOWNLOAD
from tgbelt_core.telegram.verdicts import QUEUED, Verdict, judge, rule_out

ANSWER_CALLS = 32
FILE_CALLS = 4
# An effect is given up only if it fails this often while calls like it succeed; an outage costs it nothing.
STRIKES = 10
LONGEST_BACKOFF = 30.0


class Turns:
    def __init__(
        self, consumer: Consumer[OutputEntry, QueuedOutput], api: BotApi, rates: Rates, calls: int
    ) -> None:
        self._consumer = consumer
        self.calls: Pool[QueuedOutput] = Pool(calls)
        self.answers: Pool[QueuedOutput] = Pool(ANSWER_CALLS)
        self.files: Pool[QueuedOutput] = Pool(FILE_CALLS)
        self.health = Health(api, consumer, [self.calls, self.answers, self.files])
        self.pacing = Pacing(Permits(consumer.member, rates), consumer.lanes, self.health.sending)
        self._dispatch = Dispatch(consumer.member, rates, lambda: self.calls.running)
        self._sender = Sender(api, consumer.member)

    async def take(self, lane: Lane[QueuedOutput], job: Job) -> Next:
        try:
            request = Request(job) if job.index < len(job.effects) else None
        except ValueError as error:
            settlement = unreadable(job.output.effects, error)
            return after(await self._dispatch.settle(lane.partition, job.output, settlement))
        if request is None:
            return after(await self._dispatch.finish(lane.partition, job.output))

        pool = self.files if request.effect.files or request.effect.method == DOWNLOAD else lane.home
        if lane.pool is not pool:
            lane.pool = pool
            return Next.AGAIN

        follows = not job.moved_to and request.follows_migration
        start = Start(
            request.effect, request.scope, request.messages, job.gates_passed, request.expires, follows
        )
        match await self._dispatch.start(lane.partition, job.output, start):
            case Started() as started:
                verdict, answer = await self._try(job, request, started)
            case NotStarted.EXPIRED:
                verdict, answer = Verdict.EXPIRED, Answer(NOT_ASKED)
            case NotStarted.CANCELLED:
                verdict, answer = Verdict.CANCELLED, Answer(NOT_ASKED)
            case NoPermit(gate, gates_passed):
                ticket = Ticket(lane, job, request.messages, gates_passed)
                return self.pacing.await_permit(gate, request.scope, ticket)
            case NotStarted.PAUSED:
                return self.pacing.sit_out(request.scope, Ticket(lane, job, request.messages, 0))
            case Moved(chat):
                job.moved_to, job.gates_passed = chat, 0
                return Next.AGAIN
            case NotStarted.SETTLED:
                job.advance()
                return Next.AGAIN
            case denial:
                return after(denial)
        return await self._settle(lane, job, request, verdict, answer)

    async def _try(self, job: Job, request: Request, started: Started) -> tuple[Verdict, Answer]:
        effect, traits = request.effect, request.traits
        if ruled_out := rule_out(traits, effect.withheld):
            return ruled_out
        if started.interrupted:
            answer = Answer(LOST, b"", "its dispatcher stopped during the call")
            return judge(answer, traits, resend=effect.resend), answer

        began = time.monotonic()
        answer = await self._sender.send(request)
        metrics.CALL_SECONDS.observe(time.monotonic() - began)
        verdict = judge(answer, traits, resend=effect.resend, doubted=started.doubts > 0)
        self.health.report(verdict, traits.counted)
        if verdict is Verdict.RESEND or verdict is Verdict.HALT:
            successes = self.health.successes[traits.counted]
            if job.successes_seen is not None and successes > job.successes_seen:
                job.strikes += 1
            job.successes_seen = successes
            if job.strikes >= STRIKES:
                verdict = Verdict.DOUBT if verdict is Verdict.RESEND else Verdict.FAILED
        if verdict is Verdict.MIGRATED:
            can_follow = not job.moved_to and request.follows_migration and request.names_chat_alone
            if not can_follow:
                verdict = Verdict.FAILED
        return verdict, answer

    async def _settle(
        self, lane: Lane[QueuedOutput], job: Job, request: Request, verdict: Verdict, answer: Answer
    ) -> Next:
        settlement = settlement_of(request, verdict, answer, is_last=job.index + 1 == len(job.effects))
        settling = self._dispatch.settle(lane.partition, job.output, settlement)
        # The next effect's start then travels with this mark.
        self._consumer.lanes.make_room(lane)
        denial = await settling
        if denial or settlement.last:
            return after(denial)
        if verdict in QUEUED:
            return self._try_later(lane, job, verdict)
        job.advance()
        # Or the effect after a file would wait behind other lanes' files just to leave their pool.
        lane.pool = lane.home
        return Next.AGAIN

    def _try_later(self, lane: Lane[QueuedOutput], job: Job, verdict: Verdict) -> Next:
        job.gates_passed, job.was_sent = 0, True
        if verdict in (Verdict.WAIT, Verdict.MIGRATED):
            return Next.AGAIN
        backoff = min(0.1 * 2 ** min(job.tries, 10), LONGEST_BACKOFF)
        job.tries += 1
        return self._consumer.park(lane, backoff * random.uniform(0.5, 1))
