"""Stop sending while Telegram is down or refuses the token, and start again gently.

Telegram is tested with getMe, never with someone's message: a message would be in doubt after each test.
"""

import asyncio
import logging
from functools import partial

import anyio
import msgspec

from dispatcher.job import QueuedOutput
from tgbelt_core import metrics
from tgbelt_core.consumer.consumer import Consumer
from tgbelt_core.consumer.lanes import Pool
from tgbelt_core.entries import OutputEntry
from tgbelt_core.telegram.answers import Answer
from tgbelt_core.telegram.bot_api import BotApi
from tgbelt_core.telegram.methods import traits_of
from tgbelt_core.telegram.verdicts import Verdict, judge

log = logging.getLogger("tgbelt")

SUSPICIOUS_STREAK = 3
LONGEST_PROBE_DELAY = 3.0
RAMP_SECONDS = 0.5


class Health:
    def __init__(
        self, api: BotApi, consumer: Consumer[OutputEntry, QueuedOutput], pools: list[Pool[QueuedOutput]]
    ) -> None:
        self._api = api
        self._consumer = consumer
        self._limits = {pool: pool.limit for pool in pools}
        self._streak = 0
        self._suspect = asyncio.Event()
        self.sending = asyncio.Event()
        self.sending.set()
        # By whether the call was a message: Telegram can be down for those alone.
        self.successes = {False: 0, True: 0}
        consumer.member.about["halted"] = ""

    def report(self, verdict: Verdict, counted: bool) -> None:
        if verdict in (Verdict.RETRY, Verdict.RESEND, Verdict.DOUBT, Verdict.HALT):
            self._streak += 1
            # Only getMe halts: a proxy may refuse one call for what it holds, and let the others pass.
            if verdict is Verdict.HALT or self._streak >= SUSPICIOUS_STREAK:
                self._suspect.set()
        else:
            self._streak = 0
            if verdict is Verdict.DONE:
                self.successes[counted] += 1

    async def run(self) -> None:
        known = False
        while True:
            answer = await self._probe()
            self._suspect.clear()
            if answer.status == 200 and not known:
                known = True
                await self._store_username(answer)
            if not self.sending.is_set():
                await self._resume()
            # Commands addressed to the bot by name wait for its username.
            with anyio.move_on_after(None if known else LONGEST_PROBE_DELAY):
                await self._suspect.wait()

    async def _probe(self) -> Answer:
        """Returns once Telegram is there, having halted the sending if it was not."""
        delay = 0.1
        while True:
            answer = await self._api.call("getMe", timeout=15)
            verdict = judge(answer, traits_of("getMe", {}))
            if verdict not in (Verdict.RETRY, Verdict.RESEND, Verdict.HALT):
                return answer
            if answer.status == 401:
                store = self._consumer.member.store
                await store.persist(partial(store.unbind, self._api.bot_id))
            self._halt(verdict, answer)
            await anyio.sleep(delay)
            delay = min(2 * delay, LONGEST_PROBE_DELAY)

    async def _store_username(self, answer: Answer) -> None:
        me = msgspec.json.decode(answer.body)
        username = str(me.get("username", "")) if isinstance(me, dict) else ""
        store = self._consumer.member.store
        await store.persist(partial(store.open, bot_id=self._api.bot_id, username=username))

    def _halt(self, verdict: Verdict, answer: Answer) -> None:
        reason = f"Telegram cannot be reached ({answer.description})"
        if verdict is Verdict.HALT:
            reason = (
                f"Telegram said {answer.status} {answer.description}: check TGBELT_TOKEN and TGBELT_API_URL"
            )
        if reason != self._consumer.member.about["halted"]:
            log.error("sending halted", extra={"reason": reason})
        self._consumer.member.about["halted"] = reason
        metrics.HALTED.set(1)
        self.sending.clear()
        for pool in self._limits:
            pool.limit = 0

    async def _resume(self) -> None:
        log.info("sending resumed")
        self._consumer.member.about["halted"] = ""
        metrics.HALTED.set(0)
        self._streak = 0
        self.sending.set()
        allowed = 4
        while self.sending.is_set():
            for pool, limit in self._limits.items():
                pool.limit = min(limit, allowed)
                self._consumer.lanes.fill(pool)
            if allowed >= max(self._limits.values()):
                return
            allowed *= 2
            await anyio.sleep(RAMP_SECONDS)
