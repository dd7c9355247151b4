"""`python -m tests.bench.pacing`: floods and slow handlers on default settings, against the simulator."""

import time
from contextlib import asynccontextmanager
from statistics import median

import uvloop

from tests.asking import KIT
from tests.chaos.bot import BOT
from tests.harness import Belt
from worker_kit.testing import Limits, Simulator


@asynccontextmanager
async def running(bot, limits, *, dispatchers=1, **settings):
    defaults = {"rate_chat": None, "rate_group": None, "lease": None}
    async with Simulator(limits) as telegram, Belt(telegram, **defaults | settings) as belt:
        await belt.start(bot, dispatchers=dispatchers)
        yield telegram


async def all_at_once(label, users, text, limits, **options):
    async with running(BOT, limits, **options) as telegram:
        began = time.monotonic()
        for user in range(1, users + 1):
            telegram.write(user, text)
        last = (await telegram.wait_for(users, timeout=120))[-1]
        floods = sum(call.status == 429 for call in telegram.calls)
        print(f"{label}: all {users} answered in {last.time - began:.1f} s, with {floods} 429s")


async def beside_a_busy_group():
    async def waits(users):
        found = []
        for user in users:
            began = time.monotonic()
            telegram.write(user, "hello")
            found.append((await telegram.wait_for(1, chat_id=user))[0].time - began)
        return 1000 * median(found)

    async with running(KIT, Limits.real(), partitions=1) as telegram:
        idle = await waits(range(1, 301))
        for user in range(10_000, 15_000):
            telegram.write(user, "hello", chat=-5)
        await telegram.delivered()
        await telegram.wait_for(len(telegram.texts(-5)) + 2, chat_id=-5)
        busy = await waits(range(301, 601))
        print(f"a reply takes {idle:.1f} ms when idle, {busy:.1f} ms beside a group with 5,000 sends waiting")


async def main():
    thirty = Limits(chat=1, group=20, overall=30)
    await all_at_once("30 a second allowed", 600, "/echo", thirty, dispatchers=2)
    await all_at_once("and TGBELT_RATE_GLOBAL=30/s", 600, "/echo", thirty, dispatchers=2, rate_global="30/s")
    await all_at_once("no overall limit", 600, "/echo", Limits.real(), dispatchers=2)
    await all_at_once("handlers of 2 s", 300, "/sleep 2", Limits.real())
    await beside_a_busy_group()


if __name__ == "__main__":
    uvloop.run(main())
