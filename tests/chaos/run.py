"""One chaos run: traffic and faults, a drain, and the evidence for the checker."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from redis import RedisError
from redis.asyncio import Redis

from tests.asking import leftovers
from tests.chaos.checker import Evidence, check
from tests.chaos.faults import ROLES, Faults
from tests.chaos.fleet import Fleet
from tests.chaos.servers import DURABLE, SHAPES, ask
from tests.harness import RESEND_AFTER, Belt
from tgbelt_core.redis.replies import pairs
from worker_kit.testing import Simulator

MIX = {"/echo": 60, "/quiet": 12, "/three": 8, "/await": 10, "/timer 0.5": 5, "/sleep 0.3": 5}
# The most that may be unfinished before the users and the faults wait for the belt.
WINDOW = 15_000
# The history keeps 100,000 lines. The newest are left for last, since a failover may take them back.
TAIL_LAG = 50_000
# A belt that finishes nothing for this long is stuck.
STUCK = 45


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    updates: int = 200_000
    faults: int = 300
    redis: str = "single"
    users: int = 2000
    copies: int = 2  # of each role
    every: float = 1.3  # seconds between faults
    lease: float = 2
    stall: float = 10  # seconds that Redis is stalled and that a handler blocks
    outage: float = 0  # seconds of one more outage of Telegram
    only: tuple = ()  # these faults, in this order, over and over
    skip: tuple = ()


@dataclass
class Report:
    figures: dict
    struck: Counter
    violations: list
    # By fault: what shows that it took effect, and was not only tried.
    signs: Counter


async def run(plan, progress=lambda line: None):
    async with Simulator() as telegram, Belt(telegram, redis_args=DURABLE, lease=plan.lease) as belt:
        belt.hurry[RESEND_AFTER] = (0, 1, 5)
        servers = SHAPES[plan.redis](belt)
        async with servers.running(), Fleet(belt) as fleet:
            belt.settings["redis_url"] = servers.url
            await asyncio.gather(*(fleet.add(role) for role in ROLES * plan.copies))
            return await _Run(plan, belt, servers, fleet, progress).play()


class _Run:
    def __init__(self, plan, belt, servers, fleet, progress):
        self.plan, self.belt, self.servers, self.fleet = plan, belt, servers, fleet
        self.telegram, self.progress = belt.telegram, progress
        self.random = Random(plan.seed)
        self.sent, self.written = defaultdict(list), 0
        self.history, self.cursor, self.finished = [], "0-0", 0
        self.struck, self.stuck = Counter(), []
        self.tracks = defaultdict(asyncio.Lock)

    def write(self, text):
        # A few users write far more than the rest, so that lanes have queues.
        user = 1 + int(self.plan.users * self.random.random() ** 1.5)
        self.sent[user].append((self.telegram.write(user, text)["update_id"], text.split()[0]))
        self.written += 1

    async def play(self):
        plan, began = self.plan, time.monotonic()
        # So that calls are in flight whenever a fault strikes.
        self.telegram.latency = 0.02
        self.faults = Faults(plan, self.telegram, self.servers, self.fleet, self.write)
        schedule = self.faults.schedule()
        async with asyncio.TaskGroup() as tasks:
            tail = tasks.create_task(self.keep_tailing())
            strikes = []
            for i, fault in enumerate(schedule):
                await self.catch_up(lambda: self.written - self.finished < WINDOW)
                share = max(plan.updates - self.written, 0) // (len(schedule) - i)
                await self.talk(share // 2, plan.every / 2)
                strikes.append(tasks.create_task(self.strike(fault)))
                await self.talk(share - share // 2, plan.every / 2)
                seconds = time.monotonic() - began
                self.progress(
                    f"{seconds:5.0f} s  {self.written} sent, {self.finished} finished; {fault.name}"
                )
            # No fault strikes an idle belt.
            while not all(strike.done() for strike in strikes):
                await self.talk(10, 0.1)
            await self.talk(max(plan.updates - self.written, 20), 0.2)
            await self.catch_up(lambda: not self.telegram.pending)
            await self.belt.redis.aclose()
            self.belt.redis = Redis.from_url((await self.servers.primary()).url, decode_responses=True)
            await self.catch_up(self.drained)
            tail.cancel()
        return await self.judge(time.monotonic() - began)

    async def talk(self, updates, seconds):
        steps, began = max(int(seconds / 0.02), 1), time.monotonic()
        for step in range(steps):
            due = updates * (step + 1) // steps - updates * step // steps
            for text in self.random.choices(list(MIX), list(MIX.values()), k=due):
                self.write(text)
            await asyncio.sleep(max(began + seconds * (step + 1) / steps - time.monotonic(), 0.001))

    async def strike(self, fault):
        async with self.tracks[fault.track]:
            if self.stuck:
                return
            try:
                await fault.strike()
            except TimeoutError as error:
                return self.give_up(f"{fault.name}: {error}")
        self.struck[fault.name] += 1

    def give_up(self, why):
        last = [f"{p.name} {p.pid}: {p.lines[-3:]}" for p in self.belt.processes if p.running]
        self.stuck.append(("stuck", "\n".join([why, *last])))

    async def catch_up(self, done):
        """Wait for `done`, or until the belt is stuck; the checker then says what is missing."""
        seen, since = self.finished, time.monotonic()
        while not self.stuck and not (await reply if asyncio.iscoroutine(reply := done()) else reply):
            if self.finished != seen or self.tracks["telegram"].locked():
                seen, since = self.finished, time.monotonic()
            if time.monotonic() > since + STUCK:
                self.give_up(f"nothing has finished; {self.telegram.pending} updates are undelivered")
            await asyncio.sleep(0.2)

    async def drained(self):
        # A timer's data stays from its being set until its outcome is in an output stream.
        timers = self.belt.key("timers:data")
        checks = (self.belt.backlog, lambda: self.belt.redis.exists(timers), self.belt.backlog)
        return not any([await check() for check in checks]) and not self.telegram.in_flight

    async def keep_tailing(self):
        while True:
            await asyncio.sleep(0.5)
            with suppress(RedisError):
                port = (await self.servers.primary()).port
                self.finished = pairs(await ask(port, "XINFO", "STREAM", self.belt.key("history")))[
                    "entries-added"
                ]
                while self.finished - len(self.history) > TAIL_LAG and await self.read_history(port):
                    pass

    async def read_history(self, port):
        page = await ask(port, "XRANGE", self.belt.key("history"), f"({self.cursor}", "+", "COUNT", 2000)
        for self.cursor, fields in page:
            self.history.append(pairs(fields))
        return page

    async def judge(self, seconds):
        belt, redis = self.belt, self.belt.redis
        while await self.read_history((await self.servers.primary()).port):
            pass
        received = defaultdict(list)
        for call in self.telegram.executed():
            received[call.chat_id].append((call.params["text"], call.result["message_id"]))
        states = await redis.mget(belt.key(f"state:{user}:{user}") for user in self.sent)
        evidence = Evidence(
            self.sent,
            received,
            self.history,
            await belt.dead(),
            {
                user: json.loads(state)["count"]
                for user, state in zip(self.sent, states, strict=True)
                if state
            },
            int(await redis.hget(belt.key("counts"), "in_doubt") or 0),
            [*await leftovers(belt), *(await belt.backlog()).items()],
        )
        violations = self.stuck + check(evidence) + [("crash", crash) for crash in self.fleet.crashes]
        texts = [str(evidence.dead), str(self.history), *(process.output for process in belt.processes)]
        if any(self.telegram.token.partition(":")[2] in text for text in texts):
            violations.append(("token", "the token is in a log, the history or a dead letter"))

        server = await redis.info("server")
        valkey = server.get("valkey_version")
        events = Counter(event["event"] for process in belt.processes for event in process.events)
        calls = sum(map(len, received.values()))
        figures = {
            "server": f"Valkey {valkey}" if valkey else f"Redis {server['redis_version']}",
            "seconds": round(seconds),
            "updates": self.written,
            "faults": self.struck.total(),
            "timers run": sum(line["kind"] == "timer" and line["result"] != "stale" for line in self.history),
            "messages": calls,
            "calls in doubt": evidence.in_doubt,
            "copies of those": calls - sum(len({text for text, _ in some}) for some in received.values()),
            "dead letters": len(evidence.dead),
            "expulsions": events["expelled"],
            "processes started": len(belt.processes),
        }
        return Report(figures, self.struck, violations, self.faults.signs())
